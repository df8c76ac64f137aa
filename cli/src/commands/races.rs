//! `wasq run --try-seeds`: looks for two legal orders of a program that give different results.

use std::collections::BTreeSet;
use std::io::Write;

use wasq_task::printable;

use super::trials::{Trial, Trials};
use crate::failure::{Exit, Failure};
use crate::job_options::JobOptions;

const FOUND: u8 = 1;

/// What is compared of one run.
struct Shown {
    seed: u64,
    ending: String,
    lines: Vec<String>,
}

pub fn run(mut options: JobOptions, seeds: u64) -> Exit {
    let first_seed = *options.repeat.seed.get_or_insert(0);
    let trials = Trials::of(options)?;
    let attempt = |seed, fast_clocks| -> Result<Trial, Failure> {
        trials.run(|launch| {
            launch.repeat.iter_mut().for_each(|it| (it.seed, it.fast_clocks) = (seed, fast_clocks));
        })
    };
    let plain = attempt(first_seed, false)?;
    // Times differ between seeds with no race, so the lines that hold one are compared without digits.
    let hurried: BTreeSet<_> = lines(&attempt(first_seed, true)?).collect();
    let of_hurried: BTreeSet<_> = hurried.iter().map(|line| without_numbers(line)).collect();
    let changed = lines(&plain).filter(|line| !hurried.contains(line));
    let timed: BTreeSet<_> =
        changed.map(|line| without_numbers(&line)).filter(|it| of_hurried.contains(it)).collect();
    let shown = |seed, trial: &Trial| {
        let masked = |line: String| {
            Some(without_numbers(&line)).filter(|it| timed.contains(it)).unwrap_or(line)
        };
        let outcome = &trial.ending.outcome;
        let ending = outcome
            .exit_code
            .map_or(outcome.verdict.to_string(), |code| format!("exit code {code}"));
        Shown { seed, ending, lines: lines(trial).map(masked).collect() }
    };

    let first = shown(first_seed, &plain);
    let (mut reordered, mut different) = (None, None);
    for seed in (1..seeds).map(|step| first_seed.wrapping_add(step)) {
        let other = shown(seed, &attempt(seed, false)?);
        if first.ending != other.ending || sorted(&first) != sorted(&other) {
            different = Some(other);
            break;
        }
        reordered = reordered.or(Some(other).filter(|other| other.lines != first.lines));
    }
    let mut out = std::io::stdout();
    let Some(other) = different.as_ref().or(reordered.as_ref()) else {
        let but = if timed.is_empty() { "" } else { ", but for the times in it" };
        writeln!(
            out,
            "all {seeds} seeds give the same output{but}, and end with {}",
            first.ending
        )?;
        return Ok(0);
    };
    let how = if different.is_some() {
        "give different results"
    } else {
        "print the same lines in another order"
    };
    writeln!(out, "seeds {} and {} {how}:", first.seed, other.seed)?;
    for (run, rival) in [(&first, other), (other, &first)] {
        writeln!(out, "  --seed {}: {}", run.seed, evidence(run, rival, different.is_some()))?;
    }
    if plain.ending.modelled.is_some_and(|modelled| modelled.drew_random) {
        writeln!(out, "The program draws random bytes, and those depend on the seed too.")?;
    }
    Ok(FOUND)
}

fn lines(trial: &Trial) -> impl Iterator<Item = String> {
    let lines = trial.stdout.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| printable(String::from_utf8_lossy(line).trim_end_matches('\n')))
}

/// `took 0.25 s` becomes `took # s`, however wide the number was.
fn without_numbers(line: &str) -> String {
    let mut plain = String::new();
    for character in line.chars() {
        let goes_on =
            plain.ends_with('#') && matches!(character, '0'..='9' | '.' | 'e' | '+' | '-');
        if !(goes_on || character == ' ' && plain.ends_with(' ')) {
            plain.push(if character.is_ascii_digit() { '#' } else { character });
        }
    }
    plain.replace(" #", "#").replace('#', " #")
}

fn sorted(run: &Shown) -> Vec<&String> {
    let mut lines: Vec<_> = run.lines.iter().collect();
    lines.sort();
    lines
}

/// What best sets `run` apart from `rival`.
fn evidence(run: &Shown, rival: &Shown, differs_in_content: bool) -> String {
    if run.ending != rival.ending {
        return format!("ends with {}", run.ending);
    }
    let theirs: BTreeSet<_> = rival.lines.iter().collect();
    let own = run.lines.iter().position(|line| differs_in_content && !theirs.contains(line));
    let at = own
        .unwrap_or_else(|| run.lines.iter().zip(&rival.lines).take_while(|(a, b)| a == b).count());
    run.lines.get(at).map_or(format!("prints only {at} lines"), |line| {
        format!("line {} is '{line:.200}'", at + 1)
    })
}
