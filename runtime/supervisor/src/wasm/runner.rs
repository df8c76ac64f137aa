//! The supervisor's side of a wasm runner.
//!
//! The runner holds its guest to every limit. The wall around it is for the day that it fails: a
//! guest that escapes wasmtime gains the job's folders, and is killed soon after its time is up.

use std::borrow::Cow;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::process::Signal;
use wasq_sandbox::{Channel, Exit, Plan, Resources, Sandbox, View};
use wasq_task::supervision::Spent;
use wasq_task::{ContentHash, Outcome, Verdict, printable};
use wasq_wasm::{Engine, RECORDER_BYTES, RunnerNeeds};

use super::inside::{self, Answer, Assignment, Folders, Load};
use super::repeat::{self, Recorded, Spools};
use super::trace::Pieces;
use super::unmounted::{self, StandIns};
use super::{CodeCache, Compilation, Wiring, confine, namespaces_are_denied};
use crate::brief::{Brief, JobFiles};
use crate::course::Course;
use crate::crew::{Layout, Links};
use crate::ending::killed_by;
use crate::ledger::Ledger;
use crate::setting::{Inodes, Setting};
use crate::stopwatch::Stopwatch;
use crate::waiting::{Awaited, await_answer};
use crate::{Ending, Stop, TaskError};

/// How long after the walltime the runner has to stop its guest and make a backtrace.
const GRACE: Duration = Duration::from_secs(1);
/// The same where it must also gather a timeline, and hand it over.
const TRACED_GRACE: Duration = Duration::from_secs(10);
/// What the keys of its terminal can send it.
const KEYS: [Signal; 2] = [Signal::INT, Signal::QUIT];

/// How a task ended, and its record if it was asked for one and ended by itself.
pub(crate) type Ran = (Ending, Option<Recorded>);

