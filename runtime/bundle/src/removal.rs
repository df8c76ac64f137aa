//! Removing whatever a job has left, however deep it is nested and whatever its modes.

use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags};
use rustix::io::Errno;

/// Removes the folder at `path` with all that it holds. Nothing may be writing there.
///
/// Each inner folder is moved up to the top before it is emptied, so this needs no stack and only
/// two descriptors.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let top = match rustix::fs::openat(CWD, path, flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(()),
        other => other?,
    };
    let mut folders = remove_files(&top)?;
    while let Some(name) = folders.pop() {
        let folder = rustix::fs::openat(&top, &name, flags, Mode::empty())?;
        for inner in remove_files(&folder)? {
            let moved = CString::new(format!("{:032x}", fastrand::u128(..)))?;
            rustix::fs::renameat(&folder, &inner, &top, &moved)?;
            folders.push(moved);
        }
        rustix::fs::unlinkat(&top, &name, AtFlags::REMOVEDIR)?;
    }
    std::fs::remove_dir(path)
}

/// Gives the names of the folders that are left, unlocked.
fn remove_files(folder: &OwnedFd) -> io::Result<Vec<CString>> {
    let mut folders = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        match rustix::fs::unlinkat(folder, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(Errno::ISDIR) => {
                // Root needs no unlocking, and this call would follow a link.
                if !rustix::process::geteuid().is_root() {
                    rustix::fs::chmodat(folder, name, Mode::RWXU, AtFlags::empty())?;
                }
                folders.push(name.to_owned());
            }
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(folders)
}
