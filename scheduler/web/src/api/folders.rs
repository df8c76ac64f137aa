//! The working folders of the jobs that the API takes.
//!
//! Each belongs to its account, and all that is inside is read, written and removed with that account's
//! rights. The folder that holds them is the controller's, so an account cannot swap its own for a link.
//! Beside each lies a mark that names its job, and is touched for as long as that has not ended.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use axum::body::Bytes;
use wasq_bundle::tree_bytes;
use wasq_controller::{Portal, Storage, as_account};
use wasq_core::JobId;
use wasq_protocol::{JobView, Refusal};
use wasq_task::{Account, OsText};

use crate::{App, Problem, Viewer};

const PREFIX: &str = "job-";
const MARK: &str = "id";
/// What an empty mark stands for: the job is being submitted, or the controller died meanwhile.
const UNSETTLED: JobId = JobId(0);
const LEAST_KEPT_UNSETTLED: Duration = Duration::from_secs(3600);
const SWEEP_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

/// No job can see the state folder, so by default it lies beside that.
pub fn top_folder(portal: &Portal) -> PathBuf {
    portal.site().web.folder.clone().unwrap_or_else(|| {
        let mut name = portal.home().state.components().as_path().as_os_str().to_owned();
        name.push("-jobs");
        name.into()
    })
}

/// Its real path, if it is ours alone to change.
fn checked(top: &Path) -> io::Result<PathBuf> {
    let (real, own) = (top.canonicalize()?, rustix::process::geteuid().as_raw());
    let (named, found) = (top.symlink_metadata()?, real.metadata()?);
    if ![own, 0].contains(&named.uid()) || found.uid() != own || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it must belong to the controller's account alone"));
    }
    Ok(real)
}

pub struct JobFolder(PathBuf);

impl JobFolder {
    pub async fn make(viewer: &Viewer) -> Result<Self, Problem> {
        let (account, top) = (viewer.session.writer()?, top_folder(&viewer.app.portal));
        let shown = OsText::from(&top);
        let make = move || -> io::Result<_> {
            match DirBuilder::new().mode(0o700).create(&top) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => {
                    made.and_then(|()| fs::set_permissions(&top, Permissions::from_mode(0o711)))?
                }
            }
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).rand_bytes(12).permissions(Permissions::from_mode(0o700));
            let folder = builder.tempdir_in(checked(&top)?)?;
            if account.uid != rustix::process::geteuid().as_raw() {
                lchown(&folder, Some(account.uid), Some(account.gid))?;
            }
            let folder = Self(folder.keep());
            File::create_new(folder.mark())?.sync_all().map(|()| folder)
        };
        let failure =
            |cause| Problem::internal(format_args!("cannot make a folder in {shown}: {cause}"));
        viewer.session.blocking(make).await?.map_err(failure)
    }

    /// That of a job which came through the API. A token reaches no other folder of its account's.
    pub async fn of(viewer: &Viewer, view: &JobView) -> Result<Self, Problem> {
        let id = view.job.id;
        let private = view.private.as_ref().ok_or(Refusal::NotOwner { id })?;
        let folder = Self(private.payload.launch.work_dir.as_path().to_owned());
        let (top, owner) = (top_folder(&viewer.app.portal), view.job.owner.uid);
        let is_ours = move || {
            let is_inside = checked(&top).is_ok_and(|top| folder.0.parent() == Some(&top));
            let is_marked = is_inside && folder.job().is_some();
            let is_owners = is_marked && folder.owner().is_ok_and(|it| it.uid == owner);
            is_owners.then_some(folder)
        };
        viewer.session.blocking(is_ours).await?.ok_or_else(|| {
            Problem::not_found(format_args!(
                "job {id} has no files here: it did not come through the API, or they were removed"
            ))
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub async fn fill(
        &self,
        viewer: &Viewer,
        files: BTreeMap<PathBuf, Bytes>,
    ) -> Result<(), Problem> {
        let folder = self.0.clone();
        let write = move || {
            for (path, bytes) in files {
                let path = folder.join(path);
                DirBuilder::new()
                    .recursive(true)
                    .mode(0o700)
                    .create(path.parent().unwrap_or(&folder))?;
                let mut file =
                    File::options().write(true).create_new(true).mode(0o600).open(path)?;
                file.write_all(&bytes)?;
                // The job is durable once it is accepted, so its inputs must be too.
                file.sync_all()?;
            }
            Ok(())
        };
        let failure = |cause| Problem::internal(format_args!("cannot store the inputs: {cause}"));
        viewer.session.as_itself(write).await?.map_err(failure)
    }

    /// Marks it as that of `job`, or removes it if none was accepted.
    pub async fn settle(self, viewer: &Viewer, job: Option<JobId>) {
        let settle = move || match job {
            Some(job) => fs::write(self.mark(), job.to_string()),
            None => self.remove(),
        };
        if let Ok(Err(cause)) = viewer.session.blocking(settle).await {
            tracing::warn!(%cause, "cannot mark or remove the folder of a submission");
        }
    }

    pub fn remove(&self) -> io::Result<()> {
        // The account can empty it, and only the controller can then remove it.
        let emptied = as_account(self.owner()?, || fs::remove_dir_all(&self.0));
        emptied.or_else(|_| fs::remove_dir(&self.0))?;
        fs::remove_file(self.mark()).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        })
    }

    fn owner(&self) -> io::Result<Account> {
        self.0.symlink_metadata().map(|found| Account { uid: found.uid(), gid: found.gid() })
    }

    /// Its owner and what it takes.
    fn measure(&self) -> io::Result<(u32, u64)> {
        let owner = self.owner()?;
        as_account(owner, || Ok((owner.uid, tree_bytes(&self.0))))
    }

    fn mark(&self) -> PathBuf {
        self.0.with_extension(MARK)
    }

    fn job(&self) -> Option<JobId> {
        Some(fs::read_to_string(self.mark()).ok()?.parse().map_or(UNSETTLED, JobId))
    }

    fn sweep(&self, is_live: bool, keep: Duration) -> io::Result<()> {
        if is_live {
            return File::open(self.mark())?.set_modified(SystemTime::now());
        }
        let keep =
            if self.job() == Some(UNSETTLED) { keep.max(LEAST_KEPT_UNSETTLED) } else { keep };
        let touched = self.mark().metadata()?.modified()?;
        if touched.elapsed().is_ok_and(|age| age > keep) { self.remove() } else { Ok(()) }
    }
}

