//! From runs to points.

use std::collections::BTreeSet;

use wasq_classroom::{Attempt, Finding, Status, excerpt};
use wasq_lab::{Checker, Comparison, Files, Judge, Lab, Ruling, Run, Test, share_of};
use wasq_task::{Outcome, Verdict};

use super::runs::Ran;
use super::{Grader, Program};
use crate::failure::Failure;

/// How one submission fared.
pub struct Assessment {
    pub status: Status,
    pub build_log: String,
    /// One for each test, or none.
    pub attempts: Vec<Attempt>,
}

/// How much of a test's points a run has earned so far, and why.
struct Credit {
    finding: Finding,
    fraction: f64,
    reasons: Vec<String>,
}

impl Grader {
    pub fn assess(&self, lab: &Lab, files: Result<Files, Status>) -> Result<Assessment, Failure> {
        let (program, build_log) = match files {
            Ok(files) => self.build(&lab.build, &files).map(|built| (built.program, built.log))?,
            Err(refusal) => (Err(refusal), String::new()),
        };
        let (status, attempts) = match program {
            Ok(program) => (Status::Graded, self.attempts(&program, &lab.tests)?),
            Err(status) => (status, Vec::new()),
        };
        Ok(Assessment { status, build_log, attempts })
    }

    pub fn attempts(&self, program: &Program, tests: &[Test]) -> Result<Vec<Attempt>, Failure> {
        let runs: Vec<Run> = tests.iter().map(|test| test.run.clone()).collect();
        let results = tests.iter().zip(self.run_all(program, &runs)?);
        let attempts = results.map(|(test, ran)| self.attempt(program, test, ran));
        let mut attempts = attempts.collect::<Result<Vec<_>, _>>()?;
        settle_groups(tests, &mut attempts);
        Ok(attempts)
    }

    fn attempt(&self, program: &Program, test: &Test, ran: Ran) -> Result<Attempt, Failure> {
        let outcome = &ran.outcome;
        let mut credit = match (outcome.verdict, &test.judge) {
            _ if !exited_with(outcome, test.exit_code) => Credit::of_bad_ending(outcome, test),
            (_, Judge::Compare(comparison)) => Credit::of_comparison(comparison, test, &ran),
            (_, Judge::Checker(checker)) => self.checked(checker, test, &ran)?,
        };
        if credit.finding == Finding::Passed {
            credit.weigh_fuel(test, outcome);
            self.weigh_speedup(&mut credit, program, test, outcome)?;
        }
        let is_partial = credit.finding == Finding::Passed && credit.fraction < 1.0;
        Ok(Attempt {
            finding: if is_partial { Finding::Partial } else { credit.finding },
            points: share_of(test.points, credit.fraction),
            message: credit.reasons.join("; "),
            stdout: excerpt(&ran.stdout),
            fuel: outcome.fuel_used.filter(|_| outcome.exit_code.is_some()),
            stderr: ran.stderr,
        })
    }

    fn checked(&self, checker: &Checker, test: &Test, ran: &Ran) -> Result<Credit, Failure> {
        let built = self.checkers.iter().find(|(known, _)| known == checker);
        let (_, program) = built.ok_or_else(|| Failure::plain("the checker was not built"))?;
        let run = Checker::run(test, ran.stdout.as_slice().into(), ran.written.unpack());
        let Ran { outcome, stdout, stderr, .. } = self.run_all(program, &[run])?.remove(0);
        let ruling = match outcome.exit_code.filter(|&code| exited_with(&outcome, code)) {
            Some(code) => Ruling::read(code, &stdout, &stderr),
            None => Err(outcome.message),
        };
        Ok(match ruling {
            Ok(Ruling { credit: Some(fraction), message }) => Credit {
                finding: Finding::Passed,
                reasons: Vec::from_iter(Some(message).filter(|it| !it.is_empty())),
                fraction,
            },
            Ok(Ruling { message, .. }) if message.is_empty() => {
                Credit::none(Finding::WrongAnswer, "the checker rejects the output")
            }
            Ok(Ruling { message, .. }) => Credit::none(Finding::WrongAnswer, message),
            Err(fault) => {
                // Its own words are for the teacher: they may quote its source, or the answer.
                let last = stderr.lines().next_back().map(wasq_task::printable).unwrap_or_default();
                say!("wasq: in the test '{}', the checker {fault}: {last:.200}", test.name);
                Credit::none(Finding::Ended(Verdict::Error), "the checker failed")
            }
        })
    }

