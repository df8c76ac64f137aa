//! Deep recursion works, and endless recursion is named.

use wasq_task::Verdict;
use wasq_wasm::Program;

use crate::support::{Job, probes, wat};

fn recursion(depth: i32) -> Program {
    wat(&format!(
        r#"(module
            (func $down (param $n i32) (result i32)
                (if (result i32) (local.get $n)
                    (then (i32.add (call $down (i32.sub (local.get $n) (i32.const 1))) (local.get $n)))
                    (else (i32.const 0))))
            (func (export "_start") (drop (call $down (i32.const {depth})))))"#
    ))
}

#[test]
fn deep_recursion_works_whatever_the_callers_stack() {
    let program = recursion(200_000);
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let run = small.spawn(move || Job::new().run(&program, "")).unwrap();
    run.join().unwrap().ends(Verdict::Completed);
}

#[test]
fn endless_recursion_overflows_the_call_stack() {
    let ran = Job::new().run(&recursion(-1), "").ends(Verdict::Trapped);
    assert_eq!(ran.message(), "stack overflow: its calls nest deeper than 16 MiB");
    assert!(ran.backtrace().lines().count() < 6, "{}", ran.backtrace());
}

#[test]
fn an_overflow_of_the_stack_in_memory_is_recognised() {
    for probe in probes() {
        assert_eq!(Job::new().run(&probe, "recurse 5000").output(), "5000\n");
        let ran = Job::new().run(&probe, "recurse").ends(Verdict::Trapped);
        assert!(ran.message().starts_with("stack overflow"), "{}", ran.message());
        assert!(ran.backtrace().contains("probe::recurse"));
    }
}
