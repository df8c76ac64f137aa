//! Makes the streams that a job's processes get: this process's own, a file, or a pipe to a relay.
//!
//! A terminal from outside is never handed into a job, which could keep it and read what is typed
//! later. Nor does a `strict` job get a file from outside, which it could open again through `/proc`.
//! A process that `is_far`, on another machine, gets only pipes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{isatty, tcgetpgrp};
use wasq_supervisor::session::Door;
use wasq_task::{OsText, Profile};

use super::Input;
use super::relay::{Output, Relay};
use crate::failure::Failure;
use crate::links::Resolved;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Errors,
}

/// Where one process's stdout or stderr goes.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Outlet<'a> {
    /// With `None`, to this process's.
    pub file: Option<&'a PathBuf>,
    /// With one, even if it is empty, lines stay whole.
    pub label: Option<String>,
}

pub struct Wiring {
    is_inside: bool,
    is_strict: bool,
    append: bool,
    files: BTreeMap<PathBuf, Arc<OwnedFd>>,
    own: [Arc<OwnedFd>; 2],
    readers: Vec<OwnedFd>,
    outputs: Vec<Output>,
}

impl Wiring {
    pub fn new(door: &Door, append: bool) -> io::Result<Self> {
        let own = |fd: BorrowedFd| fd.try_clone_to_owned().map(Arc::new);
        Ok(Self {
            is_inside: door.is_inside(),
            is_strict: door.terms().profile == Profile::Strict,
            append,
            files: BTreeMap::new(),
            own: [own(stdout())?, own(stderr())?],
            readers: Vec::new(),
            outputs: Vec::new(),
        })
    }

    /// This process's three streams, for a process that has them to itself.
    pub fn own_streams(&mut self, is_far: bool) -> Result<[OwnedFd; 3], Failure> {
        self.streams(&Input::Shared, 1, Default::default(), is_far)
    }

    /// The streams of one process. `readers` is how many share this process's stdin.
    pub(super) fn streams(
        &mut self,
        input: &Input,
        readers: usize,
        outlets: [Outlet; 2],
        is_far: bool,
    ) -> Result<[OwnedFd; 3], Failure> {
        let [stdout, stderr] = self.outputs(outlets, is_far)?;
        Ok([self.input(input, readers, is_far)?, stdout, stderr])
    }

    pub(super) fn outputs(
        &mut self,
        [output, errors]: [Outlet; 2],
        is_far: bool,
    ) -> Result<[OwnedFd; 2], Failure> {
        let identity = |fd: &OwnedFd| fstat(fd).ok().map(|file| (file.st_dev, file.st_ino));
        let has_one_sink =
            identity(&self.own[0]) == identity(&self.own[1]) || output.file.is_some();
        let is_one = has_one_sink && output == errors;
        let stdout = self.output(Stream::Output, output, is_far)?;
        // One pipe keeps the lines of both in order.
        let stderr =
            if is_one { stdout.try_clone()? } else { self.output(Stream::Errors, errors, is_far)? };
        Ok([stdout, stderr])
    }

    pub(super) fn input(
        &mut self,
        input: &Input,
        readers: usize,
        is_far: bool,
    ) -> Result<OwnedFd, Failure> {
        let path = match input {
            Input::Shared => return Ok(self.shared_input(readers, is_far)?),
            Input::Empty => Path::new("/dev/null"),
            Input::File(path) => path,
        };
        let unreadable = |error| format!("cannot read {}: {error}", OsText::from(path));
        let file = self.open(&self.place(path)?, OFlags::RDONLY).and_then(|file| {
            match file.metadata()? {
                found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
                _ if *input == Input::Empty || self.may_hand(file.as_fd(), is_far) => {
                    Ok(file.into())
                }
                _ => piped(file),
            }
        });
        file.map_err(|error| Failure::plain(unreadable(error)))
    }

