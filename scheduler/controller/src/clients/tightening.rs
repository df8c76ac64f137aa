//! Readying a job that was captured for `account`, in case its queue makes it `strict`.
//!
//! A `strict` job gets its working folder and nothing else of the account's. The command line
//! withholds a working folder that would undo that, but only from a job that asks to be `strict`.
//! So that is decided here for all others, and takes effect only if the job turns out `strict`.

use std::io;
use std::path::{Path, PathBuf};

use wasq_task::{Account, Home, Launch};

use super::logs::as_account;

/// Whether the working folder must be kept from `launch` if it runs `strict`.
pub fn must_hide_work_dir(
    launch: &Launch,
    account: Account,
    home_folder: Option<&Path>,
    instance: &Home,
) -> io::Result<bool> {
    let work_dir = launch.work_dir.as_path();
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let named_home = launch.env.get(&"HOME".into()).map(|home| home.as_path());
    // The answer would otherwise tell the submitter where a link in a closed folder leads.
    let homes = home_folder.into_iter().chain(named_home);
    let homes: Vec<PathBuf> = as_account(account, || Ok(homes.map(resolved).collect()))?;
    let is_granted = launch.grants.iter().any(|grant| grant.path.as_path() == work_dir);
    let state: Vec<PathBuf> = instance.inner_folders().iter().map(|part| resolved(part)).collect();
    let is_device = work_dir.starts_with("/dev") && !work_dir.starts_with("/dev/shm");
    Ok((!is_granted && homes.iter().any(|home| home.starts_with(work_dir)))
        || work_dir == resolved(&instance.state)
        || state.iter().any(|part| work_dir.starts_with(part))
        || work_dir.parent().is_none()
        || is_device
        || ["/proc", "/sys"].iter().any(|system| work_dir.starts_with(system)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use rustix::process::geteuid;
    use wasq_task::Program;

    use super::*;

    fn account(uid: u32) -> Account {
        Account { uid, gid: uid }
    }

    #[test]
    fn a_home_is_resolved_with_the_accounts_rights() {
        let closed = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&closed, PermissionsExt::from_mode(0o700)).unwrap();
        symlink("/usr", closed.path().join("link")).unwrap();
        let mut launch = Launch::new(Program::Binary, "/bin/true", "/usr");
        launch.env.insert("HOME".into(), closed.path().join("link").into());
        let state = Home::at("/state".as_ref());
        let hidden = |uid| must_hide_work_dir(&launch, account(uid), None, &state).unwrap();
        assert!(hidden(geteuid().as_raw()));
        // Only root can act as another account.
        assert!(!geteuid().is_root() || !hidden(61_001));
    }

    #[test]
    fn a_folder_that_holds_a_home_or_belongs_to_wasq_or_the_system_is_hidden() {
        let hidden = |work_dir: &str| {
            let mut launch = Launch::new(Program::Binary, "/bin/true", work_dir);
            launch.env.insert("HOME".into(), "/elsewhere/ada".into());
            let (home, state) = (Some("/people/ada".as_ref()), Home::at("/state".as_ref()));
            must_hide_work_dir(&launch, account(geteuid().as_raw()), home, &state).unwrap()
        };
        for folder in
            ["/people/ada", "/people", "/elsewhere", "/", "/proc/1", "/state", "/state/db"]
        {
            assert!(hidden(folder), "{folder}");
        }
        for folder in ["/people/ada/lab", "/people/adam", "/dev/shm/x"] {
            assert!(!hidden(folder), "{folder}");
        }
    }
}
