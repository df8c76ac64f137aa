//! Does again what a run did.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use wasq_task::OsText;
use wasq_task::record::{Effect, Sink};

use crate::Entry;
use crate::roots::{Roots, open};

/// An effect could not be had again. Those before it stay, as after a run that met the same error.
#[derive(Debug, thiserror::Error)]
#[error("cannot restore {what}: {cause}")]
pub struct ApplyError {
    /// A path, or the name of a stream.
    pub what: OsText,
    /// What the system said.
    pub cause: io::Error,
}

struct Applier<'a> {
    entry: &'a Entry,
    roots: &'a Roots<'a>,
    streams: [Option<BorrowedFd<'a>>; 2],
    files: HashMap<u32, (File, OsText)>,
    /// What the present effect is on.
    subject: OsText,
}

/// Has the effects of `entry`, in order. `streams` are stdout and stderr.
pub fn apply(
    entry: &Entry,
    roots: &Roots<'_>,
    streams: [Option<BorrowedFd<'_>>; 2],
) -> Result<(), ApplyError> {
    let mut applier =
        Applier { entry, roots, streams, files: HashMap::new(), subject: OsText::default() };
    let done = entry.summary.record.effects.iter().try_for_each(|effect| applier.have(effect));
    done.map_err(|cause| ApplyError { what: applier.subject, cause })
}

impl<'a> Applier<'a> {
    fn have(&mut self, effect: &'a Effect) -> io::Result<()> {
        let entry = self.entry;
        match effect {
            Effect::Open { file, path, truncate } => {
                let (folder, name) = self.find(path)?;
                let anew = if *truncate { OFlags::CREATE | OFlags::TRUNC } else { OFlags::empty() };
                let opened = open(&folder, name, OFlags::WRONLY | anew)?;
                self.files.insert(*file, (opened.into(), path.clone()));
            }
            Effect::Write(Sink::File { file, offset }, bytes) => {
                let (file, mut at) = (self.file(*file)?, *offset);
                entry.copy(bytes, |chunk| {
                    file.write_all_at(chunk, at).map(|()| at += chunk.len() as u64)
                })?;
            }
            Effect::Write(stream, bytes) => {
                let index = usize::from(*stream == Sink::Stderr);
                self.subject = ["stdout", "stderr"][index].into();
                if let Some(stream) = self.streams[index] {
                    let mut stream = File::from(stream.try_clone_to_owned()?);
                    entry.copy(bytes, |chunk| stream.write_all(chunk))?;
                }
            }
            Effect::Resize(file, size) => self.file(*file)?.set_len(*size)?,
            Effect::Close(file) => drop(self.files.remove(file)),
            Effect::MakeFolder(path) => {
                let (folder, name) = self.find(path)?;
                fs::mkdirat(folder, name, Mode::from(0o777))?;
            }
            Effect::MakeLink { path, target } => {
                let (folder, name) = self.find(path)?;
                fs::symlinkat(&**target, folder, name)?;
            }
            Effect::AddName(from, to) => {
                let (from, to) = (self.find(from)?, self.find(to)?);
                fs::linkat(from.0, from.1, to.0, to.1, AtFlags::empty())?;
            }
            Effect::Rename(from, to) => {
                let (from, to) = (self.find(from)?, self.find(to)?);
                fs::renameat(from.0, from.1, to.0, to.1)?;
            }
            Effect::RemoveFile(path) | Effect::RemoveFolder(path) => {
                let (folder, name) = self.find(path)?;
                let is_folder = matches!(effect, Effect::RemoveFolder(_));
                fs::unlinkat(
                    folder,
                    name,
                    if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() },
                )?;
            }
        }
        Ok(())
    }

    fn find(
        &mut self,
        path: &'a OsText,
    ) -> io::Result<(std::os::fd::OwnedFd, &'a std::ffi::OsStr)> {
        self.subject = path.clone();
        Ok(self.roots.find(path.as_path(), true)?)
    }

    fn file(&mut self, number: u32) -> io::Result<&File> {
        let (file, path) = self.files.get(&number).ok_or(io::ErrorKind::InvalidData)?;
        self.subject.clone_from(path);
        Ok(file)
    }
}
