//! Watches a native task until it ends, and decides its verdict.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use wasq_sandbox::{Exit, Finished, Refusals, Sandbox, Usage};
use wasq_task::{Limits, Outcome, Verdict};

use super::disk::DiskGauge;
use super::relay::Output;
use crate::control::attend;
use crate::ending::killed_by;
use crate::step::{self, Steps};
use crate::waiting::{Interest, wait};
use crate::{Control, Interruption, Stop, TaskError};

/// Between SIGTERM and SIGKILL, for a task that is cancelled or out of time.
const GRACE: Duration = Duration::from_secs(2);
const SAMPLE_EVERY: Duration = Duration::from_millis(20);
/// Sampling a task with many processes is slowed to take at most one part in this many of a core.
const SAMPLE_SHARE: u32 = 10;

#[derive(Clone, Copy)]
enum Event {
    Interrupted,
    Relay(usize),
    Step(step::Event),
    Ended,
}

pub(super) struct Watch<'a> {
    limits: Limits,
    output: Output<'a>,
    steps: Steps<'a>,
    disk: DiskGauge,
    started: Instant,
    /// The walltime's end, and after that the grace's.
    deadline: Instant,
    /// The first reason that there was to end the task.
    stop: Option<Stop>,
    peak_memory_bytes: u64,
    peak_processes: u64,
}

impl<'a> Watch<'a> {
    pub(super) fn new(
        limits: Limits,
        output: Output<'a>,
        steps: Steps<'a>,
        disk: DiskGauge,
    ) -> Self {
        let started = Instant::now();
        let deadline = started + limits.walltime;
        Self {
            limits,
            output,
            steps,
            disk,
            started,
            deadline,
            stop: None,
            peak_memory_bytes: 0,
            peak_processes: 0,
        }
    }

    pub(super) fn run(
        mut self,
        mut sandbox: Sandbox,
        control: &mut dyn Control,
    ) -> Result<Outcome, TaskError> {
        self.until_ended(&mut sandbox, control)?;
        let wall_seconds = self.started.elapsed().as_secs_f64();
        let finished = sandbox.finish()?;
        self.drain(control)?;
        Ok(Outcome {
            wall_seconds,
            cpu_seconds: finished.cpu_time.as_secs_f64(),
            peak_memory_bytes: self.peak_memory_bytes.max(finished.largest_process_bytes),
            fuel_used: self.steps.fuel_used(),
            ..self.judge(&finished)
        })
    }

    fn until_ended(
        &mut self,
        sandbox: &mut Sandbox,
        control: &mut dyn Control,
    ) -> Result<(), TaskError> {
        let mut next_sample = self.started + SAMPLE_EVERY;
        loop {
            let mut interests = vec![Interest::readable(control.as_fd(), Event::Interrupted)];
            interests.extend(self.output.interests(Event::Relay));
            interests.extend(self.steps.interests(Event::Step));
            interests.push(Interest::readable(sandbox.as_fd(), Event::Ended));
            for event in wait(&interests, next_sample.min(self.deadline))? {
                let breach = match event {
                    Event::Interrupted => {
                        if let Some(stop) = attend(control, sandbox) {
                            self.ask_to_stop(sandbox, stop);
                        }
                        None
                    }
                    Event::Relay(number) => self.output.advance(number).err(),
                    Event::Step(event) => self.steps.advance(event).err(),
                    Event::Ended => return Ok(()),
                };
                self.kill_for(sandbox, breach);
            }
            let now = Instant::now();
            if now >= self.deadline {
                self.ask_to_stop(sandbox, Stop::timeout(self.limits.walltime));
            }
            if now >= next_sample {
                let usage = sandbox.sample();
                self.peak_memory_bytes = self.peak_memory_bytes.max(usage.memory_bytes);
                self.peak_processes = self.peak_processes.max(usage.processes);
                let breach = self.breach(usage, sandbox.refusals(), !sandbox.has_cgroup());
                self.kill_for(sandbox, breach);
                next_sample = now + SAMPLE_EVERY.max(now.elapsed() * SAMPLE_SHARE);
            }
        }
    }

