//! Readying a job that was captured for `account`, in case its queue makes it `strict`.
//!
//! A `strict` job gets its working folder and nothing else of the account's. The command line
//! withholds a working folder that would undo that, but only from a job that asks to be `strict`.
//! So that is decided here for all others, and takes effect only if the job turns out `strict`.

use std::path::{Path, PathBuf};

use wasq_task::{Home, Launch};

/// Whether the working folder must be kept from `launch` if it runs `strict`.
pub fn must_hide_work_dir(launch: &Launch, home_folder: Option<&Path>, instance: &Home) -> bool {
    let work_dir = launch.work_dir.as_path();
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let named_home = launch.env.get(&"HOME".into()).map(|home| home.as_path());
    let mut homes = home_folder.into_iter().chain(named_home).map(resolved);
    let is_granted = launch.grants.iter().any(|grant| grant.path.as_path() == work_dir);
    let state: Vec<PathBuf> = instance.inner_folders().iter().map(|part| resolved(part)).collect();
    let is_device = work_dir.starts_with("/dev") && !work_dir.starts_with("/dev/shm");
    (!is_granted && homes.any(|home| home.starts_with(work_dir)))
        || work_dir == resolved(&instance.state)
        || state.iter().any(|part| work_dir.starts_with(part))
        || work_dir.parent().is_none()
        || is_device
        || ["/proc", "/sys"].iter().any(|system| work_dir.starts_with(system))
}

#[cfg(test)]
mod tests {
    use wasq_task::Program;

    use super::*;

    #[test]
    fn a_folder_that_holds_a_home_or_belongs_to_wasq_or_the_system_is_hidden() {
        let hidden = |work_dir: &str| {
            let mut launch = Launch::new(Program::Binary, "/bin/true", work_dir);
            launch.env.insert("HOME".into(), "/elsewhere/ada".into());
            must_hide_work_dir(&launch, Some("/people/ada".as_ref()), &Home::at("/state".as_ref()))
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
