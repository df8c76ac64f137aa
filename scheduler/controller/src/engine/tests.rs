//! The engine on real sled: what waits for a commit, and what each caller may see.

use std::sync::mpsc;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use wasq_core::*;
use wasq_protocol::Refusal;
use wasq_protocol::node::ToAgent;
use wasq_store::{Batch, PackedPayload, SledStore, Store, StoreError};
use wasq_task::{Account, Launch, Outcome, Program, Verdict};

use super::{Command, EngineHandle, EngineThread, NodeLink};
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
    fn records(&self) -> Result<Records, StoreError> {
        self.store.records()
    }
    fn jobs(&self, from: JobId, most: usize) -> Result<Vec<Job>, StoreError> {
        self.store.jobs(from, most)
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
}

struct Rig {
    thread: EngineThread,
    engine: EngineHandle,
    link: NodeLink,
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
        let thread = EngineThread::start(store, folder.path().join("content"), true).unwrap();
        let (engine, (link, mut orders)) = (thread.handle(), unbounded_channel());
        let (node, journal) = (NodeId::LOCAL, JournalId(1));
        let offer = NodeOffer { name: "node".into(), cores: 1, memory_bytes: 1 << 30, journal };
        engine.send(Command::NodeJoined { node, link: link.clone(), offer, leases: Vec::new() });
        assert!(matches!(orders.recv().await, Some(Ok(ToAgent::Welcome { .. }))));
        Self { thread, engine, link, orders, entered, gate, folder }
    }

    /// Returns once the engine has been sent the job.
    async fn submit(
        &self,
        payload: PackedPayload,
    ) -> tokio::task::JoinHandle<Result<JobId, Refusal>> {
        let (engine, owner, request) = (self.engine.clone(), OWNER.account, Box::new(job().0));
        let command = move |reply| Command::Submit { owner, request, payload, reply };
        let answer = tokio::spawn(async move { engine.request(command).await });
        tokio::task::yield_now().await;
        answer
    }

    async fn cancel(&self, caller: Caller, id: JobId) -> Result<(), Refusal> {
        let (selector, control) = (id.into(), Control::Cancel { by: "someone".into() });
        self.engine.request(|reply| Command::Control { caller, selector, control, reply }).await
    }
}

fn job() -> (JobRequest, Payload) {
    let mut launch = Launch::new(Program::Binary, "/secret/program", "/secret");
    launch.env.insert("TOKEN".into(), "secret".into());
    let output = Some(OutputPattern::default_in("/secret".as_ref(), false));
    JobSpec { output, ..JobSpec::new("\x1b[2J", launch) }.split().unwrap()
}

fn small() -> PackedPayload {
    PackedPayload::inline(&job().1).unwrap()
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
    let elsewhere = PackedPayload::spill(job().1, &rig.folder.path().join("other"), 1).unwrap();
    rig.gate.send(true).unwrap();
    let id = rig.submit(elsewhere).await.await.unwrap().unwrap();
    let detail = rig.engine.ask(move |views| views.show(OWNER, id.into())).await.unwrap();
    let outcome = detail.view.status.outcome.unwrap();
    assert!(outcome.verdict == Verdict::Error && outcome.message.contains("No such file"));
}

#[tokio::test]
async fn another_account_sees_the_verdict_and_nothing_private_and_changes_nothing() {
    let mut rig = Rig::start().await;
    rig.gate.send(true).unwrap();
    let id = rig.submit(small()).await.await.unwrap().unwrap();
    assert_eq!(rig.cancel(NEIGHBOUR, id).await, Err(Refusal::NotOwner { id }));
    assert_eq!(rig.cancel(ADMINISTRATOR, id).await, Ok(()));

    let Some(Ok(ToAgent::Start(start))) = rig.orders.recv().await else { panic!("no lease") };
    let (at, outcome) = (Timestamp(1), Outcome::new(Verdict::Trapped, "in function secret"));
    let ended = vec![TaskEnd { task: 0, started_at: at, ended_at: at, outcome }];
    let report = LeaseReport { lease: start.lease.id, ended, returned_from: 1 };
    rig.engine.send(Command::Report { node: NodeId::LOCAL, link: rig.link.clone(), report });
    let ended = Rejection::AlreadyEnded { selector: id.into() };
    assert_eq!(rig.cancel(OWNER, id).await, Err(ended.into()));

    for (caller, may_see) in [(OWNER, true), (ADMINISTRATOR, true), (NEIGHBOUR, false)] {
        let shown = rig.engine.ask(move |views| {
            assert_eq!(views.log_source(caller, id.into()).is_ok(), may_see);
            assert_eq!(views.show(caller, id.into())?.view.name, "\\u{1b}[2J");
            Ok([
                format!("{:?}", views.show(caller, id.into())?),
                format!("{:?}", views.list(caller, true, id)?),
                format!("{:?}", views.tasks(caller, id, 0)?),
            ])
        });
        for text in shown.await.unwrap() {
            assert!(text.contains("Trapped") && text.contains("secret") == may_see, "{text}");
        }
    }
}
