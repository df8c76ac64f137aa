//! What a step's helper process, `wasq step`, gets as [parcels](Parcel).
//!
//! The first brings the real stdin and a module, if there is one. Then comes a parcel for each rank,
//! with that rank's own streams.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::stdio::{dup2_stdin, stdin};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasq_content::Content;
use wasq_program::Found;
use wasq_sandbox::Channel;
use wasq_supervisor::session::{Io, Parcel};
use wasq_supervisor::step::{Machines, ModuleFile};
use wasq_task::{ContentHash, Environment, OsText};
use wasq_wasm::Place;

use super::programs::Module;
use super::wiring::piped;
use crate::failure::Failure;

#[derive(Serialize, Deserialize)]
struct World {
    module: Form,
    machines: Option<Machines>,
}

/// What is attached of a module.
#[derive(Serialize, Deserialize)]
enum Form {
    File {
        start: u64,
    },
    /// Its bytes, which are needed only if this machine has other ones at `path`.
    Pipe {
        path: OsText,
        hash: ContentHash,
    },
}

/// A [`Place`]. Those of its three streams that it has are attached, in order.
#[derive(Serialize, Deserialize)]
struct Rank {
    env: Environment,
    has_stream: [bool; 3],
}

/// For `wasq step wasm`.
pub(super) fn of_wasm(
    [stdin, stdout, stderr]: [OwnedFd; 3],
    module: &Module,
    places: Vec<Place>,
    machines: Option<Machines>,
    is_far: bool,
) -> io::Result<Io> {
    let (file, start) = (module.file.file.try_clone()?, module.file.start);
    let (module, attached) = if is_far {
        let form = Form::Pipe { path: (&module.path).into(), hash: module.hash };
        (form, piped(Rest { file, offset: start })?)
    } else {
        (Form::File { start }, file.into())
    };
    let first = Parcel::new(&World { module, machines }, vec![stdin, attached], Vec::new());
    let ranks = places.into_iter().map(|Place { env, stdin, stdout, stderr }| {
        let has_stream = [&stdin, &stdout, &stderr].map(Option::is_some);
        let outputs = stdout.into_iter().chain(stderr).collect();
        Parcel::new(&Rank { env, has_stream }, stdin.into_iter().collect(), outputs)
    });
    Ok(Io::Parcels([first].into_iter().chain(ranks).collect(), [stdout, stderr]))
}

pub fn receive_wasm() -> Result<(ModuleFile, Vec<Place>, Option<Machines>), Failure> {
    let (channel, World { module, machines }, attached) = open()?;
    let file = File::from(attached.ok_or(io::Error::from(io::ErrorKind::InvalidData))?);
    let mut places = Vec::new();
    while let Some((Rank { env, has_stream }, attached)) = Parcel::receive(&channel)? {
        let mut attached = attached.into_iter();
        let [stdin, stdout, stderr] = has_stream.map(|has| has.then(|| attached.next()).flatten());
        places.push(Place { env, stdin, stdout, stderr });
    }
    let module = match module {
        Form::File { start } => ModuleFile { file, start },
        Form::Pipe { path, hash } => find_or_copy(&path, hash, file)?,
    };
    Ok((module, places, machines))
}

fn find_or_copy(path: &OsText, hash: ContentHash, mut pipe: File) -> Result<ModuleFile, Failure> {
    if let Ok(Found::Ready(own)) = wasq_program::find(path)
        && let Some(own) = own.wasm().filter(|own| own.hash() == hash)
    {
        return Ok(ModuleFile::of(own)?);
    }
    let mut copy = File::from(memfd_create("wasq", MemfdFlags::CLOEXEC).map_err(io::Error::from)?);
    io::copy(&mut pipe, &mut copy)?;
    copy.rewind()?;
    match Content::in_file(copy, path.as_path().to_owned())? {
        copy if copy.hash() == hash => Ok(ModuleFile::of(&copy)?),
        _ => Err(Failure::plain(format_args!("{path} changed while it was sent to another node"))),
    }
}

/// For a helper that gets `whole`, and a message for each rank.
pub(super) fn of_each(
    [stdin, stdout, stderr]: [OwnedFd; 3],
    whole: &impl Serialize,
    ranks: &[impl Serialize],
) -> Io {
    let first = Parcel::new(whole, vec![stdin], Vec::new());
    let ranks = ranks.iter().map(|rank| Parcel::new(rank, Vec::new(), Vec::new()));
    Io::Parcels([first].into_iter().chain(ranks).collect(), [stdout, stderr])
}

pub(super) fn receive_each<W: DeserializeOwned, R: DeserializeOwned>() -> io::Result<(W, Vec<R>)> {
    let (channel, whole, _) = open()?;
    let ranks = std::iter::from_fn(|| Parcel::receive(&channel).transpose());
    Ok((whole, ranks.map(|rank| Ok(rank?.0)).collect::<io::Result<_>>()?))
}

/// A file in memory that stays open in the program that this process becomes.
pub fn inherited_file(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("wasq", MemfdFlags::empty())?);
    file.write_all(content)?;
    Ok(file)
}

/// Where that program's children find such a file.
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

fn open<T: DeserializeOwned>() -> io::Result<(Channel, T, Option<OwnedFd>)> {
    let channel = Channel::from(stdin().try_clone_to_owned()?);
    let (message, attached) = Parcel::receive(&channel)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut attached = attached.into_iter();
    dup2_stdin(attached.next().ok_or(io::ErrorKind::InvalidData)?)?;
    Ok((channel, message, attached.next()))
}

/// The rest of a file whose position others move.
struct Rest {
    file: File,
    offset: u64,
}

impl Read for Rest {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}
