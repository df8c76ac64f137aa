//! One run of a program: its ranks are started, and waited for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::sync::CommandPre;
use wasq_task::{Outcome, Verdict};

use crate::deadline::Deadline;
use crate::exact::{self, ActorId};
use crate::guest::Guest;
use crate::job::{Job, Remains, StartError, ThreadName, Traits};
use crate::module::LinkedModule;
use crate::recorder::{Recorder, Spoiled};
use crate::verdict::Phase;
use crate::{Ending, Invocation, p2};

/// A program whose imports are resolved.
#[derive(Clone)]
pub(crate) enum Linked {
    Module(Arc<LinkedModule>),
    Component(CommandPre<Guest<p2::Context>>),
}

impl Linked {
    pub fn engine(&self) -> &wasmtime::Engine {
        match self {
            Self::Module(module) => module.engine(),
            Self::Component(component) => component.engine(),
        }
    }

    pub fn traits(&self) -> Traits {
        match self {
            Self::Module(module) => module.traits(),
            Self::Component(_) => Traits { component: true, ..Traits::default() },
        }
    }

    /// Runs a task of one thread on this thread. Another must tick the epoch from the deadline on.
    pub fn run_alone(&self, invocation: Invocation, deadline: Deadline) -> Ending {
        self.with_job(invocation, deadline, |job| {
            let actor = ActorId::main_of(0);
            job.turns.iter().for_each(|turns| turns.adopt(actor));
            drop(self.run_rank(job, 0));
            job.turns.iter().for_each(|turns| turns.retire(actor));
        })
    }

    /// Runs each rank on a new thread, and keeps their time on this one.
    pub fn run_together(&self, invocation: Invocation, deadline: Deadline) -> Ending {
        self.with_job(invocation, deadline, |job| {
            let linked = self.clone();
            job.run_ranks(move |job, rank| linked.run_rank(job, rank));
        })
    }

    fn with_job(
        &self,
        mut invocation: Invocation,
        deadline: Deadline,
        run: impl FnOnce(&Arc<Job>),
    ) -> Ending {
        let recording = invocation.recording.take().filter(|_| invocation.exact.is_some());
        let recorder = recording.map(Recorder::new);
        match Job::new(self.engine(), self.traits(), invocation, deadline, recorder.clone()) {
            Ok(job) => {
                let job = Arc::new(job);
                run(&job);
                let ending = job.ending();
                if let Some(recorder) = recorder.as_ref().filter(|_| depends_on_machine(&job)) {
                    recorder
                        .spoil(Spoiled::Unrecordable("ended in a way that depends on the machine"));
                }
                Ending { record: recorder.map(|recorder| recorder.finish()), ..ending }
            }
            Err(error @ StartError::ComponentRanks) => Outcome::new(Verdict::Failed, error).into(),
            Err(error) => Outcome::new(Verdict::Error, error).into(),
        }
    }

    fn run_rank(&self, job: &Arc<Job>, rank: u32) -> Option<Remains> {
        let name = ThreadName::main_of(rank);
        let ran = match self {
            Self::Module(module) => module.run_rank(job, name),
            Self::Component(component) => run_component(component, job, name),
        };
        ran.map_err(|error| job.thread_ended(name, Phase::Starting, &Err(error))).ok()
    }
}

fn depends_on_machine(job: &Job) -> bool {
    job.met_machine.load(Relaxed) || job.turns.as_ref().is_some_and(|turns| turns.is_abandoned())
}

/// Fails only if there is no store to run in.
fn run_component(
    component: &CommandPre<Guest<p2::Context>>,
    job: &Arc<Job>,
    name: ThreadName,
) -> wasmtime::Result<Remains> {
    let context = p2::Context::new(job.engine.clone(), Arc::clone(&job.rank(name.rank).host));
    let mut store = Guest::store(job, name, context)?;
    let mut phase = Phase::Starting;
    let result = p2::without_workers(|| {
        let command = component.instantiate(&mut store)?;
        phase = Phase::Running;
        command.wasi_cli_run().call_run(&mut store)?.map_err(|()| I32Exit(1).into())
    });
    job.thread_ended(name, phase, &exact::take_last_turn(&mut store, result));
    Ok(Box::new(store))
}
