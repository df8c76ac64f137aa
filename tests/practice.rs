//! A whole cluster on one machine: virtual nodes, the cap on real memory, and pretend users.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Target, World, has_namespaces, needs, until};

fn jobs(world: &World, options: &str) -> Vec<Value> {
    serde_json::from_value(world.line(&format!("jobs --json {options}")).json()).unwrap()
}

#[test]
fn jobs_really_run_on_virtual_nodes_and_the_site_outlasts_a_crash() {
    needs!(has_namespaces(), "namespaces");
    let world = World::ordinary();
    world.line("up --practice nowhere").refused("slurm-campus");
    world.line("up --practice slurm-campus").ok();
    let script = "echo $(hostname) $WASQ_NODES [${CUDA_VISIBLE_DEVICES-unset}]";
    let printed = |options| {
        let id = world.submit_script(options, script);
        world.wasq(&["wait", &id]).ok();
        world.wasq(&["logs", &id]).ok()
    };
    assert_eq!(printed("--on node[03-05] --whole-nodes"), "node03 node[03-05] [unset]\n");
    assert_eq!(printed("--gpus 2 --exclude node15"), "node16 node16 [0,1]\n");
    world.crash_controller();
    assert_eq!(printed("--on node15"), "node15 node15 []\n");
}

#[test]
fn an_array_far_wider_than_the_machine_completes_within_its_walltime() {
    let world = World::new();
    world.line("up --practice oar-campaign").ok();
    let probe = world.guest("probe", Target::Module);
    let id = world.submit(&format!("--array 1-200 --time 1m --output all {probe} echo done"));
    assert_eq!(world.outcome(&id)["message"], "all 200 tasks completed");
    assert_eq!(world.read("all"), "done\n".repeat(200));
}

#[test]
fn real_memory_is_capped_whatever_the_virtual_nodes_offer() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let site = "[[nodes]]\nnames = 'n1'\ncores = 4\nmemory = '64G'\n[practice]\nmemory = '200M'";
    world.write("site.toml", site);
    world.line("up --practice site.toml").ok();
    let probe = world.guest("probe", Target::Native);
    let verdict =
        |hog| world.outcome(&world.submit(&format!("--mem 8G {probe} {hog}")))["verdict"].take();
    assert_eq!(verdict("hog 50"), "completed");
    assert_eq!(verdict("hog 600 --then sleep 5000"), "out_of_memory");
}

#[test]
fn pretend_users_fill_the_site_with_no_process_and_a_learner_gets_a_turn() {
    needs!(has_namespaces(), "namespaces");
    let world = World::ordinary();
    let nodes = "[[nodes]]\nnames = 'n[1-8]'\ncores = 8\nmemory = '8G'";
    let practice = "[practice]\nload = 3.0\nshortest = '1s'\nlongest = '3s'";
    world.write("site.toml", format!("{nodes}\n{practice}"));
    world.line("up --practice site.toml --load").ok();

    until("pretend jobs run and wait", || {
        let jobs = jobs(&world, "");
        let count = |state| jobs.iter().filter(|job| job["state"] == state).count();
        assert!(count("pending") <= 12, "{jobs:?}");
        count("pending") > 0 && count("running") > 0
    });
    assert!(world.processes("daemon supervisor").len() <= 1);

    let own = world.submit_script("-N 8 --whole-nodes", "echo mine");
    world.wasq(&["wait", &own]).ok();
    let all = jobs(&world, "--all");
    let own: u64 = own.parse().unwrap();
    let others = || all.iter().filter(|job| job["id"] != own);
    let users: BTreeSet<_> = others().map(|job| job["user"].as_str().unwrap()).collect();
    assert!(users.len() > 1 && users.iter().all(|user| user.starts_with("pretend")), "{users:?}");
    assert!(others().any(|job| job["outcome"]["verdict"] == "completed"));
    assert!(world.line("usage").ok().contains("pretend"));

    world.crash_controller();
    let so_far = jobs(&world, "--all").len();
    until("the load goes on after a restart", || jobs(&world, "--all").len() > so_far);

    world.line("down").ok();
    world.line("up --practice slurm-campus").ok();
    until("none is left for the next site", || jobs(&world, "").is_empty());
}
