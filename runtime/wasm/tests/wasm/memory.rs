//! One limit over all memories, tables and the garbage-collected heap.

use wasq_task::Verdict;

use crate::support::{COMPONENT, Job, MODULE, Ran, probes, wat};

/// Runs with 16 pages of memory.
fn in_a_mebibyte(declarations: &str, body: &str) -> Ran {
    let program = wat(&format!(r#"(module {declarations} (func (export "_start") {body}))"#));
    Job::limited(|limits| limits.memory_bytes = 1 << 20).run(&program, "")
}

#[test]
fn a_hog_is_out_of_memory() {
    for probe in probes() {
        let mut job = Job::limited(|limits| limits.memory_bytes = 16 << 20);
        let ran = job.run(&probe, "hog 32").ends(Verdict::OutOfMemory);
        assert_eq!(ran.message(), "needed more than its limit of 16 MiB of memory");
        assert!((14 << 20..=16 << 20).contains(&ran.ending.outcome.peak_memory_bytes));
        assert!(ran.backtrace().contains("probe::hog"), "{}", ran.backtrace());
        job.run(&probe, "hog 8").ends(Verdict::Completed);
    }
}

#[test]
fn a_refusal_counts_only_if_the_guest_then_ends_badly() {
    let probe = MODULE.load();
    assert_eq!(Job::new().run(&probe, "try-hog 100").output(), "false\n");
    let ran = Job::new().run(&probe, "try-hog 100 --then exit 7").ends(Verdict::OutOfMemory);
    assert_eq!(ran.code(), Some(7));
}

#[test]
fn memories_and_tables_share_the_limit() {
    in_a_mebibyte("(memory 8) (memory 8)", "").ends(Verdict::Completed);
    in_a_mebibyte("(memory 8) (memory 9)", "").ends(Verdict::OutOfMemory);
    in_a_mebibyte("(memory 8) (table 70000 funcref)", "").ends(Verdict::OutOfMemory);

    let trap_if_refused = |grow| format!("(if (i32.eq {grow} (i32.const -1)) (then unreachable))");
    for grow in ["(memory.grow (i32.const 9))", "(table.grow (ref.null func) (i32.const 70000))"] {
        let body = trap_if_refused(grow);
        in_a_mebibyte("(memory 0) (table 0 funcref)", &body).ends(Verdict::Completed);
        in_a_mebibyte("(memory 0) (memory 8) (table 0 funcref)", &body).ends(Verdict::OutOfMemory);
    }
}

#[test]
fn the_collected_heap_shares_it_too() {
    let body = "(drop (array.new_default $bytes (i32.const 400000)))";
    in_a_mebibyte("(type $bytes (array i8))", body).ends(Verdict::Completed);
    in_a_mebibyte("(type $bytes (array i8)) (memory 12)", body).ends(Verdict::OutOfMemory);
}

#[test]
fn a_memorys_own_maximum_is_named() {
    let ran = in_a_mebibyte("(memory 1 2)", "(memory.grow (i32.const 2)) unreachable");
    assert_eq!(ran.ending.outcome.peak_memory_bytes, 65536);
    let ran = ran.ends(Verdict::OutOfMemory);
    assert_eq!(ran.message(), "needed more than the 128 KiB that its wasm memory can hold");
}

/// A component that calls one imported function of `interface` from `body`.
fn component(interface: &str, function: &str, core_type: &str, body: &str) -> Ran {
    let program = wat(&format!(
        r#"(component
            (import "wasi:io/streams@0.2.0" (instance $io (export "input-stream" (type (sub resource)))))
            (alias export $io "input-stream" (type $input))
            (import "{interface}" (instance $host {function}))
            (core module $space (memory (export "memory") 64)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 64))
            (core instance $space (instantiate $space))
            (core func $f (canon lower (func $host "{name}")
                (memory (core memory $space "memory")) (realloc (core func $space "realloc"))))
            (core module $m (import "" "f" (func $f {core_type}))
                (func (export "run") (result i32) (local $n i32) {body} i32.const 0))
            (core instance $i (instantiate $m (with "" (instance (export "f" (func $f))))))
            (func $run (result (result)) (canon lift (core func $i "run")))
            (instance $command (export "run" (func $run)))
            (export "wasi:cli/run@0.2.0" (instance $command)))"#,
        name = function.split('"').nth(1).unwrap(),
    ));
    Job::new().run(&program, "")
}

#[test]
fn a_component_cannot_make_the_host_hold_much_for_it() {
    let random = |bytes: u32| {
        let function = r#"(export "get-random-bytes" (func (param "len" u64) (result (list u8))))"#;
        let body = format!("(call $f (i64.const {bytes}) (i32.const 0))");
        component("wasi:random/random@0.2.0", function, "(param i64 i32)", &body)
    };
    random(1000).ends(Verdict::Completed);
    random(2 << 20).ends(Verdict::Trapped);

    let streams = |count: u32| {
        let function = r#"(export "get-stdin" (func (result (own $stream))))"#;
        let function = format!("(alias outer 1 $input (type $stream)) {function}");
        let body = format!(
            "(loop (drop (call $f))
                (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1)))
                    (i32.const {count}))))"
        );
        component("wasi:cli/stdin@0.2.0", &function, "(result i32)", &body)
    };
    streams(100).ends(Verdict::Completed);
    streams(10_000).ends(Verdict::Trapped);
}

#[test]
fn a_component_cannot_pass_the_host_a_huge_value() {
    let mut job = Job::limited(|limits| limits.memory_bytes = 256 << 20);
    let huge_path = ["read".into(), "a".repeat(17 << 20).into()];
    job.run_with(&COMPONENT.load(), huge_path).ends(Verdict::Trapped);
}
