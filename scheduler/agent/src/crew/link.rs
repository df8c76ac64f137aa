//! The link between a follower and its lead, which ends when either falls silent.

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{self, Sender, UnboundedSender};
use tokio::time::timeout;

use super::message;

/// So many heartbeats fit in the longest silence.
const BEATS: u32 = 8;

/// The sending end. Dropping it closes the link, after what has been sent.
pub struct Link<Out>(UnboundedSender<Out>);

impl<Out: Serialize + Send + Sync + 'static> Link<Out> {
    /// What arrives goes to `inbox` with `name`, and last of all the reason why the link ended.
    pub fn open<Name, In>(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        patience: Duration,
        name: Name,
        inbox: Sender<(Name, io::Result<In>)>,
    ) -> Self
    where
        Name: Copy + Send + Sync + 'static,
        In: DeserializeOwned + Send + 'static,
    {
        let (outbox, mut queued) = mpsc::unbounded_channel::<Out>();
        let (mut reader, mut writer) = tokio::io::split(stream);
        tokio::spawn(async move {
            let speak = async {
                // A heartbeat is a frame that holds no message.
                while let Some(message) = timeout(patience / BEATS, queued.recv())
                    .await
                    .map_or(Some(None), |message| message.map(Some))
                {
                    if message::write(&mut writer, &message).await.is_err() {
                        // What the far end said before it left is still to be read.
                        return std::future::pending().await;
                    }
                }
                let _ = timeout(patience, writer.shutdown()).await;
            };
            let listen = async {
                loop {
                    let heard = timeout(patience, message::read::<Option<In>>(&mut reader)).await;
                    let heard = heard.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
                    let heard = heard.map_err(in_plain_words);
                    let is_last = heard.is_err();
                    let Some(heard) = heard.transpose() else { continue };
                    if inbox.send((name, heard)).await.is_err() || is_last {
                        break;
                    }
                }
            };
            tokio::select! {
                () = speak => {}
                () = listen => {}
            }
        });
        Self(outbox)
    }

    /// A link that has ended says so in its inbox.
    pub fn send(&self, message: Out) {
        let _ = self.0.send(message);
    }
}

/// TLS words an abrupt end for its own programmers.
fn in_plain_words(cause: io::Error) -> io::Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => io::ErrorKind::ConnectionReset.into(),
        _ => cause,
    }
}
