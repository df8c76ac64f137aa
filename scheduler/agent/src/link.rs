//! The agent's stream to the controller.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use wasq_protocol::node::{self, FromAgent, ToAgent};

/// The controller answers the call at once, and the hello only later.
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Link {
    outbound: UnboundedSender<FromAgent>,
    inbound: Streaming<ToAgent>,
}

impl Link {
    pub async fn dial(socket: &Path) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let (outbound, queued) = mpsc::unbounded_channel();
        let attach = async {
            let mut client = node::dial(socket).await?;
            let inbound = client.attach(UnboundedReceiverStream::new(queued)).await?.into_inner();
            Ok(Self { outbound, inbound })
        };
        tokio::time::timeout(DIAL_TIMEOUT, attach).await?
    }

    /// A message that is lost with the stream is made up for on the next one.
    pub fn send(&self, message: FromAgent) {
        let _ = self.outbound.send(message);
    }

    /// The next message, or `None` once the stream has ended. Safe to cancel.
    pub async fn receive(&mut self) -> Option<ToAgent> {
        self.inbound.message().await.unwrap_or_else(|status| {
            tracing::warn!(cause = status.message(), "lost the controller");
            None
        })
    }
}
