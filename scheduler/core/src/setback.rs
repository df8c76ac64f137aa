//! Leases that come back untouched, because their machines could not start them together.

use std::time::Duration;

use wasq_task::{Outcome, Verdict};

use crate::{AgentId, Lease, LeaseReport, Scheduler, TaskEnd, Timestamp, WaitReason, hostlist};

/// After this many in a row, a task ends.
const MAX_TRIES: u32 = 8;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A job's latest start that failed.
#[derive(Debug)]
pub(crate) struct Setback {
    tries: u32,
    nodes: String,
    /// Nothing of the job starts before then.
    pub until: Timestamp,
}

impl Setback {
    pub fn reason(&self) -> WaitReason {
        WaitReason::StartFailed { nodes: self.nodes.clone(), tries: self.tries }
    }
}

impl Scheduler {
    /// Makes the job pause if all of `lease` is handed back unasked, or else gives its first task up.
    pub(crate) fn note_setback(&mut self, lease: &Lease, report: &mut LeaseReport) {
        let (task, now, live) = (lease.tasks.start, self.now, &self.jobs[&lease.job]);
        if report.ended.iter().any(|end| end.task == task) {
            self.job_mut(lease.job).setback = None;
            return;
        }
        let was_asked = || {
            let marks = live.marks.within(&lease.tasks);
            lease.suspension.is_some()
                || marks.iter().any(|(_, mark)| mark.stop.is_some() || mark.held.is_some())
        };
        // The local agent ends a task that it cannot start by itself.
        let is_at_home = || lease.agent == AgentId::LOCAL && self.followers(lease).is_empty();
        // An array's lease that has run some of its tasks gives back the rest in the normal way.
        let is_untouched = report.ended.is_empty() && report.returned_from <= task;
        if !is_untouched || !self.connected.contains(&lease.agent) || was_asked() || is_at_home() {
            return;
        }
        let tries = live.setback.as_ref().map_or(0, |last| last.tries).saturating_add(1);
        let names: Vec<_> = self.granted(lease).nodes.into_iter().map(|one| one.node).collect();
        let nodes = format!("{:.200}", hostlist::compress(&names));
        let mut until = now + LONGEST_PAUSE.min(Duration::from_secs(1 << (tries - 1).min(20)));
        if tries >= MAX_TRIES {
            let message = format!(
                "could not be started on {nodes} in {tries} tries; they may not reach each other, \
                 and the log of {} says more",
                names[0]
            );
            let outcome = Outcome::new(Verdict::Error, message);
            report.ended.push(TaskEnd { task, started_at: now, ended_at: now, outcome });
            until = now;
        }
        self.job_mut(lease.job).setback = Some(Box::new(Setback { tries, nodes, until }));
    }
}