pub(crate) struct Runner {
    sandbox: Sandbox,
    channel: Channel,
    key: ContentHash,
    files: JobFiles,
    inodes: Inodes,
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
        brief: &Brief,
        wiring: &Wiring,
        course: &mut Course,
    ) -> Result<Result<Self, Stop>, TaskError> {
        if let Some(stop) = course.await_resumption()? {
            return Ok(Err(stop));
        }
        setting.check_work_dir()?;
        let job = &setting.job;
        let engine = Engine::new(repeat::settings(job.limits.fuel.is_some(), setting.repeat()))?;
        let key = engine.cache_key(hash);
        let code = if let Some(code) = cache.get(key) {
            code
        } else {
            let name = job.launch.command.first().cloned().unwrap_or_default();
            match Compilation::start(setting, &engine, name, &module()?)?.wait(course)? {
                Ok(code) => cache.put(key, code)?,
                Err(stop) => return Ok(Err(stop)),
            }
        };
        let needs = RunnerNeeds::of(job.launch.ranks.count, &job.limits);
        let overhead = needs.overhead_bytes
            + setting.repeat().map_or(0, |_| RECORDER_BYTES)
            + 2 * code.metadata()?.len();
        let resources = Resources {
            memory_bytes: job.limits.memory_bytes.saturating_add(overhead),
            processes: needs.threads,
            ..setting.resources()
        };
        let start = |plan: Plan, folders: &Folders| {
            let serve = |channel: &Channel| inside::serve(channel, setting, &engine, folders);
            confine(plan, wiring.terminal(), &|channel| i32::from(serve(channel).is_err()))
        };

        let inodes = setting.granted_inodes()?;
        let (work_dir, others) = setting.all_guest_folders(brief);
        let mut folders = Folders { work_dir, others };
        let mut view = View::new(job.launch.profile);
        if !setting.is_strict() {
            view.add_system(setting.scratch_bytes());
        }
        setting.add_folders(&mut view);
        brief.files.add_to(&mut view);
        let mut started = start(setting.plan(&view, resources), &folders);
        let mut stand_ins = StandIns::default();
        if namespaces_are_denied(&started) {
            stand_ins = StandIns::put_into(setting, &mut folders, &brief.files)?;
            let view = unmounted::view(setting, &folders)?;
            started = start(Plan { namespaces: false, ..setting.plan(&view, resources) }, &folders);
        }
        let (sandbox, channel) = started?;
        // A runner that has died shows when its answer is awaited.
        let _ = channel.send(&Load, &[code.as_fd()]);
        let files = brief.files.clone();
        Ok(Ok(Self {
            sandbox,
            channel,
            key,
            files,
            inodes,
            stand_ins,
            cpu_seconds_of_earlier_tasks: 0.0,
        }))
    }

    /// Whether a warm runner can take this task. Its folders, files and terminal are fixed at its start.
    pub(crate) fn suits(&self, setting: &Setting, brief: &Brief, wiring: &Wiring) -> bool {
        self.files == brief.files
            && wiring.terminal().is_none()
            && setting.granted_inodes().is_ok_and(|inodes| inodes == self.inodes)
    }

    /// Runs one task. The runner comes back if it is as good as new.
    pub(crate) fn run(
        mut self,
        setting: &Setting,
        cache: &CodeCache,
        brief: &Brief,
        (wiring, spools): (&Wiring, Option<&Spools>),
        course: &mut Course,
    ) -> Result<(Ran, Option<Self>), TaskError> {
        let links = match Layout::of(setting, brief) {
            Some(layout) => match Links::make(setting, layout, wiring.streams(), course)? {
                Ok(links) => Some(links),
                Err(stop) => return Ok(((stop.outcome().into(), None), None)),
            },
            None => None,
        };
        if let Some(stop) = course.await_resumption()? {
            return Ok(((stop.outcome().into(), None), None));
        }
        course.stopwatch.restart();
        let walltime = course.stopwatch.walltime;
        match self.assign(setting, brief, (wiring, spools), links, walltime) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {}
            other => other?,
        }
        // The guest asks before it takes its time to be up, so it learns only of what is added.
        let allowed = |stopwatch: &Stopwatch| stopwatch.walltime + stopwatch.suspended();
        let grace = if setting.job.launch.trace.is_some() { TRACED_GRACE } else { GRACE };
        let patience = |stopwatch: &Stopwatch| {
            let guest_stops_itself = allowed(stopwatch) >= walltime;
            stopwatch.walltime + if guest_stops_itself { grace } else { Duration::ZERO }
        };
        let (mut ledger, mut timeline) = (Ledger::of(setting), Pieces::default());
        let stop = loop {
            match await_answer(&self.channel, &mut self.sandbox, course, patience, ledger.as_mut())?
            {
                Awaited::Answer => {}
                Awaited::Stopped(stop) => break Some(stop),
                Awaited::Late => break Some(course.timeout()),
            }
            match self.channel.receive() {
                Ok(Some((Answer::AnyOvertime, _))) => {
                    let overtime = allowed(&course.stopwatch).saturating_sub(walltime);
                    let is_late = course.stopwatch.elapsed() > patience(&course.stopwatch);
                    if self.channel.send_now(&overtime, &[]).is_err() || is_late {
                        break Some(course.timeout());
                    }
                }
                Ok(Some((Answer::Traced(piece), _))) if timeline.add(&piece) => {}
                Ok(Some((Answer::Ended(ending, disk_bytes, recorded), _))) => {
                    let fuel = ending.outcome.fuel_used.unwrap_or(0);
                    course.tell_at_last(|| Spent { fuel, disk_bytes });
                    // What a private folder refuses is not on record.
                    let recorded = recorded.filter(|_| !self.sandbox.sample().scratch_is_full);
                    let (mut ending, warm) = self.conclude(setting, ending, course, walltime);
                    if ending.outcome.verdict == Verdict::Completed
                        && let Some(stop) = course.await_last_lines()?
                    {
                        ending.outcome =
                            Outcome { exit_code: None, ..stop.explain(ending.outcome) };
                    }
                    timeline.keep(setting, brief, &mut ending)?;
                    return Ok(((ending, recorded), warm));
                }
                Ok(Some((Answer::Unloadable(reason), _))) => {
                    cache.forget(self.key);
                    return Err(TaskError::Unloadable { reason: printable(&reason) });
                }
                _ => break None,
            }
        };
        let mut ending = self.kill(setting, stop, course)?.into();
        timeline.keep(setting, brief, &mut ending)?;
        Ok(((ending, None), None))
    }

    fn assign(
        &self,
        setting: &Setting,
        brief: &Brief,
        (wiring, spools): (&Wiring, Option<&Spools>),
        links: Option<Links>,
        walltime: Duration,
    ) -> std::io::Result<()> {
        let streams = links.as_ref().and_then(Links::streams).unwrap_or(wiring.streams());
        let files = spools.into_iter().flat_map(|it| [it.spool.as_fd(), it.read_ahead.as_fd()]);
        let attached: Vec<BorrowedFd> = streams.into_iter().flatten().chain(files).collect();
        let folders = spools.map(|_| setting.folder_terms(brief)).unwrap_or_default();
        let slots = (setting.job.launch.ranks.count > 1 && setting.repeat().is_none())
            .then(|| setting.slots(brief));
        let assignment = Assignment {
            env: brief.env.clone(),
            arguments: brief.arguments.clone(),
            walltime,
            slots: slots.filter(|nodes| nodes.len() > 1).unwrap_or_default(),
            layout: links.as_ref().map(|links| links.layout.clone()),
            has_stream: streams.map(|fd| fd.is_some()),
            private: folders.into_iter().filter(|it| it.private).map(|it| it.path).collect(),
        };
        self.channel.send(&assignment, &attached)?;
        let mut wires = links.iter().flat_map(|links| &links.wires);
        wires.try_for_each(|wire| self.channel.send(&wire.keys, &[wire.socket.as_fd()]))
    }

    /// For a task that the runner has seen to its end, under the walltime that it was `assigned`.
    fn conclude(
        mut self,
        setting: &Setting,
        ending: Ending,
        course: &Course,
        assigned: Duration,
    ) -> (Ending, Option<Self>) {
        // A suspension may have crossed its answer.
        self.sandbox.resume();
        let mut ending = distrust(ending, setting.job.part.is_some());
        let outcome = &mut ending.outcome;
        if !course.stopwatch.suspended().is_zero() {
            outcome.wall_seconds = course.stopwatch.elapsed().as_secs_f64();
        }
        if outcome.verdict == Verdict::Timeout && course.stopwatch.walltime != assigned {
            outcome.message = course.timeout().outcome().message;
        }
        let is_bad = matches!(outcome.verdict, Verdict::Failed | Verdict::Trapped);
        if is_bad && self.sandbox.sample().scratch_is_full {
            *outcome =
                Stop::out_of_memory(setting.job.limits.memory_bytes).explain(outcome.clone());
        }
        self.cpu_seconds_of_earlier_tasks += outcome.cpu_seconds;
        let is_clean = !self.sandbox.scratch_is_used() && !self.stand_ins.are_used();
        (ending, is_clean.then_some(self))
    }

    /// For a task that must be stopped, or whose runner has died.
    fn kill(
        self,
        setting: &Setting,
        stop: Option<Stop>,
        course: &Course,
    ) -> Result<Outcome, TaskError> {
        let wall_seconds = course.stopwatch.elapsed().as_secs_f64();
        self.sandbox.kill();
        let finished = self.sandbox.finish()?;
        let outcome = match (stop, finished.exit) {
            (Some(stop), _) => stop.outcome(),
            _ if finished.refusals.memory => {
                Stop::killed_for_memory(&setting.job, finished.refusals).outcome()
            }
            (None, Exit::Signal(signal))
                if course.attendant.is_some() && KEYS.map(Signal::as_raw).contains(&signal) =>
            {
                killed_by(signal)
            }
            (None, Exit::Signal(signal)) => {
                let cause = killed_by(signal).message;
                Outcome::new(Verdict::Error, format_args!("its wasm runner {cause}"))
            }
            (None, Exit::Code(_)) => Outcome::new(Verdict::Error, "its wasm runner failed"),
        };
        Ok(Outcome {
            wall_seconds,
            cpu_seconds: (finished.cpu_time.as_secs_f64() - self.cpu_seconds_of_earlier_tasks)
                .max(0.0),
            peak_memory_bytes: finished.largest_process_bytes,
            ..outcome
        })
    }
}

/// Keeps a runner that a guest has taken over from putting control characters on a terminal, or
/// from claiming an ending that would have the job queued again. One with wires could cut them.
fn distrust(Ending { outcome, backtrace, note, modelled }: Ending, has_wires: bool) -> Ending {
    let verdict = match outcome.verdict {
        Verdict::NodeLost if has_wires => Verdict::NodeLost,
        Verdict::Preempted | Verdict::NodeLost => Verdict::Error,
        verdict => verdict,
    };
    let message = Outcome::new(verdict, &outcome.message).message;
    let lines = |text: String| text.lines().map(printable).collect::<Vec<_>>().join("\n");
    Ending {
        outcome: Outcome { verdict, message, cached: false, ..outcome },
        backtrace: backtrace.map(lines),
        note: note.map(lines),
        modelled,
    }
}
