//! One lease's files on one stage. All methods but the first wait for the disk.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::process::{getegid, geteuid};
use wasq_bundle::{BundleError, Change, Entry, Kind, Stage};
use wasq_core::JobId;
use wasq_protocol::node::Assignment;
use wasq_protocol::node::shipping::{Failure, Layout};
use wasq_task::{Account, OsText};

use super::fetching::{self, Files};
use super::grounds::Ground;
use super::throwaway::Throwaway;
use super::{Remote, blocking, broken, lock};

pub struct Place {
    remote: Arc<Remote>,
    owner: u32,
    files: Files,
    pub work_dir: OsText,
    /// Where the stage is.
    pub folder: PathBuf,
    /// Whom the job runs as.
    pub account: Account,
    /// `None` only while this is dropped.
    ground: Mutex<Option<Ground>>,
    /// Set if more of the job's tasks may come.
    spare_for: Option<JobId>,
}

impl Place {
    pub async fn prepare(remote: &Arc<Remote>, assignment: &Assignment) -> Result<Self, Failure> {
        let Assignment { lease, job, payload, .. } = assignment;
        let mut files = fetching::files(remote, assignment).await?;
        let (remote, work_dir) = (remote.clone(), payload.launch.work_dir.clone());
        let entries = &mut files.manifest.entries;
        if !files.layout.hide_work_dir && !entries.iter().any(|entry| entry.path == work_dir) {
            entries.insert(0, Entry { path: work_dir.clone(), kind: Kind::Folder { mode: 0o755 } });
        }
        let (id, owner, spare_for) = (job.id, job.owner.uid, (!lease.last).then_some(job.id));
        let own = Account { uid: geteuid().as_raw(), gid: getegid().as_raw() };
        blocking(move || {
            let ground = Mutex::default();
            let (folder, account) = (PathBuf::new(), own);
            let mut place =
                Self { remote, owner, files, work_dir, folder, account, ground, spare_for };
            let spare = place.remote.grounds.take_spare(id);
            let ground = match spare.and_then(|spare| place.furnish(spare).ok()) {
                Some(ground) => ground,
                None => place.furnish(place.remote.grounds.make()?)?,
            };
            place.folder = ground.stage.folder().to_owned();
            place.account = ground.id.as_ref().map_or(own, Throwaway::account);
            place.ground = Mutex::new(Some(ground));
            Ok(place)
        })
        .await
    }

    pub fn layout(&self) -> &Layout {
        &self.files.layout
    }

    pub fn on_stage<T>(
        &self,
        work: impl FnOnce(&mut Stage) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        work(&mut lock(&self.ground).as_mut().ok_or(Failure::Stale)?.stage)
    }

    /// Undoes whatever tasks have done.
    pub fn lay_out(&self) -> Result<(), Failure> {
        self.on_stage(|stage| self.fill(stage).map_err(broken))
    }

    /// What the last task has changed, beside its `logs`.
    pub fn changes(&self, logs: &[PathBuf]) -> Result<Vec<Change>, Failure> {
        let Layout { returned, limits, .. } = self.layout();
        let roots: Vec<_> = returned.iter().map(|root| root.as_path().to_owned()).collect();
        let is_log = |path: &Path| logs.iter().any(|log| log == path);
        let explain = |error| match error {
            BundleError::TooLarge { .. } | BundleError::TooMany { .. } => {
                Failure::NoRoom(error.to_string())
            }
            _ => Failure::Files(error.to_string()),
        };
        self.on_stage(|stage| stage.changes(&roots, *limits, &is_log).map_err(explain))
    }

    fn furnish(&self, mut ground: Ground) -> Result<Ground, Failure> {
        self.fill(&mut ground.stage).map(|()| ground).map_err(broken)
    }

    fn fill(&self, stage: &mut Stage) -> Result<(), BundleError> {
        let content = self.remote.store.of(self.owner);
        stage.lay_out(&self.files.manifest, |entry: &Entry| {
            let opened = entry.kind.file().map(|file| content.open(file.hash)).transpose();
            opened.map_err(io::Error::other)?.flatten().ok_or(io::ErrorKind::NotFound.into())
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Some(ground) = lock(&self.ground).take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        match self.spare_for {
            Some(job) => self.remote.grounds.clone().keep(job, ground),
            None => drop(runtime.spawn_blocking(|| drop(ground))),
        }
    }
}
