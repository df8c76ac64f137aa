//! What the agent has started, written down for the agent that follows it.
//!
//! There is one file of frames for each lease. A start is written before it happens, so a task with
//! no entry never ran. Nothing is synced: the page cache outlives a killed process, and after a
//! reboot the journal is thrown away and gets a new id, which tells the controller that it proves
//! nothing.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use serde::{Deserialize, Serialize};
use wasq_core::{JournalId, LeaseId, TaskEnd, Timestamp};
use wasq_task::codec::{self, CodecError};

use crate::process::ProcessId;

const IDENTITY_FILE: &str = "identity";

#[derive(Serialize, Deserialize)]
struct Identity {
    boot_id: String,
    journal: JournalId,
}

/// One line of a lease's story.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// This process runs the lease's tasks.
    Supervisor(ProcessId),
    /// This process runs a part of a lease that another machine leads, and reports on.
    Follower(ProcessId),
    /// A task is about to start.
    Started { task: u32, at: Timestamp },
    /// It has ended.
    Ended(TaskEnd),
}

/// What an earlier agent wrote of each lease.
pub type Stories = Vec<(LeaseId, Vec<Entry>)>;

/// The journal's folder. It is held open, so that an agent whose state folder was deleted cannot
/// write into a new one at the same path.
#[derive(Debug)]
pub struct Journal {
    folder: OwnedFd,
    pub id: JournalId,
}

/// The file of one lease. After a failed write nothing more may be added, since it could not be read.
#[derive(Debug)]
pub struct LeaseFile(File);

impl Journal {
    /// Opens the journal in `path`, or starts a new one if that is damaged or not from this boot.
    pub fn open(path: &Path, boot_id: &str) -> io::Result<(Self, Stories)> {
        let (id, stories) = match read_journal(path, boot_id) {
            Some(found) => found,
            None => (start_afresh(path, boot_id)?, Vec::new()),
        };
        let folder = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok((Self { folder, id }, stories))
    }

    pub fn begin(&self, lease: LeaseId) -> io::Result<LeaseFile> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC;
        let mode = Mode::RUSR | Mode::WUSR;
        Ok(LeaseFile(rustix::fs::openat(&self.folder, lease.0.to_string(), flags, mode)?.into()))
    }

    pub fn forget(&self, lease: LeaseId) {
        // A file that stays is reported once more by the next agent, and forgotten then.
        let _ = rustix::fs::unlinkat(&self.folder, lease.0.to_string(), AtFlags::empty());
    }
}

impl LeaseFile {
    pub fn add(&mut self, entry: &Entry) -> Result<(), CodecError> {
        codec::write_frame(&mut self.0, entry)
    }
}

fn read_journal(folder: &Path, boot_id: &str) -> Option<(JournalId, Stories)> {
    let identity: Identity = codec::decode(&fs::read(folder.join(IDENTITY_FILE)).ok()?).ok()?;
    if identity.boot_id != boot_id {
        return None;
    }
    let stories = read_stories(folder);
    let stories = stories.inspect_err(|cause| tracing::warn!(%cause, "the journal is damaged"));
    Some((identity.journal, stories.ok()?))
}

fn start_afresh(folder: &Path, boot_id: &str) -> io::Result<JournalId> {
    let identity_path = folder.join(IDENTITY_FILE);
    // The old id goes first, so that it never stands for a journal with files missing.
    if identity_path.exists() {
        fs::remove_file(&identity_path)?;
    }
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    for (_, path) in lease_files(folder)? {
        fs::remove_file(path)?;
    }
    let journal = JournalId(fastrand::u64(..));
    fs::write(identity_path, codec::encode(&Identity { boot_id: boot_id.to_owned(), journal }))?;
    Ok(journal)
}

fn read_stories(folder: &Path) -> io::Result<Stories> {
    lease_files(folder)?
        .into_iter()
        .map(|(lease, path)| Ok((lease, read_entries(&path)?)))
        .collect()
}

fn lease_files(folder: &Path) -> io::Result<Vec<(LeaseId, PathBuf)>> {
    let mut files = Vec::new();
    for file in fs::read_dir(folder)? {
        let file = file?;
        if let Some(lease) = file.file_name().to_str().and_then(|name| name.parse().ok()) {
            files.push((LeaseId(lease), file.path()));
        }
    }
    Ok(files)
}

fn read_entries(path: &Path) -> io::Result<Vec<Entry>> {
    let mut file = BufReader::new(File::open(path)?);
    let mut entries = Vec::new();
    loop {
        match codec::read_frame(&mut file) {
            Ok(Some(entry)) => entries.push(entry),
            Ok(None) => return Ok(entries),
            // A write that was cut short announced something that then never happened.
            Err(CodecError::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Ok(entries);
            }
            Err(error) => return Err(io::Error::other(format!("{}: {error}", path.display()))),
        }
    }
}