    fn weigh_speedup(
        &self,
        credit: &mut Credit,
        program: &Program,
        test: &Test,
        outcome: &Outcome,
    ) -> Result<(), Failure> {
        let Some(speedup) = test.speedup else { return Ok(()) };
        let (mut serial, mut whose) = (test.reference_seconds, "the reference");
        if speedup.against_own {
            let alone = self.run_all(program, &[test.run.serial()])?.remove(0).outcome;
            if !exited_with(&alone, test.exit_code) {
                *credit = Credit::of_bad_ending(&alone, test);
                credit
                    .reasons
                    .push("that was on one rank and thread, to measure the speed-up".into());
                return Ok(());
            }
            (serial, whose) = (alone.modelled_seconds, "itself");
        }
        let Some(figure) = serial.zip(outcome.modelled_seconds).map(|(serial, own)| serial / own)
        else {
            *credit = Credit::none(Finding::Ended(Verdict::Error), "its node models no time");
            return Ok(());
        };
        credit.fraction *= speedup.scale.credit_for_at_least(figure);
        credit.reasons.push(format!(
            "a modelled speed-up of {figure:.2} over {whose} on one core; {} earns all points",
            speedup.scale.full
        ));
        Ok(())
    }
}

impl Credit {
    fn none(finding: Finding, reason: impl Into<String>) -> Self {
        Self { finding, fraction: 0.0, reasons: vec![reason.into()] }
    }

    fn of_bad_ending(outcome: &Outcome, test: &Test) -> Self {
        let (ended, message) = (Finding::Ended(outcome.verdict), &outcome.message);
        match outcome.verdict {
            Verdict::Completed | Verdict::Failed if test.exit_code != 0 => {
                Self::none(Finding::WrongAnswer, format!("{message}, not with {}", test.exit_code))
            }
            Verdict::Timeout => {
                Self::none(ended, format!("{message}, which depends on the machine's load"))
            }
            _ => Self::none(ended, message),
        }
    }

    fn of_comparison(comparison: &Comparison, test: &Test, ran: &Ran) -> Self {
        let in_stdout = test.stdout.as_ref().and_then(|it| comparison.difference(it, &ran.stdout));
        let mut in_files = test.expected_files.iter().filter_map(|(name, expected)| {
            let Some(written) = ran.written.0.get(name) else {
                return Some(format!("it wrote no file {name}"));
            };
            comparison.difference(expected, written).map(|it| format!("in {name}, {it}"))
        });
        match in_stdout.or_else(|| in_files.next()) {
            Some(difference) => Self::none(Finding::WrongAnswer, difference),
            None => Self { finding: Finding::Passed, fraction: 1.0, reasons: Vec::new() },
        }
    }

    fn weigh_fuel(&mut self, test: &Test, outcome: &Outcome) {
        let fuels = outcome.fuel_used.zip(test.reference_fuel);
        let Some((scale, (own, reference))) = test.fuel_ratio.zip(fuels) else { return };
        let ratio = own as f64 / reference as f64;
        self.fraction *= scale.credit_for_at_most(ratio);
        let full = scale.full;
        self.reasons
            .push(format!("{ratio:.2} times the reference's fuel; up to {full} earns all points"));
    }
}

/// `MPI_Abort` and a refused allocation give a code too, with a verdict of their own.
fn exited_with(outcome: &Outcome, code: i32) -> bool {
    matches!(outcome.verdict, Verdict::Completed | Verdict::Failed)
        && outcome.exit_code == Some(code)
}

fn settle_groups(tests: &[Test], attempts: &mut [Attempt]) {
    fn binding(test: &Test) -> Option<&str> {
        test.group.as_ref().filter(|group| group.all_or_nothing).map(|group| &*group.name)
    }
    let is_accepted =
        |attempt: &Attempt| matches!(attempt.finding, Finding::Passed | Finding::Partial);
    let failures = tests.iter().zip(&*attempts).filter(|(_, attempt)| !is_accepted(attempt));
    let failed: BTreeSet<&str> = failures.filter_map(|(test, _)| binding(test)).collect();
    for (test, attempt) in tests.iter().zip(attempts).filter(|(_, attempt)| is_accepted(attempt)) {
        if let Some(group) = binding(test).filter(|group| failed.contains(group)) {
            (attempt.finding, attempt.points) = (Finding::Partial, 0.0);
            attempt.message =
                format!("right, but every test of '{group}' must pass for any to count");
        }
    }
}

/// Why a submission's tests did not run.
pub fn cause(status: &Status) -> &str {
    match status {
        Status::Graded => "",
        Status::Refused(cause) | Status::BuildFailed(cause) | Status::Error(cause) => cause,
    }
}
