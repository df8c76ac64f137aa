//! The state folder over time: its history, its backups, and a disk that is full or damaged.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::process::Signal;
use serde_json::Value;
use wasq_core::JobSpec;
use wasq_protocol::Client;
use wasq_task::{Home, Launch, Program};

use crate::support::{ALICE, Caller, World, eventually, has_namespaces, is_root, needs, signal};

fn all_jobs(caller: &Caller) -> Vec<Value> {
    serde_json::from_value(caller.line("jobs --all --json").json()).unwrap()
}

fn ids(jobs: &[Value]) -> Vec<u64> {
    jobs.iter().map(|job| job["id"].as_u64().unwrap()).collect()
}

/// A module that no other has the bytes of.
fn module(caller: &Caller, name: &str) -> String {
    let text = format!("(module (func (export \"_start\")) (func (export \"{name}\")))");
    caller.write(&format!("{name}.wat"), text).display().to_string()
}

fn cancelled_jobs(caller: &Caller, count: usize) {
    let program = module(caller, "filler");
    let ids: Vec<_> = (0..count).map(|_| caller.submit(&format!("--hold {program}"))).collect();
    caller.line(&format!("cancel {}", ids.join(" "))).ok();
}

#[test]
fn old_jobs_move_to_the_archive_and_only_needed_programs_stay() {
    let world = World::new();
    world.write("site.toml", "[history]\njobs = 10\nmin_age = '1ms'\n");
    world.line("up --config site.toml").ok();
    let array = world.submit(&format!("--array 1-3 --env KEY=secret {}", module(&world, "array")));
    let held = world.submit(&format!("--hold {}", module(&world, "held")));
    world.wasq(&["wait", &array]).ok();
    let programs = || world.shell("find ../state/content -type f").ok().lines().count();
    world.shell("touch -d '2 hours ago' ../state/content/*/*").ok();
    assert_eq!(programs(), 2);

    cancelled_jobs(&world, 12);
    let kept = eventually("the history is short", || {
        cancelled_jobs(&world, 1);
        Some(ids(&all_jobs(&world))).filter(|ids| !ids.contains(&1) && programs() == 2)
    });
    assert_eq!(kept[0].to_string(), held);
    world.wasq(&["show", &array]).refused("archived");
    world.wasq(&["release", &held]).ok();
    world.wasq(&["wait", &held]).ok();
    world.line("down").ok();

    let lines = world.shell("zcat ../state/archive/*.gz").ok();
    assert!(!lines.contains("secret"));
    let lines: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let whole = lines.iter().find(|line| line["array"] == "1-3").unwrap();
    assert_eq!(whole["tasks"]["verdicts"]["completed"], 3);
    assert_eq!(lines.iter().filter(|line| line["array_id"] == 1).count(), 3);
    world.line("up").ok();
    let mut all = [ids(&lines), ids(&all_jobs(&world))].concat();
    all.sort_unstable();
    all.dedup();
    assert_eq!(all, Vec::from_iter(1..=all.len() as u64), "every job is in one or the other");
}

#[test]
fn the_database_shrinks_after_a_burst_while_the_controller_runs() {
    let world = World::new();
    world.write("site.toml", "[history]\njobs = 10\nmin_age = '1ms'\n");
    world.line("up --config site.toml").ok();
    let held = world.submit(&format!("--hold {}", module(&world, "held")));
    let mut client = Client::connect(&Home::at(&world.state())).unwrap();
    let mut spec = JobSpec::new("burst", Launch::new(Program::Binary, "/bin/true", "/"));
    spec.request.held = true;
    spec.payload.launch.env.insert("FILLER".into(), "x".repeat(1000).into());
    let megabytes = || world.state().join("db/db").metadata().unwrap().len() >> 20;
    let mut burst = Vec::new();
    while megabytes() < 12 {
        burst.push(client.submit(&spec, None).unwrap().job.id.to_string());
    }
    world.line(&format!("cancel {}", burst.join(" "))).ok();

    eventually("the database is small", || {
        cancelled_jobs(&world, 1);
        (megabytes() < 6).then_some(())
    });
    let later = world.submit("--hold held.wat");
    world.crash_controller();
    world.line("up").ok();
    for job in [held, later] {
        world.wasq(&["release", &job]).ok();
        world.wasq(&["wait", &job]).ok();
    }
}

#[test]
fn a_backup_restores_the_queue_whether_or_not_the_controller_ran() {
    let world = World::new();
    world.line("backup early.zip").refused("holds no queue");
    world.add_example("hello.wat");
    world.write("site.toml", "[[queues]]\nname = 'only'\n");
    world.line("up --config site.toml").ok();
    world.line("submit --wait --array 1-5 hello.wat").ok();
    let held = world.submit(&format!("--hold --env LONG={} hello.wat", "x".repeat(5000)));
    let jobs = all_jobs(&world);
    world.line("backup running.zip").ok();
    world.line("down").ok();
    world.line("backup stopped.zip").ok();
    assert_eq!(world.work.join("stopped.zip").metadata().unwrap().mode() & 0o777, 0o600);

    for backup in ["running.zip", "stopped.zip"] {
        world.wasq(&["restore", backup]).refused("is not empty");
        fs::remove_dir_all(world.state()).unwrap();
        world.wasq(&["restore", backup]).ok();
        world.line("up").ok();
        assert_eq!(all_jobs(&world), jobs);
        world.wasq(&["release", &held]).ok();
        world.wasq(&["wait", &held]).ok();
        assert_eq!(world.wasq(&["logs", &held]).ok(), "Hello from wasm!\n");
        let next = world.submit("--hold hello.wat");
        assert_eq!((next.as_str(), &world.show(&next)["queue"]), ("7", &"only".into()));
        world.line("down").ok();
    }

    fs::remove_dir_all(world.state()).unwrap();
    let mut bytes = fs::read(world.work.join("running.zip")).unwrap();
    world.write("short.zip", &bytes[..bytes.len() / 2]);
    bytes[200] ^= 1;
    world.write("damaged.zip", bytes);
    for bad in ["short.zip", "damaged.zip", "site.toml", "missing.zip"] {
        world.wasq(&["restore", bad]).refused(&format!("cannot restore {bad}"));
        assert_eq!(fs::read_dir(world.state()).into_iter().flatten().count(), 0);
    }
}

