//! One job on several machines: its start, its limits, its steering and its end.

use crate::support::{Pc, Room, Target, eventually, has_rooms, needs, until};

const NODES: [&str; 3] = ["pc1", "pc2", "pc3"];
/// The script's `$0` marks the processes that it starts elsewhere as this room's, too.
const ELSEWHERE: &str = r#"
    on_pc2() { srun -N1 -n1 -w pc2 sh -c "$1" "$0" "$2"; }
    leave_on_pc2() {
        on_pc2 'setsid sh -c "touch left; $1" "$0 left-behind" </dev/null >/dev/null 2>&1 &
            until [ -e left ]; do sleep 0.05; done; rm left' "$1"
    }
    await() { until [ -e "$1" ]; do sleep 0.05; done; }"#;

/// Nodes of one core that share the front end's files. The front end has none.
fn two_nodes() -> (Room, [Pc; 2]) {
    let room = Room::with_site("[local_node]\ncores = 0");
    let pcs = ["pc1", "pc2"].map(|name| room.join(name, "--cores 1"));
    (room, pcs)
}

fn submit(room: &Room, options: &str, script: &str) -> String {
    room.submit_script(&format!("-N 2 --on pc1,pc2 {options}"), &format!("{ELSEWHERE}\n{script}"))
}

#[test]
fn a_wasm_job_is_one_job_on_three_machines() {
    needs!(has_rooms(), "root, ip and nft");
    // The front end takes part, and one of the others has a disk of its own.
    let room =
        Room::with_site("[local_node]\nname = 'pc1'\ncores = 1\n[cluster]\nencrypt_mpi = true");
    let pcs = [room.join("pc2", "--cores 1"), room.join_apart("pc3", "--cores 1")];
    let guest = room.guest("crewman", Target::Module);
    let run = |options, errands| room.submit(&format!("-N 3 -n 3 {options} {guest} {errands}"));

    let array = run("--array 1-3 --output out%a --error err%a", "lines:300 complain");
    room.wasq(&["wait", &array]).ok();
    for task in 1..=3 {
        let printed = room.read(&format!("out{task}"));
        for node in NODES {
            let expected = (0..300).map(|line| format!("{node} {line} {}", "x".repeat(1000)));
            assert!(printed.lines().filter(|line| line.starts_with(node)).eq(expected), "{node}");
        }
        assert_eq!(printed.lines().count(), 900);
        let errors = room.read(&format!("err{task}"));
        let mut errors: Vec<_> = errors.lines().collect();
        errors.sort_unstable();
        assert_eq!(errors, NODES.map(|node| format!("{node} complains")));
    }

    assert_eq!(room.ends(&run("", "fail:pc3 wait"), "failed", "rank 2")["exit_code"], 3);
    room.ends(&run("--time 1s", "wait"), "timeout", "limit of 1s");
    let spare = room.submit(&format!("-N 3 -n 2 {guest} complain"));
    room.ends(&spare, "completed", "pc2 complains");
    // Only a follower writes, and its reader leaves.
    let piped = format!("wasq submit -I -N 2 -n 2 --on pc1,pc2 {guest} babble:pc2 | head -1");
    assert_eq!(room.shell(&piped).says("reader had closed (rank 1)").ok(), "pc2\n");
    // Each machine stays well under these limits by itself.
    room.ends(&run("--disk 200K", "lines:100"), "out_of_disk", "together");
    let used = room.ends(&run("--fuel 1e12", "count:100000"), "completed", "")["fuel_used"].take();
    let alone = room.submit(&format!("--fuel 1e12 {guest} count:100000"));
    let (used, alone) =
        (used.as_u64().unwrap(), room.outcome(&alone)["fuel_used"].as_u64().unwrap());
    assert!((alone * 5 / 2..alone * 7 / 2).contains(&used), "{used} against {alone}");
    let fuel = format!("--fuel {}", 2 * alone);
    room.ends(&run(&fuel, "count:100000"), "out_of_fuel", "together");

    // The lead reaches both of the others, which do not reach each other.
    pcs[0].refuse("ip saddr 10.77.0.3");
    let id = run("", "complain");
    room.ends(&id, "error", "pc3 cannot reach pc2 at 10.77.0.2:");
    assert!(!room.wasq(&["logs", &id]).ok().contains("complains"));
}

