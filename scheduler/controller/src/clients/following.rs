//! The requests that have many answers: listings and watches.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use wasq_core::Selector;
use wasq_protocol::{Answer, PackedRows, Query, Reply, Until};

use super::requests::Client;
use super::wire::Wire;
use crate::engine::{Command, Listing};

/// The least time between two reports of progress. The end is sent at once.
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

impl Client {
    /// Sends rows until there is a last answer.
    pub async fn list(&self, query: Query, wire: &mut Wire) -> io::Result<Answer> {
        if query.fresh_estimates {
            self.shared.engine.await_forecast().await;
        }
        let mut unfinished = Some(Box::new(Listing::new(self.caller, query)));
        while let Some(mut listing) = unfinished {
            let _turn = match self.seat.large_answer().await {
                Ok(turn) => turn,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let page = self.ask(move |views| {
                let (rows, more) = listing.page(views)?;
                Ok((rows, more.then_some(listing)))
            });
            let rows;
            (rows, unfinished) = match page.await {
                Ok(page) => page,
                Err(refusal) => return Ok(Err(refusal)),
            };
            for piece in PackedRows::pack(&rows) {
                self.seat.write(wire.send(&Answer::Ok(Reply::Rows(piece)))).await?;
            }
        }
        Ok(Ok(Reply::Done))
    }

    /// Sends progress until there is a last answer. `None` ends the connection: the client has
    /// gone, or the controller is stopping and the client should wait again with the next one.
    pub async fn watch(
        &self,
        selector: Selector,
        until: Until,
        wire: &mut Wire,
    ) -> io::Result<Option<Answer>> {
        let caller = self.caller;
        // After a restart, this is how a job's submitter comes back to it.
        if until == Until::Started
            && let Ok(Some(job)) =
                self.ask(move |views| Ok(views.attended_by(caller, selector))).await
        {
            self.shared.ties.tie(job, self.connection);
        }
        let mut updates = self.shared.engine.watch(caller, selector);
        let (mut job, mut unsent, mut quiet_until) = (None, None, Instant::now());
        let last = loop {
            tokio::select! {
                biased;
                changed = updates.changed() => {
                    let latest = changed.ok().and_then(|()| updates.borrow_and_update().clone());
                    match latest {
                        Some(Ok(view)) => {
                            job = Some(view.job.id);
                            if until.is_reached_by(&view) {
                                break Ok(Some(Ok(Reply::Job(Box::new(view)))));
                            }
                            unsent = Some(Box::new(view));
                        }
                        Some(Err(refusal)) => break Ok(Some(Err(refusal))),
                        None => break Ok(None),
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
        let is_subscribed = updates.has_changed().is_ok();
        drop(updates);
        if let Some(job) = job.filter(|_| is_subscribed) {
            self.shared.engine.send(Command::Unwatch(job));
        }
        last
    }
}
