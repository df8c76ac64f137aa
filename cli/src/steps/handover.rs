//! How a step's helper process, `wasq step`, gets more than a process can be started with.
//!
//! Its stdin is a socket. The first message brings the real stdin and one more file, if there is
//! one; then comes a message for each rank, with that rank's own streams.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::stdio::{dup2_stdin, stdin};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasq_sandbox::Channel;
use wasq_supervisor::step::ModuleFile;
use wasq_task::Environment;
use wasq_wasm::Place;

/// A [`Place`]. Those of its three streams that it has are attached, in order.
#[derive(Serialize, Deserialize)]
struct Rank {
    env: Environment,
    has_stream: [bool; 3],
}

/// The launcher's end.
pub(super) struct Handover {
    channel: Channel,
    stdin: OwnedFd,
}

impl Handover {
    /// Puts the socket in the place of the helper's stdin.
    pub(super) fn through(helpers_stdin: &mut OwnedFd) -> io::Result<Self> {
        let (channel, far) = Channel::pair()?;
        let stdin = std::mem::replace(helpers_stdin, far.as_fd().try_clone_to_owned()?);
        Ok(Self { channel, stdin })
    }

    pub(super) fn send_wasm(self, module: &ModuleFile, places: Vec<Place>) -> io::Result<()> {
        self.channel.send(&module.start, &[self.stdin.as_fd(), module.file.as_fd()])?;
        places.into_iter().try_for_each(|Place { env, stdin, stdout, stderr }| {
            let streams = [stdin, stdout, stderr];
            let attached: Vec<BorrowedFd> = streams.iter().flatten().map(AsFd::as_fd).collect();
            let has_stream = streams.each_ref().map(Option::is_some);
            self.channel.send(&Rank { env, has_stream }, &attached)
        })
    }

    pub(super) fn send_each(self, ranks: &[impl Serialize]) -> io::Result<()> {
        self.channel.send(&(), &[self.stdin.as_fd()])?;
        ranks.iter().try_for_each(|rank| self.channel.send(rank, &[]))
    }
}

pub fn receive_wasm() -> io::Result<(ModuleFile, Vec<Place>)> {
    let (channel, start, file) = open()?;
    let module = ModuleFile { file: file.ok_or(io::ErrorKind::InvalidData)?.into(), start };
    let mut places = Vec::new();
    while let Some((Rank { env, has_stream }, attached)) = channel.receive()? {
        let mut attached = attached.into_iter();
        let [stdin, stdout, stderr] = has_stream.map(|has| has.then(|| attached.next()).flatten());
        places.push(Place { env, stdin, stdout, stderr });
    }
    Ok((module, places))
}

pub(super) fn receive_each<T: DeserializeOwned>() -> io::Result<Vec<T>> {
    let (channel, (), _) = open()?;
    std::iter::from_fn(|| channel.receive().transpose()).map(|rank| Ok(rank?.0)).collect()
}

/// A file in memory that stays open in the program that this process becomes.
pub fn inherited_file(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("wasq", MemfdFlags::empty())?);
    file.write_all(content)?;
    Ok(file)
}

fn open<T: DeserializeOwned>() -> io::Result<(Channel, T, Option<OwnedFd>)> {
    let channel = Channel::from(stdin().try_clone_to_owned()?);
    let (message, attached) = channel.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut attached = attached.into_iter();
    dup2_stdin(attached.next().ok_or(io::ErrorKind::InvalidData)?)?;
    Ok((channel, message, attached.next()))
}