/// The process that `leave_on_pc2` has started. Only its machine's supervisor can reach it.
fn left_behind(room: &Room) -> Vec<u32> {
    room.processes(&format!("{} left-behind", room.root.display()))
}

#[test]
fn steering_and_the_grace_reach_the_other_machine_and_nothing_outlives_the_job_there() {
    needs!(has_rooms(), "root, ip and nft");
    let (room, _pcs) = two_nodes();
    let id = submit(
        &room,
        "--grace 30s",
        r#"trap : USR1
        leave_on_pc2 'trap ": > signalled" USR1; trap ": > stopped; exit" TERM
            : > started; until [ -e signalled ]; do :; done; while :; do sleep 0.05; done'
        : > detached; await never"#,
    );
    room.await_file("started");
    room.await_file("detached");
    let spinner = eventually("it is alone", || <[u32; 1]>::try_from(left_behind(&room)).ok())[0];
    let spins = || {
        std::fs::read_to_string(format!("/proc/{spinner}/status")).unwrap().contains("State:\tR")
    };
    until("it spins", spins);
    room.line(&format!("suspend {id}")).ok();
    until("it stands still", || !spins());
    room.line(&format!("resume {id}")).ok();
    until("it spins again", spins);

    room.line(&format!("signal USR1 --all {id}")).ok();
    room.await_file("signalled");
    room.line(&format!("alter {id} --time 1s")).ok();
    let outcome = room.ends(&id, "timeout", "limit of 1s");
    assert!(room.work.join("stopped").exists(), "{outcome}");
    assert_eq!(left_behind(&room), [0; 0]);

    let script = "leave_on_pc2 'trap : TERM HUP; while :; do sleep 1; done'; on_pc2 hostname";
    let id = submit(&room, "", script);
    room.ends(&id, "completed", "");
    assert_eq!(left_behind(&room), [0; 0]);
    assert_eq!(room.wasq(&["logs", &id]).ok(), "pc2\n");
}

#[test]
fn each_machine_has_its_share_of_memory_and_all_have_one_disk_limit() {
    needs!(has_rooms(), "root, ip and nft");
    let (room, _pcs) = two_nodes();
    // This fits in what the job has on both. The script's own success hides nothing.
    let id =
        submit(&room, "--mem 256M", "on_pc2 'head -c 200M /dev/zero | tail | sleep 600'; true");
    room.ends(&id, "out_of_memory", "on pc2, needed more than its 128 MiB");
    assert!(room.wasq(&["logs", &id]).ok().contains("wasq: out_of_memory: on pc2"));

    let script = "head -c 6M /dev/zero > a; on_pc2 'head -c 6M /dev/zero > b'; await never";
    room.ends(&submit(&room, "--disk 10M", script), "out_of_disk", "together");
}

#[test]
fn a_job_outlasts_the_controller_but_neither_of_its_machines() {
    needs!(has_rooms(), "root, ip and nft");
    let (room, [mut pc1, mut pc2]) = two_nodes();
    let id = submit(&room, "", ": > started; await go; on_pc2 'hostname > name; : > done'");
    room.await_file("started");
    room.crash_controller();
    room.write("go", "");
    room.await_file("done");
    room.start_controller();
    room.ends(&id, "completed", "");
    assert_eq!(room.read("name"), "pc2\n");

    let busy_on_both = |mark: &str| {
        let script = format!("leave_on_pc2 'while :; do sleep 1; done'; : > {mark}; await never");
        let id = submit(&room, "", &script);
        room.await_file(mark);
        assert!(!left_behind(&room).is_empty());
        id
    };
    let id = busy_on_both("first");
    pc2.kill();
    room.ends(&id, "node_lost", "with pc2");
    pc2.start();

    // The follower needs no word from the controller, which has not given the lead up yet.
    let id = busy_on_both("second");
    pc1.kill();
    until("the follower has cleared up", || left_behind(&room).is_empty());
    pc1.start();
    room.ends(&id, "node_lost", "");
}

