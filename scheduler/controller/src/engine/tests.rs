//! The engine on real sled: what waits for a commit, and what each caller may see.

mod machines;

use std::sync::mpsc;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use wasq_core::*;
use wasq_protocol::node::{Hello, Machine, ToAgent};
use wasq_protocol::{ArrayRows, PROTOCOL_VERSION, Query, Refusal, Stream};
use wasq_store::{Batch, PackedPayload, SledStore, Store, StoreError};
use wasq_task::{Account, Launch, Outcome, Profile, Program, Topology, Verdict};

use super::{AgentLink, Command, EngineHandle, EngineThread, Listing, Setup};
use crate::ControllerError;
use crate::peer::Caller;

const fn user(uid: u32, is_administrator: bool) -> Caller {
    Caller { account: Account { uid, gid: uid }, is_administrator }
}
const OWNER: Caller = user(1, false);
const NEIGHBOUR: Caller = user(2, false);
const ADMINISTRATOR: Caller = user(3, true);

/// Holds up each commit of new jobs until the test lets it succeed or fail.
struct Gated {
    store: SledStore,
    entered: tokio::sync::mpsc::UnboundedSender<usize>,
    verdicts: mpsc::Receiver<bool>,
}

impl Store for Gated {
    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        if !batch.payloads.is_empty() {
            self.entered.send(batch.payloads.len()).unwrap();
            if self.verdicts.recv() == Ok(false) {
                let cause = std::io::ErrorKind::StorageFull.into();
                return Err(StoreError::Io { path: "db".into(), cause });
            }
        }
        self.store.commit(batch)
    }
    fn forget(&mut self, jobs: &[JobId]) -> Result<bool, StoreError> {
        self.store.forget(jobs)
    }
    fn compact(&mut self) -> Result<bool, StoreError> {
        self.store.compact()
    }
    fn export(&self, stream: &mut dyn std::io::Write) -> Result<(), StoreError> {
        self.store.export(stream)
    }
    fn records(&self) -> Result<Records, StoreError> {
        self.store.records()
    }
    fn jobs(&self, from: JobId, most: usize) -> Result<Vec<Job>, StoreError> {
        self.store.jobs(from, most)
    }
    fn jobs_before(&self, later: JobId, most: usize) -> Result<Vec<Job>, StoreError> {
        self.store.jobs_before(later, most)
    }
    fn progress(&self, job: JobId) -> Result<Progress, StoreError> {
        self.store.progress(job)
    }
    fn payload(&self, job: JobId) -> Result<PackedPayload, StoreError> {
        self.store.payload(job)
    }
    fn result(&self, job: JobId, task: u32) -> Result<TaskResult, StoreError> {
        self.store.result(job, task)
    }
    fn results(&self, job: JobId, from: u32, most: usize) -> Result<Vec<TaskResult>, StoreError> {
        self.store.results(job, from, most)
    }
    fn ended_since(&self, since: Timestamp) -> Result<Vec<JobId>, StoreError> {
        self.store.ended_since(since)
    }
    fn past(&self, dependencies: &Dependencies) -> Result<Vec<Past>, StoreError> {
        self.store.past(dependencies)
    }
}

struct Rig {
    thread: EngineThread,
    engine: EngineHandle,
    link: AgentLink,
    orders: UnboundedReceiver<Result<ToAgent, tonic::Status>>,
    entered: UnboundedReceiver<usize>,
    gate: mpsc::Sender<bool>,
    folder: tempfile::TempDir,
}

impl Rig {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let ((gate, verdicts), (entering, entered)) = (mpsc::channel(), unbounded_channel());
        let store = SledStore::open(&folder.path().join("db")).unwrap();
        let store = Gated { store, entered: entering, verdicts };
        let (site, home) = (Default::default(), wasq_task::Home::at(folder.path()));
        let thread =
            EngineThread::start(store, Setup { site, home, private_output: true }).unwrap();
        let (engine, (link, mut orders)) = (thread.handle(), unbounded_channel());
        let (name, topology) = ("node".into(), Topology::flat(1));
        let (gpu_files, gpu_driver_files, leases) = Default::default();
        let machine = Machine {
            name,
            topology,
            memory_bytes: 1 << 30,
            gpu_files,
            gpu_driver_files,
            traits: Default::default(),
        };
        let hello =
            Box::new(Hello { protocol: PROTOCOL_VERSION, machine, journal: JournalId(1), leases });
        engine.send(Command::AgentJoined {
            agent: AgentId::LOCAL,
            link: link.clone(),
            hello,
            contact: None,
        });
        assert!(matches!(orders.recv().await, Some(Ok(ToAgent::Welcome))));
        Self { thread, engine, link, orders, entered, gate, folder }
    }

    async fn submit(&self, payload: PackedPayload) -> Submitted {
        self.request(job().request, payload).await
    }

    /// Returns once the engine has been sent the job.
    async fn request(&self, request: JobRequest, payload: PackedPayload) -> Submitted {
        let (engine, by, request) = (self.engine.clone(), submitter(OWNER), Box::new(request));
        let command = move |reply| Command::Submit { by, request, payload, reply };
        let answer = tokio::spawn(async move { Ok(engine.request(command).await?.job.id) });
        tokio::task::yield_now().await;
        answer
    }

    async fn cancel(&self, caller: Caller, id: JobId) -> Result<(), Refusal> {
        let (by, selector, control) = (submitter(caller), id.into(), Control::Cancel);
        self.engine.request(|reply| Command::Control { by, selector, control, reply }).await
    }

    /// Reports that the task of the next lease has ended.
    async fn end_next(&mut self, outcome: Outcome) {
        let Some(Ok(ToAgent::Start(start))) = self.orders.recv().await else { panic!("no lease") };
        let at = super::now();
        let ended = vec![TaskEnd { task: 0, started_at: at, ended_at: at, outcome }];
        let report = LeaseReport { lease: start.lease.id, ended, returned_from: 1 };
        self.engine.send(Command::Report {
            agent: AgentId::LOCAL,
            link: self.link.clone(),
            report,
        });
    }
}

