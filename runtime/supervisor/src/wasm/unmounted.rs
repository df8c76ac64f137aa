//! A wasm job's folders where namespaces are denied, and so nothing can be mounted or covered.

use std::path::Path;

use tempfile::TempDir;
use wasq_sandbox::{Access, View};

use super::inside::Folders;
use crate::TaskError;
use crate::setting::{Setting, TMP};

/// Real folders that stand in for the scratch mounts. Dropping this removes them.
#[derive(Default)]
pub(super) struct StandIns(Vec<TempDir>);

impl StandIns {
    /// Points the private ones of `folders` at new, empty folders.
    pub(super) fn put_into(setting: &Setting, folders: &mut Folders) -> Result<Self, TaskError> {
        let mut made = Vec::new();
        let tmp = folders.others.first_mut().filter(|_| setting.is_strict());
        let work_dir = setting.job.launch.hide_work_dir.then_some(&mut folders.work_dir);
        for folder in tmp.into_iter().chain(work_dir) {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let make =
                || tempfile::Builder::new().prefix("wasq-").permissions(private).tempdir_in(TMP);
            let stand_in = setting.identity.act(make)??;
            stand_in.path().clone_into(&mut folder.host);
            made.push(stand_in);
        }
        Ok(Self(made))
    }

    pub(super) fn are_used(&self) -> bool {
        let is_empty = |path| std::fs::read_dir(path).is_ok_and(|mut all| all.next().is_none());
        !self.0.iter().map(TempDir::path).all(is_empty)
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
