//! The dashboard's pages, in a real browser.

mod browser;

use self::browser::{Browser, ENTER, TAB, has_browser};
use crate::support::{
    ALICE, BOB, Caller, World, has_c_toolchain, has_namespaces, is_root, needs, until,
};

const MARKUP: &str = "<script>document.title='taken'</script><img src=x>";

fn on_site(site: &str) -> World {
    let world = World::new();
    world.line(&format!("up --practice {site} --web 127.0.0.1:0")).ok();
    world
}

fn signed_in(caller: &Caller) -> Browser {
    let browser = Browser::at(caller.line("web").ok().trim());
    browser.sees("h1", "Nodes");
    browser
}

#[test]
fn a_job_is_watched_held_released_and_cancelled() {
    needs!(has_browser() && has_namespaces(), "Chromium, its driver and namespaces");
    let world = on_site("oar-lab");
    let browser = signed_in(&world);
    browser.click(".tabs [href=jobs]");
    browser.sees("main", "No job is found");
    let whole = "-N 4 --whole-nodes --time 1h";
    let first = world
        .submit_script(whole, "echo one; until [ -e go ]; do sleep 0.1; done; echo two; sleep 600");
    let second = world.submit_script(whole, "sleep 600");
    browser.sees(&format!("#job-{first}"), "running");
    browser.sees(&format!("#job-{second}"), "promised");

    browser.click(".tabs [href=gantt]");
    browser.sees("a.running text", &first);
    browser.sees("a.planned text", &second);
    browser.click("a.planned");
    browser.sees("#standing", "expected start");
    browser.click("#hold button");
    browser.sees("#events", "held");
    assert_eq!(world.show(&second)["state"], "held");
    browser.click("#release button");
    browser.sees("main .badge", "pending");

    browser.click(".tabs a");
    browser.click(&format!(".node [href='jobs/{first}']"));
    browser.sees("pre.log", "one");
    world.write("go", "");
    browser.sees("pre.log", "one\ntwo");
    browser.click(".confirm summary");
    browser.click("#cancel button");
    browser.sees("#standing", "cancelled");
    browser.sees("#use", "memory");
    assert_eq!(world.outcome(&first)["verdict"], "cancelled");

    browser.click(".tabs [href=gantt]");
    browser.sees("a.past title", "cancelled");
    browser.sees("a.running title", &format!("job {second}"));
    browser.assert_no_complaints();
}

#[test]
fn nodes_are_filtered_by_keyboard_and_an_update_disturbs_nothing() {
    needs!(has_browser(), "Chromium and its driver");
    let world = on_site("torque-grid");
    let browser = signed_in(&world);
    assert_eq!(browser.texts(".node").len(), 111);
    browser.click("details summary");
    browser.value("document.querySelector('.tabs a').focus()");
    until("the filter has the focus", || {
        browser.press(TAB);
        browser.value("document.activeElement.id") == "where"
    });
    browser.type_in("#where", "physics = 'YES'");
    browser.value("scrollTo(0, 150)");
    world.line("drain n073").ok();
    browser.sees("#node-n073", "drained");
    let state = "[document.activeElement.value, scrollY, document.querySelector('details').open]";
    assert_eq!(browser.value(state), serde_json::json!(["physics = 'YES'", 150, true]));

    browser.press(ENTER);
    browser.sees("main", "20 of 111 nodes match");
    assert_eq!(browser.texts(".node > div a")[..2], ["n073", "n074"]);
    browser.visit("?where=colour%3D1");
    browser.sees("[role=alert]", "colour");
    world.line("down").exits(0);
    browser.sees("#status", "No answer");
    browser.assert_no_complaints();
}

#[test]
fn the_queue_is_searched_and_paged_and_every_page_fits_a_phone() {
    needs!(has_browser(), "Chromium and its driver");
    let world = on_site("torque-grid");
    world.add_example("hello.wat");
    world.shell("for n in $(seq 55); do wasq submit --hold --name held-$n hello.wat; done").ok();
    let array = world.submit("--array 1-3 --name sweep hello.wat");
    for _ in 0..2 {
        world.outcome(&world.submit("--reproducible hello.wat"));
    }
    world.wasq(&["wait", &array]).ok();
    let browser = signed_in(&world);
    browser.visit("jobs");
    browser.click("nav[aria-label='Pages of jobs'] a");
    browser.sees("main", "jobs 51–55 of 55");
    browser.type_in("#search", &format!("held-55{ENTER}"));
    until("one job is found", || browser.texts("td.name") == ["held-55"]);
    browser.visit("jobs?page=99");
    browser.sees("main", "jobs 51–55 of 55");
    browser.visit(&format!("jobs/{array}"));
    browser.sees("#tasks", "3 of 3 tasks have ended");
    browser.visit("usage");
    browser.sees("#cache", "50% hit rate");

    browser.become_phone();
    for path in ["", "node?name=n002", "jobs", &format!("jobs/{array}"), "gantt", "usage"] {
        browser.visit(path);
        assert_eq!(browser.value("[!!document.querySelector('main .card, .frame'), document.body.scrollWidth <= innerWidth]").to_string(), "[true,true]", "{path}");
    }
    browser.assert_no_complaints();
}

