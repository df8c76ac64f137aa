//! Machines that are killed or cut off, and a controller that is killed, while jobs run.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Room, World, has_rooms, needs, until};

fn site(lost_after: &str) -> String {
    format!(
        "[local_node]\ncores = 0\n[cluster]\nheartbeat = '500ms'\nlost_after = '{lost_after}'\n"
    )
}

/// With this a test decides when a node is given up, however slow the machine is.
fn give_up_after(room: &Room, time: &str) {
    fs::write(room.root.join("site.toml"), site(time)).unwrap();
    room.line("reload").ok();
}

/// Short jobs of every kind. Each attempt leaves a file that no other attempt could have made.
struct Stream<'a> {
    room: &'a Room,
    /// Each task's id, and whether it asked to be queued again.
    tasks: Vec<(u64, bool)>,
}

impl Stream<'_> {
    fn add(&mut self) {
        let script = "sleep 0.2; mktemp ran/$WASQ_JOB_ID-$WASQ_RESTARTS-XXXXXXXX";
        let kinds = [
            ("", 1),
            ("--requeue", 1),
            ("-N 2", 1),
            ("--requeue -N 2", 1),
            ("--requeue --array 1-3", 3),
        ];
        for (options, tasks) in kinds {
            let id = self.room.submit_script(&format!("--output /dev/null {options}"), script);
            let first: u64 = id.parse().unwrap();
            self.tasks.extend((first..first + tasks).map(|id| (id, options.contains("requeue"))));
        }
    }

    /// Jobs that fill `node` and never end there, but at once when they are started again.
    fn pin(&mut self, node: &str) -> [String; 2] {
        let script = "[ $WASQ_RESTARTS = 0 ] && echo waiting && sleep 600
            mktemp ran/$WASQ_JOB_ID-$WASQ_RESTARTS-XXXXXXXX";
        ["", "--requeue"].map(|options| {
            let id = self.room.submit_script(&format!("--on {node} {options}"), script);
            self.tasks.push((id.parse().unwrap(), !options.is_empty()));
            // On a very slow machine, its node may be given up even before the fault.
            let has_begun = || self.room.wasq(&["logs", &id]).stdout.contains("waiting");
            until("it runs", || has_begun() || self.room.show(&id)["state"] == "ended");
            id
        })
    }

    fn outcomes(&self) -> Vec<Value> {
        self.tasks.iter().map(|(id, _)| self.room.outcome(&id.to_string())).collect()
    }
}

#[test]
fn every_acknowledged_job_gets_exactly_one_result_whatever_is_killed_or_cut() {
    needs!(has_rooms(), "root, ip and nft");
    let room = Room::with_site(&site("3s"));
    let mut pcs = ["pc1", "pc2", "pc3"].map(|name| room.join_apart(name, "--cores 3"));
    let mut stream = Stream { room: &room, tasks: Vec::new() };
    room.folder("ran");

    let [killed, _] = stream.pin("pc1");
    stream.add();
    pcs[0].kill();
    stream.add();
    pcs[0].start();

    stream.add();
    room.crash_controller();
    room.start_controller();

    let [cut_off, _] = stream.pin("pc2");
    stream.add();
    pcs[1].cut();
    stream.add();
    assert_eq!(room.outcome(&cut_off)["verdict"], "node_lost");
    room.crash_controller();
    pcs[1].heal();
    room.start_controller();
    stream.add();

    let outcomes = stream.outcomes();
    assert_eq!(room.outcome(&killed)["verdict"], "node_lost");
    let mut attempts = BTreeSet::new();
    for file in fs::read_dir(room.work.join("ran")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let mut numbers = name.split('-').map(|part| part.parse::<u64>().unwrap());
        let attempt = (numbers.next().unwrap(), numbers.next().unwrap());
        assert!(attempts.insert(attempt), "attempt {attempt:?} ran twice");
    }
    for (&(id, requeues), outcome) in stream.tasks.iter().zip(&outcomes) {
        let restarts: Vec<_> = attempts.range((id, 0)..(id + 1, 0)).map(|&(_, n)| n).collect();
        assert!(requeues || restarts.iter().all(|&n| n == 0), "job {id} ran again unasked");
        match outcome["verdict"].as_str().unwrap() {
            "completed" => assert!(!restarts.is_empty(), "job {id} has lost its output"),
            verdict => assert!(verdict == "node_lost" && !requeues, "job {id}: {outcome}"),
        }
    }

    // Once every node has said all that it knows, no result has changed or been counted twice.
    for pc in &pcs {
        room.line(&format!("submit --wait --requeue --output /dev/null --on {} true", pc.name))
            .ok();
    }
    assert_eq!(stream.outcomes(), outcomes);
    assert_eq!(room.line("usage --json").json()[0]["ended_tasks"], outcomes.len() + pcs.len());
    until("what was given up has been stopped", || room.processes("sleep 600").is_empty());
}