#[test]
fn a_backup_replaces_only_an_earlier_one_outside_the_state_folder() {
    let world = World::new();
    world.line("up").ok();
    world.shell("mkfifo pipe; touch real; ln -s real link; ln -s nowhere dangling").ok();
    for other in ["pipe", "dangling", "."] {
        world.wasq(&["backup", other]).refused("it is not a plain file");
    }
    world.line("backup ../state/content/own.zip").refused("inside the state folder");
    world.write("notes", "mine");
    world.line("backup notes").refused("is no backup");
    assert_eq!(world.read("notes"), "mine");
    world.line("backup link").ok();
    world.line("backup real").ok();
    world.shell("test -p pipe && test -L link && test -s real").ok();
}

#[test]
fn a_disk_that_filled_while_the_controller_was_down_still_gives_a_backup_or_a_listing() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.add_example("hello.wat");
    let script = r#"
        mkdir ../state; mount -t tmpfs -o size=32m,mode=700 none ../state
        trap 'wasq down' EXIT
        fill_while_down() {
            rm -f ../state/filler; wasq up; wasq submit --hold hello.wat >/dev/null; wasq down
            cat /dev/zero >../state/filler 2>/dev/null || true
        }
        fill_while_down; wasq backup state.zip
        fill_while_down; wasq up; wasq jobs --json"#;
    let output = world.program("unshare").args(["-Urm", "sh", "-ec", script]).output().unwrap();
    assert_eq!(crate::support::Finished::from(output).json().as_array().unwrap().len(), 2);
}

#[test]
fn only_the_owner_of_the_state_folder_gets_a_backup() {
    needs!(is_root(), "root");
    let world = World::new();
    world.line("up").ok();
    let alice = world.account(ALICE);
    alice.line("backup all.zip").refused("Permission denied").says("only the account that owns");
    assert_eq!(fs::read_dir(&alice.work).unwrap().count(), 0);
}

#[test]
fn a_database_that_has_lost_acknowledged_jobs_does_not_open_in_silence() {
    let world = World::new();
    cancelled_jobs(&world, 20);
    world.line("down").ok();
    let log = fs::File::options().write(true).open(world.state().join("db/db")).unwrap();
    let bytes = fs::read(world.state().join("db/db")).unwrap();
    let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
    log.write_all_at(&[0x55; 512], used as u64 / 2).unwrap();

    world.line("up").refused("the database is damaged").says("wasq restore");
    fs::remove_file(world.state().join("db/commits")).unwrap();
    world.line("up").ok();
    assert!((1..20).contains(&all_jobs(&world).len()));
}

#[test]
fn a_full_disk_refuses_new_jobs_and_loses_none() {
    needs!(is_root() && has_namespaces(), "root");
    let world = World::new();
    world.add_example("hello.wat");
    let script = r#"
        mkdir ../state; mount -t tmpfs -o size=32m,mode=700 none ../state
        trap 'wasq down' EXIT
        fill() { cat /dev/zero >>../state/filler 2>/dev/null || true; }
        wasq submit sh -c 'touch started; until [ -e go ]; do sleep 0.05; done; exit 7'
        wasq submit --after 1 hello.wat
        until [ -e started ]; do sleep 0.05; done
        fill; wasq submit hello.wat 2>&1 || true
        fill; wasq hold 2 2>&1 || true
        touch go; wasq info --json >during
        rm ../state/filler
        wasq wait 1 || echo "first $?"
        wasq wait 2; wasq submit --wait hello.wat; wasq info --json >after"#;
    let output = world.program("unshare").args(["-m", "sh", "-ec", script]).output().unwrap();
    let output = crate::support::Finished::from(output).ok();
    let lines: Vec<_> = output.lines().filter(|line| !line.starts_with("hint")).collect();
    let full = "wasq: the controller's disk is full; it needs 16 MiB free";
    assert_eq!(lines, ["1", "2", full, full, "first 7", "3"]);
    let pid =
        |file| serde_json::from_str::<Value>(&world.read(file)).unwrap()["controller_pid"].take();
    assert_eq!(pid("during"), pid("after"));
}

#[test]
fn a_second_controller_leaves_the_folder_of_one_that_does_not_answer_alone() {
    let world = World::new();
    cancelled_jobs(&world, 6);
    let pid = world.processes("daemon controller")[0];
    signal(pid, Signal::STOP);
    fs::rename(world.state().join("run"), world.state().join("aside")).unwrap();
    let second = world.line("up --foreground");
    fs::remove_dir_all(world.state().join("run")).unwrap_or_default();
    fs::rename(world.state().join("aside"), world.state().join("run")).unwrap();
    signal(pid, Signal::CONT);
    second.refused(&format!("as process {pid}"));
    assert_eq!(all_jobs(&world).len(), 6);
}
