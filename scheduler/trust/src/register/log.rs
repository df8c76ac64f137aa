//! The register's file: one frame for each change, on the disk before the change counts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wasq_task::ContentHash;
use wasq_task::codec::{self, CodecError};

use super::{Member, Terms};
use crate::{TokenId, private_file};

#[derive(Debug, Serialize, Deserialize)]
pub enum Change {
    /// The highest number that a member has had.
    Numbered(u32),
    Issued(TokenId, Terms),
    Withdrawn(TokenId),
    /// It uses its token up by one.
    Admitted(ContentHash, Member),
    /// Its token is withdrawn with it.
    Revoked(ContentHash),
    Forgotten(ContentHash),
}

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    /// `None` until it has been written afresh, and after a write that may have left half a frame.
    file: Option<File>,
    length: usize,
}

impl Log {
    /// A last frame that a crash has cut short never counted. Other damage is an error, since to
    /// skip a change could bring a revoked node back.
    pub fn open(path: &Path) -> io::Result<(Self, Vec<Change>)> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other?,
        };
        let (mut rest, mut changes) = (bytes.as_slice(), Vec::new());
        // Some file systems fill what a crash kept from them with zeros.
        while rest.iter().any(|&byte| byte != 0) {
            match codec::read_frame(&mut rest) {
                Ok(Some(change)) => changes.push(change),
                Ok(None) | Err(CodecError::Io(_)) => break,
                Err(damage) => return Err(io::Error::other(damage)),
            }
        }
        Ok((Self { path: path.to_owned(), file: None, length: 0 }, changes))
    }

    /// Whether it must be written afresh, or is mostly about what is past.
    pub fn needs_rewriting(&self, present_entries: usize) -> bool {
        self.file.is_none() || self.length > 2 * present_entries + 1000
    }

    pub fn rewrite(&mut self, changes: &[Change]) -> io::Result<()> {
        self.file = None;
        self.file = Some(private_file::replace(&self.path, &frames(changes)?)?);
        self.length = changes.len();
        Ok(())
    }

    pub fn append(&mut self, change: &Change) -> io::Result<()> {
        let mut file = self.file.take().ok_or(io::ErrorKind::NotFound)?;
        file.write_all(&frames([change])?)?;
        file.sync_data()?;
        (self.file, self.length) = (Some(file), self.length + 1);
        Ok(())
    }
}

fn frames<'a>(changes: impl IntoIterator<Item = &'a Change>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for change in changes {
        codec::write_frame(&mut bytes, change).map_err(io::Error::other)?;
    }
    Ok(bytes)
}
