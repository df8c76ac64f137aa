//! The file that `--report` names.
//!
//! It may be in the job's own folder, where the job can put a link or a forgery in its place. So the
//! folder is opened before the job starts, and the file is made anew once the job is dead.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Access, AtFlags, Mode, OFlags};
use wasq_task::{OsText, Outcome};

use crate::failure::Failure;

pub struct Report {
    path: OsText,
    target: Target,
}

enum Target {
    /// A pipe or a device, such as `/dev/stdout`.
    Stream(File),
    Named {
        folder: OwnedFd,
        name: OsString,
    },
}

impl Report {
    pub fn prepare(path: &Path) -> Result<Self, Failure> {
        let target = Target::open(path).map_err(|error| unwritable(&path.into(), &error))?;
        Ok(Self { path: path.into(), target })
    }

    pub fn write(self, outcome: &Outcome) -> Result<(), Failure> {
        let write = || {
            let line = serde_json::to_string(outcome)? + "\n";
            self.target.into_file()?.write_all(line.as_bytes())
        };
        write().map_err(|error| unwritable(&self.path, &error))
    }
}

impl Target {
    fn open(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let is_plain =
            path.symlink_metadata().map_or(true, |file| file.is_file() || file.is_symlink());
        if !is_plain
            || (path.starts_with("/dev") && path.is_symlink())
            || path.starts_with("/dev/fd")
        {
            return File::options().append(true).open(path).map(Self::Stream);
        }
        let (folder, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        rustix::fs::access(folder, Access::WRITE_OK)?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self::Named {
            folder: rustix::fs::open(folder, flags, Mode::empty())?,
            name: name.into(),
        })
    }

    fn into_file(self) -> io::Result<File> {
        match self {
            Self::Stream(stream) => Ok(stream),
            Self::Named { folder, name } => {
                // If something stays in the way, making the file fails and says so.
                let _ = rustix::fs::unlinkat(&folder, &name, AtFlags::empty());
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                Ok(rustix::fs::openat(folder, name, flags, Mode::from(0o666))?.into())
            }
        }
    }
}

fn unwritable(path: &OsText, error: &io::Error) -> Failure {
    let hint = "name a file in a folder that exists and that you may write to";
    Failure::new(format_args!("cannot write the report to {path}: {error}"), hint)
}
