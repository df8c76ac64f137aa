//! How a process in a job gets more than a process can be started with.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use wasq_sandbox::Channel;
use wasq_task::codec;

/// A message for a process, with a few streams. On another machine each of them is a pipe.
#[derive(Debug)]
pub struct Parcel {
    pub(super) message: ByteBuf,
    pub(super) inputs: Vec<OwnedFd>,
    pub(super) outputs: Vec<OwnedFd>,
}

impl Parcel {
    /// The process is to read `inputs` and write `outputs`.
    pub fn new(message: &impl Serialize, inputs: Vec<OwnedFd>, outputs: Vec<OwnedFd>) -> Self {
        Self { message: codec::encode(message).into(), inputs, outputs }
    }

    /// The next message on what was this process's stdin, with its inputs and then its outputs.
    pub fn receive<T: DeserializeOwned>(from: &Channel) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let Some((message, streams)) = from.receive::<ByteBuf>()? else { return Ok(None) };
        Ok(Some((codec::decode(&message).map_err(io::Error::other)?, streams)))
    }

    pub(super) fn send(self, to: &Channel) -> io::Result<()> {
        let streams: Vec<_> = self.inputs.iter().chain(&self.outputs).map(AsFd::as_fd).collect();
        to.send(&self.message, &streams)
    }
}
