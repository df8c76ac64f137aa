//! The folders that a job may use, and what is hidden in them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Access, View};
use wasq_task::{Grant, Home, OsText};
use wasq_wasm::Folder;

use super::{Setting, TMP};
use crate::TaskError;
use crate::brief::JobFiles;

/// A file that nobody can open, which lies on top of the devices that are not the job's.
const WITHHELD: &str = "/dev/wasq/withheld";

/// The device and inode of each of some folders, if it is there.
pub(crate) type Inodes = Vec<Option<(u64, u64)>>;

impl Setting {
    pub(crate) fn check_work_dir(&self) -> Result<(), TaskError> {
        let is_gone = || self.work_dir().try_exists().is_ok_and(|exists| !exists);
        let is_gone = match self.stage() {
            _ if self.job.launch.hide_work_dir => false,
            Some(_) => self.stage_lacks(self.work_dir()),
            None => self.identity.act(is_gone)?,
        };
        if is_gone {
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
        // A stage is not given the toolchain.
        let is_there = |grant: &&Grant| grant.writable || !self.stage_lacks(grant.path.as_path());
        let granted = launch.grants.iter().filter(is_there).cloned();
        (!launch.hide_work_dir).then_some(work_dir).into_iter().chain(granted)
    }

    /// Tells a granted folder from one that has since been made under its name.
    pub(crate) fn granted_inodes(&self) -> Result<Inodes, TaskError> {
        let inode = |grant: Grant| {
            let found = self.real_path(grant.path.as_path()).metadata().ok()?;
            Some((found.dev(), found.ino()))
        };
        Ok(self.identity.act(|| self.grants().map(inode).collect())?)
    }

    /// The declared inputs that a `strict` job would not otherwise see. It can only read them.
    pub(crate) fn lone_inputs(&self) -> Vec<&Path> {
        let inputs = self.job.launch.inputs.iter().filter(|_| self.is_strict());
        let mut lone: Vec<&Path> = inputs.map(OsText::as_path).collect();
        if !lone.is_empty() {
            let granted: Vec<Grant> = self.grants().collect();
            lone.retain(|input| !granted.iter().any(|it| input.starts_with(it.path.as_path())));
        }
        lone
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
            if self.access_in(view, grant.path.as_path()) != Some(access) {
                self.show(view, grant.path.as_path(), access);
            }
        }
        for input in self.lone_inputs() {
            if self.access_in(view, input).is_none() {
                self.show(view, input, Access::ReadOnly);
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
        let mut folders: Vec<Folder> =
            paths.iter().map(|path| in_place(path, true)).chain(granted).collect();
        // In the sandbox, the folder of a lone input holds nothing else of the host's.
        for holder in self.lone_inputs().into_iter().filter_map(Path::parent) {
            let is_given = folders.iter().any(|folder| holder.starts_with(&folder.guest));
            if !is_given && !holder.starts_with(self.work_dir()) {
                folders.push(in_place(holder, false));
            }
        }
        folders.extend(files);
        folders
    }
}
