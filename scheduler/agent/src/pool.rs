//! The supervisors that run nothing just now: one spare, and those that are exiting.

use std::io;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::Config;
use crate::supervisor::Supervisor;

/// How long a job that took the spare has the machine to itself before the next one is started.
const HEAD_START: Duration = Duration::from_millis(50);

/// Keeps one supervisor started ahead of need, so that a job does not wait for an exec.
pub struct Pool {
    config: Config,
    spare: Option<Supervisor>,
    refill_at: Option<Instant>,
    exiting: JoinSet<()>,
}

impl Pool {
    pub fn new(config: Config) -> Self {
        Self { config, spare: None, refill_at: Some(Instant::now()), exiting: JoinSet::new() }
    }

    /// The warm supervisor if it is still alive, or else one that has served no job.
    pub fn take(&mut self, warm: Option<Supervisor>) -> io::Result<Supervisor> {
        if let Some(supervisor) = self.if_alive(warm) {
            return Ok(supervisor);
        }
        self.refill_at = Some(Instant::now() + HEAD_START);
        let spare = self.spare.take();
        self.if_alive(spare).map_or_else(|| Supervisor::spawn(&self.config), Ok)
    }

    /// When [`refill`](Self::refill) should be called, unless the node falls idle first.
    pub fn refill_at(&self) -> Option<Instant> {
        self.refill_at
    }

    pub fn refill(&mut self) {
        if self.refill_at.take().is_some() {
            self.spare = Supervisor::spawn(&self.config)
                .inspect_err(|cause| tracing::warn!(%cause, "cannot start a spare supervisor"))
                .ok();
        }
    }

    pub fn retire(&mut self, supervisor: Supervisor) {
        while self.exiting.try_join_next().is_some() {}
        self.exiting.spawn(async {
            if let Err(cause) = supervisor.retire().await {
                tracing::warn!(%cause, "cannot wait for a supervisor");
            }
        });
    }

    /// Returns once every supervisor that was here has gone.
    pub async fn close(mut self) {
        if let Some(spare) = self.spare.take() {
            self.retire(spare);
        }
        self.exiting.join_all().await;
    }

    fn if_alive(&mut self, supervisor: Option<Supervisor>) -> Option<Supervisor> {
        let mut supervisor = supervisor?;
        if supervisor.is_alive() {
            return Some(supervisor);
        }
        self.retire(supervisor);
        None
    }
}
