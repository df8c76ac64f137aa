//! What the agents of one lease say to each other, as frames over TLS.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use wasq_core::LeaseId;
use wasq_task::supervision::Spent;
use wasq_task::switchboard::Purpose;
use wasq_task::{Outcome, Signal, Verdict, codec};

/// The longest holds one outcome.
const MAX_MESSAGE_BYTES: u32 = 4 << 10;

/// Opens a connection.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub lease: LeaseId,
    pub errand: Errand,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Errand {
    /// A follower's link to its lead. It has begun to prepare the lease's first task.
    Follow,
    /// For the running task, which has this id.
    Connect(u64, Purpose),
}

/// Answers a hello.
#[derive(Debug, Serialize, Deserialize)]
pub enum Admission {
    Admitted,
    /// The controller's word of that lease may still be on its way.
    Unknown,
    Refused(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToFollower {
    /// Prepare the lease's next task.
    Next,
    /// Every machine has prepared.
    Start,
    Suspend,
    Resume,
    Signal(Signal),
    /// Begin the task's grace.
    Stop(Verdict, String),
    /// The task is over on the lead, or will not start.
    End,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToLead {
    /// It has the task's files.
    Prepared,
    /// Its part can be reached.
    Ready,
    Spent(Spent),
    /// Its part has ended: as `completed`, unless the whole task must end for it.
    Ended(Outcome),
    /// The same, once nothing of the task is left and its files have been delivered.
    Cleared(Outcome),
}

pub async fn write(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut frame = Vec::new();
    codec::write_frame(&mut frame, message).map_err(io::Error::other)?;
    stream.write_all(&frame).await?;
    stream.flush().await
}

/// Reads nothing past the frame. It is not safe to cancel.
pub async fn read<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let bytes = stream.read_u32().await?;
    if bytes > MAX_MESSAGE_BYTES {
        return Err(io::Error::other(format!("a message of {bytes} bytes is too long")));
    }
    let mut body = vec![0; bytes as usize];
    stream.read_exact(&mut body).await?;
    codec::decode(&body).map_err(io::Error::other)
}

/// Returns when a party that should be waiting in silence leaves, or speaks.
pub async fn hang_up(stream: &mut (impl AsyncRead + Unpin)) {
    let _ = stream.read(&mut [0]).await;
}
