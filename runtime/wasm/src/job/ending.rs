//! Tells how a task ended, from how its threads did.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use wasq_mpi::{Conclusion, World};
use wasq_task::{Outcome, Verdict, printable};

use super::share::Share;
use super::{Failure, Job, ThreadName};
use crate::{Ending, Modelled, verdict};

/// With these, an ending fits in one message to the supervisor.
const MAX_BACKTRACE_BYTES: usize = 32 << 10;
const MAX_NOTE_BYTES: usize = 8 << 10;
const MAX_LISTED_RANGES: usize = 12;

impl Job {
    /// Call it once every thread has ended.
    pub fn ending(&self) -> Ending {
        let host = &self.rank(0).host;
        let (wall_seconds, cpu_seconds) =
            (host.clock.really_elapsed().as_secs_f64(), host.clock.task_cpu().as_secs_f64());
        let (mut share, lost) = (self.share(), self.world.as_ref().and_then(World::lost));
        let timeline = share.timeline.take().filter(|_| matches!(self.machine, None | Some(0)));
        // Only now, so that a slow reader keeps no other machine waiting.
        let unwritten =
            self.ranks.iter().map(|rank| rank.host.flush_lines()).fold(None, Option::or);
        self.met_machine.fetch_or(unwritten.is_some(), Relaxed);

        let (outcome, backtrace, notes) = match self.machine {
            Some(1..) if lost.is_none() => (Outcome::exited(0), None, Vec::new()),
            _ => self.judge(share, lost),
        };
        let unwritten = unwritten.filter(|_| outcome.verdict == Verdict::Completed);
        Ending {
            outcome: Outcome {
                wall_seconds,
                cpu_seconds,
                peak_memory_bytes: self.memory.peak(),
                fuel_used: self.fuel.as_ref().map(|fuel| fuel.used()),
                modelled_seconds: self.turns.as_ref().map(|turns| turns.latest().as_secs_f64()),
                ..unwritten.map_or(outcome, verdict::output_lost)
            },
            backtrace: backtrace.and_then(|text| cut(&text, MAX_BACKTRACE_BYTES)),
            disk_bytes: host.disk.used(),
            note: cut(&notes.join("\n"), MAX_NOTE_BYTES),
            record: None,
            timeline,
            modelled: self.turns.as_ref().map(|turns| Modelled {
                time: turns.latest(),
                drew_random: self.ranks.iter().any(|rank| rank.host.drew_random()),
            }),
        }
    }

    /// The verdict, where the ranks were, and the notes. `lost` tells of a wire that was.
    fn judge(
        &self,
        mut share: Share,
        lost: Option<String>,
    ) -> (Outcome, Option<String>, Vec<String>) {
        let Conclusion { failure, mut warnings, waiting } =
            self.world.as_ref().map(World::conclude).unwrap_or_default();
        warnings.retain(|_| lost.is_none());
        let (outcome, backtrace) = match (failure, lost) {
            (Some(failure), _) if share.mpi_came_first => {
                let outcome =
                    share.starved.unwrap_or(Outcome::new(failure.verdict, failure.message));
                (Outcome { exit_code: failure.exit_code, ..outcome }, Some(failure.report))
            }
            _ if !share.failures.is_empty() => {
                let (outcome, places) = self.first_cause(&mut share.failures);
                let waiting = waiting.filter(|_| outcome.verdict == Verdict::Timeout);
                (outcome, [places, waiting].into_iter().flatten().reduce(|a, b| a + "\n" + &b))
            }
            (_, Some(lost)) if !self.world.as_ref().is_some_and(World::has_timed_out) => {
                (Outcome::new(Verdict::NodeLost, lost), None)
            }
            // Every rank that was left at the deadline was in an MPI call, or out of reach.
            (_, lost) if share.cut_short || lost.is_some() => {
                (verdict::timeout(&self.limits), waiting)
            }
            _ => (Outcome::exited(0), None),
        };
        let mut notes = [warnings, share.notes].concat();
        if outcome.verdict == Verdict::OutOfMemory && self.ranks.len() > 1 {
            notes.push(match self.machine {
                Some(_) => "the memory limit is for the ranks of each machine together".into(),
                None => format!("the memory limit is for all {} ranks together", self.ranks.len()),
            });
        }
        (share.passed_fuel.map_or(outcome, verdict::out_of_fuel), backtrace, notes)
    }

    /// The first failure's outcome, and where the threads were that failed in the same way.
    fn first_cause(&self, failures: &mut Vec<Failure>) -> (Outcome, Option<String>) {
        let outcome = failures[0].outcome.clone();
        failures.retain(|failure| failure.outcome == outcome);
        failures.sort_by_key(|failure| failure.name);
        let names: Vec<_> = failures.iter().map(|failure| failure.name).collect();
        if self.ranks.len() == 1 && names == [ThreadName::main_of(0)] {
            return (outcome, failures[0].backtrace.take());
        }

        let mut places: Vec<(&str, Vec<ThreadName>)> = Vec::new();
        for failure in &*failures {
            let Some(backtrace) = failure.backtrace.as_deref() else { continue };
            match places.iter_mut().find(|(same, _)| *same == backtrace) {
                Some((_, names)) => names.push(failure.name),
                None => places.push((backtrace, vec![failure.name])),
            }
        }
        let places = places.iter().map(|(place, names)| format!("{}:\n{place}", self.who(names)));
        let places = places.reduce(|a, b| a + "\n" + &b);
        // These limits are passed by all together.
        let blames_a_rank = self.ranks.len() > 1
            && !matches!(outcome.verdict, Verdict::Timeout | Verdict::OutOfFuel);
        if !blames_a_rank {
            return (outcome, places);
        }
        let ranks = listed("rank", names.iter().map(|name| name.rank));
        let named = Outcome::new(outcome.verdict, format_args!("{} ({ranks})", outcome.message));
        (Outcome { exit_code: outcome.exit_code, ..named }, places)
    }

    fn who(&self, names: &[ThreadName]) -> String {
        let ranks = listed("rank", names.iter().map(|name| name.rank));
        let threads = listed("thread", names.iter().map(|name| name.thread));
        match (self.ranks.len(), names.iter().any(|name| name.thread > 0)) {
            (1, _) => threads,
            (_, false) => ranks,
            (_, true) => format!("{ranks}, {threads}"),
        }
    }
}

/// Such as `rank 2`, or `ranks 0-3, 7`.
fn listed(noun: &str, numbers: impl Iterator<Item = u32>) -> String {
    let numbers: std::collections::BTreeSet<u32> = numbers.collect();
    let numbers: Vec<u32> = numbers.into_iter().collect();
    let mut text = format!("{noun}{}", if numbers.len() == 1 { "" } else { "s" });
    for (index, run) in numbers.chunk_by(|a, b| a + 1 == *b).enumerate() {
        text += if index == 0 { " " } else { ", " };
        // Writing to a string cannot fail.
        let _ = match run {
            _ if index == MAX_LISTED_RANGES => return text + "...",
            [first, .., last] => write!(text, "{first}-{last}"),
            _ => write!(text, "{}", run[0]),
        };
    }
    text
}

/// Whole lines within `bytes`, or `None` for no text. They are printable, whichever machine wrote them.
fn cut(text: &str, bytes: usize) -> Option<String> {
    let mut text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
    if text.len() > bytes {
        let fits = text.floor_char_boundary(bytes);
        text.truncate(text[..fits].rfind('\n').unwrap_or(fits));
        text += "\n... the rest is left out";
    }
    Some(text).filter(|text| !text.is_empty())
}
