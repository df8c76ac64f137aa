//! Starts the processes of a step: one for each task, unless they are an MPI world.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasq_supervisor::session::{Door, DoorError, Ended, Io, Spawn, Spawned};
use wasq_task::{Environment, OsText};
use wasq_wasm::Place;

use super::programs::Program;
use super::wiring::Outlet;
use super::{
    Cut, Input, Kind, Programs, Session, StepEnd, StepPlan, Stream, WASQ, Wiring, catch_signals,
    handover, is_at_terminal, worlds,
};
use crate::failure::Failure;

/// A wasm program is stopped by its own runner, with a backtrace, and only then from here.
const WASM_OVERTIME: Duration = Duration::from_secs(2);

pub(super) struct Starter<'a> {
    pub door: &'a Door,
    pub plan: &'a StepPlan,
    programs: &'a Programs,
    env: Environment,
    work_dir: Option<OsText>,
    pub wiring: Wiring,
    began: Instant,
}

/// Why a process is not running.
pub(super) enum NotStarted {
    /// Its program is at fault, with this error number.
    Program(i32),
    Failed(Failure),
}

impl<T: Into<Failure>> From<T> for NotStarted {
    fn from(error: T) -> Self {
        Self::Failed(error.into())
    }
}

impl Programs {
    /// Runs the plan that these were found for.
    pub fn launch(&self, door: &Door, plan: &StepPlan) -> Result<StepEnd, Failure> {
        // Each task takes up to four descriptors here. The usual soft limit is for `select`.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        let own_env = || std::env::vars_os().map(|(name, value)| (name.into(), value.into()));
        let own_folder = || std::env::current_dir().ok().map(OsText::from);
        let is_inside = door.is_inside();
        let mut starter = Starter {
            door,
            plan,
            programs: self,
            env: plan
                .env
                .clone()
                .or_else(|| is_inside.then(|| own_env().collect()))
                .unwrap_or_default(),
            work_dir: plan.work_dir.clone().or_else(|| is_inside.then(own_folder).flatten()),
            wiring: Wiring::new(door, plan.append)?,
            began: Instant::now(),
        };
        let count = plan.tasks.len();
        let at_once = if plan.one_at_a_time && self.kind == Kind::Tasks { 1 } else { count };
        let mut end = StepEnd { tasks: Vec::new(), cut: None };
        for first in (0..count).step_by(at_once.max(1)) {
            let part = starter.run(first..first + at_once)?;
            end.tasks.extend(part.tasks);
            end.cut = part.cut.map(|cut| match cut {
                Cut::Failure { task } => Cut::Failure { task: first + task },
                other => other,
            });
            if end.cut.is_some() {
                break;
            }
        }
        // Ranks share their world's status, and tasks that never began that of the last that did.
        end.tasks.resize(count, end.tasks.last().copied().unwrap_or(Ended::Code(0)));
        Ok(end)
    }
}

impl<'a> Starter<'a> {
    fn run(&mut self, tasks: Range<usize>) -> Result<StepEnd, Failure> {
        let mut signals = catch_signals()?;
        let mut session = Session::new(self.door);
        // The machines of a world would wait for ever for one that has failed to start.
        let is_wasm_world = self.programs.kind == Kind::WasmWorld;
        session.kill_on_failure = self.plan.kill_on_failure || is_wasm_world;
        if self.programs.kind == Kind::NativeWorld {
            // The system's launcher must hear it, to stop its ranks.
            session.pause_with = nix::sys::signal::SIGTSTP;
        }
        let count = tasks.len();
        let (door, start) = (self.door, || self.start(&mut session, tasks));
        match super::impatiently(door, &mut signals, None, None, start)? {
            Ok(()) => {}
            Err(NotStarted::Failed(failure)) => return Err(failure),
            Err(NotStarted::Program(code)) => {
                let tasks = vec![Ended::Code(code); count];
                return Ok(StepEnd { tasks, cut: Some(Cut::Unstartable) });
            }
        }
        let are_wasm = self.programs.are_wasm();
        if let Some(left) = self.time_left() {
            session.limit_time(if are_wasm { left + WASM_OVERTIME } else { left }, &mut signals)?;
        }
        let mut end = session.watch(&mut self.wiring, signals)?;
        session.notice().lines().for_each(|line| say!("{line}"));
        if is_wasm_world {
            end = worlds::as_one(end, self.plan.kill_on_failure);
        }
        if are_wasm && end.exit_code() != 0 && self.time_left() == Some(Duration::ZERO) {
            end.cut = Some(Cut::Walltime);
        }
        Ok(end)
    }

    fn start(&mut self, session: &mut Session, mut tasks: Range<usize>) -> Result<(), NotStarted> {
        match (self.programs.kind, self.program_of(0)) {
            (Kind::WasmWorld, Program::Wasm(module)) => self.wasm_world(module, session),
            (Kind::NativeWorld, _) => self.native_world().map(|it| session.add(it)),
            _ => tasks.try_for_each(|task| self.task(task).map(|it| session.add(it))),
        }
    }

