//! Frames on a client's connection.

use std::io;
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;
use wasq_task::codec;

/// How long a client may take over the rest of a frame that it has begun.
const FRAME_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Wire(BufReader<UnixStream>);

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn into_stream(self) -> BufReader<UnixStream> {
        self.0
    }

    /// The length of the next frame, or `None` if the client has hung up.
    pub async fn next_length(&mut self) -> io::Result<Option<usize>> {
        match self.0.read_u32().await {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            length => Ok(Some(length? as usize)),
        }
    }

    pub async fn body(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut body = vec![0; length];
        timeout(FRAME_TIMEOUT, self.0.read_exact(&mut body)).await??;
        Ok(body)
    }

    /// Returns when the client hangs up, or speaks when it should be listening. Safe to cancel.
    pub async fn interrupted(&mut self) {
        let _ = self.0.fill_buf().await;
    }

    pub async fn send(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut frame = Vec::new();
        codec::write_frame(&mut frame, value).map_err(io::Error::other)?;
        self.0.write_all(&frame).await
    }
}