/// Only those with a mark, so nothing is ever removed that was not made here.
fn all_folders(top: &Path) -> io::Result<Vec<(JobFolder, JobId)>> {
    let entries = fs::read_dir(checked(top)?)?.flatten().filter(|entry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
    });
    let folders = entries.map(|entry| JobFolder(entry.path()));
    Ok(folders.filter_map(|folder| folder.job().map(|job| (folder, job))).collect())
}

/// Removes the folders whose jobs ended longer ago than the site keeps them, and counts the rest.
pub async fn sweep_folders(app: App) {
    loop {
        let (top, keep) = (top_folder(&app.portal), app.portal.site().web.keep_files);
        let pause = (keep / 2).clamp(SWEEP_PAUSES.0, SWEEP_PAUSES.1);
        let (began, count) = (Instant::now(), app.storage.begin_count());
        if let Ok(Ok(folders)) = tokio::task::spawn_blocking(move || all_folders(&top)).await {
            let Ok(catalogue) = app.catalogue.current(&app.portal).await else { return };
            let is_live = |(folder, job)| (folder, catalogue.is_live(job));
            let folders: Vec<(JobFolder, _)> = folders.into_iter().map(is_live).collect();
            drop(catalogue);
            let sweep = move || {
                let mut found = HashMap::<u32, u64>::new();
                for (folder, is_live) in folders {
                    if let Err(cause) = folder.sweep(is_live, keep.saturating_add(pause)) {
                        tracing::warn!(%cause, folder = %folder.0.display(), "cannot sweep");
                    }
                    if let Ok((uid, bytes)) = folder.measure() {
                        let sum = found.entry(uid).or_default();
                        *sum = sum.saturating_add(bytes);
                    }
                }
                found
            };
            if let Ok(found) = tokio::task::spawn_blocking(sweep).await {
                app.storage.end_count(&count, found);
            }
        }
        let (swept_at, rest) = (Instant::now(), began.elapsed() * Storage::PRESSED_SHARE);
        let due_after = || if app.storage.is_pressed() { rest.min(pause) } else { pause };
        while swept_at.elapsed() < due_after() && app.portal.site().web.keep_files == keep {
            tokio::time::sleep(SWEEP_PAUSES.0).await;
        }
    }
}
