//! The deadline ends a guest wherever it is, and says where that was.

use std::io;
use std::time::Duration;

use rustix::fs::{CWD, Mode, mkfifoat};
use wasq_task::Verdict;
use wasq_wasm::{Engine, Settings, TrustedCode};

use crate::support::{Job, assemble, file_of, probes, wat};

fn hurried() -> Job {
    Job::limited(|limits| limits.walltime = Duration::from_millis(400))
}

#[track_caller]
fn times_out(job: impl Fn() -> Job, steps: &str) {
    for probe in probes() {
        let mut job = job();
        let ran = job.run(&probe, steps).ends(Verdict::Timeout);
        assert_eq!((ran.code(), ran.message()), (None, "ran past its limit of 400ms"));
        assert!(ran.backtrace().contains("probe::run at "), "{}", ran.backtrace());
        assert_eq!(Job::new().run(&probe, "echo next").output(), "next\n");
    }
}

#[test]
fn a_loop_is_stopped() {
    times_out(hurried, "spin");
}

#[test]
fn a_sleep_is_stopped() {
    times_out(hurried, "sleep");
}

#[test]
fn a_read_of_a_silent_stdin_is_stopped() {
    let (stdin, _feed) = io::pipe().unwrap();
    let job = || {
        let mut job = hurried();
        job.stdin = Some(stdin.try_clone().unwrap().into());
        job
    };
    times_out(job, "cat");
}

#[test]
fn a_write_to_a_full_pipe_is_stopped() {
    let (_drain, stdout) = io::pipe().unwrap();
    let job = || {
        let mut job = hurried();
        job.stdout = Some(stdout.try_clone().unwrap().into());
        job
    };
    times_out(job, "print-forever");
}

#[test]
fn a_wait_on_a_named_pipe_is_stopped() {
    let job = || {
        let job = hurried();
        mkfifoat(CWD, job.path("work/pipe"), Mode::RWXU).unwrap();
        job
    };
    times_out(job, "read pipe");
}

#[test]
fn a_start_function_is_stopped_even_if_the_deadline_comes_first() {
    let program = wat(r#"(module (func $f (export "_start") (loop (br 0))) (start $f))"#);
    Job::limited(|limits| limits.walltime = Duration::ZERO)
        .run(&program, "")
        .ends(Verdict::Timeout);
}

#[test]
fn one_programs_timeout_spares_another_of_the_same_engine() {
    let engine = Engine::new(Settings::default()).unwrap();
    let compiled =
        engine.compile(&assemble(r#"(module (func (export "_start") (loop (br 0))))"#)).unwrap();
    let seconds = |millis| {
        let program = engine.load(TrustedCode::from_cache(file_of(&compiled))).unwrap();
        let mut job = Job::limited(|limits| limits.walltime = Duration::from_millis(millis));
        let start = std::time::Instant::now();
        assert!(job.run(&program, "").ends(Verdict::Timeout).ending.outcome.cpu_seconds > 0.0);
        start.elapsed().as_secs_f64()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| seconds(100));
        assert!(seconds(600) >= 0.6);
    });
}
