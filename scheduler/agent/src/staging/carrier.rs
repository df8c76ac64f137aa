//! Calling the controller, a few calls at a time, and again whenever one breaks.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::transport::Channel;
use tonic::{Code, Status};
use wasq_protocol::node::NodesClient;
use wasq_protocol::node::shipping::{CALLS_AT_ONCE, Failure};

use crate::uplink::Uplink;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Carrier {
    pub uplink: Uplink,
    fetches: Semaphore,
    deliveries: Semaphore,
}

/// Why one call came to nothing.
pub enum Trouble {
    Final(Failure),
    Link(Status),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Final(failure)
    }
}

impl From<Status> for Trouble {
    fn from(status: Status) -> Self {
        match status.code() {
            // The same message would meet the same end.
            Code::InvalidArgument | Code::OutOfRange | Code::Unimplemented => {
                Self::Final(Failure::Broken(format!("a transfer failed: {}", status.message())))
            }
            _ => Self::Link(status),
        }
    }
}

/// A client, and the right to one call on it.
pub type Turn<'a> = (NodesClient<Channel>, Option<SemaphorePermit<'a>>);

impl Carrier {
    pub fn new(uplink: Uplink) -> Self {
        let [fetches, deliveries] = [CALLS_AT_ONCE; 2].map(Semaphore::new);
        Self { uplink, fetches, deliveries }
    }

    pub async fn turn_to_fetch(&self) -> Turn<'_> {
        let permit = self.fetches.acquire().await.ok();
        (self.uplink.client().await, permit)
    }

    pub async fn turn_to_deliver(&self) -> Turn<'_> {
        let permit = self.deliveries.acquire().await.ok();
        (self.uplink.client().await, permit)
    }
}

pub async fn persist<T, F>(mut attempt: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Trouble>>,
{
    let mut pause = FIRST_PAUSE;
    loop {
        match attempt().await {
            Ok(done) => return Ok(done),
            Err(Trouble::Final(failure)) => return Err(failure),
            Err(Trouble::Link(status)) => {
                tracing::info!(cause = status.message(), "a transfer broke, and is tried again");
            }
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
