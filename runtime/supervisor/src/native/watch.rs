//! Watches a native task until it ends.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use wasq_sandbox::{Sandbox, Target, Usage};
use wasq_task::supervision::{Spent, Word};
use wasq_task::{Outcome, Verdict};

use super::relay::Output;
use super::verdict::Judge;
use crate::course::{Course, Duty, Source};
use crate::setting::Setting;
use crate::step::{self, Steps};
use crate::waiting::{Interest, SAMPLE_EVERY, wait};
use crate::{Stop, TaskError};

const SAMPLE_SUSPENDED_EVERY: Duration = Duration::from_millis(200);
/// Sampling a task with many processes is slowed to take at most one part in this many of a core.
const SAMPLE_SHARE: u32 = 10;
/// The processor time that a task may have used during one suspension before it is ended for it.
const STOLEN_TIME: Duration = Duration::from_secs(1);
/// How long the init has to kill a task, before it is killed itself.
const INIT_PATIENCE: Duration = Duration::from_secs(5);
/// How long the reader of a stopped task's output has to take the last of it.
const READER_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Event {
    Interrupted(Source),
    Relay(usize),
    Step(step::Event),
    Ended,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// It has had SIGTERM, and gets SIGKILL at this time.
    Grace(Instant),
    /// It has had SIGKILL, and should be gone by this time.
    Killed(Instant),
}

pub(super) struct Watch<'a, 'c> {
    course: &'a mut Course<'c>,
    output: Output<'a>,
    steps: Steps<'a>,
    judge: Judge<'a>,
    grace: Duration,
    phase: Phase,
    /// The first reason that there was to end the task.
    stop: Option<Stop>,
    next_sample: Instant,
    has_been_sampled: bool,
    /// At the first sample of this suspension: the stopwatch's time, and the processor time.
    suspended_at: Option<(Duration, Duration)>,
}

impl<'a, 'c> Watch<'a, 'c> {
    pub(super) fn new(
        setting: &Setting,
        course: &'a mut Course<'c>,
        output: Output<'a>,
        steps: Steps<'a>,
        judge: Judge<'a>,
    ) -> Self {
        Self {
            course,
            output,
            steps,
            judge,
            grace: setting.job.conduct.bounded_grace(),
            phase: Phase::Running,
            stop: None,
            next_sample: Instant::now() + SAMPLE_EVERY,
            has_been_sampled: false,
            suspended_at: None,
        }
    }

    pub(super) fn run(mut self, mut sandbox: Sandbox) -> Result<Outcome, TaskError> {
        self.until_ended(&mut sandbox)?;
        let wall_seconds = self.course.stopwatch.elapsed().as_secs_f64();
        self.course.begin_to_end();
        let finished = sandbox.finish()?;
        let written = finished.usage.written_bytes.saturating_sub(self.output.printed());
        self.output.close(written.max(finished.usage.stored_bytes));
        self.drain()?;
        if self.judge.met_a_limit(&finished) {
            self.output.spoil("it reached its limit on processes or on temporary files");
        }
        self.course.tell_at_last(|| spent(&self.judge, &self.steps, &self.output, finished.usage));
        let outcome = self.judge.outcome(&finished, self.stop, self.output.printed());
        Ok(Outcome { wall_seconds, fuel_used: self.steps.fuel_used(), ..outcome })
    }

    fn until_ended(&mut self, sandbox: &mut Sandbox) -> Result<(), TaskError> {
        loop {
            let mut interests = self.course.interests(Event::Interrupted);
            interests.extend(self.output.interests(Event::Relay));
            interests.push(Interest::readable(sandbox.as_fd(), Event::Ended));
            if !self.course.stopwatch.is_suspended() {
                interests.extend(self.steps.interests(Some(sandbox), Event::Step));
            }
            let wake = self.deadline().min(self.next_sample);
            let wake = self.course.warning_time().map_or(wake, |time| time.min(wake));
            for event in wait(&interests, wake)? {
                let breach = match event {
                    Event::Interrupted(source) => {
                        let duty = self.course.hear(source, Some(sandbox));
                        self.carry_out(sandbox, duty);
                        None
                    }
                    Event::Relay(number) => self.output.advance(number).err(),
                    Event::Step(_) if self.course.stopwatch.is_suspended() => None,
                    Event::Step(event) => {
                        // Many costly requests in one round must not hold up the limits.
                        self.keep_time(sandbox);
                        self.steps.advance(event, Some(sandbox), &self.course.stopwatch).err()
                    }
                    Event::Ended => return Ok(()),
                };
                self.kill_for(sandbox, breach);
            }
            self.keep_time(sandbox);
        }
    }

    fn deadline(&self) -> Instant {
        match self.phase {
            Phase::Running => self.course.deadline(),
            Phase::Grace(end) | Phase::Killed(end) => end,
        }
    }

