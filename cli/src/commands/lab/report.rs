//! One submission's results, for a terminal.

use std::io::{self, Write};

use wasq_classroom::{Attempt, Finding, Status, diff_text, excerpt, show_points};
use wasq_lab::{Judge, Lab, Test};
use wasq_task::printable;

use crate::grading::{Assessment, cause};

/// The end of stderr, where a backtrace or a deadlock report is.
const MOST_ERROR_LINES: usize = 40;

/// Says whether every test was passed.
pub fn print(lab: &Lab, assessment: &Assessment) -> io::Result<bool> {
    let out = &mut io::stdout().lock();
    let Assessment { status, build_log, attempts } = assessment;
    print_lines(out, "", build_log.lines())?;
    if *status != Status::Graded {
        writeln!(out, "{}", printable(cause(status)))?;
    }
    for (test, attempt) in lab.tests.iter().zip(attempts) {
        print_attempt(out, test, attempt)?;
    }
    let score = show_points(attempts.iter().map(|attempt| attempt.points).sum());
    let most = show_points(lab.tests.iter().map(|test| test.points).sum());
    writeln!(out, "{score} of {most} points")?;
    if lab.build.is_native() {
        writeln!(out, "native tests have time limits, so these can depend on the machine's load")?;
    }
    Ok(*status == Status::Graded && attempts.iter().all(|it| it.finding == Finding::Passed))
}

pub fn print_attempt(out: &mut impl Write, test: &Test, attempt: &Attempt) -> io::Result<()> {
    let points = format!("{}/{}", show_points(attempt.points), show_points(test.points));
    let fuel = attempt.fuel.map(|fuel| format!(" ({fuel} fuel)")).unwrap_or_default();
    writeln!(out, "{:<13} {points:>9}  {}{fuel}", attempt.finding.to_string(), test.name)?;
    print_lines(out, "    ", attempt.message.lines())?;
    if matches!(attempt.finding, Finding::Passed | Finding::Partial) {
        return Ok(());
    }
    if let (Finding::WrongAnswer, Judge::Compare(comparison), Some(expected)) =
        (attempt.finding, &test.judge, test.stdout.as_deref().map(excerpt))
        && comparison.difference(expected.as_bytes(), attempt.stdout.as_bytes()).is_some()
    {
        print_lines(out, "    ", diff_text(&expected, &attempt.stdout).lines())?;
    }
    let repeats_message =
        |line: &&str| line.starts_with("wasq: ") && line.ends_with(&attempt.message);
    let errors: Vec<&str> = attempt.stderr.lines().filter(|it| !repeats_message(it)).collect();
    print_lines(
        out,
        "    ",
        errors[errors.len().saturating_sub(MOST_ERROR_LINES)..].iter().copied(),
    )
}

pub fn print_lines<'a>(
    out: &mut impl Write,
    indent: &str,
    mut lines: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    lines.try_for_each(|line| {
        writeln!(out, "{indent}{:.500}", printable(&line.replace('\t', "    ")))
    })
}
