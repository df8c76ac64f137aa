//! Compiles one untrusted module, in a fresh process that sees no file and runs no guest.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use wasq_sandbox::{Channel, Plan, Resources, Sandbox, View};
use wasq_task::units::{Size, Time};
use wasq_task::{OsText, Profile};
use wasq_wasm::Engine;

use super::{confine, file_in_memory, namespaces_are_denied};
use crate::course::Course;
use crate::setting::Setting;
use crate::waiting::{Awaited, SAMPLE_EVERY, await_answer};
use crate::{Stop, TaskError};

// Compiling is not charged to the job, so that a tight limit means the same warm and cold. Yet it
// holds the job's cores and its node's memory, so it gets as much again as the job, within these.
const LEAST_TIME: Duration = Duration::from_secs(60);
const MOST_TIME: Duration = Duration::from_secs(600);
const LEAST_MEMORY_BYTES: u64 = 1 << 30;
const MOST_MEMORY_BYTES: u64 = 4 << 30;
const THREADS: u32 = 1024;

/// The compiler's answer. The code comes with it as a descriptor.
type Answer = Result<(), String>;

/// A compiler at work. It becomes readable when it is done.
pub(crate) struct Compilation {
    sandbox: Sandbox,
    channel: Channel,
    name: OsText,
    memory_bytes: u64,
    /// A sample has found it over that.
    is_too_large: bool,
}

impl Compilation {
    pub(crate) fn start(
        setting: &Setting,
        engine: &Engine,
        name: OsText,
        module: &[u8],
    ) -> Result<Self, TaskError> {
        let compile = |channel: &Channel| {
            let compile = || -> Result<File, Box<dyn std::error::Error>> {
                wasq_wasm::check(module)?;
                Ok(file_in_memory(engine.compile(module)?.as_slice())?)
            };
            let sent = match compile() {
                Ok(code) => channel.send(&Answer::Ok(()), &[code.as_fd()]),
                Err(error) => channel.send(&Answer::Err(error.to_string()), &[]),
            };
            i32::from(sent.is_err())
        };
        let memory_bytes = setting.job.limits.memory_bytes;
        let memory_bytes = memory_bytes.clamp(LEAST_MEMORY_BYTES, MOST_MEMORY_BYTES);
        let view = View::new(Profile::Strict);
        let resources = Resources {
            cpus: &setting.job.cpus,
            memory_bytes,
            processes: THREADS,
            ..Resources::default()
        };
        let plan = setting.plan(&view, resources);
        let mut started = confine(plan, None, &compile);
        if namespaces_are_denied(&started) {
            started = confine(Plan { namespaces: false, ..plan }, None, &compile);
        }
        started.map(|(sandbox, channel)| Self {
            sandbox,
            channel,
            name,
            memory_bytes,
            is_too_large: false,
        })
    }

    /// Where there is no cgroup, only this holds it to its memory.
    pub(crate) fn sample(&mut self) {
        if !self.sandbox.has_cgroup() && self.sandbox.own_code_memory_bytes() > self.memory_bytes {
            self.is_too_large = true;
            self.sandbox.kill();
        }
    }

    /// Waits for the code, unless the job is stopped first.
    pub(crate) fn wait(mut self, course: &mut Course) -> Result<Result<File, Stop>, TaskError> {
        course.stopwatch.restart();
        let time = course.stopwatch.walltime.clamp(LEAST_TIME, MOST_TIME);
        while course.stopwatch.elapsed() < time {
            let next = course.stopwatch.elapsed() + SAMPLE_EVERY;
            match await_answer(&self.channel, &mut self.sandbox, course, |_| next, None)? {
                Awaited::Answer => return self.finish().map(Ok),
                Awaited::Stopped(stop) => return Ok(Err(stop)),
                Awaited::Late => self.sample(),
            }
        }
        let advice = if time < MOST_TIME { "; a job with more walltime gets longer" } else { "" };
        let reason = format!("compiling it took more than {}{advice}", Time(time));
        Err(TaskError::Program { name: self.name, reason })
    }

    /// Takes the code of a compilation that is done. The compiler is dead by the time it returns.
    pub(crate) fn finish(self) -> Result<File, TaskError> {
        let Self { sandbox, channel, name, memory_bytes, is_too_large } = self;
        let reason = match channel.receive::<Answer>()? {
            Some((Ok(()), mut code)) if !code.is_empty() => return Ok(code.remove(0).into()),
            Some((Err(reason), _)) => reason,
            _ if is_too_large || sandbox.finish()?.refusals.memory => {
                let is_most = memory_bytes == MOST_MEMORY_BYTES;
                let advice = if is_most { "" } else { "; a job with more memory gets more" };
                format!("compiling it needs more than {} of memory{advice}", Size(memory_bytes))
            }
            _ => "the compiler crashed on it".to_owned(),
        };
        Err(TaskError::Program { name, reason })
    }
}

impl AsFd for Compilation {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}
