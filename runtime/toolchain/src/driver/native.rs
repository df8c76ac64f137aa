//! Finds the machine's own commands behind wasq's of the same name: its compiler and its `mpirun`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Language;
use crate::error::{Error, Result};

/// A script that stands in for a command is no longer than this.
const SHIM_BYTES: u64 = 512;

/// The real `mpicc` or `mpicxx` on the PATH, or else the plain compiler.
pub fn native_command(language: Language) -> Result<Command> {
    let names = match language {
        Language::C => ["mpicc", "cc", "gcc", "clang"],
        Language::Cxx => ["mpicxx", "c++", "g++", "clang++"],
    };
    let found = names.into_iter().find_map(system_command);
    let missing =
        || Error::Usage(format!("--native found none of {} on the PATH", names.join(", ")));
    found.map(Command::new).ok_or_else(missing)
}

/// The first program called `name` on the PATH that is not wasq under another name.
pub fn system_command(name: &str) -> Option<PathBuf> {
    first_on(&std::env::var_os("PATH")?, name)
}

fn first_on(path: &OsStr, name: &str) -> Option<PathBuf> {
    let mut candidates = std::env::split_paths(path).map(|folder| folder.join(name));
    candidates.find(|found| is_executable(found) && !is_shim(found))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Whether it leads back to this wasq or to another.
fn is_shim(path: &Path) -> bool {
    let Ok(target) = path.canonicalize() else { return true };
    let mut head = Vec::new();
    let read = File::open(&target).and_then(|file| file.take(SHIM_BYTES).read_to_end(&mut head));
    let is_script = read.is_ok() && head.starts_with(b"#!");
    // A hard link or a mount gives this binary another path.
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    target.ends_with("wasq")
        || identity(&target) == identity(Path::new("/proc/self/exe"))
        || is_script && head.windows(4).any(|word| word == b"wasq")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_kind_of_shim_is_passed_over() {
        let top = tempfile::tempdir().unwrap();
        let folders = ["this", "another", "script", "broken", "data", "real"];
        let folders = folders.map(|name| top.path().join(name));
        let [this, another, script, broken, data, real] = folders.clone().map(|folder| {
            std::fs::create_dir(&folder).unwrap();
            folder.join("mpirun")
        });
        let write = |path: &Path, text: &str, mode| {
            std::fs::write(path, text).unwrap();
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
        };
        symlink(std::env::current_exe().unwrap(), this).unwrap();
        write(&top.path().join("wasq"), "another version", 0o755);
        symlink("../wasq", another).unwrap();
        write(&script, "#!/bin/sh\nexec wasq mpirun \"$@\"\n", 0o755);
        symlink("nowhere", broken).unwrap();
        write(&data, "not executable", 0o644);

        let path = std::env::join_paths(folders).unwrap();
        assert_eq!(first_on(&path, "mpirun"), None);
        write(&real, "#!/bin/sh\nexec orterun \"$@\"\n", 0o755);
        assert_eq!(first_on(&path, "mpirun"), Some(real));
    }
}
