//! The instruction budget is exact.

use wasq_task::Verdict;
use wasq_wasm::{Program, Settings};

use crate::support::{Job, Ran, wat, wat_with};

const COUNT_TO_1000: &str = r#"(module (func (export "_start") (local $n i32)
    (loop $again
        (local.tee $n (i32.add (local.get $n) (i32.const 1)))
        (br_if $again (i32.lt_u (i32.const 1000))))))"#;

fn metered(text: &str) -> Program {
    wat_with(Settings { fuel: true, ..Settings::default() }, text)
}

fn run(program: &Program, fuel: Option<u64>) -> Ran {
    Job::limited(|limits| limits.fuel = fuel).run(program, "")
}

#[test]
fn a_loop_runs_out() {
    let program = metered(r#"(module (func $spin (export "_start") (loop (br 0))))"#);
    let ran = run(&program, Some(5000)).ends(Verdict::OutOfFuel);
    assert_eq!(ran.message(), "ran past its limit of 5000 instructions");
    assert_eq!(ran.ending.outcome.fuel_used, Some(5000));
    assert!(ran.backtrace().contains("spin"));
}

#[test]
fn exactly_what_a_program_uses_is_enough() {
    let program = metered(COUNT_TO_1000);
    let used = |limit| run(&program, Some(limit)).ends(Verdict::Completed).ending.outcome.fuel_used;
    let needed = used(i64::MAX.unsigned_abs()).unwrap();
    assert!((7000..7010).contains(&needed), "{needed}");
    assert_eq!(used(needed), Some(needed));
    run(&program, Some(needed - 1)).ends(Verdict::OutOfFuel);
}

#[test]
fn without_a_limit_nothing_is_counted() {
    let ran = run(&metered(COUNT_TO_1000), None).ends(Verdict::Completed);
    assert_eq!(ran.ending.outcome.fuel_used, None);
}

#[test]
fn a_limit_is_never_ignored() {
    run(&wat(COUNT_TO_1000), Some(10)).ends(Verdict::Error);
}
