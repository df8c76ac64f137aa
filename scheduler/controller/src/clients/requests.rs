//! One client's requests, answered one at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use wasq_core::{Control, JobState, Selector};
use wasq_protocol::{Answer, Info, MAX_REQUEST_BYTES, Refusal, Reply, Request, VERSION};
use wasq_task::codec;
use wasq_task::units::Size;

use super::quota::Seat;
use super::submit::{self, Upload};
use super::wire::Wire;
use super::{Clients, Farewell, logs};
use crate::engine::{Command, Views};
use crate::peer::{self, Caller};

/// A request longer than this waits for one of its account's turns.
const LARGE_REQUEST_BYTES: usize = 64 << 10;
/// The least time between two reports of progress. The end is sent at once.
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub struct Session {
    client: Client,
    wire: Wire,
}

/// Who is asking, and of which controller.
pub struct Client {
    pub shared: Arc<Clients>,
    pub caller: Caller,
    pub seat: Seat,
}

impl Session {
    pub fn new(shared: Arc<Clients>, caller: Caller, seat: Seat, wire: Wire) -> Self {
        Self { client: Client { shared, caller, seat }, wire }
    }

    pub async fn serve(self) -> io::Result<()> {
        let Self { client, mut wire } = self;
        let mut upload = None;
        while let Some(length) = wire.next_length().await? {
            if length > MAX_REQUEST_BYTES {
                let cause = format!("it is over the limit of {}", Size(MAX_REQUEST_BYTES as u64));
                return wire.send(&Answer::Err(Refusal::BadRequest { cause })).await;
            }
            let large = length > LARGE_REQUEST_BYTES;
            let _turn = if large { Some(client.seat.large_request().await) } else { None };
            let request = codec::decode(&wire.body(length).await?);
            let answer = match request {
                Err(error) => {
                    Err(Refusal::BadRequest { cause: format!("{:.500}", error.to_string()) })
                }
                Ok(Request::Watch(selector)) => match client.watch(selector, &mut wire).await? {
                    Some(last) => last,
                    None => break,
                },
                Ok(Request::Shutdown) if client.caller.is_administrator => {
                    tracing::info!(uid = client.caller.account.uid, "asked to shut down");
                    let _ = client.shared.shutdowns.send(Farewell(wire));
                    break;
                }
                Ok(request) => client.answer(request, &mut upload).await,
            };
            wire.send(&answer).await?;
        }
        Ok(())
    }
}

impl Client {
    async fn answer(&self, request: Request, upload: &mut Option<Upload>) -> Answer {
        let caller = self.caller;
        match request {
            Request::Submit(spec) => submit::submit(self, *spec).await.map(Reply::Submitted),
            Request::Upload { bytes, last } => submit::upload(self, upload, bytes, last).await,
            Request::List { all, from } => {
                self.ask(move |views| views.list(caller, all, from)).await.map(Reply::Jobs)
            }
            Request::Tasks { id, from } => {
                self.ask(move |views| views.tasks(caller, id, from)).await.map(Reply::Tasks)
            }
            Request::Show(selector) => {
                let detail = self.ask(move |views| views.show(caller, selector)).await?;
                Ok(Reply::Detail(Box::new(detail)))
            }
            Request::Cancel(selector) => {
                let name = self.seat.blocking(move || Ok(peer::name_of(caller.account.uid)));
                self.control(selector, Control::Cancel { by: name.await?.into() }).await
            }
            Request::Hold(selector) => self.control(selector, Control::Hold).await,
            Request::Release(selector) => self.control(selector, Control::Release).await,
            Request::ReadLog { selector, offset } => {
                let source = self.ask(move |views| views.log_source(caller, selector)).await?;
                self.seat.blocking(move || logs::read(&source, offset)).await.map(Reply::Log)
            }
            Request::Info => self.info().await.map(Reply::Info),
            Request::Shutdown => Err(Refusal::NotAdministrator),
            Request::Watch(_) => unreachable!("a watch has many answers, and is served apart"),
        }
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Views<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let _turn = self.seat.question().await;
        self.shared.engine.ask(question).await
    }

    async fn control(&self, selector: Selector, control: Control) -> Answer {
        let command = |reply| Command::Control { caller: self.caller, selector, control, reply };
        self.shared.engine.request(command).await.map(|()| Reply::Done)
    }

    async fn info(&self) -> Result<Info, Refusal> {
        let (nodes, jobs) = self.ask(|views| Ok((views.nodes(), views.queue_counts()))).await?;
        let (mode, site_file) = (self.shared.mode, self.shared.site_file.clone());
        let (controller_pid, version) = (std::process::id(), VERSION.into());
        Ok(Info { controller_pid, mode, version, site_file, nodes, jobs })
    }

    /// Sends progress until there is a last answer. `None` ends the connection: the client has
    /// gone, or the controller is stopping and the client should wait again with the next one.
    async fn watch(&self, selector: Selector, wire: &mut Wire) -> io::Result<Option<Answer>> {
        let mut updates = self.shared.engine.watch(self.caller, selector);
        let (mut job, mut unsent, mut quiet_until) = (None, None, Instant::now());
        let gone = loop {
            tokio::select! {
                biased;
                changed = updates.changed() => {
                    let latest = changed.ok().and_then(|()| updates.borrow_and_update().clone());
                    match latest {
                        Some(Ok(view)) if view.status.state != JobState::Ended => {
                            job = Some(view.selector().id);
                            unsent = Some(Box::new(view));
                        }
                        last => return Ok(last.map(|last| Ok(Reply::Job(Box::new(last?))))),
                    }
                }
                () = wire.interrupted(), if job.is_some() => break Ok(None),
                () = sleep_until(quiet_until), if unsent.is_some() => {}
            }
            if let Some(view) = unsent.take_if(|_| quiet_until <= Instant::now()) {
                quiet_until = Instant::now() + PROGRESS_EVERY;
                if let Err(error) = wire.send(&Answer::Ok(Reply::Job(view))).await {
                    break Err(error);
                }
            }
        };
        drop(updates);
        if let Some(job) = job {
            self.shared.engine.send(Command::Unwatch(job));
        }
        gone
    }
}