    /// The first time, gives the task a chance to clean up. Any later time, kills it.
    fn ask_to_stop(&mut self, sandbox: &Sandbox, stop: Stop) {
        sandbox.signal(if self.stop.is_none() { Signal::TERM } else { Signal::KILL });
        self.stop.get_or_insert(stop);
        self.deadline = Instant::now() + GRACE;
    }

    fn kill_for(&mut self, sandbox: &Sandbox, breach: Option<Stop>) {
        if let Some(stop) = breach {
            sandbox.signal(Signal::KILL);
            self.stop.get_or_insert(stop);
        }
    }

    /// The limit that the task has passed, if any.
    fn breach(&self, usage: Usage, refusals: Refusals, is_sampled: bool) -> Option<Stop> {
        let Limits { memory_bytes, disk_bytes, processes, .. } = self.limits;
        if refusals.memory || (is_sampled && usage.memory_bytes > memory_bytes) {
            Some(Stop::out_of_memory(memory_bytes))
        } else if usage.processes > u64::from(processes) {
            let message = format_args!("passed its limit of {processes} processes and threads");
            Some(Stop::new(Verdict::Failed, message))
        } else {
            disk_bytes.filter(|&limit| self.written_bytes(usage) > limit).map(Stop::out_of_disk)
        }
    }

    fn written_bytes(&self, usage: Usage) -> u64 {
        let printed = self.output.printed();
        printed + self.disk.file_bytes(usage, printed)
    }

    /// Passes on what the dead task printed last. A stopped task does not wait long for its reader.
    fn drain(&mut self, control: &mut dyn Control) -> Result<(), TaskError> {
        let patience = Instant::now() + GRACE;
        let deadline = if self.stop.is_some() { patience } else { self.deadline.max(patience) };
        loop {
            let mut interests: Vec<_> = self.output.interests(Some).collect();
            if interests.is_empty() {
                return Ok(());
            }
            interests.push(Interest::readable(control.as_fd(), None));
            let stop = match wait(&interests, deadline)?.first() {
                Some(&Some(number)) => {
                    self.stop = self.stop.take().or(self.output.advance(number).err());
                    continue;
                }
                Some(None) => match control.read() {
                    Interruption::Stop(stop) => stop,
                    Interruption::Pause => continue,
                },
                None => Stop::timeout(self.limits.walltime),
            };
            self.stop.get_or_insert(stop);
            return Ok(());
        }
    }

    fn judge(&self, finished: &Finished) -> Outcome {
        let own = match finished.exit {
            Exit::Code(code) => Outcome::exited(code),
            Exit::Signal(signal) => killed_by(signal),
        };
        let breach = || self.breach(finished.usage, finished.refusals, false);
        if let Some(stop) = self.stop.clone().or_else(breach) {
            return stop.outcome();
        }
        if own.verdict == Verdict::Completed {
            return own;
        }
        // What it was refused explains a bad ending better than the ending does.
        let hit_file_size = finished.exit == Exit::Signal(Signal::XFSZ.as_raw());
        let is_full = |&limit: &u64| hit_file_size || self.written_bytes(finished.usage) >= limit;
        if let Some(limit) = self.limits.disk_bytes.filter(is_full) {
            Stop::out_of_disk(limit).outcome()
        } else if finished.usage.scratch_is_full {
            Stop::out_of_memory(self.limits.memory_bytes).explain(own)
        } else if finished.refusals.processes || self.peak_processes >= self.limits.processes.into()
        {
            let (ending, most) = (&own.message, self.limits.processes);
            let message =
                format!("{ending} after reaching its limit of {most} processes and threads");
            Outcome { message, ..own }
        } else {
            own
        }
    }
}