#[test]
fn names_output_and_searches_stay_text() {
    needs!(has_browser() && has_namespaces(), "Chromium, its driver and namespaces");
    let world = on_site("oar-lab");
    let browser = signed_in(&world);
    let submit = ["submit", "--name", MARKUP, "sh", "-c", "echo \"$0\"; sleep 600", MARKUP];
    let id = world.wasq(&submit).ok();
    let job = format!("jobs/{}", id.trim());
    let places = [
        ("", "path title"),
        ("jobs", "td.name"),
        ("gantt", "a title"),
        (&job, "h1"),
        (&job, "pre.log"),
    ];
    for (path, selector) in places {
        browser.visit(path);
        browser.sees(selector, MARKUP);
        assert_eq!(browser.texts("main script, main img"), [""; 0], "{path}");
    }
    browser.visit("jobs");
    browser.type_in("#search", &format!("\">{MARKUP}{ENTER}"));
    browser.sees("main", "No job is found");
    assert_eq!(browser.value("document.querySelector('#search').value"), format!("\">{MARKUP}"));
    browser.visit(&format!("{job}/log"));
    assert_eq!(browser.value("document.contentType"), "text/plain");
    browser.assert_no_complaints();
}

#[test]
fn one_account_gets_nothing_of_anothers_log_or_trace() {
    needs!(has_browser() && is_root(), "Chromium, its driver and root");
    let world = World::new();
    world.line("up --web 127.0.0.1:0").ok();
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    alice.write("job.sh", "echo private words | tee t.json; sleep 600");
    let id = alice.submit("--trace t.json job.sh");
    let owner = signed_in(&alice);
    owner.visit(&format!("jobs/{id}"));
    owner.sees("pre.log", "private words");
    drop(owner);

    let other = signed_in(&bob);
    other.visit(&format!("jobs/{id}"));
    other.sees("#private", "Only its owner");
    assert_eq!(other.texts("#cancel, pre.log, #timeline"), [""; 0]);
    assert!(!other.texts("html")[0].contains("private words"));
    for (path, method, status) in
        [("log", "GET", 403), ("trace.json", "GET", 404), ("cancel", "POST", 403)]
    {
        let asked =
            format!("fetch('jobs/{id}/{path}', {{method: '{method}'}}).then(it => it.status)");
        assert_eq!(other.value(&asked), status, "{path}");
    }
    assert_eq!(alice.show(&id)["state"], "running");

    // A link from someone else leads into one's own session, for as long as that lasts.
    let shared = format!("{}/jobs/{id}", other.value("location.origin").as_str().unwrap());
    other.open(&shared);
    other.sees("h1", &format!("Job {id}"));
    other.click("[action=logout] button");
    other.sees("h1", "Sign in");
    other.open(&shared);
    other.sees("h1", "Sign in");
}

#[test]
fn the_timeline_shows_who_waited_and_distrusts_its_file() {
    needs!(has_browser() && has_c_toolchain(), "Chromium, its driver and the C toolchain");
    let world = on_site("oar-lab");
    world.write("timeline.c", include_str!("mpi/timeline.c"));
    world.line("cc timeline.c -o timeline").ok();
    let run = |case: &str| {
        let id = world.submit(&format!("-n 2 --reproducible --trace t.json timeline {case}"));
        world.outcome(&id);
        format!("jobs/{id}")
    };
    let (browser, late) = (signed_in(&world), run("late"));
    browser.visit(&late);
    let shares = browser.texts(".share");
    let shares: Vec<u32> =
        shares.iter().map(|it| it.trim_end_matches('%').parse().unwrap()).collect();
    assert!(matches!(shares[..], [0..5, 95..=100]), "{shares:?}");
    assert_eq!(browser.texts(".frame .arrow").len(), 4);
    browser.click(".axis a");
    until("only the start is shown", || browser.texts(".frame .arrow").is_empty());

    let trace = world.read("t.json");
    world.write("t.json", trace.replace("MPI_Recv", MARKUP));
    browser.visit(&late);
    browser.sees("#timeline rect title", MARKUP);
    world.write("t.json", &trace[..trace.len() / 2]);
    browser.visit(&late);
    browser.sees("#timeline", "it is not a trace");

    browser.visit(&run("chatter"));
    browser.sees("#timeline", "MPI_Recv never returned");
    browser.sees("#timeline", "too dense to draw");
    assert!(browser.value("document.body.innerHTML.length").as_u64().unwrap() < 1 << 20);
    browser.visit(&late);
    browser.sees("#timeline", "that of another run");
    browser.assert_no_complaints();
}
