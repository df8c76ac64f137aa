//! The sources of `guest-sdk`, as they were when wasq was built.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::store::write_file;

const C_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/c.rs"));
const RUST_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/rust.rs"));

/// The folders of headers that programs include, in the order that they are searched.
pub(crate) const HEADERS: [&str; 2] = ["include/", "libc/include/"];

/// The files of `guest-sdk/c` whose paths start with one of `starts`.
pub(crate) fn files(starts: &[&str]) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    C_FILES.iter().copied().filter(|(path, _)| starts.iter().any(|start| path.starts_with(start)))
}

pub(crate) fn hash(starts: &[&str]) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    for (path, content) in files(starts) {
        hasher.update(format!("{path} {}\n", content.len()).as_bytes()).update(content);
    }
    hasher
}

pub(crate) fn unpack(starts: &[&str], folder: &Path) -> Result<()> {
    files(starts).try_for_each(|(path, content)| write_file(&folder.join(path), content))
}

/// Writes the `wasq-guest` crate's source into `folder`, and gives its root file.
pub fn unpack_guest_crate(folder: &Path) -> Result<PathBuf> {
    RUST_FILES.iter().try_for_each(|(path, content)| write_file(&folder.join(path), content))?;
    Ok(folder.join("lib.rs"))
}
