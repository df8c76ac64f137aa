//! Sets of files: in memory, in a message and in a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use wasq_bundle::{Tree, is_plain};
use wasq_lab::Files;

/// Files with their bytes, where [`Files`] would serialise only their hashes.
#[derive(Default, Serialize, Deserialize)]
pub struct Packed(pub BTreeMap<String, ByteBuf>);

impl Packed {
    pub fn of(files: &Files) -> Self {
        Self(files.iter().map(|(name, data)| (name.clone(), data.to_vec().into())).collect())
    }

    pub fn unpack(&self) -> Files {
        self.0.iter().map(|(name, bytes)| (name.clone(), bytes.as_slice().into())).collect()
    }
}

/// `lower` without whatever is in the way of `upper`, and then `upper`.
pub fn overlaid(lower: &Files, upper: &Files) -> Files {
    let clash = |one: &str, other: &str| Path::new(one).starts_with(other);
    let is_free = |name: &str| !upper.keys().any(|it| clash(it, name) || clash(name, it));
    let all = lower.iter().filter(|(name, _)| is_free(name)).chain(upper);
    all.map(|(name, data)| (name.clone(), data.clone())).collect()
}

/// Writes new files under `folder`. Scripts and native programs can be executed.
pub fn lay_out(folder: &Path, files: &Files) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (name, data) in files {
        // A build chose some of these names.
        if !is_plain(Path::new(&format!("/{name}"))) {
            return Err(io::Error::other(format!("{name:.80?} is no name inside a folder")));
        }
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let is_program = data.starts_with(b"#!") || data.starts_with(b"\x7fELF");
        let mode = if is_program { 0o777 } else { 0o666 };
        File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(data)?;
    }
    Ok(())
}

/// The start of what a job left at `name`, if that is a plain file that no link leads to.
pub fn collect(folder: &Path, name: &str, most_bytes: u64) -> Option<Vec<u8>> {
    let file = Tree::at(folder).ok()?.open_file(&Path::new("/").join(name)).ok()?;
    let mut bytes = Vec::new();
    file.take(most_bytes).read_to_end(&mut bytes).ok().map(|_| bytes)
}
