//! Where a job's own files really are: in place, or on a stage, which stands for `/`.
//!
//! A stage lies in wasq's state, so the supervisor opens it by its own right. What is beneath is
//! the job's, and no link in it is followed.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use wasq_sandbox::{Access, View};
use wasq_task::OsText;

use super::Setting;

impl Setting {
    pub(crate) fn stage(&self) -> Option<&Path> {
        self.job.stage.as_ref().map(OsText::as_path)
    }

    /// The same job, with its files on `stage`.
    pub(crate) fn on_stage(&self, stage: &Path) -> io::Result<Self> {
        let mut staged = self.clone();
        staged.job.stage = Some(stage.canonicalize()?.into());
        Ok(staged)
    }

    /// The folder that the job takes for `/`.
    pub(crate) fn open_top(&self) -> io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(rustix::fs::open(self.stage().unwrap_or(Path::new("/")), flags, Mode::empty())?)
    }

    /// Where this machine has what the job finds at `path`.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        match self.stage() {
            Some(stage) => stage.join(path.strip_prefix("/").unwrap_or(path)),
            None => path.to_owned(),
        }
    }

    /// Whether the job has a stage, and that has nothing at `path`.
    pub(crate) fn stage_lacks(&self, path: &Path) -> bool {
        self.stage().is_some() && self.real_path(path).symlink_metadata().is_err()
    }

    /// How `view` shows the job's own `path`, if at all.
    pub(crate) fn access_in(&self, view: &View, path: &Path) -> Option<Access> {
        if self.stage().is_some() { view.access_to_staged(path) } else { view.access_to(path) }
    }

    /// Adds the job's own `path` to `view`.
    pub(crate) fn show(&self, view: &mut View, path: &Path, access: Access) {
        match self.stage() {
            Some(_) => view.show_staged(path, &self.real_path(path), access),
            None => view.show(path, access),
        }
    }
}
