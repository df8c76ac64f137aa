//! Where things are, for the user who typed the command.

use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};
use wasq_sandbox::Cgroups;
use wasq_supervisor::Host;
use wasq_task::Home;

use crate::failure::Failure;

/// Where this exists, an administrator has set wasq up for the whole machine.
pub const SITE_FOLDER: &str = "/etc/wasq";

/// The instance that `WASQ_HOME` names.
pub fn named_home() -> Option<Home> {
    let folder = std::path::absolute(std::env::var_os("WASQ_HOME")?).ok()?;
    Some(Home::at(&folder))
}

/// The instance of this account.
pub fn personal_home() -> Result<Home, Failure> {
    let xdg =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let home = xdg.map(|state| Home::at(&state.join("wasq")));
    home.or_else(|| std::env::home_dir().map(|folder| Home::personal(&folder))).ok_or_else(|| {
        Failure::new(
            "this account has no home folder",
            "set WASQ_HOME to a folder for wasq's state",
        )
    })
}

/// Whether the caller may keep things in `home`: it is theirs, or nobody's yet.
pub fn is_own(home: &Home) -> bool {
    home.state.metadata().map_or(true, |folder| folder.uid() == geteuid().as_raw())
}

/// The caller's home folder, by `HOME` and by the user database, which need not agree.
pub fn home_folders() -> Vec<PathBuf> {
    let listed = User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
    let named = std::env::var_os("HOME").map(PathBuf::from);
    named.into_iter().chain(listed).filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// Every instance that this caller could mean.
pub fn all_homes() -> Vec<Home> {
    named_home().into_iter().chain(personal_home().ok()).chain([Home::system()]).collect()
}

/// Makes a state folder, closed to others until a controller decides otherwise.
pub fn create_state(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// This machine, for a supervisor of the instance `home`.
pub fn host(home: Home) -> Result<Host, Failure> {
    let mut executable = std::env::current_exe()?;
    // After an upgrade the kernel adds this to the name, and the new binary is at the old one.
    if let Some(name) = executable.as_os_str().as_bytes().strip_suffix(b" (deleted)") {
        executable = OsStr::from_bytes(name).into();
    }
    Ok(Host {
        home,
        other_homes: all_homes(),
        executable,
        report: None,
        cgroups: Cgroups::discover(),
    })
}

/// This machine, for a command that supervises a job itself.
pub fn own_host() -> Result<Host, Failure> {
    let home = named_home().filter(is_own).map_or_else(personal_home, Ok)?;
    // It must exist to be hidden. If it cannot be made, a job cannot make it either.
    let _ = create_state(&home.state);
    let host = host(home)?;
    if let Some(cgroups) = &host.cgroups {
        cgroups.sweep();
    }
    Ok(host)
}

/// Whether this account is only a user of an instance that an administrator has set up.
pub fn is_users_site() -> bool {
    !geteuid().is_root() && named_home().is_none() && Path::new(SITE_FOLDER).exists()
}
