//! The guard on the first page of a module that asks for it.

use wasq_task::Verdict;

use crate::support::{Job, Ran, wat};

const MARK: &str = r#"(@custom "wasq.null_guard" "")"#;
const MEMORIES: [&str; 2] =
    [r#"(memory (export "memory") 2)"#, r#"(import "env" "memory" (memory 2 2 shared))"#];

fn run(mark: &str, memory: &str, body: &str) -> Ran {
    let program = wat(&format!(
        r#"(module {mark}
        (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        {memory} (global $stack (mut i32) (i32.const 100000))
        (func $main (export "_start") (local $n i32) (local.set $n (memory.size))
            {body}))"#
    ));
    let (first, second) = (Job::new().run(&program, ""), Job::new().run(&program, ""));
    assert_eq!(first.message(), second.message());
    second
}

#[test]
fn an_access_through_null_traps_only_where_it_is_marked() {
    for memory in MEMORIES {
        for body in ["(i32.store (i32.const 8) (i32.const 1))", "(drop (i32.load (i32.const 8)))"] {
            run("", memory, body).ends(Verdict::Completed);
            let ran = run(MARK, memory, body).ends(Verdict::Trapped);
            assert_eq!(ran.message(), "used a NULL pointer: it read or wrote address 0x8");
            assert_eq!(ran.backtrace(), "  0: main at test.wat:6");
        }
        run(MARK, memory, "(i32.store (i32.const 65532) (i32.const 1))").ends(Verdict::Trapped);
        run(MARK, memory, "(i32.store (i32.const 65536) (i32.const 1))").ends(Verdict::Completed);
    }
}

#[test]
fn an_access_that_the_host_makes_is_a_trap_and_no_crash() {
    for memory in MEMORIES {
        for body in [
            "(memory.fill (i32.const 0) (i32.const 1) (local.get $n))",
            "(memory.copy (i32.const 70000) (i32.const 0) (local.get $n)) (loop (br 0))",
            "(drop (call $random (i32.const 0) (i32.const 4)))",
            "(i32.store (i32.const 70004) (i32.const 9))
            (drop (call $write (i32.const 1) (i32.const 70000) (i32.const 1) (i32.const 70008)))",
        ] {
            let ran = run(MARK, memory, body).ends(Verdict::Trapped);
            assert!(ran.message().starts_with("used a NULL pointer"), "{body}: {}", ran.message());
        }
    }
}

#[test]
fn a_stack_that_reaches_the_page_or_passes_it_is_an_overflow() {
    for pointer in [2000, -2000] {
        let body = format!(
            "(global.set $stack (i32.const {pointer})) (i32.store (global.get $stack) (i32.const 1))"
        );
        let ran = run(MARK, MEMORIES[0], &body).ends(Verdict::Trapped);
        assert!(ran.message().starts_with("stack overflow: its local"), "{}", ran.message());
    }
}
