//! Threads on a shared memory, and the limits over all of them.

use std::time::Duration;

use wasq_task::{Limits, Verdict};
use wasq_wasm::{Program, Settings};

use crate::support::{Job, Ran, wat_with};

/// `$sleep` waits for ever on a word that nobody changes.
fn program(main: &str, thread: &str) -> Program {
    let text = format!(
        r#"(module
        (import "env" "memory" (memory 1 65536 shared))
        (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (func $sleep (drop (memory.atomic.wait32 (i32.const 64) (i32.const 0) (i64.const -1))))
        (func $start (drop (memory.atomic.notify (i32.const 64) (i32.const 0)))) (start $start)
        (func $spin (loop (br 0)))
        (func $worker (export "wasi_thread_start") (param $id i32) (param $n i32) {thread})
        (func $main (export "_start") (local $n i32) {main}))"#
    );
    wat_with(Settings { fuel: true, ..Settings::default() }, &text)
}

const SPAWN: &str = "(drop (call $spawn (i32.const 0)))";

fn run(program: &Program, change: impl FnOnce(&mut Limits)) -> Ran {
    let mut job = Job::limited(|limits| limits.processes = 8);
    change(&mut job.limits);
    let ran = job.run(program, "");
    assert!(ran.ending.outcome.wall_seconds < 60.0, "only the deadline stopped it");
    ran
}

#[test]
fn a_wait_ends_by_notify_by_change_or_by_time() {
    let woken = program(
        &format!(
            "{SPAWN} (call $exit (i32.add (i32.const 10)
                (memory.atomic.wait64 offset=8 (i32.const 8) (i64.const 0) (i64.const -1))))"
        ),
        "(loop (br_if 0 (i32.eqz (memory.atomic.notify offset=16 (i32.const 0) (i32.const 5)))))",
    );
    assert_eq!(run(&woken, |_| {}).code(), Some(10));
    for (expected, code) in [(1, 1), (0, 2)] {
        let wait =
            format!("(memory.atomic.wait32 (i32.const 8) (i32.const {expected}) (i64.const 9))");
        assert_eq!(run(&program(&format!("(call $exit {wait})"), ""), |_| {}).code(), Some(code));
    }
    for address in [1, 65536] {
        let wait =
            format!("(memory.atomic.wait32 (i32.const {address}) (i32.const 0) (i64.const 0))");
        run(&program(&format!("(drop {wait})"), ""), |_| {}).ends(Verdict::Trapped);
    }
}

#[test]
fn the_end_of_any_thread_by_exit_or_trap_ends_the_rest() {
    for rest in ["(call $sleep)", "(call $spin)"] {
        let main = format!("{SPAWN} {rest}");
        assert_eq!(run(&program(&main, "(call $exit (i32.const 4))"), |_| {}).code(), Some(4));
        let ran = run(&program(&main, "unreachable"), |_| {}).ends(Verdict::Trapped);
        assert_eq!(ran.backtrace(), "thread 1:\n  0: worker at test.wat:8");
        run(&program(&SPAWN.repeat(3), rest), |_| {}).ends(Verdict::Completed);
    }
}

#[test]
fn a_timeout_shows_threads_that_wait_and_threads_that_run() {
    let program = program(&format!("{SPAWN} {SPAWN} (call $spin)"), "(call $sleep)");
    let ran = run(&program, |limits| limits.walltime = Duration::from_secs(1));
    let ran = ran.ends(Verdict::Timeout);
    for place in ["thread 0:\n  0: spin at test.wat:7", "threads 1-2:\n  0: sleep at test.wat:5"] {
        assert!(ran.backtrace().contains(place), "{}", ran.backtrace());
    }
}

#[test]
fn threads_that_all_wait_are_deadlocked() {
    for thread in ["(call $sleep)", ""] {
        run(&program(&format!("{SPAWN} (call $sleep)"), thread), |_| {}).ends(Verdict::Deadlock);
    }
    let slow = "(drop (memory.atomic.wait32 (i32.const 8) (i32.const 0) (i64.const 100000000)))
        (call $exit (i32.const 0))";
    run(&program(&format!("{SPAWN} (call $sleep)"), slow), |_| {}).ends(Verdict::Completed);
}

#[test]
fn shared_memory_is_held_to_the_limit_and_measured() {
    let grow = "(loop (br_if 0 (i32.ne (memory.grow (i32.const 16)) (i32.const -1))))";
    let hog = |end| program(&format!("{SPAWN} (call $sleep)"), &format!("{grow} {end}"));
    let in_8_mib = |limits: &mut Limits| limits.memory_bytes = 8 << 20;
    let ran = run(&hog("unreachable"), in_8_mib).ends(Verdict::OutOfMemory);
    assert!((7 << 20..=8 << 20).contains(&ran.ending.outcome.peak_memory_bytes));
    run(&hog("(call $exit (i32.const 0))"), in_8_mib).ends(Verdict::Completed);
    run(&program("", ""), |limits| limits.memory_bytes = 1000).ends(Verdict::OutOfMemory);
}

#[test]
fn the_number_of_threads_is_bounded() {
    let main = "(loop
        (if (i32.lt_s (call $spawn (i32.const 0)) (i32.const 0)) (then (call $exit (local.get $n))))
        (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 50))))";
    assert_eq!(run(&program(main, "(call $sleep)"), |_| {}).code(), Some(7));
}

#[test]
fn fuel_is_summed_over_threads() {
    let count = "(local.set $n (i32.const 100000))
        (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))";
    let last_exits = "(if (i32.eq (i32.atomic.rmw.add (i32.const 8) (i32.const 1)) (i32.const 3))
        (then (call $exit (i32.const 0))))";
    let main = format!("{} (call $sleep)", SPAWN.repeat(4));
    let program = program(&main, &format!("{count} {last_exits}"));
    let ran = run(&program, |limits| limits.fuel = Some(2_001_000)).ends(Verdict::Completed);
    assert!(ran.ending.outcome.fuel_used > Some(2_000_000));
    run(&program, |limits| limits.fuel = Some(2_000_000)).ends(Verdict::OutOfFuel);
}
