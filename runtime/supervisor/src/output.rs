//! Opens the file that takes a queued task's output.
//!
//! Another job, or another user of a shared folder, may have put something at its path. So it is
//! opened with the job's own rights, through no link, and only if it is a plain file.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use wasq_task::OsText;

use crate::TaskError;
use crate::setting::Setting;

pub(crate) fn open(setting: &Setting, path: &OsText, append: bool) -> Result<File, TaskError> {
    let opened = setting.identity.act(|| open_plain(setting, path, append))?;
    opened.map_err(|cause| TaskError::Output { path: path.clone(), cause })
}

fn open_plain(setting: &Setting, path: &OsText, append: bool) -> Result<File, String> {
    const NOT_PLAIN: &str = "it is not a plain file";
    let is_private = setting.job.private_output;
    // Without NONBLOCK, opening a FIFO would wait for a reader.
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND | OFlags::NONBLOCK;
    let file = rustix::fs::openat2(
        CWD,
        path.as_path(),
        flags | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::from(if is_private { 0o600 } else { 0o666 }),
        ResolveFlags::NO_SYMLINKS,
    );
    let file = File::from(file.map_err(|errno| match errno {
        Errno::LOOP => "a symbolic link is in its place, and wasq follows none".to_owned(),
        Errno::NXIO => NOT_PLAIN.to_owned(),
        other => other.to_string(),
    })?);
    let found = file.metadata().map_err(|error| error.to_string())?;
    if !found.is_file() {
        return Err(NOT_PLAIN.into());
    }
    if found.nlink() > 1 && is_private {
        return Err("it is a hard link to another file".into());
    }
    if found.uid() != setting.job.account.uid && is_private {
        return Err("it belongs to another account".into());
    }
    if found.len() > 0 && !append {
        file.set_len(0).map_err(|error| error.to_string())?;
    }
    Ok(file)
}
