//! Tokens, links and sessions, and the rights that they give.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::{ended, held, post_probe, serving, shared};
use crate::support::{ALICE, Http, has_namespaces, is_root, needs, until};

const ABOUT_JOBS: [&str; 10] = [
    "/",
    "/api/v1/info",
    "/api/v1/nodes",
    "/api/v1/usage",
    "/api/v1/plan",
    "/api/v1/jobs",
    "/api/v1/jobs/1",
    "/api/v1/jobs/1/tasks",
    "/api/v1/jobs/1/events",
    "/api/v1/jobs/1/log",
];

#[test]
fn without_a_good_token_nothing_about_jobs_is_shown_or_changed() {
    let world = serving("");
    held(&world, "--name hunter2");
    let (stranger, api) = (world.stranger(), world.api(""));
    let nearly = format!("{}0", api.header("authorization"));
    for http in [&stranger, &stranger.with("authorization", &nearly), &stranger.bearing("")] {
        for path in ABOUT_JOBS {
            let page = http.get(path).is(401);
            assert!(!page.text.contains("hunter2") && page.header("www-authenticate") == "Bearer");
        }
        http.post("/api/v1/jobs/1/cancel").is(401);
        http.submit(&[]).is(401);
    }
    ABOUT_JOBS.into_iter().for_each(|path| drop(api.get(path).is(200)));
    assert_eq!(world.show("1")["state"], "held");
    let metrics = stranger.get("/metrics").is(200).says("wasq_nodes{state=\"up\"} 1\n").text;
    assert!(!["wasq_jobs", "used", "user"].iter().any(|word| metrics.contains(word)), "{metrics}");
}

#[test]
fn the_public_view_shows_what_any_account_sees_and_changes_nothing() {
    let world = serving("[web]\npublic = true");
    held(&world, "--name shown --env SECRET=hunter2");
    let stranger = world.stranger();
    stranger.get("/").is(200);
    stranger.get("/metrics").says("state=\"held\"} 1\n");
    let job = stranger.get("/api/v1/jobs/1").says("shown").text;
    assert!(!job.contains("hunter2") && !job.contains("hello.wat"), "{job}");
    stranger.get("/api/v1/jobs/1/log").is(401);
    stranger.get("/api/v1/jobs/1/files").is(403);
    stranger.post("/api/v1/jobs/1/release").is(401);
    stranger.submit(&[]).is(401);

    world.write("site.toml", "");
    world.line("reload").exits(0);
    stranger.get("/api/v1/jobs/1").is(401);
}

#[test]
fn a_token_gives_its_own_accounts_rights_and_no_others() {
    needs!(is_root(), "root");
    let (world, alice, bob) =
        shared("[[queues]]\nname = 'all'\n[[queues]]\nname = 'staff'\nusers = ['root']");
    let (hers, his, roots) = (alice.api(""), bob.api(""), world.api(""));
    let job = json!({ "args": ["read", "key"], "env": { "SECRET": "hunter2" }, "queue": "all" });
    let path = ended(&hers, post_probe(&alice, &hers, &job, &[("input", "key", b"hunter2")]));
    let shown = hers.get(&path).json();
    assert_eq!(shown["uid"], ALICE);
    let input = std::path::Path::new(shown["work_dir"].as_str().unwrap()).join("key");
    assert_eq!(input.metadata().unwrap().uid(), ALICE);
    bob.shell(&format!("cat {}", input.display())).exits(1).says("Permission denied");

    assert_eq!(his.get(&path).json(), bob.show("1"));
    assert!(!his.get(&path).text.contains("hunter2"));
    for part in ["log", "files/key"] {
        let path = format!("{path}/{part}");
        his.get(&path).is(403).says("belongs to another account");
        assert_eq!([hers.get(&path).text, roots.get(&path).text], ["hunter2"; 2]);
    }
    his.get(&format!("{path}/files")).is(403);
    his.send("DELETE", &format!("{path}/files"), &[]).is(403);

    let id = held(&alice, "--queue all");
    for change in ["release", "hold", "cancel"] {
        his.post(&format!("/api/v1/jobs/{id}/{change}")).is(403);
    }
    roots.post(&format!("/api/v1/jobs/{id}/hold")).is(200);
    hers.post(&format!("/api/v1/jobs/{id}/release")).is(403).says("administrator");
    post_probe(&alice, &hers, &json!({ "queue": "staff" }), &[]).is(403).says("open only to");
    alice.line("up --web 0").refused("only an administrator");
}

