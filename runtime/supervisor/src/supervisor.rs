use std::borrow::Cow;
use std::os::fd::BorrowedFd;

use rustix::fs::Mode;
use wasq_cache::ReadAhead;
use wasq_content::{Content, ContentStore};
use wasq_task::supervision::{Job, Word};
use wasq_task::{ContentHash, Environment, Outcome, Program, Verdict};

use crate::brief::Brief;
use crate::caching::{self, Hit, Key};
use crate::course::Course;
use crate::crew::Layout;
use crate::native::Transcript;
use crate::session::await_attendant;
use crate::setting::Setting;
use crate::step::Steps;
use crate::wasm::repeat::{self, Consulted, Spools};
use crate::wasm::{CodeCache, Ran, Runner, Wiring};
use crate::{Control, Ending, Host, Stop, TaskError, native};

/// A task's stdin, stdout and stderr. `None` is empty, or discarded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Streams<'a> {
    /// What it reads.
    pub stdin: Option<BorrowedFd<'a>>,
    /// Where its output goes.
    pub stdout: Option<BorrowedFd<'a>>,
    /// Where its errors go.
    pub stderr: Option<BorrowedFd<'a>>,
}

/// Runs the tasks of one job, one at a time. The process must have a single thread.
pub struct Supervisor {
    setting: Setting,
    /// The captured program, if it is not in the content store.
    captured: Option<Content>,
    code: CodeCache,
    /// A wasm runner that has ended a task cleanly and can take the next.
    warm: Option<Runner>,
}

impl Supervisor {
    /// Takes on `job`, and its umask. `captured` is its program, if that was never stored.
    pub fn new(host: Host, job: Job, captured: Option<Content>) -> Result<Self, TaskError> {
        rustix::process::umask(Mode::from(job.launch.umask & 0o777));
        let code = CodeCache::new(ContentStore::new(&host.home.compiled(), job.owner));
        Ok(Self { setting: Setting::new(host, job)?, captured, code, warm: None })
    }

    /// Runs one task to its end. `env` holds the variables that are particular to it.
    pub fn run(
        &mut self,
        env: &Environment,
        streams: Streams,
        control: &mut dyn Control,
    ) -> Result<Ending, TaskError> {
        let brief = Brief { env: env.clone(), ..Brief::default() };
        self.run_task(&brief, streams, &mut Course::new(&self.setting.job, control))
    }

    pub(crate) fn run_task(
        &mut self,
        brief: &Brief,
        streams: Streams,
        course: &mut Course,
    ) -> Result<Ending, TaskError> {
        let mut ending = self.run_program(brief, streams, course)?;
        let outcome = &mut ending.outcome;
        // Its own word on that has mostly gone with the folder.
        if matches!(outcome.verdict, Verdict::Failed | Verdict::Trapped)
            && let Err(gone @ TaskError::WorkDirGone { .. }) = self.setting.check_work_dir()
        {
            let both = Outcome::new(outcome.verdict, format_args!("{}; {gone}", outcome.message));
            outcome.message = both.message;
        }
        Ok(ending)
    }

    fn run_program(
        &mut self,
        brief: &Brief,
        streams: Streams,
        course: &mut Course,
    ) -> Result<Ending, TaskError> {
        let script = match self.setting.job.launch.program {
            Program::Binary => None,
            Program::Script(hash) => Some(content(&self.setting, self.captured.as_ref(), hash)?),
            Program::Wasm(hash) => return self.run_wasm(hash, brief, streams, course),
        };
        let Self { setting, code, .. } = self;
        let mut start = |setting: &Setting, transcript: Option<&mut Transcript>| {
            native::run(setting, code, script.as_deref(), brief, streams, transcript, course)
        };
        if setting.job.launch.uses_cache() {
            return caching::native::run(setting, brief, streams, |on, to| start(on, Some(to)));
        }
        start(setting, None).map(Ending::from)
    }

