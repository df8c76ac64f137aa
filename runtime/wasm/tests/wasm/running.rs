//! Arguments, variables, exit codes, clocks and the other calls that touch no file.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use wasq_task::{OsText, Verdict};

use crate::support::{COMPONENT, Job, MODULE, calling, probes, repository, wat};

#[test]
fn the_text_example_greets() {
    let text = std::fs::read_to_string(repository().join("examples/hello.wat")).unwrap();
    let ran = Job::new().run(&wat(&text), "");
    assert_eq!((ran.code(), ran.ending.outcome.peak_memory_bytes), (Some(0), 65536));
    assert_eq!((ran.ending.outcome.fuel_used, &ran.ending.backtrace), (None, &None));
    assert_eq!(ran.output(), "Hello from wasm!\n");
}

#[test]
fn a_guest_sees_its_arguments_and_only_its_own_variables() {
    for probe in probes() {
        let mut job = Job::new();
        job.env.insert("COLOUR".into(), "a=b c".into());
        let ran = job.run(&probe, "echo één two --then env --then warn aside");
        assert_eq!(ran.stderr, "aside\n");
        assert_eq!(ran.output(), "één two\nCOLOUR=a=b c\n");
    }
}

#[test]
fn latin_1_reaches_a_module_byte_for_byte() {
    let word = OsText::from(OsStr::from_bytes(b"caf\xe9"));
    let mut job = Job::new();
    job.env.insert("K".into(), word.clone());
    let words = ["echo".into(), word.clone(), "--then".into(), "env".into()];
    assert_eq!(job.run_with(&MODULE.load(), words.clone()).stdout, b"caf\xe9\nK=caf\xe9\n");
    assert_eq!(job.run_with(&COMPONENT.load(), words).output(), "caf\u{fffd}\nK=caf\u{fffd}\n");

    job.run_with(&MODULE.load(), ["write".into(), word.clone()]).ends(Verdict::Completed);
    assert!(job.path("work").join(word.as_path()).exists());
}

#[test]
fn a_module_exits_with_any_code() {
    let probe = MODULE.load();
    for (given, seen) in [(0, 0), (3, 3), (126, 126), (255, 255), (-1, 255), (256, 0)] {
        let verdict = if seen == 0 { Verdict::Completed } else { Verdict::Failed };
        let ran = Job::new().run(&probe, &format!("exit {given}")).ends(verdict);
        assert_eq!((ran.code(), ran.ending.backtrace), (Some(seen), None));
    }
}

#[test]
fn a_component_exits_with_any_code() {
    let component = wat(r#"(component
        (import "wasi:cli/exit@0.2.6" (instance $exit
            (export "exit-with-code" (func (param "status-code" u8)))))
        (core func $exit (canon lower (func $exit "exit-with-code")))
        (core module $m (import "" "exit" (func $exit (param i32)))
            (func (export "run") (result i32) (call $exit (i32.const 200)) i32.const 0))
        (core instance $i (instantiate $m (with "" (instance (export "exit" (func $exit))))))
        (func $run (result (result)) (canon lift (core func $i "run")))
        (instance $command (export "run" (func $run)))
        (export "wasi:cli/run@0.2.0" (instance $command)))"#);
    assert_eq!(Job::new().run(&component, "").ends(Verdict::Failed).code(), Some(200));
    Job::new().run(&COMPONENT.load(), "exit 3").ends(Verdict::Failed);
}

#[test]
fn tasks_of_one_program_share_nothing() {
    let counter = calling(
        &[],
        "",
        "(i32.store (i32.const 100) (i32.add (i32.load (i32.const 100)) (i32.const 1)))
         (i32.load (i32.const 100))",
    );
    for _ in 0..3 {
        assert_eq!(Job::new().run(&counter, "").code(), Some(1));
    }
}

#[test]
fn clocks_tell_the_time_and_a_sleep_is_never_short() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for probe in probes() {
        let before = now();
        let seen: u64 = Job::new().run(&probe, "now").output().trim().parse().unwrap();
        assert!((before..=now()).contains(&seen));

        let ran = Job::new().run(&probe, "sleep 30");
        assert!(ran.ending.outcome.wall_seconds >= 0.03);
        assert!(ran.output().trim_start_matches("slept ").trim().parse::<u64>().unwrap() >= 30);
    }
}

#[test]
fn random_bytes_fill_the_buffer_and_differ() {
    let random = calling(
        &[("random_get", "i32 i32"), ("fd_write", "i32 i32 i32 i32")],
        "",
        "(drop (call $random_get (i32.const 16) (i32.const 10000)))
         (i32.store (i32.const 4) (i32.const 10000))
         (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))",
    );
    let [one, other] = [(); 2].map(|()| Job::new().run(&random, "").stdout);
    assert_ne!(one[9980..], other[9980..]);
}

#[test]
fn there_is_no_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    for probe in probes() {
        let connect = format!("connect {}", listener.local_addr().unwrap());
        Job::new().run(&probe, &connect).ends(Verdict::Failed);
        Job::new().run(&probe, "bind-udp 127.0.0.1:0").ends(Verdict::Failed);
    }
    assert!(listener.accept().is_err());
}

#[test]
fn simd_and_exceptions_work() {
    let program = wat(r#"(module
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (tag $oops (param i32))
        (func (export "_start")
            (call $exit (block $caught (result i32)
                (try_table (catch $oops $caught)
                    (throw $oops (i32x4.extract_lane 2 (v128.const i32x4 5 6 7 8))))
                unreachable))))"#);
    assert_eq!(Job::new().run(&program, "").code(), Some(7));
}

#[test]
fn a_bad_pointer_is_a_trap() {
    let program = calling(
        &[("fd_write", "i32 i32 i32 i32")],
        "",
        "(call $fd_write (i32.const 1) (i32.const -8) (i32.const 1) (i32.const 8))",
    );
    let ran = Job::new().run(&program, "").ends(Verdict::Trapped);
    assert_eq!(ran.message(), "passed a bad pointer to WASI");
}

#[test]
fn a_missing_folder_is_our_error() {
    let mut job = Job::new();
    job.work.host = job.path("gone");
    let ran = job.run(&calling(&[], "", "i32.const 0"), "").ends(Verdict::Error);
    assert!(ran.message().contains("gone"));
}
