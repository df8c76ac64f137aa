//! Finds the machine's own compiler, for `--native`.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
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
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let candidates = names.iter().flat_map(|name| folders.iter().map(move |at| at.join(name)));
    let found = candidates.filter(|path| is_executable(path)).find(|path| !is_shim(path));
    let missing =
        || Error::Usage(format!("--native found none of {} on the PATH", names.join(", ")));
    found.map(Command::new).ok_or_else(missing)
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
    target.ends_with("wasq")
        || std::env::current_exe().is_ok_and(|own| own == target)
        || is_script && head.windows(4).any(|word| word == b"wasq")
}
