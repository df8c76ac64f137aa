//! The supervisor's side of a wasm runner.
//!
//! The runner holds its guest to every limit. The wall around it is for the day that it fails: a
//! guest that escapes wasmtime gains the job's folders, and is killed soon after its time is up.

use std::borrow::Cow;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use wasq_sandbox::{Channel, Exit, Plan, Resources, Sandbox, View};
use wasq_task::{ContentHash, Environment, Outcome, Verdict, printable};
use wasq_wasm::{Engine, Folder, RunnerNeeds, Settings};

use super::inside::{self, Answer, Assignment, Folders, Load};
use super::unmounted::{self, StandIns};
use super::{CodeCache, Compilation, confine, namespaces_are_denied};
use crate::ending::killed_by;
use crate::setting::Setting;
use crate::waiting::{Awaited, await_answer};
use crate::{Control, Ending, Stop, Streams, TaskError};

/// How long after the walltime the runner has to stop its guest and make a backtrace.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Runner {
    sandbox: Sandbox,
    channel: Channel,
    key: ContentHash,
    /// Dropped after the sandbox, so that nothing writes to them while they are removed.
    stand_ins: StandIns,
    cpu_seconds_of_earlier_tasks: f64,
}

impl Runner {
    /// Starts a runner, compiling the module first if its code is not cached.
    pub(crate) fn start<'a>(
        setting: &Setting,
        cache: &mut CodeCache,
        hash: ContentHash,
        module: &dyn Fn() -> Result<Cow<'a, [u8]>, TaskError>,
        control: &mut dyn Control,
    ) -> Result<Result<Self, Stop>, TaskError> {
        let job = &setting.job;
        let engine = Engine::new(Settings { fuel: job.limits.fuel.is_some() })?;
        let key = engine.cache_key(hash);
        let code = if let Some(code) = cache.get(key) {
            code
        } else {
            let name = job.launch.command.first().cloned().unwrap_or_default();
            match Compilation::start(setting, &engine, name, &module()?)?.wait(control)? {
                Ok(code) => cache.put(key, code)?,
                Err(stop) => return Ok(Err(stop)),
            }
        };
        let needs = RunnerNeeds::of(job.launch.ranks.count, &job.limits);
        let overhead = needs.overhead_bytes + 2 * code.metadata()?.len();
        let resources = Resources {
            cpus: &job.cpus,
            memory_bytes: job.limits.memory_bytes.saturating_add(overhead),
            processes: needs.threads,
            file_bytes: None,
        };
        let start = |plan: Plan, folders: &Folders| {
            let serve = |channel: &Channel| inside::serve(channel, setting, &engine, folders);
            confine(plan, &|channel| i32::from(serve(channel).is_err()))
        };

        let work_dir = setting.work_dir();
        let work_dir = Folder { host: work_dir.into(), guest: work_dir.into(), writable: true };
        let mut folders = Folders { work_dir, others: setting.guest_folders() };
        let mut view = View::new(job.launch.profile);
        if !setting.is_strict() {
            view.add_system(setting.scratch_bytes());
        }
        setting.add_folders(&mut view);
        let mut started = start(setting.plan(&view, resources), &folders);
        let mut stand_ins = StandIns::default();
        if namespaces_are_denied(&started) {
            stand_ins = StandIns::put_into(setting, &mut folders)?;
            let view = unmounted::view(setting, &folders)?;
            started = start(Plan { namespaces: false, ..setting.plan(&view, resources) }, &folders);
        }
        let (sandbox, channel) = started?;
        // A runner that has died shows when its answer is awaited.
        let _ = channel.send(&Load, &[code.as_fd()]);
        Ok(Ok(Self { sandbox, channel, key, stand_ins, cpu_seconds_of_earlier_tasks: 0.0 }))
    }

    /// Runs one task. The runner comes back if it is as good as new.
    pub(crate) fn run(
        mut self,
        setting: &Setting,
        cache: &CodeCache,
        env: &Environment,
        streams: Streams,
        control: &mut dyn Control,
    ) -> Result<(Ending, Option<Self>), TaskError> {
        let limits = setting.job.limits;
        let streams = [streams.stdin, streams.stdout, streams.stderr];
        let attached: Vec<BorrowedFd> = streams.into_iter().flatten().collect();
        let assignment =
            Assignment { env: env.clone(), has_stream: streams.map(|fd| fd.is_some()) };
        let started = Instant::now();
        let deadline = started + limits.walltime + GRACE;
        let awaited = match self.channel.send(&assignment, &attached) {
            Ok(()) => await_answer(&self.channel, &self.sandbox, control, deadline)?,
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Awaited::Answer,
            Err(error) => return Err(error.into()),
        };
        let stop = match awaited {
            Awaited::Answer => match self.channel.receive() {
                Ok(Some((Answer::Ended(mut ending), _))) => {
                    let is_bad =
                        matches!(ending.outcome.verdict, Verdict::Failed | Verdict::Trapped);
                    if is_bad && self.sandbox.sample().scratch_is_full {
                        ending.outcome =
                            Stop::out_of_memory(limits.memory_bytes).explain(ending.outcome);
                    }
                    self.cpu_seconds_of_earlier_tasks += ending.outcome.cpu_seconds;
                    let is_clean = !self.sandbox.scratch_is_used() && !self.stand_ins.are_used();
                    return Ok((distrust(ending), is_clean.then_some(self)));
                }
                Ok(Some((Answer::Unloadable(reason), _))) => {
                    cache.forget(self.key);
                    return Err(TaskError::Unloadable { reason: printable(&reason) });
                }
                _ => None,
            },
            Awaited::Stopped(stop) => Some(stop),
            Awaited::Late => Some(Stop::timeout(limits.walltime)),
        };

        self.sandbox.signal(Signal::KILL);
        let finished = self.sandbox.finish()?;
        let outcome = match (stop, finished.exit) {
            (Some(stop), _) => stop.outcome(),
            _ if finished.refusals.memory => Stop::out_of_memory(limits.memory_bytes).outcome(),
            (None, Exit::Signal(signal)) => {
                let cause = killed_by(signal).message;
                Outcome::new(Verdict::Error, format_args!("its wasm runner {cause}"))
            }
            (None, Exit::Code(_)) => Outcome::new(Verdict::Error, "its wasm runner failed"),
        };
        let outcome = Outcome {
            wall_seconds: started.elapsed().as_secs_f64(),
            cpu_seconds: (finished.cpu_time.as_secs_f64() - self.cpu_seconds_of_earlier_tasks)
                .max(0.0),
            peak_memory_bytes: finished.largest_process_bytes,
            ..outcome
        };
        Ok((outcome.into(), None))
    }
}

/// Keeps a runner that a guest has taken over from putting control characters on a terminal, or
/// from claiming an ending that would have the job queued again.
fn distrust(Ending { outcome, backtrace, note }: Ending) -> Ending {
    let verdict = match outcome.verdict {
        Verdict::Preempted | Verdict::NodeLost => Verdict::Error,
        verdict => verdict,
    };
    let message = Outcome::new(verdict, &outcome.message).message;
    let lines = |text: String| text.lines().map(printable).collect::<Vec<_>>().join("\n");
    Ending {
        outcome: Outcome { verdict, message, cached: false, ..outcome },
        backtrace: backtrace.map(lines),
        note: note.map(lines),
    }
}