    /// The earlier run that stands for a task, if there is one. Nothing is changed.
    pub(crate) fn look_up(
        &self,
        brief: &Brief,
        stdin: Option<BorrowedFd>,
    ) -> Result<Option<Hit>, TaskError> {
        let setting = &self.setting;
        let is_cached = setting.job.launch.uses_cache() && !setting.job.conduct.attended;
        let Some(key) = is_cached.then(|| setting.key(brief)).transpose()?.flatten() else {
            return Ok(None);
        };
        setting.check_work_dir()?;
        key.find(setting, &mut ReadAhead::of(stdin, setting.cache().prepare()?)?)
    }

    fn run_wasm(
        &mut self,
        hash: ContentHash,
        brief: &Brief,
        streams: Streams,
        course: &mut Course,
    ) -> Result<Ending, TaskError> {
        if self.setting.job.follows() {
            // The ranks start only when every machine has its wires.
            course.tell(&Word::Ready);
            if Layout::of(&self.setting, brief).is_none() {
                // No rank is here, and a wasm task has no steps.
                return Ok(Stop::dismissal().outcome().into());
            }
        }
        let mut wiring = Wiring::Given(streams);
        if self.setting.job.conduct.attended {
            match await_attendant(&mut Steps::new(&self.setting, brief, &mut self.code), course)? {
                Ok(io) => wiring = Wiring::attended(&self.setting, io, course)?,
                Err(stop) => return Ok(stop.outcome().into()),
            }
        }
        let key = self.setting.key(brief)?;
        let consult = |key| repeat::consult(&self.setting, key, &wiring);
        let spools = match key.as_ref().map(consult).transpose()? {
            Some(Consulted::Hit(ending)) => return Ok(ending),
            Some(Consulted::Miss(spools)) => spools,
            None => None,
        };
        let files = (&wiring, spools.as_ref());
        let (mut ending, recorded) = match self.try_wasm(hash, brief, files, course) {
            // The damaged code is gone now, and nothing has run.
            Err(TaskError::Unloadable { .. }) if self.setting.job.part.is_none() => {
                self.try_wasm(hash, brief, files, course)
            }
            other => other,
        }?;
        if let Some((Key { terms, .. }, spools)) = key.zip(spools) {
            let module =
                || content(&self.setting, self.captured.as_ref(), hash).map(Cow::into_owned);
            repeat::keep(&self.setting, terms, (&spools, recorded), &mut ending, module)?;
        }
        Ok(ending)
    }

    fn try_wasm(
        &mut self,
        hash: ContentHash,
        brief: &Brief,
        files @ (wiring, _): (&Wiring, Option<&Spools>),
        course: &mut Course,
    ) -> Result<Ran, TaskError> {
        let Self { setting, captured, code, warm } = self;
        let module = || content(setting, captured.as_ref(), hash);
        let runner = match warm.take().filter(|runner| runner.suits(setting, brief, wiring)) {
            Some(runner) => runner,
            None => match Runner::start(setting, code, hash, &module, brief, wiring, course)? {
                Ok(runner) => runner,
                Err(stop) => return Ok((stop.outcome().into(), None)),
            },
        };
        let ran;
        (ran, *warm) = runner.run(setting, code, brief, files, course)?;
        Ok(ran)
    }

    /// Ends the warm runner, if there is one, so that nothing of the job is left.
    pub fn retire(&mut self) {
        self.warm = None;
    }

    pub(crate) fn setting(&self) -> &Setting {
        &self.setting
    }
}

fn content<'a>(
    setting: &Setting,
    captured: Option<&'a Content>,
    hash: ContentHash,
) -> Result<Cow<'a, [u8]>, TaskError> {
    let store = || ContentStore::new(&setting.host.home.content(), setting.job.owner);
    Ok(match captured {
        Some(content) => content.read()?,
        None => store().read(hash)?.into(),
    })
}
