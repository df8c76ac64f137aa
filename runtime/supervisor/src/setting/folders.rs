//! The folders that a job may use, and what is hidden in them.

use std::path::{Path, PathBuf};

use wasq_sandbox::{Access, View};
use wasq_task::{Grant, Home, OsText};
use wasq_wasm::Folder;

use super::{Setting, TMP};
use crate::TaskError;
use crate::brief::JobFiles;

/// A file that nobody can open, which lies on top of the devices that are not the job's.
const WITHHELD: &str = "/dev/wasq/withheld";

impl Setting {
    pub(crate) fn check_work_dir(&self) -> Result<(), TaskError> {
        let is_gone = || self.work_dir().try_exists().is_ok_and(|exists| !exists);
        if !self.job.launch.hide_work_dir && self.identity.act(is_gone)? {
            return Err(TaskError::WorkDirGone { path: self.work_dir().into() });
        }
        Ok(())
    }

    /// What a folder in memory may hold: it is both memory and something written.
    pub(crate) fn scratch_bytes(&self) -> u64 {
        let limits = &self.job.limits;
        limits.memory_bytes.min(limits.disk_bytes.unwrap_or(u64::MAX))
    }

    /// The host's folders that the job is given by name, the working folder first.
    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant> {
        let launch = &self.job.launch;
        let work_dir = Grant { path: launch.work_dir.clone(), writable: true };
        (!launch.hide_work_dir).then_some(work_dir).into_iter().chain(launch.grants.clone())
    }

    /// The folders of every instance that exist here, with links resolved.
    pub(crate) fn state_folders(&self) -> Vec<PathBuf> {
        let personal = self.identity.foreign_home().map(Home::personal);
        let homes = [&self.host.home].into_iter().chain(&self.host.other_homes).chain(&personal);
        let folders = homes.flat_map(|home| [&home.state, &home.run]);
        folders.filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    /// Adds the job's folders to `view`, and hides wasq's state in them.
    pub(crate) fn add_folders(&self, view: &mut View) {
        if self.is_strict() {
            view.scratch(Path::new(TMP), self.scratch_bytes());
        }
        if self.job.launch.hide_work_dir && self.work_dir().parent().is_some() {
            view.scratch(self.work_dir(), self.scratch_bytes());
        }
        for grant in self.grants() {
            let access = if grant.writable { Access::ReadWrite } else { Access::ReadOnly };
            if view.access_to(grant.path.as_path()) != Some(access) {
                view.show(grant.path.as_path(), access);
            }
        }
        for folder in self.state_folders() {
            view.hide(&folder);
        }
        for grant in self.grants().filter(|grant| !grant.writable) {
            view.pin_parents(grant.path.as_path());
        }
        self.host.report.iter().for_each(|report| view.pin_parents(report));
        // The next command, or the next controller, would run whatever the job put in its place.
        let wasq = &self.host.executable;
        if self.is_strict() && view.access_to(wasq) == Some(Access::ReadWrite) && wasq.is_file() {
            view.pin_parents(wasq);
            view.show(wasq, Access::ReadOnly);
        }
        if !self.is_strict() {
            if let Ok(sockets) = self.host.home.run.canonicalize() {
                view.show(&sockets, Access::ReadOnly);
            }
            // Through the session's service bus, a job could start what would outlive it.
            let session = PathBuf::from(format!("/run/user/{}", self.job.account.uid));
            if session.is_dir() && !self.work_dir().starts_with(&session) {
                view.scratch(&session, self.scratch_bytes());
            }
        }
        self.withhold_devices(view);
    }

    /// A job's `/dev` is its own, so only a device that is elsewhere, or that all jobs have, shows.
    fn withhold_devices(&self, view: &mut View) {
        if self.job.withheld_devices.is_empty() {
            return;
        }
        let devices = self.job.withheld_devices.iter().map(OsText::as_path);
        let reachable = || devices.flat_map(Path::canonicalize).collect::<Vec<_>>();
        view.file(Path::new(WITHHELD), Vec::new(), 0);
        for device in self.identity.act(reachable).unwrap_or_default() {
            if view.access_to(&device).is_some() {
                view.alias(&device, Path::new(WITHHELD));
            }
        }
    }

    /// The folders that a wasm guest can name by an absolute path. Of two, the later wins. That of
    /// `files` is the last.
    pub(crate) fn guest_folders(&self, files: &JobFiles) -> Vec<Folder> {
        let mut paths = vec![PathBuf::from(TMP)];
        if !self.is_strict() {
            let top = std::fs::read_dir("/").into_iter().flatten().flatten().map(|top| top.path());
            let open_to_account = |path: &PathBuf| std::fs::read_dir(path).is_ok();
            // Through /proc a guest could write to the runner's own memory.
            let top = top.filter(|path| path != Path::new("/proc")).filter(open_to_account);
            paths = self.identity.act(|| top.collect()).unwrap_or_default();
        }
        let in_place =
            |path: &Path, writable| Folder { host: path.into(), guest: path.into(), writable };
        let granted = self.grants().map(|grant| in_place(grant.path.as_path(), grant.writable));
        let files = files.folder().map(|folder| in_place(folder, false));
        paths.iter().map(|path| in_place(path, true)).chain(granted).chain(files).collect()
    }
}
