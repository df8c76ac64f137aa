//! Several instances of a program under one set of limits.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

use wasq_task::Verdict;
use wasq_wasm::{CheckError, MAX_RANKS, Place, Program, Settings, check, imports_mpi};

use crate::support::{Job, assemble, file_of, probes, wat_with};

/// `$rank` gives a rank's last digit, and `$print` writes from the text `a?b\n`, with that digit in it.
fn program(body: &str) -> Program {
    let text = format!(
        r#"(module
        (import "wasi_snapshot_preview1" "environ_get" (func $env (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (data (i32.const 16) "a?b\n")
        (func $rank (result i32) (i32.sub (i32.load8_u (i32.const 17)) (i32.const 48)))
        (func $print (param $from i32) (param $length i32)
            (i32.store (i32.const 0) (i32.add (local.get $from) (i32.const 16)))
            (i32.store (i32.const 4) (local.get $length))
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
            (drop (call $yield)))
        (func $count (param $n i32)
            (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
        (func $spin (loop (br 0)))
        (func $main (export "_start") (local $n i32)
            (drop (call $env (i32.const 100) (i32.const 200)))
            (i32.store8 (i32.const 17)
                (i32.load8_u (i32.sub (i32.load (i32.const 104)) (i32.const 2))))
            {body}))"#
    );
    wat_with(Settings { fuel: true, ..Settings::default() }, &text)
}

#[test]
fn every_rank_runs_and_only_the_first_has_stdin() {
    for probe in probes() {
        let mut job = Job::limited(|limits| limits.memory_bytes = 1 << 30).with_ranks(64);
        assert_eq!(job.run(&probe, "echo hi").output(), "hi\n".repeat(64));
        job.stdin = Some(file_of(b"once\n").into());
        assert_eq!(job.run(&probe, "cat").output(), "once\n");
    }
}

#[test]
fn lines_written_in_pieces_are_never_torn() {
    let body = "(loop
        (call $print (i32.const 0) (i32.const 2)) (call $print (i32.const 2) (i32.const 2))
        (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 500))))";
    let output = Job::new().with_ranks(8).run(&program(body), "").output();
    for rank in 0..8 {
        assert_eq!(output.lines().filter(|line| *line == format!("a{rank}b")).count(), 500);
    }
}

#[test]
fn an_unfinished_line_is_not_lost_at_any_ending() {
    for (end, verdict) in [
        ("", Verdict::Completed),
        ("unreachable", Verdict::Trapped),
        ("(call $spin)", Verdict::Timeout),
    ] {
        let program = program(&format!("(call $print (i32.const 0) (i32.const 2)) {end}"));
        let mut job = Job::limited(|limits| limits.walltime = Duration::from_secs(1)).with_ranks(2);
        let stdout = String::from_utf8(job.run(&program, "").ends(verdict).stdout).unwrap();
        // After a trap, a rank that starts late may be stopped before it prints.
        let is_whole = stdout == "a0a1" || verdict == Verdict::Trapped && stdout.len() == 2;
        assert!(is_whole, "{verdict}: {stdout:?}");
    }
}

#[test]
fn a_prompt_appears_before_its_answer_is_read() {
    let program = program(
        "(if (i32.eqz (call $rank)) (then (call $print (i32.const 0) (i32.const 2))
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))))",
    );
    let ((stdin, mut keyboard), (mut screen, stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let user = std::thread::spawn(move || {
        let mut prompt = [0; 2];
        screen.read_exact(&mut prompt).and_then(|()| keyboard.write_all(b"y\n")).map(|()| prompt)
    });
    let mut job = Job::limited(|limits| limits.walltime = Duration::from_secs(10)).with_ranks(2);
    (job.stdin, job.stdout) = (Some(stdin.into()), Some(stdout.into()));
    job.run(&program, "").ends(Verdict::Completed);
    assert_eq!(&user.join().unwrap().unwrap(), b"a0");
}

#[test]
fn a_bad_end_of_one_rank_stops_the_others_and_is_named() {
    let run = |end: &str| {
        // Rank 0 blocks on stdin, and rank 1 computes.
        let body = format!(
            "(if (i32.eq (call $rank) (i32.const 2)) (then {end}))
            (i32.store (i32.const 4) (i32.const 1))
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
            (call $spin)"
        );
        let (stdin, _silent) = io::pipe().unwrap();
        let mut job = Job::new().with_ranks(3);
        job.stdin = Some(stdin.into());
        let ran = job.run(&program(&body), "");
        assert!(ran.ending.outcome.wall_seconds < job.limits.walltime.as_secs_f64());
        ran
    };
    let ran = run("(call $exit (i32.const 5))").ends(Verdict::Failed);
    assert_eq!((ran.code(), ran.message()), (Some(5), "exited with code 5 (rank 2)"));
    let ran = run("unreachable").ends(Verdict::Trapped);
    assert!(ran.message().ends_with("(rank 2)"), "{}", ran.message());
    assert!(ran.backtrace().starts_with("rank 2:\n  0: main at test.wat:"), "{}", ran.backtrace());
}

#[test]
fn a_timeout_shows_each_place_once() {
    let body = "(if (i32.eq (call $rank) (i32.const 2)) (then (loop (br 0)))) (call $spin)";
    let mut job = Job::limited(|limits| limits.walltime = Duration::from_secs(1)).with_ranks(4);
    let ran = job.run(&program(body), "").ends(Verdict::Timeout);
    let headings: Vec<_> = ran.backtrace().lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(headings, ["ranks 0-1, 3:", "rank 2:"]);
}

#[test]
fn memory_and_disk_are_summed() {
    let program = program("(call $print (i32.const 0) (i32.const 4))");
    let in_four_pages = || Job::limited(|limits| limits.memory_bytes = 4 << 16);
    let ran = in_four_pages().with_ranks(4).run(&program, "").ends(Verdict::Completed);
    assert_eq!(ran.ending.outcome.peak_memory_bytes, 4 << 16);
    in_four_pages().with_ranks(5).run(&program, "").ends(Verdict::OutOfMemory);

    let in_twelve_bytes = || Job::limited(|limits| limits.disk_bytes = Some(12));
    in_twelve_bytes().with_ranks(3).run(&program, "").ends(Verdict::Completed);
    let ran = in_twelve_bytes().with_ranks(4).run(&program, "").ends(Verdict::OutOfDisk);
    assert_eq!(ran.stdout.len(), 12);
}

#[test]
fn fuel_is_one_exact_budget_however_unevenly_it_is_used() {
    let program = program("(call $count (select (i32.const 10) (i32.const 1000000) (call $rank)))");
    let run =
        |fuel| Job::limited(|limits| limits.fuel = Some(fuel)).with_ranks(4).run(&program, "");
    let needed = run(1 << 40).ends(Verdict::Completed).ending.outcome.fuel_used.unwrap();
    assert!((5_000_000..5_001_000).contains(&needed), "{needed}");
    assert_eq!(run(needed).ends(Verdict::Completed).ending.outcome.fuel_used, Some(needed));
    run(needed - 1).ends(Verdict::OutOfFuel);
}

#[test]
fn the_number_of_ranks_is_bounded() {
    let program = program("");
    Job::new().with_ranks(MAX_RANKS).run(&program, "").ends(Verdict::Completed);
    for ranks in [0, MAX_RANKS + 1] {
        let ran = Job::new().with_ranks(ranks).run(&program, "").ends(Verdict::Error);
        assert!(ran.message().contains("from 1 to 256"), "{}", ran.message());
    }
}

#[test]
fn an_mpi_import_is_checked_by_name_and_type() {
    let importing = |name: &str, params: &str| {
        check(&assemble(&format!(
            r#"(module (import "wasq_mpi_v1" "{name}" (func (param {params}) (result i32)))
                (memory (export "memory") 1) (func (export "_start")))"#
        )))
    };
    importing("MPI_Barrier", "i32").unwrap();
    assert!(matches!(importing("MPI_Barrier", "i64"), Err(CheckError::ImportType { .. })));
    let refusal = importing("MPI_Teleport", "i32").unwrap_err().to_string();
    assert_eq!(refusal, "calls MPI_Teleport, which wasq's MPI does not have");
}

