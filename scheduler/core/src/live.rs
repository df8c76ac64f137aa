//! A job with tasks that have not ended.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::board::Payer;
use crate::dependency::{Seen, Watch};
use crate::line::Place;
use crate::lookup::Cursor;
use crate::marks::Marks;
use crate::setback::Setback;
use crate::{Job, JobId, JobState, LeaseId, Progress, Timestamp};

/// Whether a job is trying to start a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Out,
    InLine(Place),
    /// Ahead of the line: its advance reservation is due, jobs are giving way to it, or smaller
    /// ones have overtaken it for long enough.
    InFront,
}

#[derive(Debug)]
pub(crate) struct LiveJob {
    pub job: Arc<Job>,
    pub progress: Progress,
    pub marks: Marks,
    // The rest is not recorded.
    /// In rising order.
    pub leases: SmallVec<[LeaseId; 1]>,
    pub suspended_leases: usize,
    pub running_cores: u32,
    pub class: u32,
    pub payer: Payer,
    pub standing: Standing,
    /// When its standing may change by itself.
    pub alarm: Option<Timestamp>,
    /// Jobs are being killed for it.
    pub is_preempting: bool,
    /// The mean time of the tasks last reported.
    pub pace: Option<Duration>,
    pub last_start: Timestamp,
    pub setback: Option<Box<Setback>>,
    pub looked_up: Cursor,
    /// What it waits for, each with the number of its condition.
    pub watches: Vec<(JobId, Watch, usize)>,
    /// What those that wait for all of it were last told.
    pub told: Seen,
    /// How its queue's counts have it.
    pub counted: Option<(JobState, u32)>,
}

impl LiveJob {
    pub fn new(job: Arc<Job>, progress: Progress, marks: Marks) -> Box<Self> {
        Box::new(Self {
            job,
            progress,
            marks,
            leases: SmallVec::new(),
            suspended_leases: 0,
            running_cores: 0,
            class: 0,
            payer: Payer::default(),
            standing: Standing::Out,
            alarm: None,
            is_preempting: false,
            pace: None,
            last_start: Timestamp(0),
            setback: None,
            looked_up: Cursor::default(),
            watches: Vec::new(),
            told: Seen::default(),
            counted: None,
        })
    }

    pub fn forget_indices(&mut self) {
        (self.suspended_leases, self.running_cores) = (0, 0);
        (self.standing, self.alarm, self.counted) = (Standing::Out, None, None);
        self.watches.clear();
    }

    pub fn is_at_throttle(&self) -> bool {
        self.job.throttle().is_some_and(|most| self.leases.len() >= most as usize)
    }

    pub fn state(&self) -> JobState {
        let counts = self.marks.counts();
        match self.leases.len() {
            0 if counts.held == counts.all => JobState::Held,
            0 => JobState::Pending,
            leases if leases == self.suspended_leases => JobState::Suspended,
            _ => JobState::Running,
        }
    }
}