#[test]
fn a_short_absence_harms_no_job_and_after_a_long_one_results_are_stale() {
    needs!(has_rooms(), "root, ip and nft");
    let room = Room::with_site(&site("1h"));
    let pc = room.join("pc1", "--cores 4");
    let gated = |name: &str| {
        let script = format!(
            "touch {name}.began; until [ -e {name}.go ]; do sleep 0.05; done; touch {name}.done; exit 7"
        );
        let id = room.submit_script("", &script);
        room.await_file(&format!("{name}.began"));
        id
    };
    let finish = |name: &str| {
        room.write(&format!("{name}.go"), "");
        room.await_file(&format!("{name}.done"));
    };
    let [first, second, late, endless] = ["first", "second", "late", "endless"].map(gated);

    room.crash_controller();
    finish("first");
    room.start_controller();
    assert_eq!(room.outcome(&first)["exit_code"], 7);

    pc.cut();
    room.await_node("pc1", "down");
    assert!(room.wasq(&["why", &second]).ok().contains("pc1 does not answer"));
    finish("second");
    pc.heal();
    assert_eq!(room.outcome(&second)["exit_code"], 7);

    pc.cut();
    room.await_node("pc1", "down");
    give_up_after(&room, "1ms");
    let lost = [&late, &endless].map(|id| room.outcome(id));
    assert_eq!(lost[0]["message"], "was lost: node pc1 did not answer for 1ms");
    give_up_after(&room, "1h");
    finish("late");
    let waiting = room.submit("-c 4 true");
    assert!(room.wasq(&["why", &waiting]).ok().contains("nodes that it needs are down"));
    pc.heal();
    assert_eq!(room.outcome(&waiting)["verdict"], "completed");
    until("the stale job has been stopped", || room.processes("endless.go").is_empty());
    assert_eq!([&late, &endless].map(|id| room.outcome(id)), lost);
}

#[test]
fn a_node_takes_no_job_that_would_outlast_it() {
    needs!(has_rooms(), "root, ip and nft");
    let room = Room::with_site("[local_node]\ncores = 0\n");
    room.line("submit true").refused("queue default has no nodes");
    let _pc = room.join("pc1", "--cores 1 --lifetime 1h");
    assert!(room.line("nodes pc1").ok().contains("that end by"));
    let id = room.line("submit --time 2h true").says("before they end").ok();
    assert!(room.wasq(&["why", id.trim()]).ok().contains("asks for 2h, and the nodes"));
    room.wasq(&["alter", id.trim(), "--time", "10m"]).ok();
    assert_eq!(room.outcome(id.trim())["verdict"], "completed");
}

#[test]
fn a_binary_for_another_processor_is_refused_when_it_is_submitted() {
    let world = World::new();
    // The processor is named by bytes 18 and 19 of an ELF file; 243 is RISC-V.
    let copy =
        r"cp /bin/true own; cp own other; printf '\363\0' | dd of=other bs=1 seek=18 conv=notrunc";
    world.shell(copy).ok();
    world.line("submit ./other").refused("cannot run a program that was built for riscv64");
    world.submit("--hold ./own");
}