#[test]
fn nothing_starts_until_every_machine_is_there() {
    needs!(has_rooms(), "root, ip and nft");
    let (room, [pc1, pc2]) = two_nodes();
    pc1.refuse("ip saddr 10.77.0.3");
    let refused = || {
        let rules = pc1.shell("nft list table inet cut").ok();
        let count = rules.split_once("packets ").unwrap().1.split(' ').next().unwrap();
        count.parse::<u32>().unwrap()
    };
    let id = submit(&room, "", "echo started >> starts");
    until(&format!("{} has dialled again and again", pc2.name), || refused() >= 10);
    assert!(!room.work.join("starts").exists());

    pc1.heal();
    room.ends(&id, "completed", "");
    assert_eq!(room.read("starts"), "started\n");
}

#[test]
fn nothing_starts_if_one_machine_cannot_get_the_files() {
    needs!(has_rooms(), "root, ip and nft");
    let room = Room::with_site("[local_node]\ncores = 0");
    let pcs = [room.join("pc1", "--cores 1"), room.join_apart("pc2", "--cores 1")];
    let stages = room.root.join("node/stages").display().to_string();
    pcs[1].shell(&format!("mkdir -p {stages}; mount -t tmpfs -o size=64k none {stages}")).ok();
    room.write("large", vec![1; 1 << 20]);
    room.ends(&submit(&room, "", ": > started"), "error", "on pc2, ");
    assert!(!room.work.join("started").exists());
}

#[test]
fn a_job_that_loses_any_machine_is_cleared_from_all_and_has_one_result() {
    needs!(has_rooms(), "root, ip and nft");
    let site = |lost_after| {
        format!("[local_node]\ncores = 0\n[cluster]\nheartbeat = '1s'\nlost_after = '{lost_after}'")
    };
    let room = Room::with_site(&site("1h"));
    let mut pcs = NODES.map(|name| room.join_apart(name, "--cores 1"));
    let script = r#"srun sh -c 'touch attempt-$WASQ_JOB_ID-$WASQ_RESTARTS-$WASQ_NODE; echo running
        [ $WASQ_RESTARTS != 0 ] || sleep 600'"#;
    let has_left = |id: &str, attempt: u64, node: &str| {
        room.work.join(format!("attempt-{id}-{attempt}-{node}")).exists()
    };
    let mut results = Vec::new();
    for (victim, is_cut) in [(0, false), (2, false), (0, true), (2, true)] {
        // A crew keeps the patience that it started with.
        room.reload(&site(if is_cut { "5s" } else { "1h" }));
        let id = room.submit_script("--requeue -N 3 -n 3", script);
        until("all run", || room.wasq(&["logs", &id]).stdout.matches("running").count() >= 3);
        if is_cut {
            pcs[victim].cut();
            pcs.iter().for_each(Pc::await_no_sandbox);
            until("it waits again", || room.show(&id)["state"] != "running");
            room.reload(&site("1h"));
            pcs[victim].heal();
        } else {
            pcs[victim].kill();
            pcs[1].await_idle();
            pcs[victim].start();
        }
        results.push((room.ends(&id, "completed", ""), id.clone()));
        pcs.iter().for_each(Pc::await_idle);
        let last = room.show(&id)["restarts"].as_u64().unwrap();
        assert!(last > 0 && NODES.iter().all(|node| has_left(&id, last, node)));
        assert!(!has_left(&id, 0, NODES[victim]), "a lost node has delivered");
    }

    let id = room.submit_script("-N 3 -n 3 --grace 30s", script);
    until("all run", || room.wasq(&["logs", &id]).stdout.matches("running").count() == 3);
    pcs[2].stop();
    room.ends(&id, "node_lost", "on pc3, was stopped");
    assert!(NODES.iter().all(|node| has_left(&id, 0, node)), "an agent that is stopped delivers");
    assert!(results.iter().all(|(outcome, id)| room.outcome(id) == *outcome));
}
