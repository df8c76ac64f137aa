//! What a trap says.

use wasq_task::Verdict;

use crate::support::{Job, Ran, probes, wat};

fn trap(text: &str) -> Ran {
    Job::new().run(&wat(text), "").ends(Verdict::Trapped)
}

#[test]
fn a_text_program_is_shown_by_line_whatever_its_line_endings() {
    let text = r#"(module
        (func $divide (result i32)
            (i32.div_u (i32.const 1) (i32.const 0)))
        (func $main (export "_start")
            (drop (call $divide))))"#;
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let ran = trap(&text);
        assert_eq!(ran.message(), "integer divide by zero");
        assert_eq!(ran.backtrace(), "  0: divide at test.wat:3\n  1: main at test.wat:5");
    }
}

#[test]
fn a_rust_panic_shows_the_programs_own_calls() {
    for probe in probes() {
        let ran = Job::new().run(&probe, "panic").ends(Verdict::Trapped);
        assert_eq!(ran.message(), "panicked");
        assert!(ran.stderr.contains("the probe was told to"));
        let lines: Vec<_> = ran.backtrace().lines().collect();
        assert!(lines.len() == 3, "{lines:#?}");
        assert!(
            lines.iter().any(|line| line.contains("probe::run at ") && line.contains("probe.rs:"))
        );
        assert_eq!(Job::new().run(&probe, "abort").ends(Verdict::Trapped).message(), "aborted");
    }
}

#[test]
fn other_traps_say_what_happened() {
    let message =
        |fields: &str| trap(&format!("(module (memory 1) {fields})")).message().to_owned();
    assert_eq!(
        message(r#"(func (export "_start") (drop (i32.load (i32.const 0x20000))))"#),
        "out of bounds memory access at 0x20000"
    );
    assert_eq!(
        message(r#"(tag $t) (func (export "_start") (throw $t))"#),
        "threw an exception that nothing caught"
    );
    assert_eq!(
        message(r#"(data (i32.const 65536) "x") (func (export "_start"))"#),
        "out of bounds memory access"
    );
}

#[test]
fn names_are_demangled_cut_short_and_made_printable() {
    let ran = trap(&format!(
        r#"(module
            (func $_ZN6matrix8multiplyEi unreachable)
            (func $"\1b[2J\n" (call 0))
            (func ${} (export "_start") (call 1)))"#,
        "long".repeat(1000)
    ));
    let lines: Vec<_> = ran.backtrace().lines().collect();
    assert!(lines[0].starts_with("  0: matrix::multiply(int) at "), "{lines:#?}");
    assert!(lines[1].starts_with(r"  1: \u{1b}[2J\n at "), "{lines:#?}");
    assert!(lines[2].contains("long... at ") && lines[2].len() < 300);
}

#[test]
fn a_recursion_through_two_functions_is_folded() {
    let ran = trap(
        r#"(module
            (func $ping (param i32)
                (if (i32.eqz (local.get 0)) (then unreachable))
                (call $pong (i32.sub (local.get 0) (i32.const 1))))
            (func $pong (param i32) (call $ping (local.get 0)))
            (func $main (export "_start") (call $ping (i32.const 10))))"#,
    );
    let expected = [
        "  0: ping at test.wat:3",
        "  1: pong at test.wat:5",
        "  2: ping at test.wat:4",
        "     ... the same 2 calls, 9 more times",
        " 21: main at test.wat:6",
    ];
    assert_eq!(ran.backtrace(), expected.join("\n"));
}
