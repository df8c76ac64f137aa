//! One client's requests, answered one at a time.

use std::io;
use std::sync::Arc;

use wasq_core::{Control, JobState, Selector, Status, Submitter, WaitReason};
use wasq_protocol::{Answer, JobView, MAX_REQUEST_BYTES, Refusal, Reply, Request};
use wasq_task::units::Size;
use wasq_task::{Profile, codec, printable};

use super::attendance::ConnectionId;
use super::directory::Person;
use super::quota::Seat;
use super::submit::{self, Upload};
use super::wire::Wire;
use super::{Clients, Farewell, logs};
use crate::Charge;
use crate::engine::{Command, Views};
use crate::nodes::Via;
use crate::peer::Caller;

/// A request longer than this waits for one of its account's turns.
const LARGE_REQUEST_BYTES: usize = 64 << 10;

/// Who is asking, and of which controller.
pub struct Client {
    pub shared: Arc<Clients>,
    pub connection: ConnectionId,
    pub caller: Caller,
    /// The node that it calls through.
    pub via: Option<Via>,
    pub seat: Seat,
}

impl Client {
    pub async fn serve(&self, mut wire: Wire) -> io::Result<()> {
        let mut upload = None;
        while let Some(length) = wire.next_length().await? {
            if length > MAX_REQUEST_BYTES {
                let cause = format!("it is over the limit of {}", Size(MAX_REQUEST_BYTES as u64));
                return wire.send(&Answer::Err(Refusal::BadRequest { cause })).await;
            }
            let large = length > LARGE_REQUEST_BYTES;
            let _turn = if large { Some(self.seat.large_request().await) } else { None };
            let request = codec::decode(&wire.body(length).await?);
            if let Some(via) = self.via
                && let Err(refusal) = self.shared.vouched_for(via, self.caller.account.uid).await
            {
                return wire.send(&Answer::Err(refusal)).await;
            }
            let answer = match request {
                Err(error) => {
                    let cause = printable(&format!("{:.500}", error.to_string()));
                    Err(Refusal::BadRequest { cause })
                }
                Ok(Request::List(query)) => self.list(*query, &mut wire).await?,
                Ok(Request::Watch(selector, until)) => {
                    match self.watch(selector, until, &mut wire).await? {
                        Some(last) => last,
                        None => break,
                    }
                }
                Ok(Request::Reach(selector)) => {
                    let Some((kept, answer)) = self.reach(selector, wire).await? else { break };
                    wire = kept;
                    answer
                }
                Ok(Request::Shutdown) if self.caller.is_administrator => {
                    tracing::info!(uid = self.caller.account.uid, "asked to shut down");
                    let _ = self.shared.shutdowns.send(Farewell(wire));
                    break;
                }
                Ok(request) if may_answer_much(&request) => match self.seat.large_answer().await {
                    Ok(_turn) => {
                        let answer = self.answer(request, &mut upload).await;
                        self.seat.write(wire.send(&answer)).await?;
                        continue;
                    }
                    Err(refusal) => Err(refusal),
                },
                Ok(request) if is_stored(&request) => match self.charge(length) {
                    Ok(charge) => {
                        let answer = self.answer(request, &mut upload).await;
                        // Even a job that the queue rejects can leave its variables on the disk.
                        charge.keep();
                        answer
                    }
                    Err(refusal) => Err(refusal),
                },
                Ok(request) => self.answer(request, &mut upload).await,
            };
            wire.send(&answer).await?;
        }
        Ok(())
    }

    /// Cancels the attended jobs that still wait on this connection.
    pub async fn part(&self) {
        for job in self.shared.ties.cut(self.connection) {
            if let Ok(by) = self.submitter(Profile::Strict).await {
                self.shared.engine.send(Command::Abandon { by, job });
            }
        }
    }