    fn keep_time(&mut self, sandbox: &mut Sandbox) {
        let now = Instant::now();
        let warning = self.course.take_warning(now);
        self.carry_out(sandbox, warning);
        if now >= self.deadline() {
            if matches!(self.phase, Phase::Killed(_)) {
                sandbox.destroy();
                self.phase = Phase::Killed(now + INIT_PATIENCE);
            }
            self.ask_to_stop(sandbox, self.course.timeout());
        }
        if now < self.next_sample {
            return;
        }
        // Not at the start: a task that is over at once is spared the cost.
        if !std::mem::replace(&mut self.has_been_sampled, true)
            && let Err(error) = self.steps.open_door()
        {
            tracing::warn!("a job cannot be entered: {error}");
        }
        self.steps.sample();
        let breach = self.judge.sample(sandbox, self.output.printed());
        let usage = self.judge.latest_sample();
        self.course.spend(|| spent(&self.judge, &self.steps, &self.output, usage));
        let breach = breach.or_else(|| self.keep_suspended(sandbox));
        self.kill_for(sandbox, breach);
        let is_suspended = self.course.stopwatch.is_suspended();
        let every = if is_suspended { SAMPLE_SUSPENDED_EVERY } else { SAMPLE_EVERY };
        self.next_sample = now + every.max(now.elapsed() * SAMPLE_SHARE);
    }

    /// Where there is no freezer, a task can have set a timer to continue itself.
    fn keep_suspended(&mut self, sandbox: &mut Sandbox) -> Option<Stop> {
        if !self.course.stopwatch.is_suspended() {
            return None;
        }
        sandbox.suspend();
        let (elapsed, cpu_time) = (self.course.stopwatch.elapsed(), sandbox.cpu_time());
        // The stopwatch has moved if that was an earlier suspension.
        self.suspended_at.take_if(|&mut (then, _)| then != elapsed);
        let &mut (_, at_first) = self.suspended_at.get_or_insert((elapsed, cpu_time));
        (cpu_time > at_first + STOLEN_TIME)
            .then(|| Stop::new(Verdict::Failed, "kept itself running while it was suspended"))
    }

    fn carry_out(&mut self, sandbox: &mut Sandbox, duty: Option<Duty>) {
        match duty {
            // It gives no verdict, so a limit that was passed since the last sample still does.
            Some(Duty::Stop(stop)) if stop.is_dismissal() => self.kill(sandbox),
            Some(Duty::Stop(stop)) => self.ask_to_stop(sandbox, stop),
            // This ends the task, and a frozen one would not notice until it was resumed.
            Some(Duty::Signal(number, to))
                if number == Signal::KILL.as_raw() && to != Target::Spawned =>
            {
                self.kill_for(sandbox, Some(Stop::killed_by(number)));
            }
            Some(Duty::Signal(number, to)) => {
                self.output.spoil("it was sent a signal");
                sandbox.signal(number, to);
            }
            None => {}
        }
    }

    /// The first time, gives the task its grace to clean up. Any later time, kills it.
    fn ask_to_stop(&mut self, sandbox: &mut Sandbox, stop: Stop) {
        if self.stop.is_some() || self.grace.is_zero() {
            return self.kill_for(sandbox, Some(stop));
        }
        self.course.begin_to_end();
        let Outcome { verdict, message, .. } = stop.outcome();
        self.course.tell(&Word::Stopping { verdict, message });
        sandbox.terminate();
        (self.stop, self.phase) = (Some(stop), Phase::Grace(Instant::now() + self.grace));
    }

    fn kill_for(&mut self, sandbox: &Sandbox, breach: Option<Stop>) {
        let Some(stop) = breach else { return };
        self.stop.get_or_insert(stop);
        self.kill(sandbox);
    }

    fn kill(&mut self, sandbox: &Sandbox) {
        if !matches!(self.phase, Phase::Killed(_)) {
            self.course.begin_to_end();
            sandbox.kill();
            self.phase = Phase::Killed(Instant::now() + INIT_PATIENCE);
        }
    }

    /// Passes on what the dead task printed last. A stopped task does not wait long for its reader.
    fn drain(&mut self) -> Result<(), TaskError> {
        let patience = Instant::now() + READER_PATIENCE;
        let deadline =
            if self.stop.is_some() { patience } else { self.course.deadline().max(patience) };
        loop {
            let mut interests: Vec<_> = self.output.interests(Event::Relay).collect();
            if interests.is_empty() {
                return Ok(());
            }
            interests.extend(self.course.interests(Event::Interrupted));
            let stop = match wait(&interests, deadline)?.first() {
                Some(&Event::Relay(number)) => {
                    self.stop = self.stop.take().or(self.output.advance(number).err());
                    continue;
                }
                Some(&Event::Interrupted(source)) => match self.course.hear(source, None) {
                    Some(Duty::Stop(stop)) => stop,
                    _ => continue,
                },
                _ => self.course.timeout(),
            };
            self.stop.get_or_insert(stop);
            return Ok(());
        }
    }
}

fn spent(judge: &Judge, steps: &Steps, output: &Output, usage: Usage) -> Spent {
    let disk_bytes = judge.written_bytes(usage, output.printed());
    Spent { fuel: steps.fuel_used().unwrap_or(0), disk_bytes }
}
