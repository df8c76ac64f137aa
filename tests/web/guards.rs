//! Other sites' pages, other names for this host, and the limits.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::{address, held, serving};
use crate::support::{Http, World, until};

/// Sends a request as it is, and gives the first line of the answer and the open connection.
fn raw(http: &Http, line: &str, rest: &str) -> (String, TcpStream) {
    let mut stream = TcpStream::connect(address(http)).unwrap();
    let token = http.header("authorization");
    let head = format!("{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {token}\r\n{rest}");
    stream.write_all(head.as_bytes()).unwrap();
    let mut status = String::new();
    BufReader::new(&stream).read_line(&mut status).unwrap();
    (status, stream)
}

#[test]
fn a_change_from_another_origin_is_refused() {
    let world = serving("");
    let (id, browser) = (held(&world, ""), world.browser());
    let cancel = format!("/api/v1/jobs/{id}/cancel");
    for origin in ["http://elsewhere.example", "http://127.0.0.1:1", "null", ""] {
        browser.with("origin", origin).post(&cancel).is(403).says("dashboard's own pages");
        browser.with("origin", origin).post("/logout").is(403);
    }
    browser.without("origin").post(&cancel).is(403);
    browser.get(&cancel).is(405);
    let asked = browser.with("origin", "http://elsewhere.example").send("OPTIONS", &cancel, &[]);
    assert_eq!(asked.header("access-control-allow-origin"), "");
    assert_eq!(world.show(&id)["state"], "held");
    assert_eq!(browser.post(&cancel).json()["outcome"]["verdict"], "cancelled");
}

#[test]
fn only_this_hosts_names_and_the_sites_are_answered() {
    let world = serving("");
    let api = world.api("");
    let status = |host: &str| api.with("host", host).get("/api/v1/info").status;
    assert_eq!(["localhost:9000", "LOCALHOST", "[::1]:1", "127.0.0.1"].map(status), [200; 4]);
    let others = ["rebound.example", "localhost.example:80", "127.0.0.1.example", "192.0.2.1"];
    assert_eq!(others.map(status), [403; 4]);
    api.with("host", "rebound.example").get("/healthz").is(403);

    world.write("site.toml", "[web]\nurl = 'https://Wasq.example:443/'\nhosts = ['front.example']");
    world.line("reload").exits(0);
    assert_eq!(
        ["wasq.example", "front.example:81", "rebound.example"].map(status),
        [200, 200, 403]
    );
    let link = world.line("web").ok();
    let proxy = api.without("authorization");
    let opened = proxy.get(link.trim().strip_prefix("https://wasq.example").unwrap());
    let cookie = opened.header("set-cookie");
    assert!(cookie.ends_with("; Secure"), "{cookie}");
    let browser = proxy.with("cookie", cookie).with("origin", "https://wasq.example");
    browser.post(&format!("{}logout", opened.header("location"))).is(303);

    world.write("site.toml", "[web]\nurl = 'https://example.org/wasq'");
    world.line("reload").refused("line 2").says("no path");
}

#[test]
fn every_answer_has_the_strict_policy_and_users_text_is_never_a_page() {
    let world = serving("");
    let api = world.api("");
    held(&world, "--name <script>");
    for (path, kind) in [
        ("/", "text/html"),
        ("/no-such-page", "text/html"),
        ("/api/v1/jobs/1", "application/json"),
        ("/api/v1/jobs/%3Cscript%3E", "application/json"),
        ("/api/v1/no-such-route", "application/json"),
        ("/api/v1/jobs/1/log", "text/plain"),
        ("/metrics", "text/plain"),
    ] {
        let page = api.get(path);
        let policy = page.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{page:?}");
        assert!(policy.contains("frame-ancestors 'none'"));
        assert!(page.header("content-type").starts_with(kind), "{page:?}");
        let others = ["x-content-type-options", "referrer-policy", "cache-control"];
        assert_eq!(others.map(|name| page.header(name)), ["nosniff", "same-origin", "no-store"]);
    }
    until("a page that has not changed is not sent again", || {
        api.with("if-none-match", api.get("/").header("etag")).get("/").status == 304
    });
}

#[test]
fn a_body_over_its_limit_is_refused_whether_it_states_its_length_or_not() {
    let world = serving("[web]\nupload_limit = '1K'");
    let api = world.api("");
    let form = "Content-Type: multipart/form-data; boundary=b\r\n";
    // Nothing of these bodies is sent, so the answer cannot have waited for them.
    let (status, _) =
        raw(&api, "POST /api/v1/jobs", &format!("{form}Content-Length: 1025\r\n\r\n"));
    assert!(status.contains("413"), "{status}");
    let (status, _) = raw(&api, "POST /api/v1/jobs/1/hold", "Content-Length: 20000\r\n\r\n");
    assert!(status.contains("413"), "{status}");

    let part = format!("--b\r\nContent-Disposition: form-data; name=stdin\r\n\r\n{:2000}", "");
    let chunked = format!("{form}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{part}\r\n", part.len());
    let (status, _) = raw(&api, "POST /api/v1/jobs", &chunked);
    assert!(status.contains("413"), "{status}");
    api.submit(&[("stdin", "", &[0; 500])]).is(400).says("no part `program`");
}

#[test]
fn wrong_tokens_use_up_their_addresss_rate_and_not_an_accounts() {
    let world = serving("[web]\nrequests_per_second = 1");
    let (guesser, api) = (world.stranger().bearing("wasq_guess"), world.api(""));
    let until_slowed = |http: &Http| {
        let mut pages = (0..1000).map(|_| http.get("/api/v1/info"));
        pages.find(|page| page.status == 429).unwrap().says("limit of 1 requests a second")
    };
    assert_eq!(until_slowed(&guesser).header("retry-after"), "1");
    (0..10).for_each(|_| drop(world.stranger().get("/healthz").is(200)));
    api.get("/api/v1/info").is(200);
    until_slowed(&api);
}

#[test]
fn idle_strangers_give_way_and_one_account_cannot_take_every_connection() {
    // With 512 descriptors there are 64 places, of which one account may have 16.
    let world = World::new();
    world.shell("ulimit -n 512; wasq up --web 0").exits(0);
    let api = world.api("");
    let ask = || raw(&api, "GET /api/v1/info", "\r\n");
    let (_, mut own) = ask();
    let mut idle: Vec<_> = (0..80).map(|_| TcpStream::connect(address(&api)).unwrap()).collect();
    let answers: Vec<_> = (0..16).map(|_| ask()).collect();
    let statuses: Vec<_> = answers.iter().map(|(status, _)| &status[9..12]).collect();
    assert_eq!(statuses, [["200"; 15].as_slice(), &["429"]].concat());

    // Well before it would have been closed for being idle.
    idle[0].set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    own.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        .unwrap();
    assert!(std::io::read_to_string(own).unwrap().ends_with(r#"{"status":"ok"}"#));
}
