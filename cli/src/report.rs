//! The file that `--report` names.
//!
//! It may be in the job's own folder, where the job can put a link or a forgery in its place. So the
//! job cannot move that folder, and the file is made anew once the job is dead.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wasq_task::{OsText, Outcome};

use crate::failure::Failure;
use crate::job_records::spare_other_file;

pub struct Report {
    typed: OsText,
    target: Target,
}

enum Target {
    /// A pipe or a device, such as `/dev/stdout`.
    Stream(File),
    /// A file's path, with no link in its folder, and that folder's mode.
    Plain { path: PathBuf, folder: PathBuf, mode: Permissions },
}

impl Report {
    /// Also removes an earlier report, which could pass for this run's if this one is refused.
    pub fn prepare(path: &Path) -> Result<Self, Failure> {
        // With its value forgotten, `--report` takes the program's name.
        if path.extension().is_none_or(|kind| kind != "json") {
            spare_other_file("report", b"{", path)?;
        }
        let target = Target::prepare(path).map_err(|error| unwritable(&path.into(), &error))?;
        Ok(Self { typed: path.into(), target })
    }

    /// Where it will be, if it is a plain file.
    pub fn place(&self) -> Option<PathBuf> {
        match &self.target {
            Target::Stream(_) => None,
            Target::Plain { path, .. } => Some(path.clone()),
        }
    }

    pub fn write(self, outcome: &Outcome) -> Result<(), Failure> {
        let write = || {
            let line = serde_json::to_string(outcome)? + "\n";
            self.target.into_file()?.write_all(line.as_bytes())
        };
        write().map_err(|error| unwritable(&self.typed, &error))
    }
}

impl Target {
    fn prepare(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let names_descriptor = ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"];
        let is_special =
            path.symlink_metadata().is_ok_and(|file| !file.is_file() && !file.is_symlink());
        if is_special || names_descriptor.iter().any(|start| path.starts_with(start)) {
            return File::options().append(true).open(path).map(Self::Stream);
        }
        let (folder, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let folder = folder.canonicalize()?;
        rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK)?;
        let path = folder.join(name);
        clear(&path)?;
        Ok(Self::Plain { path, mode: folder.metadata()?.permissions(), folder })
    }

    fn into_file(self) -> io::Result<File> {
        let (path, folder, mode) = match self {
            Self::Stream(stream) => return Ok(stream),
            Self::Plain { path, folder, mode } => (path, folder, mode),
        };
        // Without namespaces, or in the `account` profile, the folder can have been replaced.
        if folder.canonicalize()? != folder {
            return Err(io::Error::other("a symbolic link has taken its folder's place"));
        }
        if folder.metadata()?.permissions() != mode {
            fs::set_permissions(&folder, mode)?;
        }
        clear(&path)?;
        File::create_new(path)
    }
}

fn clear(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn unwritable(path: &OsText, error: &io::Error) -> Failure {
    let hint = "name a file in a folder that exists and that you may write to";
    Failure::new(format_args!("cannot write the report to {path}: {error}"), hint)
}