#[test]
fn files_are_read_with_the_accounts_rights_and_through_no_link() {
    needs!(is_root(), "root");
    let (world, alice, _) = shared("");
    let api = alice.api("");
    let path = ended(&api, post_probe(&alice, &api, &json!({ "args": ["write", "made"] }), &[]));
    let folder = std::path::PathBuf::from(api.get(&path).json()["work_dir"].as_str().unwrap());
    let own = alice.write("own", "hunter2");
    std::os::unix::fs::symlink(&own, folder.join("link")).unwrap();
    std::os::unix::fs::symlink(&alice.work, folder.join("folder")).unwrap();
    world.shell(&format!("umask 077; echo hunter2 > {}/roots", folder.display())).ok();

    api.get(&format!("{path}/files/made")).is(200);
    api.get(&format!("{path}/files/roots")).is(403).says("Permission denied");
    for link in ["link", "folder/own"] {
        api.get(&format!("{path}/files/{link}")).is(404).says("symbolic link");
    }
    api.get(&format!("{path}/files/..%2F..%2F{ALICE}%2Fown")).is(400);
    api.get(&format!("{path}/files/{}", own.to_str().unwrap().replace('/', "%2F"))).is(400);
    world.shell(&format!("mkdir -m 700 {}/closed", folder.display())).ok();
    let listed = api.get(&format!("{path}/files")).says("made").says(r#""truncated":true"#).text;
    assert!(!listed.contains("link") && !listed.contains("own"), "{listed}");

    let typed = held(&alice, "");
    api.get(&format!("/api/v1/jobs/{typed}/files/own"))
        .is(404)
        .says("did not come through the API");
}

#[test]
fn a_read_only_token_changes_nothing() {
    let world = serving("");
    let (id, api) = (held(&world, ""), world.api("--read-only"));
    api.get(&format!("/api/v1/jobs/{id}/log")).is(200);
    api.post(&format!("/api/v1/jobs/{id}/cancel")).is(403).says("can only read");
    api.send("DELETE", &format!("/api/v1/jobs/{id}/files"), &[]).is(403);
    api.submit(&[]).is(403);
    assert_eq!(world.show(&id)["state"], "held");
}

#[test]
fn tokens_are_kept_hashed_and_can_be_listed_and_revoked_and_expire() {
    let world = serving("");
    let (kept, revoked) = (world.api("--name kept"), world.api("--name revoked"));
    let (brief, browser) = (world.api("--valid-for 1s"), world.browser());
    until("the token has expired", || brief.get("/api/v1/info").status == 401);
    let listed = world.line("web list --json").json();
    let kinds: Vec<_> = listed.as_array().unwrap().iter().map(|token| &token["kind"]).collect();
    assert_eq!(kinds, ["api", "api", "browser"]);
    for secret in [kept.header("authorization"), browser.header("cookie")] {
        let digits = secret.rsplit('_').next().unwrap();
        world.shell(&format!("grep -r -D skip {digits} {}", world.state().display())).exits(1);
        assert!(!listed.to_string().contains(&digits[..8]));
    }

    revoked.get("/api/v1/info").is(200);
    world.line(&format!("web revoke {}", listed[1]["id"].as_str().unwrap())).exits(0);
    revoked.get("/api/v1/info").is(401);
    world.line("down").ok();
    world.line("up --web 0").exits(0);
    let again = |old: &Http| world.stranger().with("authorization", old.header("authorization"));
    again(&kept).get("/api/v1/info").is(200);
    again(&revoked).get("/api/v1/info").is(401);
    world.line("web revoke --all").says("revoked 2 tokens");
    again(&kept).get("/api/v1/info").is(401);
    world.line("web token --valid-for 400d").refused("lasts at most");
}

#[test]
fn only_an_administrator_sees_and_revokes_another_accounts_tokens() {
    needs!(is_root(), "root");
    let (world, alice, bob) = shared("");
    let hers = alice.api("");
    let id = world.line("web list --json").json()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(bob.line("web list --json").json(), json!([]));
    bob.line(&format!("web revoke {id}")).refused("no token with the id");
    bob.line("web revoke --all").says("revoked 0 tokens");
    hers.get("/api/v1/info").is(200);
    let (second, his) = (alice.api(""), bob.api(""));
    bob.line(&format!("web revoke --user {ALICE}")).says("revoked 0 tokens");
    world.line(&format!("web revoke {id}")).exits(0);
    world.line(&format!("web revoke --user {ALICE}")).says("revoked 1 token");
    assert_eq!([hers, second, his].map(|api| api.get("/api/v1/info").status), [401, 401, 200]);
}

#[test]
fn a_strict_job_gets_no_token() {
    needs!(has_namespaces(), "user namespaces");
    let world = serving("");
    // The sandbox hides the socket, and the controller must refuse even if it did not.
    let socket = world.folder("leak/run").join("client.sock");
    std::fs::hard_link(world.state().join("run/client.sock"), socket).unwrap();
    let ask = "WASQ_HOME=leak wasq web token";
    world.run_script("", ask).refused("inside a strict job");
    assert_eq!(world.line("web list --json").json(), json!([]));
    assert!(world.run_script("--sandbox account", ask).ok().starts_with("wasq_"));
}

#[test]
fn a_link_works_once_and_its_cookie_only_under_its_own_path() {
    let world = serving("");
    let (stranger, link) = (world.stranger(), world.line("web").ok());
    let link = link.trim().strip_prefix(&stranger.url).unwrap();
    stranger.bearing(link.rsplit('=').next().unwrap()).get("/api/v1/info").is(401);
    stranger.send("HEAD", link, &[]).is(200);
    let opened = stranger.get(link).is(303);
    stranger.get(link).is(401);

    // A browser sends the cookie to every port of the host, but only for this path.
    let (base, set) = (opened.header("location"), opened.header("set-cookie"));
    assert!(base.len() > 20 && set.contains(&format!("; Path={base};")), "{set}");
    assert!(set.contains("; HttpOnly") && set.contains("; SameSite="), "{set}");
    let cookie = set.split(';').next().unwrap();
    let browser = stranger.with("cookie", &format!("wasq=planted; {cookie}; other=1"));
    browser.get(base).is(200);
    browser.get("/").is(401);
    stranger.bearing(cookie.strip_prefix("wasq=").unwrap()).get("/").is(401);
    assert_eq!(stranger.get(&format!("{base}jobs")).is(303).header("location"), "/jobs?signed-out");
    assert_eq!(stranger.get(&format!("{base}/host")).header("location"), "/host?signed-out");
    world.browser().with("cookie", cookie).get("/").is(303);

    browser.with("origin", &stranger.url).post(&format!("{base}logout")).is(303);
    browser.get(base).is(303);
}

#[test]
fn a_token_has_no_group_that_its_account_lacks() {
    needs!(is_root(), "root");
    let world = serving("[[queues]]\nname = 'all'\n[[queues]]\nname = 'kept'\ngroups = ['daemon']");
    let as_member = "setpriv --reuid=nobody --regid=daemon --clear-groups wasq";
    world.add_example("hello.wat");
    world.shell(&format!("{as_member} submit --hold --queue kept -o /dev/null hello.wat")).ok();
    let api = world.stranger().bearing(world.shell(&format!("{as_member} web token")).ok().trim());
    post_probe(&world, &api, &json!({ "queue": "kept" }), &[]).is(403).says("open only to");
    post_probe(&world, &api, &json!({ "queue": "all", "hold": true }), &[]).is(201);
}
