//! Makes one outcome of what became of a task on each of its machines.

use wasq_task::supervision::Spent;
use wasq_task::units::Size;
use wasq_task::{Limits, Outcome, Verdict};

pub(super) struct Tally {
    limits: Limits,
    /// By place in the crew.
    spent: Vec<Spent>,
    followers: Vec<Option<Outcome>>,
    /// The first reason that there was to end the task on all machines.
    cause: Option<Outcome>,
    /// What the lead's part was first stopped with.
    stop: Option<Outcome>,
}

impl Tally {
    pub(super) fn new(limits: Limits, machines: usize) -> Self {
        let (spent, followers) = (vec![Spent::default(); machines], vec![None; machines]);
        Self { limits, spent, followers, cause: None, stop: None }
    }

    pub(super) fn cause(&self) -> Option<&Outcome> {
        self.cause.as_ref()
    }

    fn blame(&mut self, verdict: Verdict, message: impl std::fmt::Display) {
        self.cause.get_or_insert_with(|| Outcome::new(verdict, message));
    }

    pub(super) fn spend(&mut self, member: usize, spent: Spent) {
        self.spent[member] = spent;
        let passed = |limit: Option<u64>, part: fn(&Spent) -> u64| {
            limit.filter(|&limit| self.spent.iter().map(part).fold(0, u64::saturating_add) > limit)
        };
        if let Some(limit) = passed(self.limits.fuel, |it| it.fuel) {
            let message = format_args!("used all {limit} of its fuel, on its nodes together");
            self.blame(Verdict::OutOfFuel, message);
        } else if let Some(limit) = passed(self.limits.disk_bytes, |it| it.disk_bytes).map(Size) {
            let message =
                format_args!("wrote more than its limit of {limit}, on its nodes together");
            self.blame(Verdict::OutOfDisk, message);
        }
    }

    /// A follower's part has ended. It may say so again, with another verdict.
    pub(super) fn ended(&mut self, member: usize, node: &str, outcome: Outcome) {
        let verdict = match outcome.verdict {
            // These are not a follower's to give.
            Verdict::Cancelled | Verdict::Preempted | Verdict::Timeout => Verdict::Error,
            verdict => verdict,
        };
        if verdict != Verdict::Completed {
            self.blame(verdict, format_args!("on {node}, {}", outcome.message));
        }
        self.followers[member] = Some(outcome);
    }

    pub(super) fn stopped(&mut self, verdict: Verdict, message: &str) {
        self.stop.get_or_insert_with(|| Outcome::new(verdict, message));
    }

    pub(super) fn lost(&mut self, node: &str) {
        self.blame(Verdict::NodeLost, format_args!("was lost with {node}, one of its nodes"));
    }

    /// Trouble elsewhere explains how the lead's program ended by itself, but not why it was stopped.
    pub(super) fn whole(&self, lead: Outcome) -> Outcome {
        let cause = match lead.verdict {
            Verdict::Completed | Verdict::Failed | Verdict::Trapped | Verdict::Error => &self.cause,
            // Its ranks may only have seen a wire close because the task was ending.
            Verdict::NodeLost if self.stop.is_some() => &self.stop,
            Verdict::NodeLost => &self.cause,
            _ => &None,
        };
        let mut whole = match cause {
            Some(cause) => {
                let (verdict, message) = (cause.verdict, cause.message.clone());
                Outcome { verdict, message, exit_code: None, signal: None, ..lead }
            }
            None => lead,
        };
        for part in self.followers.iter().flatten() {
            if (0.0..Limits::MAX_WALLTIME.as_secs_f64() * 1e6).contains(&part.cpu_seconds) {
                whole.cpu_seconds += part.cpu_seconds;
            }
            whole.peak_memory_bytes =
                whole.peak_memory_bytes.saturating_add(part.peak_memory_bytes);
            let fuel = part.fuel_used.unwrap_or(0);
            whole.fuel_used = whole.fuel_used.map(|used| used.saturating_add(fuel));
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally() -> Tally {
        let (walltime, fuel, disk_bytes) = (Limits::DEFAULT_WALLTIME, Some(100), Some(1 << 20));
        Tally::new(Limits { walltime, memory_bytes: 1 << 30, fuel, disk_bytes, processes: 9 }, 3)
    }

    fn using(cpu_seconds: f64, peak_memory_bytes: u64, fuel: u64) -> Outcome {
        Outcome { cpu_seconds, peak_memory_bytes, fuel_used: Some(fuel), ..Outcome::exited(0) }
    }

    #[test]
    fn use_is_summed_once_for_each_machine_whatever_a_follower_claims() {
        let mut tally = tally();
        tally.ended(1, "pc2", using(2.0, 20, 2));
        tally.ended(1, "pc2", using(2.0, 20, 2));
        assert_eq!(tally.whole(using(1.0, 10, 1)), using(3.0, 30, 3));
        tally.ended(2, "pc3", using(f64::NAN, u64::MAX, u64::MAX));
        assert_eq!(tally.whole(using(1.0, 10, 1)), using(3.0, u64::MAX, u64::MAX));
    }

    #[test]
    fn the_first_cause_explains_a_failure_but_not_a_stop() {
        let mut tally = tally();
        tally.ended(2, "pc3", Outcome::new(Verdict::OutOfMemory, "needed\x1b more"));
        tally.lost("pc2");
        let whole = tally.whole(Outcome::exited(137));
        assert_eq!((whole.verdict, whole.exit_code), (Verdict::OutOfMemory, None));
        assert!(whole.message.starts_with("on pc3, needed") && !whole.message.contains('\x1b'));
        let cancelled = Outcome::new(Verdict::Cancelled, "was cancelled");
        assert_eq!(tally.whole(cancelled.clone()), cancelled);

        let closed_wire = Outcome::new(Verdict::NodeLost, "the connection was closed");
        assert_eq!(tally.whole(closed_wire.clone()).verdict, Verdict::OutOfMemory);
        tally.stopped(cancelled.verdict, &cancelled.message);
        assert_eq!(tally.whole(closed_wire), cancelled);
    }

    #[test]
    fn a_follower_cannot_have_a_job_preempted() {
        let mut tally = tally();
        tally.ended(1, "pc2", Outcome::new(Verdict::Preempted, "made way"));
        assert_eq!(tally.whole(Outcome::exited(0)).verdict, Verdict::Error);
    }

    #[test]
    fn fuel_and_disk_are_one_budget() {
        let fuel = |fuel| Spent { fuel, disk_bytes: 0 };
        let disk = |disk_bytes| Spent { fuel: 0, disk_bytes };
        for (half, over, verdict) in [
            (fuel(50), fuel(1), Verdict::OutOfFuel),
            (disk(1 << 19), disk(u64::MAX), Verdict::OutOfDisk),
        ] {
            let mut tally = tally();
            [0, 1, 1].into_iter().for_each(|member| tally.spend(member, half));
            assert_eq!(tally.cause(), None);
            tally.spend(2, over);
            assert_eq!(tally.whole(Outcome::exited(0)).verdict, verdict);
        }
    }
}
