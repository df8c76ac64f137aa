//! OpenMP and threads: the same output as gcc's, and the job's limits over all threads.

use std::process::Command;

use crate::support::{
    Finished, World, example, has_c_toolchain, has_command, has_two_cores, needs, project,
};

fn source(name: &str) -> String {
    project().join("tests/openmp").join(name).to_str().unwrap().to_owned()
}

/// A world that holds `guest.wasm`.
fn built(source: &str) -> World {
    let world = World::new();
    world.wasq(&["cc", "-O1", "-fopenmp", source, "-o", "guest.wasm"]).ok();
    world
}

fn agrees_with_gcc(name: &str) {
    needs!(has_c_toolchain() && has_command("gcc"), "the C toolchain and gcc");
    let world = built(&source(name));
    world.shell(&format!("gcc -O1 -fopenmp '{}' -o native -latomic", source(name))).ok();
    for (threads, schedule) in [(1, "dynamic"), (2, "static,3"), (3, "static"), (7, "static,100")] {
        let [threads, schedule] =
            [format!("OMP_NUM_THREADS={threads}"), format!("OMP_SCHEDULE={schedule}")];
        let expected = world.shell(&format!("{threads} {schedule} ./native")).ok();
        let run = format!("run --time 60s --env {threads} --env {schedule} guest.wasm");
        assert_eq!(world.line(&run).ok(), expected, "{threads} {schedule}");
    }
}

#[test]
fn loops() {
    agrees_with_gcc("loops.c");
}

#[test]
fn constructs() {
    agrees_with_gcc("constructs.c");
}

#[test]
fn tasks() {
    agrees_with_gcc("tasks.c");
}

#[test]
fn pthreads() {
    agrees_with_gcc("pthreads.c");
}

#[test]
fn hybrid() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = built(&source("hybrid.c"));
    for (ranks, threads) in [(1, 2), (3, 3), (4, 2)] {
        let from_previous =
            |rank: u32| (0..threads).map(move |tag| 100 * ((rank + ranks - 1) % ranks) + tag);
        let total: u32 = (0..ranks).map(|rank| (rank + 1) * from_previous(rank).sum::<u32>()).sum();
        let run = format!("run --time 60s -n {ranks} --env OMP_NUM_THREADS={threads} guest.wasm");
        assert_eq!(world.line(&run).ok(), format!("1 499500 {total}\n"));
    }
}

#[test]
fn the_example_has_a_thread_for_each_core_unless_told_otherwise() {
    needs!(has_c_toolchain() && has_two_cores(), "the C toolchain and two cores");
    let world = built(example("openmp/hello.c").to_str().unwrap());
    for (options, threads) in [("", 1), ("-c 2", 2), ("--env OMP_NUM_THREADS=8", 8)] {
        let output = world.line(&format!("run {options} guest.wasm")).ok();
        let mut lines: Vec<_> = output.lines().collect();
        assert_eq!(lines.pop(), Some("1 + 2 + ... + 1000 = 500500"));
        lines.sort_unstable();
        let expected =
            (0..threads).map(|thread| format!("Hello from thread {thread} of {threads}"));
        assert_eq!(lines, expected.collect::<Vec<_>>());
    }
    let ran = world.line("run --env OMP_NUM_THREADS=many guest.wasm");
    assert!(ran.says("ignoring OMP_NUM_THREADS=many").ok().contains("thread 0 of 1"));
    let ran = world.line("run --processes 3 --env OMP_NUM_THREADS=8 guest.wasm");
    assert!(ran.says("allow only 3 of 8 threads").ok().contains("thread 2 of 3"));
}

#[test]
fn what_goes_wrong_in_one_thread_ends_the_job() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = built(&source("faults.c"));
    let run = |options: &str, fault: &str| world.line(&format!("run {options} guest.wasm {fault}"));
    run("", "exit").exits(3);
    run("", "null").exits(137).says("used a NULL pointer").says("faults.c:14");
    run("-n 2", "memset").exits(137).says("used a NULL pointer").says("(rank");
    run("--env OMP_STACKSIZE=64K", "stack").exits(137).says("raise OMP_STACKSIZE");
    run("", "barrier").exits(137).says("that others have skipped");
    run("", "relock").exits(137).says("deadlock").says("omp_set_lock");
    run("--time 1s", "spin").exits(124).says("thread 3:\n  0: misbehave");
    run("--fuel 10000000", "spin").exits(137).says("out_of_fuel");
    run("--mem 64M", "hog").exits(137).says("out_of_memory");
    assert_eq!(run("--disk 1K", "print").exits(137).says("out_of_disk").stdout.len(), 1024);
}

#[test]
fn rust_threads() {
    const TARGET: &str = "--target=wasm32-wasip1-threads";
    let folder = Command::new("rustc").args([TARGET, "--print=target-libdir"]).output().unwrap();
    let folder = Finished::from(folder).ok();
    needs!(std::path::Path::new(folder.trim()).exists(), "Rust's target for threads");
    let world = World::new();
    world.shell(&format!("rustc -O {TARGET} '{}' -o guest.wasm", source("threads.rs"))).ok();
    assert_eq!(world.line("run guest.wasm").ok(), "10000000\n");
}
