//! Sending a task's logs and changed files to the controller.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::{self, Sender};
use tokio_stream::wrappers::ReceiverStream;
use wasq_bundle::{Change, Kind, Tree};
use wasq_core::LeaseId;
use wasq_protocol::node::shipping::{Delivered, Failure, PIECE_BYTES, Parcel};

use super::carrier::{Trouble, persist};
use super::logs::Log;
use super::{Remote, broken, lock};

/// How often a running task's logs are looked at.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// The most pieces of each log in one call while the task runs, since it may print without end.
const LIVE_PIECES: usize = 64;
/// How many messages are made ahead of the network.
const READ_AHEAD: usize = 4;

/// The way from one task to the front end.
#[derive(Clone)]
pub struct Route {
    pub remote: Arc<Remote>,
    pub lease: LeaseId,
    pub task: u32,
    /// They move on only once the controller has written what was sent.
    pub logs: Arc<Mutex<Vec<Log>>>,
}

/// What one call carries.
#[derive(Clone)]
pub enum Load {
    /// Nothing yet, so that a log that cannot be written is known before the task runs.
    Opening,
    Live,
    /// These changes to the stage in this folder, and the rest of the logs.
    Final(PathBuf, Arc<[Change]>),
}

impl Route {
    pub async fn send(&self, load: Load) -> Delivered {
        let sent = persist(|| self.attempt(load.clone())).await;
        sent.unwrap_or_else(|failure| Delivered { failure: Some(failure), notes: Vec::new() })
    }

    pub fn has_news(&self) -> bool {
        lock(&self.logs).iter().any(Log::has_news)
    }

    /// Runs until the attempt is stale. What cannot be written is tried again, ever more slowly.
    pub async fn keep_in_step(self) {
        let mut pause = LOOK_EVERY;
        loop {
            tokio::time::sleep(pause).await;
            if self.has_news() {
                pause = match self.send(Load::Live).await.failure {
                    None => LOOK_EVERY,
                    Some(Failure::Stale) => return,
                    Some(_) => (pause * 2).min(LOOK_EVERY * 50),
                };
            }
        }
    }

    async fn attempt(&self, load: Load) -> Result<Delivered, Trouble> {
        let (mut client, _turn) = self.remote.carrier.turn_to_deliver().await;
        let (outbox, parcels) = mpsc::channel(READ_AHEAD);
        let from = Parcel::From { lease: self.lease, task: self.task };
        let mut logs = lock(&self.logs).clone();
        let packed = tokio::task::spawn_blocking(move || {
            pack(&Outbox(outbox), from, &load, &mut logs).map(|()| logs)
        });
        let answer = client.deliver(ReceiverStream::new(parcels)).await;
        let is_whole = answer.as_ref().is_ok_and(|answer| answer.get_ref().failure.is_none());
        if is_whole || packed.is_finished() {
            match packed.await.map_err(broken)? {
                Ok(logs) if is_whole => *lock(&self.logs) = logs,
                Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(broken(cause))?,
                _ => {}
            }
        }
        Ok(answer?.into_inner())
    }
}

struct Outbox(Sender<Parcel>);

impl Outbox {
    fn put(&self, parcel: Parcel) -> io::Result<()> {
        self.0.blocking_send(parcel).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

fn pack(outbox: &Outbox, from: Parcel, load: &Load, logs: &mut [Log]) -> io::Result<()> {
    outbox.put(from)?;
    let pieces = match load {
        Load::Opening => {
            logs.iter().try_for_each(|log| outbox.put(log.opening()))?;
            0
        }
        Load::Live => LIVE_PIECES,
        Load::Final(stage, changes) => {
            let stage = Tree::at(stage).map_err(io::Error::other)?;
            changes.iter().try_for_each(|change| pack_change(outbox, &stage, change))?;
            usize::MAX
        }
    };
    for log in logs {
        let has_ended = matches!(load, Load::Final(..));
        let mut parcels = std::iter::from_fn(|| log.next(has_ended).transpose()).take(pieces);
        parcels.try_for_each(|parcel| outbox.put(parcel?))?;
    }
    outbox.put(Parcel::End)
}

fn pack_change(outbox: &Outbox, stage: &Tree, change: &Change) -> io::Result<()> {
    outbox.put(Parcel::Change(change.clone()))?;
    let Some(facts) = change.now.as_ref().and_then(Kind::file) else { return Ok(()) };
    let mut file = stage.open_file(change.path.as_path()).map_err(io::Error::other)?;
    let mut left = facts.bytes;
    while left > 0 {
        let mut piece = vec![0; usize::try_from(left).unwrap_or(usize::MAX).min(PIECE_BYTES)];
        file.read_exact(&mut piece)?;
        left -= piece.len() as u64;
        outbox.put(Parcel::Bytes(piece))?;
    }
    Ok(())
}
