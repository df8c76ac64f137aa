//! A wasm job's folders where namespaces are denied, and so nothing can be mounted or covered.

use std::path::Path;

use tempfile::TempDir;
use wasq_sandbox::{Access, View};
use wasq_wasm::Folder;

use super::inside::Folders;
use crate::TaskError;
use crate::brief::JobFiles;
use crate::setting::{Setting, TMP};

/// Real folders that stand in for the mounts. Dropping this removes them.
#[derive(Default)]
pub(super) struct StandIns {
    scratch: Vec<TempDir>,
    _files: Option<TempDir>,
}

impl StandIns {
    /// Points the private ones of `folders` at new folders, which are empty or hold `files`, and the
    /// others at the job's stage.
    pub(super) fn put_into(
        setting: &Setting,
        folders: &mut Folders,
        files: &JobFiles,
    ) -> Result<Self, TaskError> {
        if let Some(input) = setting.lone_inputs().first() {
            return Err(TaskError::LoneInput { path: (*input).into() });
        }
        for folder in folders.others.iter_mut().chain([&mut folders.work_dir]) {
            folder.host = setting.real_path(&folder.host);
        }
        let replace = |folder: &mut Folder| {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let make =
                || tempfile::Builder::new().prefix("wasq-").permissions(private).tempdir_in(TMP);
            let stand_in = setting.identity.act(make)??;
            stand_in.path().clone_into(&mut folder.host);
            Ok::<_, TaskError>(stand_in)
        };
        let tmp = folders.others.first_mut().filter(|_| setting.is_strict());
        let work_dir = setting.job.launch.hide_work_dir.then_some(&mut folders.work_dir);
        let scratch = tmp.into_iter().chain(work_dir).map(replace).collect::<Result<_, _>>()?;
        let for_files = files.folder().and(folders.others.last_mut()).map(replace).transpose()?;
        for (path, text) in for_files.iter().flat_map(|folder| files.under(folder.path())) {
            setting.identity.act(|| std::fs::write(path, text))??;
        }
        Ok(Self { scratch, _files: for_files })
    }

    pub(super) fn are_used(&self) -> bool {
        let is_empty = |path| std::fs::read_dir(path).is_ok_and(|mut all| all.next().is_none());
        !self.scratch.iter().map(TempDir::path).all(is_empty)
    }
}

/// What Landlock is to allow.
///
/// # Errors
/// Refuses a `strict` job whose folders hold something that only a mount could protect.
pub(super) fn view(setting: &Setting, folders: &Folders) -> Result<View<'static>, TaskError> {
    let mut view = View::new(setting.job.launch.profile);
    if !setting.is_strict() {
        return Ok(view);
    }
    let state = setting.state_folders();
    let all = || [&folders.work_dir].into_iter().chain(&folders.others);
    for folder in all() {
        let read_only = all().filter(|other| folder.writable && !other.writable);
        let mut protected = state.iter().chain(read_only.map(|other| &other.host));
        let is_inside = |inner: &Path| inner.starts_with(&folder.host);
        if let Some(inner) = protected.find(|inner| is_inside(inner)) {
            return Err(TaskError::CannotHide {
                folder: (&folder.host).into(),
                inner: inner.into(),
            });
        }
        view.show(&folder.host, if folder.writable { Access::ReadWrite } else { Access::ReadOnly });
    }
    Ok(view)
}
