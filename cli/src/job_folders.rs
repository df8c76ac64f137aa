//! Which of the user's folders a job may be given.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wasq_task::{Environment, Grant, Home, OsText, Program};
use wasq_toolchain::{FOLDER_VARIABLE, Store};

use crate::failure::Failure;
use crate::links::{self, Resolved};
use crate::places;

pub fn work_dir() -> Result<PathBuf, Failure> {
    std::env::current_dir().map_err(|error| {
        Failure::new(
            format_args!("cannot tell the working folder: {error}"),
            "cd to one that exists",
        )
    })
}

/// What a sandbox makes for itself, and the host's version of which would undo it.
pub fn is_the_systems(path: &Path) -> bool {
    let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
    path.parent().is_none() || path.starts_with("/proc") || path.starts_with("/sys") || is_device
}

pub fn parse_grant(text: OsString) -> Result<Grant, String> {
    let (path, writable) = match text.as_bytes() {
        [path @ .., b':', b'r', b'o'] => (path, false),
        [path @ .., b':', b'r', b'w'] | path => (path, true),
    };
    let resolved =
        Resolved::of(OsStr::from_bytes(path).as_ref()).map_err(|error| error.to_string())?;
    if let Some(cause) = resolved.objection() {
        return Err(format!("{cause}; {}", links::HINT));
    }
    let path = resolved.path;
    if !path.metadata().map_err(|error| error.to_string())?.is_dir() {
        return Err("not a folder; grant the folder that holds it".into());
    }
    if is_the_systems(&path) {
        return Err("this would undo the sandbox; use --sandbox account instead".into());
    }
    Ok(Grant { path: path.into(), writable })
}

pub fn is_state(path: &Path) -> bool {
    let states = places::all_homes().into_iter().filter_map(|home| home.state.canonicalize().ok());
    states.map(|state| Home::at(&state)).any(|home| {
        path == home.state || home.inner_folders().iter().any(|part| path.starts_with(part))
    })
}

/// Why a `strict` job may not have the real working folder, if it may not.
///
/// One that holds the home folder is given only as far as a grant covers it, which is then added
/// to `grants` for the working folder itself.
pub fn guard(
    work_dir: &Path,
    home_folders: &[PathBuf],
    grants: &mut Vec<Grant>,
) -> Result<Option<&'static str>, Failure> {
    if let Some(Grant { path, .. }) = grants.iter().find(|grant| is_state(grant.path.as_path())) {
        let cause = format!("{path} is wasq's own state, which no job may see");
        return Err(Failure::new(cause, "keep the job's files in another folder"));
    }
    if is_state(work_dir) {
        return Ok(Some("is wasq's own state"));
    }
    if is_the_systems(work_dir) {
        return Ok(Some("belongs to the system"));
    }
    if !home_folders.iter().any(|home| home.starts_with(work_dir)) {
        return Ok(None);
    }
    let covering = grants.iter().filter(|grant| work_dir.starts_with(grant.path.as_path()));
    let Some(&Grant { writable, .. }) = covering.max_by_key(|grant| grant.path.len()) else {
        return Ok(Some("is or holds your home folder"));
    };
    grants.push(Grant { path: OsText::from(work_dir), writable });
    Ok(None)
}

/// Shows the user's C toolchain, read-only, to a native job, which may call `mpicc`, and to any job
/// that could otherwise change it.
pub fn share_toolchain(
    program: Program,
    work_dir: Option<&Path>,
    grants: &mut Vec<Grant>,
    env: &mut Environment,
) {
    let Ok(toolchain) = Store::personal().folder().canonicalize() else { return };
    let writable = grants.iter().filter(|grant| grant.writable).map(|grant| grant.path.as_path());
    let is_exposed = writable.chain(work_dir).any(|folder| toolchain.starts_with(folder));
    if is_exposed || !matches!(program, Program::Wasm(_)) {
        env.insert(FOLDER_VARIABLE.into(), (&toolchain).into());
        grants.push(Grant { path: toolchain.into(), writable: false });
    }
}
