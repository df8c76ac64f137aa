//! The user's own Rust toolchain.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::BuildError;

pub(super) const TARGET: &str = "wasm32-wasip1";

pub(super) struct Toolchain {
    pub sysroot: PathBuf,
}

impl Toolchain {
    pub(super) fn find() -> Result<Self, BuildError> {
        let no_rust = |cause: &dyn ToString| BuildError::NoRust { cause: cause.to_string() };
        // Asked at the root: in a project, its `rust-toolchain.toml` could name any program.
        let answer = Command::new("rustc").arg("--print=sysroot").current_dir("/").output();
        let answer = answer.map_err(|error| no_rust(&error))?;
        if !answer.status.success() {
            return Err(no_rust(&String::from_utf8_lossy(answer.stderr.trim_ascii())));
        }
        let sysroot = Path::new(OsStr::from_bytes(answer.stdout.trim_ascii_end()));
        let sysroot = sysroot.canonicalize().map_err(|error| no_rust(&error))?;
        if !sysroot.join("lib/rustlib").join(TARGET).is_dir() {
            return Err(BuildError::NoTarget { sysroot: sysroot.into() });
        }
        Ok(Self { sysroot })
    }

    /// The tool itself, not rustup's proxy for it.
    pub(super) fn tool(&self, name: &str) -> PathBuf {
        self.sysroot.join("bin").join(name)
    }
}
