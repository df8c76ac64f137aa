//! Finding a supervisor again after the agent that started it has died.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

const POLL: Duration = Duration::from_millis(5);

/// Names one process for the length of a boot, though its pid may be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    start_ticks: u64,
}

impl ProcessId {
    /// `None` if no such process runs. One that has exited and is not yet reaped does not.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The second field is the program's name in brackets, and may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let state = fields.next()?;
        let start_ticks = fields.nth(18)?.parse().ok()?;
        (!matches!(state, "Z" | "X")).then_some(Self { pid, start_ticks })
    }

    fn is_running(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    /// Blocks until the process has gone, and kills it once `deadline` has passed.
    pub fn see_off(self, deadline: Instant) {
        while self.is_running() {
            if let Some(pid) = Pid::from_raw(self.pid.cast_signed())
                && Instant::now() > deadline
            {
                // It may have exited since the check, which is just as good.
                let _ = kill_process(pid, Signal::KILL);
            }
            std::thread::sleep(POLL);
        }
    }
}
