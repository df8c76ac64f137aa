//! Each limit gives its verdict, spares the next job and leaves nothing behind.

use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    Finished, Target, World, cgroups_of, eventually, has_namespaces, has_two_cores, needs, signal,
    until,
};

/// Options, the probe's mode, the verdict and the exit code.
const BREACHES: [(&str, &str, &str, i32); 6] = [
    ("--time 300ms", "spin", "timeout", 124),
    ("--time 300ms", "sleep", "timeout", 124),
    ("--mem 48M", "hog 2000", "out_of_memory", 137),
    ("", "recurse", "trapped", 137),
    ("--disk 1M", "print-forever", "out_of_disk", 137),
    ("--disk 1M", "fill", "out_of_disk", 137),
];

/// Fills the place that a fork loop's own shell has left for a moment, and then fails.
const HOLD_ON: &str = "sleep 0.3; exit 2";

/// Runs wasq in the foreground, checks that nothing is left, and returns the report too.
fn run_clean(world: &World, arguments: &[&str]) -> (Finished, Value) {
    let child = world.spawn(&[&["run", "--report", "report.json"], arguments].concat());
    let pid = child.id();
    let finished = child.wait_with_output().unwrap().into();
    assert_eq!(cgroups_of(pid), [""; 0].map(PathBuf::from));
    world.assert_nothing_left();
    (finished, world.report())
}

fn breaches_in_the_foreground(target: Target) {
    for world in World::of_each_account() {
        let probe = world.guest("probe", target);
        for (options, mode, verdict, code) in BREACHES {
            let line = format!("{options} {probe} {mode}");
            let (finished, report) =
                run_clean(&world, &line.split_whitespace().collect::<Vec<_>>());
            assert_eq!(report["verdict"], verdict, "{mode}: {report}");
            assert!(finished.stdout.len() <= 1 << 20, "{mode} printed past its limit");
            finished.says(&format!("wasq: {verdict}: ")).exits(code);
        }
        assert!(world.work.join("fill.bin").metadata().unwrap().len() <= 1 << 20);
    }
}

fn breaches_in_the_queue(target: Target) {
    for world in World::of_each_account() {
        let probe = world.guest("probe", target);
        world.line("up").ok();
        for (options, mode, verdict, code) in BREACHES {
            // The spare one will take the job.
            let supervisors = eventually("a supervisor is ready", || {
                Some(world.processes("daemon supervisor")).filter(|found| !found.is_empty())
            });
            let id = world.submit(&format!("{options} {probe} {mode}"));
            world.wasq(&["wait", &id]).exits(code).says(verdict);
            assert_eq!(supervisors.into_iter().flat_map(cgroups_of).next(), None);
            assert!(world.wasq(&["logs", &id]).ok().contains(&format!("wasq: {verdict}: ")));
            let next = world.submit(&format!("--wait {probe} echo unharmed"));
            assert_eq!(world.wasq(&["logs", &next]).ok(), "unharmed\n");
        }
        assert_eq!(world.processes("probe"), [0; 0]);
        world.line("down").ok();
        world.assert_nothing_left();
    }
}

#[test]
fn wasm_in_the_foreground() {
    breaches_in_the_foreground(Target::Module);
}

#[test]
fn a_component_in_the_foreground() {
    breaches_in_the_foreground(Target::Component);
}

#[test]
fn native_in_the_foreground() {
    needs!(has_namespaces(), "user namespaces");
    breaches_in_the_foreground(Target::Native);
}

#[test]
fn wasm_in_the_queue() {
    breaches_in_the_queue(Target::Module);
}

#[test]
fn native_in_the_queue() {
    needs!(has_namespaces(), "user namespaces");
    breaches_in_the_queue(Target::Native);
}

#[test]
fn a_timeout_shows_where_the_guest_was() {
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    let finished = world.line(&format!("run --time 200ms {probe} spin"));
    finished.exits(124).says("ran past its limit of 200ms").says("spin at ").says("probe.rs:");
}

#[test]
fn fuel_runs_out_and_is_the_same_each_time() {
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    world.line(&format!("run --fuel 1e6 {probe} spin")).exits(137).says("out_of_fuel");
    let used =
        || run_clean(&world, &["--fuel", "1e9", &probe, "recurse", "1000"]).1["fuel_used"].take();
    assert!(used().as_u64().unwrap() > 1000);
    assert_eq!(used(), used());
}

#[test]
fn a_runner_that_does_not_stop_is_killed_from_outside() {
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    let run = world.spawn(&["run", "--time", "3s", &probe, "write", "started", "--then", "spin"]);
    world.await_file("started");
    for frozen in world.processes("spin").into_iter().filter(|&pid| pid != run.id()) {
        let is_runner = std::fs::read_dir(format!("/proc/{frozen}/task")).unwrap().count() > 1;
        if is_runner {
            signal(frozen, Signal::STOP);
        }
    }
    let finished = Finished::from(run.wait_with_output().unwrap()).exits(124);
    assert_eq!(finished.stderr, "wasq: timeout: ran past its limit of 3s\n");
    world.assert_nothing_left();
}

