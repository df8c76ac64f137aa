//! What an open file tells a recorder.

use std::os::fd::OwnedFd;

use rustix::{fs, io};

use super::{At, File, Result};
use crate::recorder::{Spoiled, Tap};

impl File {
    pub(super) fn spoil(&self, why: Spoiled) {
        match &self.tap {
            Some(Tap::Stdin(recorder) | Tap::Output(recorder, _)) => recorder.spoil(why),
            Some(Tap::File(watched)) => watched.node().spoil(why),
            None => {}
        }
    }

    /// Passes on the result of a system call whose failure no recorded fact would account for.
    pub(super) fn unexplained<T>(&self, result: io::Result<T>) -> Result<T> {
        Ok(result.inspect_err(|&errno| self.spoil(Spoiled::Error(errno)))?)
    }

    pub(super) fn note_size(&self, size: u64) {
        if let Some(Tap::File(watched)) = &self.tap {
            watched.node().measured(size);
        }
    }

    pub(super) fn note_resize(&self, size: u64) {
        if let Some(Tap::File(watched)) = &self.tap {
            watched.resized(size);
        }
    }

    pub(super) fn note_read(
        &self,
        fd: &OwnedFd,
        at: At,
        wanted: usize,
        bytes: &[u8],
    ) -> Result<()> {
        if let (Some(Tap::File(watched)), At::Cursor | At::Offset(_)) = (&self.tap, at) {
            watched.read(self.start_of(fd, at, bytes)?, wanted, bytes);
        }
        Ok(())
    }

    pub(super) fn note_write(&self, fd: Option<&OwnedFd>, at: At, bytes: &[u8]) -> Result<()> {
        match (&self.tap, fd) {
            (Some(Tap::Output(recorder, sink)), _) => recorder.printed(*sink, bytes),
            (Some(Tap::File(watched)), Some(fd)) => {
                watched.wrote(self.start_of(fd, at, bytes)?, bytes, matches!(at, At::End));
            }
            _ => {}
        }
        Ok(())
    }

    /// Where `bytes`, which have just been read or written, begin.
    fn start_of(&self, fd: &OwnedFd, at: At, bytes: &[u8]) -> Result<u64> {
        match at {
            At::Offset(offset) => Ok(offset),
            At::Cursor | At::End => {
                Ok(self.unexplained(fs::tell(fd))?.saturating_sub(bytes.len() as u64))
            }
        }
    }
}
