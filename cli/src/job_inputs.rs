//! What `--input` declares.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use wasq_task::{Grant, Launch, OsText, Profile};

use crate::failure::Failure;
use crate::job_folders::{is_state, is_the_systems};
use crate::links::{self, Resolved};

#[derive(Clone)]
pub struct Input {
    path: PathBuf,
    /// The job will name it as the user did, so it needs these too.
    links: Vec<PathBuf>,
}

pub fn parse_input(text: OsString) -> Result<Input, String> {
    let resolved = Resolved::of(text.as_ref()).map_err(|error| error.to_string())?;
    if let Some(cause) = resolved.objection() {
        return Err(format!("{cause}; {}", links::HINT));
    }
    let path = resolved.path;
    let found = path.metadata().map_err(|error| error.to_string())?;
    if is_the_systems(&path) || !(found.is_file() || found.is_dir()) {
        return Err("an input must be a plain file or a folder, and not the system's".into());
    }
    if is_state(&path) {
        return Err("this is wasq's own state, which no job may see".into());
    }
    rustix::fs::access(&path, Access::READ_OK).map_err(|error| error.to_string())?;
    Ok(Input { path, links: links::on_the_way(text.as_ref()).map_err(|error| error.to_string())? })
}

/// Completes a launch whose folders are settled. `granted` are those that the user named.
pub fn add_inputs(launch: &mut Launch, inputs: &[Input], granted: &[Grant]) -> Result<(), Failure> {
    let links = inputs.iter().flat_map(|input| &input.links).filter(|link| is_given(launch, link));
    let paths = inputs.iter().map(|input| &input.path).chain(links).map(PathBuf::as_path);
    // A folder that may only be read is of no use empty.
    let read_only = granted.iter().filter(|grant| launch.cache && !grant.writable);
    let mut paths: Vec<&Path> = paths.chain(read_only.map(|grant| grant.path.as_path())).collect();
    paths.sort();
    // One that lies in another stays, since an ignore file there may leave it out.
    paths.dedup();
    launch.inputs = paths.iter().map(OsText::from).collect();

    for path in paths {
        if launch.profile != Profile::Strict || is_given(launch, path) {
            continue;
        }
        if path.is_dir() {
            launch.grants.push(Grant { path: path.into(), writable: false });
        } else if launch.repeat.is_some() {
            let path = OsText::from(path);
            let cause = format!("the input {path} is outside the folders of a reproducible job");
            return Err(Failure::new(cause, "grant its folder with --dir FOLDER:ro"));
        }
    }
    Ok(())
}

fn is_given(launch: &Launch, path: &Path) -> bool {
    let work_dir = (!launch.hide_work_dir).then_some(&launch.work_dir);
    let mut folders = launch.grants.iter().map(|grant| &grant.path).chain(work_dir);
    folders.any(|folder| path.starts_with(folder.as_path()))
}