#[test]
fn a_fork_loop_is_held_to_its_process_count() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let probe = world.guest("probe", Target::Native);
        let script =
            format!("(for i in $(seq 200); do {probe} sleep & echo $i > forks; done); {HOLD_ON}");
        let (_, report) =
            run_clean(&world, &["--processes", "20", "--time", "60s", "sh", "-c", &script]);
        assert_eq!(report["verdict"], "failed", "{report}");
        assert!(report["message"].as_str().unwrap().contains("limit of 20 processes"), "{report}");
        assert!(world.read("forks").trim().parse::<u32>().unwrap() <= 20);
    }
}

#[test]
fn daemons_die_with_their_job() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let probe = world.guest("probe", Target::Native);
        for sandbox in ["strict", "account"] {
            let script = format!(
                "rm -f a b; (setsid {probe} write a --then sleep &); ( ({probe} write b --then sleep &) & )
                 until [ -e a ] && [ -e b ]; do sleep 0.01; done"
            );
            run_clean(&world, &["--sandbox", sandbox, "sh", "-c", &script]).0.ok();
        }
    }
}

#[test]
fn a_job_gets_sigterm_first_and_cannot_outlast_it() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let script = "trap 'echo warned' TERM; while :; do sleep 0.05; done 2>/dev/null";
    assert_eq!(world.run_script("--time 2s", script).exits(124).stdout, "warned\n");
    world.assert_nothing_left();
}

#[test]
fn a_job_dies_with_its_supervisor_and_its_cgroup_is_swept() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let probe = world.guest("probe", Target::Native);
    let mut run = world.spawn(&["run", &probe, "write", "started", "--then", "sleep"]);
    world.await_file("started");
    run.kill().unwrap();
    run.wait().unwrap();
    until("the job is gone", || world.processes("").is_empty());
    until("its cgroup is gone", || {
        world.line("run true").ok();
        cgroups_of(run.id()).is_empty()
    });
}

#[test]
fn memory_is_one_sum_over_processes_and_the_private_tmp() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let hold = |file| format!("head -c 30M /dev/zero > {file}");
        let script = format!("{}; {}; sleep 60", hold("/tmp/a"), hold("/dev/shm/b"));
        world.run_script("--mem 48M", &script).exits(137).says("out_of_memory");
        for probe in [Target::Module, Target::Native].map(|target| world.guest("probe", target)) {
            world.line(&format!("run --mem 8M {probe} fill /tmp/a")).says("out_of_memory");
        }
        let script = "for i in 1 2 3 4; do dd if=/dev/zero bs=20M count=1 | sleep 60 & done; wait";
        world.run_script("--mem 48M", script).exits(137).says("out_of_memory");
    }
}

#[test]
fn disk_is_one_sum_over_files_and_pipes_are_free() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        for folder in [".", "/tmp"] {
            let script =
                format!("for i in $(seq 40); do head -c 500K /dev/zero > {folder}/$i; done");
            world.run_script("--disk 2M", &script).exits(137).says("out_of_disk");
        }
        let script = "head -c 50M /dev/zero | wc -c > count";
        world.run_script("--disk 1M", script).ok();
        world.run_script("--disk 1K", "echo small > file").ok();
    }
}

#[test]
fn a_working_folder_in_memory_counts_too() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let in_memory = crate::support::Caller { work: folder.path().to_owned(), ..world.clone() };
    let script = "for i in $(seq 40); do head -c 500K /dev/zero > $i; done";
    in_memory.run_script("--disk 2M", script).exits(137).says("out_of_disk");
}

#[test]
fn a_job_stays_on_its_cores() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    for world in World::of_each_account() {
        assert_eq!(world.run_script("", "taskset -c 0-1023 nproc").ok(), "1\n");
        assert_eq!(world.run_script("-c 2", "nproc; echo $WASQ_CORES").ok(), "2\n2\n");
    }
}

#[test]
fn the_report_has_the_fixed_fields_and_real_figures() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for target in [Target::Module, Target::Native] {
        let probe = world.guest("probe", target);
        let (finished, report) = run_clean(&world, &[&probe, "hog", "40", "--then", "exit", "3"]);
        assert_eq!(finished.exits(3).stderr, "");
        assert_eq!((&report["verdict"], &report["exit_code"]), (&"failed".into(), &3.into()));
        assert_eq!((&report["fuel_used"], &report["cached"]), (&Value::Null, &false.into()));
        assert!((40 << 20..80 << 20).contains(&report["peak_memory_bytes"].as_u64().unwrap()));
        for figure in ["wall_seconds", "cpu_seconds"] {
            assert!(report[figure].as_f64().unwrap() > 0.0, "{report}");
        }
    }
}