    async fn answer(&self, request: Request, upload: &mut Option<Upload>) -> Answer {
        let (caller, done) = (self.caller, |()| Reply::Done);
        let accepted = |accepted| Reply::Accepted(Box::new(accepted));
        match request {
            Request::Submit(spec) => submit::submit(self, *spec).await.map(accepted),
            Request::Trial(spec) => submit::trial(self, *spec).await.map(accepted),
            Request::Upload { bytes, last } => submit::upload(self, upload, bytes, last).await,
            Request::Show(selector) => Ok(Reply::Job(Box::new(self.show(selector).await?))),
            Request::Control(selector, control) => self.control(selector, control).await.map(done),
            Request::Cache(request) => self.cache(request).await.map(Reply::Cache),
            Request::ReadLog { selector, stream, offset } => {
                let source =
                    self.ask(move |views| views.log_source(caller, selector, stream)).await?;
                self.seat.blocking(move || logs::read(&source, offset)).await.map(Reply::Log)
            }
            Request::ReadLogTail { selector, stream, bytes } => {
                let source =
                    self.ask(move |views| views.log_source(caller, selector, stream)).await?;
                let read = move || logs::read_tail(&source, bytes);
                self.seat.blocking(read).await.map(Reply::LogTail)
            }
            Request::Events(selector) => {
                self.ask(move |views| views.events(selector)).await.map(Reply::Events)
            }
            Request::Web(request) => self.web(request).await,
            Request::Info => self.info().await.map(Reply::Info),
            Request::Site => Ok(Reply::Site(Box::new(self.site().await?))),
            Request::Nodes => {
                self.ask(|views| Ok(Reply::Nodes(views.scheduler.nodes().collect()))).await
            }
            Request::Queues => {
                let submitter = self.submitter(Profile::Strict).await?;
                self.ask(move |views| Ok(Reply::Queues(views.queues(&submitter)))).await
            }
            Request::Usage => {
                self.ask(|views| Ok(Reply::Usage(views.scheduler.usage(views.now)))).await
            }
            Request::Pilot(request) => self.pilots(request).await.map(Reply::Pools),
            Request::Drain { nodes, reason } => self.drain(nodes, Some(reason)).await.map(done),
            Request::Undrain(nodes) => self.drain(nodes, None).await.map(done),
            Request::Reload(file) => self.reload(file).await.map(done),
            Request::Export => self.export().await.map(done),
            Request::Member(request) => self.members(request).await,
            Request::Shutdown => self.must_administer("stop this instance").map(done),
            Request::List(_) | Request::Watch(..) | Request::Reach(_) => {
                unreachable!("these take over the connection")
            }
        }
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Views<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let _turn = self.seat.question().await;
        self.shared.engine.ask(question).await
    }

    /// Sets room aside for what the caller is about to store.
    pub fn charge(&self, bytes: usize) -> Result<Charge, Refusal> {
        let site = self.shared.sites.current().site;
        self.shared.storage.charge(self.caller.account.uid, bytes as u64, &site)
    }

    pub async fn person(&self) -> Result<Arc<Person>, Refusal> {
        self.shared.directory.person(self.caller.account, &self.seat).await
    }

    pub async fn submitter(&self, profile: Profile) -> Result<Submitter, Refusal> {
        let (person, Caller { account, is_administrator }) = (self.person().await?, self.caller);
        let (user, groups) = (person.name.clone(), person.groups.clone());
        Ok(Submitter { account, user, groups, is_administrator, profile })
    }

    async fn show(&self, selector: Selector) -> Result<JobView, Refusal> {
        let caller = self.caller;
        let show = || self.ask(move |views| views.show(caller, selector));
        let view = show().await?;
        if !needs_forecast(&view.status) {
            return Ok(view);
        }
        self.shared.engine.await_forecast().await;
        show().await
    }

    async fn control(&self, selector: Selector, control: Control) -> Result<(), Refusal> {
        let mut by = self.submitter(Profile::Strict).await?;
        // The changed job is admitted again, as its owner's.
        if by.is_administrator && matches!(control, Control::Amend(_)) {
            let owner =
                self.ask(move |views| Ok(views.scheduler.job(selector.id).map(|job| job.owner)));
            if let Some(owner) = owner.await?.filter(|owner| owner.uid != by.account.uid) {
                by.groups = self.shared.directory.person(owner, &self.seat).await?.groups.clone();
            }
        }
        self.shared.engine.request(|reply| Command::Control { by, selector, control, reply }).await
    }
}

/// Submitting and cancelling need none of these, so they work whatever is left unread.
fn may_answer_much(request: &Request) -> bool {
    use Request::{Cache, Events, ReadLog, ReadLogTail, Show, Usage};
    matches!(request, Show(_) | ReadLog { .. } | ReadLogTail { .. } | Events(_) | Cache(_) | Usage)
}

/// Whether about all of it becomes a part of a job's records.
fn is_stored(request: &Request) -> bool {
    matches!(request, Request::Submit(_) | Request::Control(_, Control::Amend(_)))
}

/// Whether a new forecast could tell more of a job's start.
fn needs_forecast(status: &Status) -> bool {
    use WaitReason::{
        Dependency, DependencyFailed, Impossible, NodeDown, NodeDrained, NodeExpected, NodeLifetime,
    };
    let is_open_ended = matches!(
        status.waiting,
        Some(
            Dependency { .. }
                | DependencyFailed { .. }
                | Impossible { .. }
                | NodeDown
                | NodeDrained
                | NodeExpected
                | NodeLifetime { .. }
        )
    );
    let is_promised = status.estimate.as_ref().is_some_and(|estimate| estimate.reserved);
    status.state == JobState::Pending && !is_open_ended && !is_promised
}