#[test]
fn a_rank_can_have_streams_of_its_own() {
    let probe = probes().into_iter().next().unwrap();
    let mut job = Job::limited(|limits| limits.memory_bytes = 1 << 30).with_ranks(2);
    let mut invocation = job.invocation(["cat".into()]);
    invocation.stdin = Some(file_of(b"shared\n").into());
    invocation.stdout = Some(File::create(job.path("shared")).unwrap().into());
    let own = Place {
        stdin: Some(file_of(b"own\n").into()),
        stdout: Some(File::create(job.path("own")).unwrap().into()),
        ..Place::default()
    };
    invocation.places = vec![Place::default(), own];
    assert_eq!(probe.run(invocation).outcome.verdict, Verdict::Completed);
    assert_eq!([job.read("shared"), job.read("own")], ["shared\n", "own\n"]);
}

#[test]
fn mpi_is_told_from_the_imports_alone() {
    let module =
        |import: &str| assemble(&format!(r#"(module {import} (func (export "MPI_Init")))"#));
    let mpi = module(r#"(import "a" "b" (func)) (import "wasq_mpi_v1" "MPI_Finalize" (func))"#);
    assert!(imports_mpi(&mpi[..]).unwrap());
    let others = [module(""), module(r#"(import "a" "MPI_Init" (func))"#), assemble("(component)")];
    for other in others.iter().map(Vec::as_slice).chain([&mpi[..20], b"", b"no wasm at all"]) {
        assert!(!imports_mpi(other).unwrap());
    }
}
