//! Addresses and job options from the fuzzer get an answer or a refusal, and never become markup.

use wasq_fuzz::Fuzzer;

use super::{held, serving};
use crate::support::{Page, project};

const MARKUP: &str = "<img/src=x>";

#[track_caller]
fn answered(page: &Page) -> Option<()> {
    assert!(page.status < 500, "status {}: {}", page.status, page.text);
    let is_html =
        page.headers.get("content-type").is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    assert!(!(is_html && page.text.contains(MARKUP)), "markup came back: {}", page.text);
    (page.status < 300).then_some(())
}

#[test]
fn addresses() {
    let world = serving("");
    held(&world, "--name sample --array 1-3");
    let (api, browser) = (world.api(""), world.browser());
    let samples = [
        "api/v1/jobs?search=sample 1&state=held,ended&user=a&queue=b&offset=0&limit=5",
        "api/v1/jobs/1/tasks?offset=1&limit=2",
        "api/v1/jobs/1_2/events",
        "api/v1/nodes?where=cores>0",
        "api/v1/plan?past=3600",
        "jobs?q=Sample 1_2&state=waiting&user=a&queue=b&page=1",
        "jobs/1?page=1",
        "gantt?filter=cores>0&span=2h&from=1800000000&page=1",
        "?filter=not gpu&page=1",
        "usage?page=1",
    ];
    Fuzzer::new(samples).words(MARKUP).rounds(600).file(|address| {
        let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/?&=_.-".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02x}"),
        };
        let path = format!("/{}", address.iter().map(encode).collect::<String>());
        answered(&if address.starts_with(b"api") { &api } else { &browser }.get(&path))
    });
}

#[test]
fn options_of_a_job() {
    let world = serving("");
    let (api, browser) = (world.api(""), world.browser());
    let text = std::fs::read(project().join("examples/hello.wat")).unwrap();
    let program = wasq_wasm::from_text("hello.wat".as_ref(), &text).unwrap();
    let samples = [
        r#""name": "a", "args": ["b"], "env": {"A": "1"}, "ranks": 1, "cores": 1, "fuel": 1000"#,
        r#""time": "90s", "mem": "64M", "disk": "1M", "array": "1-3%2", "project": "lab""#,
        r#""reproducible": true, "seed": 7, "after_ok": [1], "requeue": true"#,
    ];
    let fuzzer = Fuzzer::new(samples).words_in("scheduler/web/src/api/form.rs").words(MARKUP);
    fuzzer.rounds(150).file(|options| {
        let job = [b"{\"hold\": true, ", options, b"}"].concat();
        let page = api.submit(&[("program", "hello.wasm", &program), ("job", "job.json", &job)]);
        answered(&page)?;
        answered(&browser.get(page.header("location").strip_prefix("/api/v1").unwrap()))
    });
}