    pub(super) fn output(
        &mut self,
        stream: Stream,
        outlet: Outlet,
        is_far: bool,
    ) -> Result<OwnedFd, Failure> {
        let Outlet { file, label } = outlet;
        let sink = match file {
            Some(path) => self.file(path)?,
            None => Arc::clone(&self.own[stream as usize]),
        };
        if label.is_none() && self.may_hand(sink.as_fd(), is_far) {
            return Ok(sink.try_clone()?);
        }
        let (near, far) = pipe_with(PipeFlags::CLOEXEC).map_err(io::Error::from)?;
        self.outputs.push(Output::new(never_blocking(near)?, sink, label));
        Ok(far)
    }

    /// Joins stdin and stdout to a terminal that was made in the job.
    pub(super) fn terminal(&mut self, master: BorrowedFd) -> io::Result<()> {
        self.readers.push(never_blocking(master.try_clone_to_owned()?)?);
        let screen = Arc::clone(&self.own[Stream::Output as usize]);
        self.outputs.push(Output::new(master.try_clone_to_owned()?, screen, None));
        Ok(())
    }

    /// Starts copying for the streams that were made since the last call.
    pub(super) fn relay(&mut self) -> io::Result<Relay> {
        Relay::start(std::mem::take(&mut self.readers), std::mem::take(&mut self.outputs))
    }

    /// Makes the file, which is emptied only the first time.
    pub(super) fn file(&mut self, path: &PathBuf) -> Result<Arc<OwnedFd>, Failure> {
        if let Some(file) = self.files.get(path) {
            return Ok(Arc::clone(file));
        }
        let place = self.place(path)?;
        let open = || {
            place.parent().map(std::fs::create_dir_all).transpose()?;
            let file = self.open(&place, OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND)?;
            if !self.append && file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            Ok(Arc::new(OwnedFd::from(file)))
        };
        let file = open().map_err(|error: io::Error| {
            let cause = format!("cannot write to {}: {error}", OsText::from(path));
            Failure::new(cause, "choose another place for the output")
        })?;
        self.files.insert(path.clone(), Arc::clone(&file));
        Ok(file)
    }

    /// A `strict` job may have left a link where this process is about to use its wider rights.
    fn distrusts_links(&self) -> bool {
        self.is_strict && !self.is_inside
    }

    /// What to open for `path`.
    fn place(&self, path: &Path) -> Result<PathBuf, Failure> {
        match path.parent().zip(path.file_name()).filter(|_| self.distrusts_links()) {
            Some((folder, name)) => Ok(Resolved::of(&folder.join("."))?.for_strict()?.join(name)),
            None => Ok(path.to_owned()),
        }
    }

    fn open(&self, place: &Path, flags: OFlags) -> io::Result<File> {
        let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o666 } else { 0 });
        let flags = flags | OFlags::NOCTTY | OFlags::CLOEXEC;
        // Inside a `strict` job there is no `openat2`.
        let file = if self.distrusts_links() {
            openat2(CWD, place, flags, mode, ResolveFlags::NO_SYMLINKS)
        } else {
            rustix::fs::open(place, flags, mode)
        };
        Ok(file?.into())
    }

    fn shared_input(&mut self, readers: usize, is_far: bool) -> io::Result<OwnedFd> {
        let kind = FileType::from_raw_mode(fstat(stdin())?.st_mode);
        // The job's processes are in another session, where job control does not keep them from it.
        let is_in_background =
            tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp());
        if readers == 1
            && kind != FileType::Directory
            && self.may_hand(stdin(), is_far)
            && !is_in_background
        {
            return stdin().try_clone_to_owned();
        }
        let (far, near) = pipe_with(PipeFlags::CLOEXEC)?;
        self.readers.push(never_blocking(near)?);
        Ok(far)
    }

    fn may_hand(&self, stream: BorrowedFd, is_far: bool) -> bool {
        !is_far && (self.is_inside || !self.is_strict && !isatty(stream))
    }
}

fn never_blocking(fd: OwnedFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&fd, true)?;
    Ok(fd)
}

/// A pipe that gives the content of `file`.
pub(super) fn piped(mut file: impl io::Read + Send + 'static) -> io::Result<OwnedFd> {
    let (far, mut near) = io::pipe()?;
    std::thread::Builder::new().spawn(move || io::copy(&mut file, &mut near))?;
    Ok(far.into())
}
