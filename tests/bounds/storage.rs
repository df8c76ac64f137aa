//! What one account may store with the controller.

use super::{EMPTY_PROGRAM, assembled, started};
use crate::support::{ALICE, BOB, Caller, Finished, is_root, needs, until};

const SITE: &str = "account_storage = '1M'";
const FULL: &str = "more than the 1 MiB that the controller keeps for one account";

/// Queues a held job whose script is its own, and about so long.
fn submit_padded(caller: &Caller, name: &str, bytes: usize) -> Finished {
    caller.write(name, format!("#!/bin/sh\n# {name} {}\n", "x".repeat(bytes)));
    caller.wasq(&["submit", "--hold", name])
}

#[test]
fn programs_fill_only_their_owners_share_and_make_room_when_done() {
    needs!(is_root(), "root");
    let world = started(SITE, "");
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    let [done, kept] = ["done.sh", "kept.sh"].map(|name| submit_padded(&alice, name, 300_000).ok());
    submit_padded(&alice, "next.sh", 500_000).refused(FULL).says("account_storage");
    submit_padded(&bob, "next.sh", 450_000).ok();

    alice.wasq(&["cancel", done.trim()]).ok();
    world.shell("touch -d '10 minutes ago' ../state/content/*/*").ok();
    let programs = || world.shell(&format!("find ../state/content/{ALICE} -size +200k")).ok();
    until("the ended job's script is gone", || {
        submit_padded(&alice, "huge.sh", 3 << 20).refused(FULL);
        programs().lines().count() == 1
    });
    until("there is room", || submit_padded(&alice, "next.sh", 500_000).code == Some(0));
    // What is needed still counts.
    submit_padded(&alice, "last.sh", 300_000).refused(FULL);
    assert_eq!(alice.show(kept.trim())["state"], "held");
}

#[test]
fn the_records_of_jobs_count_and_those_that_have_ended_give_way() {
    let world = started(SITE, "");
    let comment = "x".repeat(60_000);
    let submit = || world.line(&format!("sbatch --hold --comment {comment} --wrap true"));
    let refusal = (0..20).map(|_| submit()).find(|submitted| submitted.code != Some(0));
    refusal.expect("twenty such jobs are over the limit").says(FULL);

    let jobs = || world.line("jobs --all --json").json().as_array().unwrap().len();
    let ids: Vec<_> = (1..=jobs()).map(|id| id.to_string()).collect();
    world.line(&format!("cancel {}", ids.join(" "))).ok();
    until("the older ones are archived", || {
        submit_padded(&world, "huge.sh", 3 << 20).refused(FULL);
        jobs() <= 4
    });
    assert!(world.shell("zcat ../state/archive/*.gz | wc -l").ok().trim() != "0");
    until("there is room", || submit().code == Some(0));

    world.write("site.toml", "account_storage = '50K'");
    world.line("reload").ok();
    let change = format!("scontrol update JobId={} Comment={comment}", ids.len() + 1);
    world.line(&change).exits(1).says("more than the 50 KiB");
}

#[test]
fn the_files_of_the_apis_jobs_count_until_they_are_deleted() {
    let world = started(SITE, "--web 0");
    let (api, module) = (world.api(""), assembled(EMPTY_PROGRAM));
    let input = vec![0; 600_000];
    let submit = || api.submit(&[("program", "a.wasm", &module), ("input", "data", &input)]);
    let path = submit().is(201).header("location").to_owned();
    submit().is(422).says("more than the 1 MiB that one account may keep here");
    assert_eq!(world.outcome("1")["verdict"], "completed");
    api.send("DELETE", &format!("{path}/files"), b"").is(204);
    until("there is room", || submit().status == 201);

    // What a job writes counts too, once it is found.
    world.shell("for job in ../state-jobs/*/; do truncate -s 1M $job/output; done").ok();
    until("that is counted", || {
        submit().is(422);
        api.submit(&[("program", "a.wasm", &module), ("job", "", br#"{"time": "no"}"#)]).status
            == 422
    });
}