type Submitted = tokio::task::JoinHandle<Result<JobId, Refusal>>;

fn submitter(Caller { account, is_administrator }: Caller) -> Submitter {
    let (user, groups) = (account.uid.to_string().into(), Vec::new());
    Submitter { account, user, groups, is_administrator, profile: Profile::Strict }
}

fn job() -> JobSpec {
    let mut launch = Launch::new(Program::Binary, "/secret/program", "/secret");
    launch.env.insert("TOKEN".into(), "secret".into());
    let mut spec = JobSpec::new("test", launch);
    spec.payload.output = Some(OutputPattern::default_in("/secret".as_ref(), false));
    spec
}

fn small() -> PackedPayload {
    PackedPayload::inline(&job().payload).unwrap()
}

#[tokio::test]
async fn the_answer_and_the_dispatch_wait_for_one_commit_and_latecomers_share_the_next() {
    let mut rig = Rig::start().await;
    let first = rig.submit(small()).await;
    assert_eq!(rig.entered.recv().await, Some(1));
    let others = [rig.submit(small()).await, rig.submit(small()).await];
    assert!(!first.is_finished() && rig.orders.is_empty());

    rig.gate.send(true).unwrap();
    assert_eq!(first.await.unwrap(), Ok(JobId(1)));
    assert!(matches!(rig.orders.try_recv(), Ok(Ok(ToAgent::Start(_)))));
    assert_eq!(rig.entered.recv().await, Some(2));
    assert!(others.iter().all(|answer| !answer.is_finished()));
    drop(rig.gate);
    rig.thread.stop().await.unwrap();
}

#[tokio::test]
async fn a_failed_commit_is_neither_acknowledged_nor_dispatched() {
    let rig = Rig::start().await;
    rig.gate.send(false).unwrap();
    assert!(matches!(rig.submit(small()).await.await.unwrap(), Err(Refusal::Storage { .. })));
    rig.thread.failed().await;
    assert!(rig.orders.is_empty());
    assert!(matches!(rig.thread.stop().await, Err(ControllerError::Store(_))));
}

#[tokio::test]
async fn a_job_whose_command_is_lost_ends_with_the_reason() {
    let rig = Rig::start().await;
    let elsewhere =
        PackedPayload::spill(job().payload, &rig.folder.path().join("other"), 1).unwrap();
    rig.gate.send(true).unwrap();
    let id = rig.submit(elsewhere).await.await.unwrap().unwrap();
    let detail = rig.engine.ask(move |views| views.show(OWNER, id.into())).await.unwrap();
    let outcome = detail.status.outcome.unwrap();
    assert!(outcome.verdict == Verdict::Error && outcome.message.contains("No such file"));
}

#[tokio::test]
async fn another_account_sees_the_verdict_and_nothing_private_and_changes_nothing() {
    let mut rig = Rig::start().await;
    rig.gate.send(true).unwrap();
    let id = rig.submit(small()).await.await.unwrap().unwrap();
    assert_eq!(rig.cancel(NEIGHBOUR, id).await, Err(Refusal::NotOwner { id }));
    assert_eq!(rig.cancel(ADMINISTRATOR, id).await, Ok(()));

    rig.end_next(Outcome::new(Verdict::Trapped, "in function secret")).await;
    let ended = Rejection::AlreadyEnded { selector: id.into() };
    assert_eq!(rig.cancel(OWNER, id).await, Err(ended.into()));

    for (caller, may_see) in [(OWNER, true), (ADMINISTRATOR, true), (NEIGHBOUR, false)] {
        let shown = rig.engine.ask(move |views| {
            assert_eq!(views.log_source(caller, id.into(), Stream::Errors).is_ok(), may_see);
            let (ended_since, arrays) = (Some(Timestamp(1)), ArrayRows::Each);
            let query = Query { ended_since, arrays, private: true, ..Query::default() };
            Ok([
                format!("{:?}", views.show(caller, id.into())?),
                format!("{:?}", Listing::new(caller, query).page(views)?),
            ])
        });
        for text in shown.await.unwrap() {
            assert!(text.contains("Trapped") && text.contains("secret") == may_see, "{text}");
        }
    }
}

#[tokio::test]
async fn a_dependency_sees_a_job_that_ended_in_the_same_round() {
    let mut rig = Rig::start().await;
    rig.gate.send(true).unwrap();
    let first = rig.submit(small()).await.await.unwrap().unwrap();
    // While this one's commit is held up, the end and the dependent job gather for one round.
    let _holding = rig.request(JobRequest { held: true, ..job().request }, small()).await;
    assert_eq!([rig.entered.recv().await, rig.entered.recv().await], [Some(1); 2]);
    rig.end_next(Outcome::exited(0)).await;
    let conditions = vec![Condition::Ok(first.into())];
    let dependencies = Dependencies { conditions, ..Dependencies::default() };
    let dependent = rig.request(JobRequest { dependencies, ..job().request }, small()).await;
    drop(rig.gate);
    let id = dependent.await.unwrap().unwrap();
    let shown = rig.engine.ask(move |views| views.show(OWNER, id.into())).await.unwrap();
    assert_eq!(shown.status.state, JobState::Running);
}
