//! Puts into words how a job ended.

use wasq_task::{Outcome, Verdict};

use super::ending::Last;
use super::{Account, Cause, Need, Party, Site, ranks_in_words, warnings};
use crate::collective;
use crate::error::Mistake;
use crate::object::class_name;
use crate::world::{Job, Phase};

/// A report has this many lines on ranks, and a message names this many.
const MAX_LINES: usize = 24;
const MAX_IN_MESSAGE: usize = 3;

const NUMBERING: &str = "\nRanks are numbered here as in MPI_COMM_WORLD. A root, or a rank that is \
    invalid, is shown as the call gave it.";
const THREADS_ADVICE: &str = "If other threads are to call MPI while one waits in it, ask \
    MPI_Init_thread for MPI_THREAD_MULTIPLE.";

/// What MPI has to say of a job that is over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conclusion {
    /// `None` unless MPI is what stopped the job.
    pub failure: Option<Failure>,
    /// One printable line each.
    pub warnings: Vec<String>,
    /// Where ranks were waiting when [`World::stop`](crate::World::stop) ended the job.
    pub waiting: Option<String>,
}

/// Why MPI stopped a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// `deadlock`, `mpi_error`, or `failed` after `MPI_Abort`.
    pub verdict: Verdict,
    /// The code that was given to `MPI_Abort`.
    pub exit_code: Option<i32>,
    /// One line.
    pub message: String,
    /// Printable lines: the ranks that the message has no room for, and advice. Under 24 KiB.
    pub report: String,
}

pub(super) struct Writer<'a> {
    pub ranks: &'a [Account],
}

