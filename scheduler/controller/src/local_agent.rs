//! Keeping the local agent alive, and seeing it off.
//!
//! The agent may be older than this controller, so its lock, not a child process, says if it runs.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};
use wasq_protocol::lock;

use crate::Config;

/// The pause after the first failure in a row. It doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// An agent that has lasted this long did not fail at starting.
const SETTLED: Duration = Duration::from_secs(1);
const EXIT_POLL: Duration = Duration::from_millis(2);
/// How long an agent that was told to stop has before it gets SIGTERM, and before SIGKILL.
const TERMINATE_AFTER: Duration = Duration::from_secs(1);
const KILL_AFTER: Duration = Duration::from_secs(40);

pub struct LocalAgent {
    config: Config,
    /// The limit on open files that the controller was started with, which jobs should inherit.
    open_files: Rlimit,
    child: Option<Child>,
    started_at: Instant,
    /// How many agents in a row have failed at once, and what was seen of the last.
    failures: u32,
    last_failure: String,
}

impl LocalAgent {
    pub fn new(config: Config, open_files: Rlimit) -> Self {
        let (started_at, last_failure) = (Instant::now(), String::new());
        Self { config, open_files, child: None, started_at, failures: 0, last_failure }
    }

    /// Starts an agent if none runs and the last failure is long enough ago.
    pub fn ensure_running(&mut self) {
        let too_soon = self.started_at.elapsed() < self.pause();
        if self.child.is_some() || too_soon || self.pid().is_some() {
            return;
        }
        self.started_at = Instant::now();
        let mut command = Command::new(&self.config.agent_program);
        command
            .arg0("wasq")
            .args(&self.config.agent_args)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        match command.spawn() {
            Ok(child) => {
                if let Some(pid) = child.id().and_then(to_pid) {
                    // An agent that keeps the higher limit works just as well.
                    let _ = prlimit(Some(pid), Resource::Nofile, self.open_files);
                }
                self.child = Some(child);
            }
            Err(cause) => self.failed(format!("{}: {cause}", self.config.agent_program.display())),
        }
    }

    /// Returns when [`ensure_running`](Self::ensure_running) may have work: at the exit of an agent
    /// that this controller started, or after the pause that follows a failure. Safe to cancel.
    pub async fn needs_attention(&mut self) {
        let retry_at = self.started_at + self.pause();
        match &mut self.child {
            Some(child) => {
                let exit = child.wait().await;
                self.child = None;
                self.failed(exit.map_or_else(|cause| cause.to_string(), |exit| exit.to_string()));
            }
            None if retry_at > Instant::now() => tokio::time::sleep_until(retry_at).await,
            None => std::future::pending().await,
        }
    }

    /// What was seen of the last agent, if several in a row have failed at once.
    pub fn keeps_failing(&self) -> Option<&str> {
        (self.failures >= 3).then_some(&self.last_failure)
    }

    /// Returns once no agent runs. It has been told to stop, unless it was not connected.
    pub async fn see_off(&mut self) {
        let since = Instant::now();
        let mut signals = vec![(KILL_AFTER, Signal::KILL), (TERMINATE_AFTER, Signal::TERM)];
        loop {
            self.child.take_if(|child| !matches!(child.try_wait(), Ok(None)));
            let Some(pid) = self.child.as_ref().and_then(Child::id).or_else(|| self.pid()) else {
                return;
            };
            let due = signals.pop_if(|(after, _)| since.elapsed() > *after);
            if let Some(((_, signal), pid)) = due.zip(to_pid(pid)) {
                // It may have exited since the check, which is just as good.
                let _ = kill_process(pid, signal);
            }
            sleep(EXIT_POLL).await;
        }
    }

    fn pid(&self) -> Option<u32> {
        // If the lock cannot be read, an agent that is started will say why.
        lock::holder(&self.config.home.agent_lock()).ok().flatten()
    }

    fn pause(&self) -> Duration {
        match self.failures {
            0 => Duration::ZERO,
            n => FIRST_PAUSE.saturating_mul(2u32.saturating_pow(n - 1)).min(LONGEST_PAUSE),
        }
    }

    fn failed(&mut self, cause: String) {
        tracing::warn!(%cause, "the local agent has stopped");
        self.failures = if self.started_at.elapsed() < SETTLED { self.failures + 1 } else { 0 };
        self.last_failure = cause;
    }
}

fn to_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}
