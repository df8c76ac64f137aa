//! Sending programs and files to nodes, and taking outputs back.
//!
//! A node is untrusted. It names no file to read, only entries of a listing made for its own lease.
//! The job's files are touched with the owner's rights alone, on a thread that serves one call, so a
//! dead file server holds up nothing else.

mod call;
mod deliver;
mod fetch;
mod logs;
mod progress;
mod scope;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};
use wasq_bundle::Hashes;
use wasq_core::{AgentId, JobId};
use wasq_protocol::node::shipping::{CALLS_AT_ONCE, Delivered, Parcel, Shipment, Want};
use wasq_task::{Home, lock};

use self::call::{Call, Halt};
use self::progress::Progresses;
use crate::engine::EngineHandle;

/// Fetches and deliveries, and as many again that a node has dropped and that are winding down.
const MOST_CALLS: usize = 4 * CALLS_AT_ONCE;
/// How many messages of a fetch are made ahead of the network.
const READ_AHEAD: usize = 4;

pub type Shipments = ReceiverStream<Result<Shipment, Status>>;

#[derive(Clone)]
pub struct Shipping(Arc<Shared>);

struct Shared {
    home: Home,
    engine: EngineHandle,
    private_output: bool,
    hashes: Hashes,
    progresses: Progresses,
    /// Each open call of an agent holds one reference.
    calls: Mutex<HashMap<AgentId, Weak<()>>>,
    /// The nodes of one job scan in turn, so that its files are hashed once.
    scans: Mutex<HashMap<JobId, Weak<Mutex<()>>>>,
}

impl Shipping {
    pub fn new(home: Home, engine: EngineHandle, private_output: bool) -> Self {
        let (hashes, progresses, calls, scans) = Default::default();
        Self(Arc::new(Shared { home, engine, private_output, hashes, progresses, calls, scans }))
    }

    pub fn fetch(&self, agent: AgentId, wants: Streaming<Want>) -> Result<Shipments, Status> {
        let (outbound, shipments) = mpsc::channel(READ_AHEAD);
        self.start(agent, wants, move |mut call| {
            let last = match fetch::serve(&mut call, &outbound) {
                Ok(()) => return,
                Err(Halt::Failed(failure)) => Ok(Shipment::Failed(failure)),
                Err(Halt::Cut(status)) => Err(status),
            };
            let _ = call.patiently(outbound.send(last));
        })?;
        Ok(ReceiverStream::new(shipments))
    }

    pub async fn deliver(
        &self,
        agent: AgentId,
        parcels: Streaming<Parcel>,
    ) -> Result<Delivered, Status> {
        let (answer, answered) = oneshot::channel();
        self.start(agent, parcels, move |mut call| drop(answer.send(deliver::serve(&mut call))))?;
        match answered.await.map_err(|_| Status::invalid_argument("the delivery was given up"))? {
            Ok(delivered) => Ok(delivered),
            Err(Halt::Failed(failure)) => Ok(Delivered { failure: Some(failure), notes: vec![] }),
            Err(Halt::Cut(status)) => Err(status),
        }
    }

    fn start<T: Send + 'static>(
        &self,
        agent: AgentId,
        inbound: Streaming<T>,
        serve: impl FnOnce(Call<T>) + Send + 'static,
    ) -> Result<(), Status> {
        let place = shared_entry(&self.0.calls, agent);
        if Arc::strong_count(&place) > MOST_CALLS {
            return Err(Status::resource_exhausted("this node has too many transfers open"));
        }
        let call = Call::new(self.0.clone(), agent, inbound);
        let thread = std::thread::Builder::new().name("shipping".into()).spawn(move || {
            serve(call);
            drop(place);
        });
        thread.map(drop).map_err(|cause| Status::resource_exhausted(cause.to_string()))
    }
}

/// What all who hold `key` just now have in common.
fn shared_entry<K: Eq + std::hash::Hash, V: Default>(
    map: &Mutex<HashMap<K, Weak<V>>>,
    key: K,
) -> Arc<V> {
    let mut map = lock(map);
    map.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        map.retain(|_, value| value.strong_count() > 0);
        let value = Arc::default();
        map.insert(key, Arc::downgrade(&value));
        value
    })
}