impl Conclusion {
    pub(crate) fn of(job: &Job) -> Self {
        let numbers: Vec<u16> = job.ranks.iter().map(|rank| rank.number).collect();
        let ranks = &job.ending.accounts_of(job, &numbers);
        let (writer, histories) = (Writer { ranks }, ranks.iter().map(|rank| &rank.history));
        let mut failure = match &job.ending.record().cause {
            None => return Self { warnings: warnings::of(&writer), ..Self::default() },
            Some(Cause::Outside) => {
                let lines = writer.states(&writer.waiting());
                return Self {
                    waiting: (!lines.is_empty()).then(|| lines.join("\n")),
                    ..Self::default()
                };
            }
            Some(Cause::Mistake(mistake)) => writer.mistake(mistake),
            Some(Cause::Deadlock(dead)) => match collective::find_disagreement(histories, dead) {
                Some(mistake) => writer.mistake(&mistake),
                None => writer.deadlock(dead),
            },
            Some(Cause::Abort { rank, code }) => Failure {
                verdict: Verdict::Failed,
                exit_code: Some(code & 0xff),
                message: format!(
                    "rank {rank} called MPI_Abort with code {code}{}",
                    writer.at_rest(*rank)
                ),
                report: String::new(),
            },
        };
        if !failure.report.is_empty() && ranks.iter().any(|rank| rank.made_comms) {
            failure.report += NUMBERING;
        }
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl Writer<'_> {
    fn account(&self, rank: u16) -> &Account {
        &self.ranks[usize::from(rank)]
    }

    fn last(&self, rank: u16) -> &Last {
        &self.account(rank).last
    }

    /// ` at ring.c:12`, for the call that a rank was stopped in.
    fn at_rest(&self, rank: u16) -> String {
        let place = self.last(rank).call.as_ref().and_then(|(_, place)| place.as_ref());
        place.map(|place| format!(" at {place}")).unwrap_or_default()
    }

    /// Such as `MPI_Send at ring.c:12`.
    pub fn call(&self, party: Party) -> String {
        let is_in_it =
            self.last(party.rank).call.as_ref().is_some_and(|call| call.0 == party.function);
        let place = match self.account(party.rank).places.of(party.site) {
            Some((place, true)) => format!(" at {place}"),
            Some((place, false)) => format!(" like the one at {place}"),
            None if party.site == Site::PRESENT && is_in_it => self.at_rest(party.rank),
            None => String::new(),
        };
        format!("{}{place}", party.function)
    }

    fn mistake(&self, mistake: &Mistake) -> Failure {
        let parties = mistake.culprit.into_iter().chain(mistake.other);
        let calls: Vec<_> = parties
            .map(|party| format!("rank {} called {}", party.rank, self.call(party)))
            .collect();
        let message = format!("{} ({})", mistake.text, calls.join("; "));
        let mut lines = if message.len() > Outcome::MAX_MESSAGE_BYTES { calls } else { Vec::new() };
        lines.extend(mistake.advice.as_deref().map(String::from));
        lines.push(format!("The error class is {}.", class_name(mistake.class)));
        Failure { verdict: Verdict::MpiError, exit_code: None, message, report: lines.join("\n") }
    }

    fn waiting(&self) -> Vec<u16> {
        (0..)
            .zip(self.ranks)
            .filter(|(_, account)| account.last.awaited.is_some())
            .map(|(rank, _)| rank)
            .collect()
    }

    fn is_finalizing(&self, rank: u16) -> bool {
        matches!(
            self.last(rank).awaited.as_ref().map(|awaited| &awaited.need),
            Some(Need::Unfinished)
        )
    }

    fn deadlock(&self, dead: &[u16]) -> Failure {
        let blocked: Vec<u16> =
            dead.iter().copied().filter(|&rank| !self.is_finalizing(rank)).collect();
        let awaited = || blocked.iter().filter_map(|&rank| self.last(rank).awaited.as_ref());
        let mut wanted = vec![false; self.ranks.len()];
        awaited().for_each(|awaited| mark(&awaited.need, &mut wanted));

        // A rank that is gone explains most, so it follows the first that waits.
        let is_gone = |rank: u16| self.last(rank).exit_code.is_some() || self.is_finalizing(rank);
        let gone: Vec<u16> = (0..)
            .zip(wanted)
            .filter(|&(rank, wanted)| wanted && is_gone(rank))
            .map(|(rank, _)| rank)
            .collect();
        let (mut lines, gone_lines) = (self.states(&blocked), self.states(&gone));
        let in_message = MAX_IN_MESSAGE - usize::from(!gone.is_empty());
        let named: Vec<&str> =
            lines.iter().take(in_message).chain(gone_lines.first()).map(String::as_str).collect();
        let more = if lines.len() > in_message { "; and more ranks wait" } else { "" };
        let message = format!("{}{more}", named.join("; "));
        let says_all = named.len() == lines.len() + gone_lines.len()
            && message.len() <= Outcome::MAX_MESSAGE_BYTES;

        lines.extend(gone_lines);
        lines.retain(|_| !says_all);
        let others: Vec<u16> = self
            .waiting()
            .into_iter()
            .filter(|rank| !blocked.contains(rank) && !gone.contains(rank))
            .collect();
        lines.extend(self.states(&others));
        for advice in awaited().filter_map(|awaited| awaited.advice.as_deref()) {
            if !lines.iter().any(|line| line == advice) {
                lines.push(advice.into());
            }
        }
        let may_not_call =
            |&rank: &u16| self.last(rank).had_threads && !self.account(rank).concurrent;
        lines.extend(blocked.iter().any(may_not_call).then(|| THREADS_ADVICE.into()));
        Failure { verdict: Verdict::Deadlock, exit_code: None, message, report: lines.join("\n") }
    }

    /// What each of `ranks` does, with one line for all that do the same.
    fn states(&self, ranks: &[u16]) -> Vec<String> {
        let mut groups: Vec<(_, Vec<u16>)> = Vec::new();
        for &rank in ranks {
            let state = self.state(rank);
            match groups.iter_mut().find(|(known, _)| *known == state) {
                Some((_, ranks)) => ranks.push(rank),
                None => groups.push((state, vec![rank])),
            }
        }
        let left_out =
            groups.split_off(groups.len().min(MAX_LINES)).into_iter().flat_map(|(_, ranks)| ranks);
        let left_out: Vec<u16> = left_out.collect();
        let line = |((verbs, rest), ranks): (([&str; 2], String), Vec<u16>)| {
            let verb = verbs[usize::from(ranks.len() > 1)];
            format!("{} {verb} {rest}", ranks_in_words(ranks))
        };
        let mut lines: Vec<String> = groups.into_iter().map(line).collect();
        lines.extend(
            (!left_out.is_empty()).then(|| format!("... and {}", ranks_in_words(left_out))),
        );
        lines
    }

    /// A verb for one rank and for several, and what follows it.
    fn state(&self, rank: u16) -> ([&'static str; 2], String) {
        let (last, at) = (self.last(rank), self.at_rest(rank));
        match (last.exit_code, &last.call, &last.awaited) {
            (Some(code), ..) => {
                let early = self.account(rank).phase == Phase::Initialized;
                (
                    ["has", "have"],
                    format!(
                        "exited with code {code}{}",
                        if early { ", before MPI_Finalize" } else { "" }
                    ),
                )
            }
            _ if self.is_finalizing(rank) => {
                (["has", "have"], format!("already reached MPI_Finalize{at}"))
            }
            (_, Some((function, _)), Some(awaited)) => {
                (["waits", "wait"], format!("in {function}{at} {}", awaited.what))
            }
            _ => (["waits", "wait"], "in MPI".into()),
        }
    }
}

fn mark(need: &Need, wanted: &mut [bool]) {
    match need {
        Need::Rank(rank) => wanted[usize::from(*rank)] = true,
        Need::All(needs) | Need::Any(needs) => needs.iter().for_each(|need| mark(need, wanted)),
        Need::Unfinished => {}
    }
}
