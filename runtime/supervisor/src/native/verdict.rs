//! Holds a native task's samples against its limits, and decides its verdict.

use rustix::process::Signal;
use wasq_sandbox::{Exit, Finished, Refusals, Sandbox, Usage};
use wasq_task::{Limits, Outcome, Verdict};

use super::disk::DiskGauge;
use crate::Stop;
use crate::ending::killed_by;
use crate::ledger::Ledger;
use crate::setting::Setting;

/// `printed` is always what the task has written to its stdout and stderr.
pub(super) struct Judge<'a> {
    setting: &'a Setting,
    disk: DiskGauge,
    ledger: Option<Ledger>,
    peak_memory_bytes: u64,
    peak_processes: u64,
    latest: Usage,
}

impl<'a> Judge<'a> {
    /// Must be made before the task can write.
    pub(super) fn new(setting: &'a Setting) -> Self {
        let (disk, ledger) = (DiskGauge::new(setting), Ledger::of(setting));
        Self {
            setting,
            disk,
            ledger,
            peak_memory_bytes: 0,
            peak_processes: 0,
            latest: Usage::default(),
        }
    }

    /// Takes a sample, and returns the limit that the task has passed, if any.
    pub(super) fn sample(&mut self, sandbox: &mut Sandbox, printed: u64) -> Option<Stop> {
        let usage = sandbox.sample();
        self.latest = usage;
        self.peak_memory_bytes = self.peak_memory_bytes.max(usage.memory_bytes);
        self.peak_processes = self.peak_processes.max(usage.processes);
        let memory_bytes = self.setting.job.limits.memory_bytes;
        if !sandbox.has_cgroup() && usage.memory_bytes > memory_bytes {
            return Some(Stop::out_of_memory(memory_bytes));
        }
        self.breach(usage, sandbox.refusals(), printed)
            .or_else(|| self.ledger.as_mut()?.enter(usage.memory_bytes))
    }

    fn breach(&self, usage: Usage, refusals: Refusals, printed: u64) -> Option<Stop> {
        let Limits { disk_bytes, processes, .. } = self.setting.job.limits;
        if refusals.memory {
            Some(Stop::killed_for_memory(&self.setting.job, refusals))
        } else if usage.processes > u64::from(processes) {
            let message = format_args!("passed its limit of {processes} processes and threads");
            Some(Stop::new(Verdict::Failed, message))
        } else {
            let written = self.written_bytes(usage, printed);
            disk_bytes.filter(|&limit| written > limit).map(Stop::out_of_disk)
        }
    }

    pub(super) fn latest_sample(&self) -> Usage {
        self.latest
    }

    pub(super) fn written_bytes(&self, usage: Usage, printed: u64) -> u64 {
        printed + self.disk.file_bytes(usage, printed)
    }

    /// `stop` is the first reason that there was to end the task.
    pub(super) fn outcome(&self, finished: &Finished, stop: Option<Stop>, printed: u64) -> Outcome {
        let own = match finished.exit {
            Exit::Code(code) => Outcome::exited(code),
            Exit::Signal(signal) => killed_by(signal),
        };
        let signal = own.signal;
        let judged = match stop.or_else(|| self.breach(finished.usage, finished.refusals, printed))
        {
            Some(stop) => stop.outcome(),
            None if own.verdict == Verdict::Completed => own,
            None => self.explain(own, finished, printed),
        };
        Outcome {
            signal,
            cpu_seconds: finished.cpu_time.as_secs_f64(),
            peak_memory_bytes: self.peak_memory_bytes.max(finished.largest_process_bytes),
            ..judged
        }
    }

    /// Whether the task may have been refused something, and gone on without it.
    pub(super) fn met_a_limit(&self, finished: &Finished) -> bool {
        finished.usage.scratch_is_full || self.ran_out_of_processes(finished)
    }

    fn ran_out_of_processes(&self, finished: &Finished) -> bool {
        finished.refusals.processes
            || self.peak_processes >= self.setting.job.limits.processes.into()
    }

    /// What a task was refused explains a bad ending better than the ending does.
    fn explain(&self, own: Outcome, finished: &Finished, printed: u64) -> Outcome {
        let Limits { memory_bytes, disk_bytes, processes, .. } = self.setting.job.limits;
        let hit_file_size = finished.exit == Exit::Signal(Signal::XFSZ.as_raw());
        let written = self.written_bytes(finished.usage, printed);
        if let Some(limit) = disk_bytes.filter(|&limit| hit_file_size || written >= limit) {
            Stop::out_of_disk(limit).outcome()
        } else if finished.usage.scratch_is_full {
            Stop::out_of_memory(memory_bytes).explain(own)
        } else if self.ran_out_of_processes(finished) {
            let ending = &own.message;
            let message =
                format!("{ending} after reaching its limit of {processes} processes and threads");
            Outcome { message, ..own }
        } else {
            own
        }
    }
}