    fn task(&mut self, number: usize) -> Result<Spawned, NotStarted> {
        let (task, env) = (&self.plan.tasks[number], self.env_of(number));
        let node = task.node.as_deref();
        if number == 0 && self.plan.terminal && is_at_terminal() {
            return self.spawn(node, self.native_command(number), env, Session::terminal());
        }
        let outlets = [Stream::Output, Stream::Errors].map(|stream| self.outlet(number, stream));
        let is_far = self.door.is_far(node);
        let streams = self.wiring.streams(&task.input, self.readers(), outlets, is_far)?;
        let Program::Wasm(module) = self.program_of(number) else {
            return self.spawn(node, self.native_command(number), env, Io::Streams(streams));
        };
        let places = vec![Place { env, ..Place::default() }];
        let io = handover::of_wasm(streams, module, places, None, is_far)?;
        self.spawn(node, self.wasm_command(&["step", "wasm"], number), Environment::new(), io)
    }

    pub(super) fn spawn(
        &self,
        node: Option<&str>,
        command: Vec<OsText>,
        added: Environment,
        io: Io,
    ) -> Result<Spawned, NotStarted> {
        let env = self.env.clone().into_iter().chain(added).collect();
        let work_dir = self.work_dir.clone();
        let spawn = Spawn { node: node.map(str::to_owned), command, env, work_dir, io };
        self.door.spawn(spawn).map_err(|error| match error {
            DoorError::NotStarted { is_missing, .. } => {
                let part = self.door.terms().part.as_ref();
                match node.zip(part).filter(|(node, part)| *node != part.node) {
                    Some((node, part)) if is_missing && !part.shares_files => say!(
                        "wasq: {node}: {error}\nwasq: note: the job's nodes share no files, so \
                         each has only what was submitted with the job and what it has made itself"
                    ),
                    Some((node, _)) => say!("wasq: {node}: {error}"),
                    None => say!("wasq: {error}"),
                }
                let errno = if is_missing { nix::libc::ENOENT } else { nix::libc::EACCES };
                NotStarted::Program(errno)
            }
            other => other.into(),
        })
    }

    pub(super) fn outlet(&self, number: usize, stream: Stream) -> Outlet<'a> {
        let plan = self.plan;
        let file = plan.tasks[number].file_of(stream);
        let sharing = plan.tasks.iter().filter(|other| other.file_of(stream) == file).take(2);
        let is_shared = !plan.one_at_a_time && sharing.count() > 1;
        let label = Some(plan.label_of(number, stream)).filter(|it| is_shared || !it.is_empty());
        Outlet { file, label }
    }

    pub(super) fn readers(&self) -> usize {
        let readers = self.plan.tasks.iter().filter(|task| task.input == Input::Shared);
        readers.take(if self.plan.one_at_a_time { 1 } else { 2 }).count()
    }

    pub(super) fn env_of(&self, number: usize) -> Environment {
        let (task, terms) = (&self.plan.tasks[number], self.door.terms());
        let node = task.node.as_ref().or(terms.slots.first().map(|(first, _)| first));
        let own = [
            ("WASQ_NODE", node.cloned().unwrap_or_default()),
            ("WASQ_RANK", number.to_string()),
            ("WASQ_RANKS", self.plan.tasks.len().to_string()),
            ("WASQ_CORES", self.cores_each().to_string()),
        ];
        let own = own.into_iter().map(|(name, value)| (name.into(), value.into()));
        own.chain(task.env.clone()).collect()
    }

    fn cores_each(&self) -> u32 {
        Some(self.plan.cores_each)
            .filter(|&cores| cores > 0)
            .unwrap_or(self.door.terms().ranks.cores_each)
    }

    fn time_left(&self) -> Option<Duration> {
        self.plan.walltime.map(|limit| limit.saturating_sub(self.began.elapsed()))
    }

    pub(super) fn native_command(&self, number: usize) -> Vec<OsText> {
        let arguments = &self.plan.command_of(&self.plan.tasks[number])[1..];
        match self.program_of(number) {
            Program::Native(words) => [words, arguments].concat(),
            Program::Wasm(_) => self.wasm_command(&["run"], number),
        }
    }

    pub(super) fn wasm_command(&self, verb: &[&str], number: usize) -> Vec<OsText> {
        let mut words: Vec<OsText> = [&WASQ].into_iter().chain(verb).map(OsText::from).collect();
        words.extend(
            self.time_left().map(|left| format!("--time={}ms", left.as_millis() + 1).into()),
        );
        words.extend(self.plan.wasm_options.iter().map(OsText::from));
        words.push("--".into());
        words.extend_from_slice(self.plan.command_of(&self.plan.tasks[number]));
        words
    }

    fn program_of(&self, number: usize) -> &'a Program {
        &self.programs.by_name[&self.plan.command_of(&self.plan.tasks[number])[0]]
    }
}
