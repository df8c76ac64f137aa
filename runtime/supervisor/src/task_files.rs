//! Opens the files that are a queued task's stdin, stdout and stderr.
//!
//! Another job, or another user of a shared folder, may have put something at their paths. So they
//! are opened with the job's own rights, and only if they are plain files. No link is followed for
//! a `strict` job, and for any job none that stands in the place of an output file itself. A job
//! with a stage has them there.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use wasq_task::OsText;
use wasq_task::supervision::{Errors, Task};

use crate::setting::Setting;
use crate::{Streams, TaskError};

const NOT_PLAIN: &str = "it is not a plain file";

#[derive(Default)]
pub(crate) struct TaskFiles {
    input: Option<File>,
    output: Option<File>,
    errors: Errors<File>,
}

impl TaskFiles {
    /// After a failure, what could be opened is there to take the reason.
    pub(crate) fn open(&mut self, setting: &Setting, task: &Task) -> Result<(), TaskError> {
        let for_output = |path| open_output(setting, path, task.append);
        // Both append, so one file that is named twice takes both streams whole.
        let output = task.output.as_ref().filter(is_real).map(for_output).transpose();
        let output = output.map(|file| self.output = file);
        self.errors = match &task.errors {
            Errors::WithOutput => Errors::WithOutput,
            Errors::To(path) if is_real(&path) => Errors::To(for_output(path)?),
            Errors::To(_) | Errors::Discarded => Errors::Discarded,
        };
        output?;
        self.open_input(setting, task)
    }

    /// Opens stdin alone, which leaves no trace.
    pub(crate) fn open_input(&mut self, setting: &Setting, task: &Task) -> Result<(), TaskError> {
        if let Some(path) = task.input.as_ref().filter(is_real) {
            let top = Top::of(setting)?;
            let read = || plain(top.open(path.as_path(), OFlags::RDONLY, Mode::empty()));
            let opened = setting.identity.act(read)?;
            self.input =
                Some(opened.map_err(|cause| TaskError::Input { path: path.clone(), cause })?);
        }
        Ok(())
    }

    pub(crate) fn streams(&self) -> Streams<'_> {
        let [stdin, stdout, stderr] = [self.input.as_ref(), self.output.as_ref(), self.stderr()]
            .map(|file| file.map(AsFd::as_fd));
        Streams { stdin, stdout, stderr }
    }

    pub(crate) fn add_to_stderr(&self, notice: &str) {
        if let Some(mut file) = self.stderr() {
            // On a full disk the notice is lost, but the outcome on record says the same.
            let _ = file.write_all(notice.as_bytes());
        }
    }

    fn stderr(&self) -> Option<&File> {
        match &self.errors {
            Errors::WithOutput => self.output.as_ref(),
            Errors::Discarded => None,
            Errors::To(file) => Some(file),
        }
    }
}

fn is_real(path: &&OsText) -> bool {
    path.as_path() != Path::new("/dev/null")
}

pub(crate) fn open_output(
    setting: &Setting,
    path: &OsText,
    append: bool,
) -> Result<File, TaskError> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND | OFlags::NOFOLLOW;
    let mode = Mode::from(if setting.job.private_output { 0o600 } else { 0o666 });
    let top = Top::of(setting)?;
    let create = || top.open(path.as_path(), flags, mode);
    let mut opened = setting.identity.act(create)?;
    if let (Err(Errno::NOENT), Some(folder)) = (&opened, path.as_path().parent()) {
        // It must not come back, empty, as one of the missing folders.
        setting.check_work_dir()?;
        opened = setting.identity.act(|| top.make_folders(folder).and_then(|_| create()))?;
    }
    let checked = plain(opened).and_then(|file| make_ready(setting, file, append));
    checked.map_err(|cause| TaskError::Output { path: path.clone(), cause })
}

/// Where a job's paths start, and how they are followed.
struct Top {
    folder: OwnedFd,
    resolve: ResolveFlags,
}

impl Top {
    fn of(setting: &Setting) -> std::io::Result<Self> {
        let resolve = match setting.stage() {
            Some(_) => ResolveFlags::NO_SYMLINKS | ResolveFlags::IN_ROOT,
            None if setting.is_strict() => ResolveFlags::NO_SYMLINKS,
            // The links under `/proc` would lead to the supervisor's own descriptors.
            None => ResolveFlags::NO_MAGICLINKS,
        };
        Ok(Self { folder: setting.open_top()?, resolve })
    }

    fn open(&self, path: &Path, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
        // Without NONBLOCK, opening a FIFO would wait for its other end.
        let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        rustix::fs::openat2(&self.folder, path, flags, mode, self.resolve)
    }

    fn make_folders(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let find = || rustix::fs::openat2(&self.folder, path, flags, Mode::empty(), self.resolve);
        match (find(), path.parent().zip(path.file_name())) {
            (Err(Errno::NOENT), Some((parent, name))) => {
                match rustix::fs::mkdirat(self.make_folders(parent)?, name, Mode::from(0o777)) {
                    // Another task of the array may have been quicker.
                    Ok(()) | Err(Errno::EXIST) => find(),
                    Err(errno) => Err(errno),
                }
            }
            (found, _) => found,
        }
    }
}

fn plain(opened: rustix::io::Result<OwnedFd>) -> Result<File, String> {
    let file = File::from(opened.map_err(|errno| match errno {
        Errno::LOOP => "a symbolic link is in its place, and wasq follows none".to_owned(),
        Errno::NXIO => NOT_PLAIN.to_owned(),
        other => other.to_string(),
    })?);
    let found = file.metadata().map_err(|error| error.to_string())?;
    // There, `self` would be the supervisor.
    let is_proc =
        || rustix::fs::fstatfs(&file).is_ok_and(|on| on.f_type == rustix::fs::PROC_SUPER_MAGIC);
    if found.is_file() && !is_proc() { Ok(file) } else { Err(NOT_PLAIN.into()) }
}

fn make_ready(setting: &Setting, file: File, append: bool) -> Result<File, String> {
    let is_private = setting.job.private_output;
    let found = file.metadata().map_err(|error| error.to_string())?;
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
