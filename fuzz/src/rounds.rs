//! Runs a check once for each seed, and says what it was given when it fails or hangs.

use std::collections::{HashSet, VecDeque};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fmt, io, process, thread};

use fastrand::Rng;

/// A round takes milliseconds. One that takes this long will never end.
const HANG: Duration = Duration::from_secs(300);
const MAX_NOTES: usize = 12;
const MAX_FAILURES: usize = 200;

/// What a round has been given lately. Clones share it.
#[derive(Clone)]
pub struct Notes {
    seed: u64,
    lines: Arc<Mutex<VecDeque<String>>>,
}

impl Notes {
    /// Keeps a line for the report of a failure.
    pub fn add(&self, line: String) {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() == MAX_NOTES {
            lines.pop_front();
        }
        lines.push_back(line);
    }
}

impl fmt::Display for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "with WASQ_FUZZ_SEED={}:", self.seed)?;
        let lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.iter().try_for_each(|line| writeln!(f, "    {line}"))
    }
}

/// Calls `check` with `usual` seeds, or as many as the variables ask for.
///
/// # Panics
///
/// At the end, with the notes of the first round to fail in each way. A hang aborts the process.
pub fn rounds(usual: u64, mut check: impl FnMut(&mut Rng, &Notes)) {
    let (starts, started) = mpsc::channel();
    let test = thread::current();
    let watchdog = thread::spawn(move || watch(test.name().unwrap_or_default(), &started));
    let (mut kinds, mut report, mut failures) = (HashSet::new(), String::new(), 0);
    let first = variable("WASQ_FUZZ_SEED").unwrap_or(0);
    for round in 0..usual * variable("WASQ_FUZZ_TIMES").unwrap_or(1) {
        let notes = Notes { seed: first.wrapping_add(round), lines: Arc::default() };
        starts.send(notes.clone()).expect("the watchdog outlasts the rounds");
        let attempt = AssertUnwindSafe(|| check(&mut Rng::with_seed(notes.seed), &notes));
        let Err(payload) = panic::catch_unwind(attempt) else { continue };
        let message = (payload.downcast_ref::<String>().map(String::as_str))
            .or_else(|| payload.downcast_ref::<&str>().copied())
            .unwrap_or_default();
        let kind: String = message.chars().filter(|it| it.is_alphabetic()).take(32).collect();
        if kinds.insert(kind) {
            report += &format!("{message}\n{notes}");
        }
        failures += 1;
        if failures == MAX_FAILURES {
            break;
        }
    }
    drop(starts);
    watchdog.join().expect("the watchdog does not panic");
    assert!(failures == 0, "{failures} rounds failed:\n{report}");
}

fn watch(test: &str, started: &mpsc::Receiver<Notes>) {
    let Ok(mut latest) = started.recv() else { return };
    loop {
        match started.recv_timeout(HANG) {
            Ok(notes) => latest = notes,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                // Not `eprintln!`, whose text the test harness would hold back.
                let _ = writeln!(io::stderr(), "{test} hangs {latest}");
                process::abort();
            }
        }
    }
}

fn variable(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "the input was 7")]
    fn a_failure_is_reported_with_its_input() {
        rounds(200, |random, notes| {
            let input = random.u8(..8);
            notes.add(format!("the input was {input}"));
            assert!(input < 7);
        });
    }
}
