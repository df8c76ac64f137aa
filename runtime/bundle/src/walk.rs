//! Finding what lies under some paths, without reading any file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, OFlags};

use crate::error::at;
use crate::ignoring::Rules;
use crate::stamp::{Stamp, folder_mode};
use crate::tree::Tree;
use crate::{BundleError, Kind};

/// What is at a path, with a file not hashed yet.
pub(crate) enum Found {
    File(Stamp),
    Other(Kind),
}

/// Whose files are walked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ground {
    /// The user's, which others may be changing. What cannot be read is passed over.
    Original { honours_ignore_files: bool },
    /// A stage's, where nothing may be missed. What the job has locked itself out of is unlocked.
    Stage,
}

pub(crate) struct Walk<'a> {
    pub tree: &'a Tree,
    pub ground: Ground,
    pub skip: &'a dyn Fn(&Path) -> bool,
    pub most_entries: usize,
}

#[derive(Default)]
struct Seen {
    all: BTreeMap<PathBuf, Found>,
    /// The folders that have yet to be read, with the rules from above them.
    unlisted: Vec<(PathBuf, Rules)>,
}

impl Seen {
    fn add(&mut self, path: PathBuf, found: Found, rules: &Rules) {
        if found.is_folder() {
            self.unlisted.push((path.clone(), rules.clone()));
        }
        self.all.insert(path, found);
    }
}

impl Walk<'_> {
    /// A root is taken whatever the rules above it say.
    pub(crate) fn run(&self, roots: &[PathBuf]) -> Result<BTreeMap<PathBuf, Found>, BundleError> {
        let mut seen = Seen::default();
        let mut roots: Vec<_> = roots.iter().collect();
        roots.sort();
        for root in roots {
            if seen.all.contains_key(root) {
                continue;
            }
            match self.look(root).map_err(at(root))? {
                Some(found) => seen.add(root.clone(), found, &Rules::default()),
                None => {
                    return Err(at(root)(io::Error::other("it is neither a file nor a folder")));
                }
            }
            while let Some((folder, rules)) = seen.unlisted.pop() {
                match self.list(&folder, rules, &mut seen) {
                    Err(BundleError::Io { path, cause })
                        if path.as_path() == folder && folder != *root && self.excuses(&cause) => {}
                    other => other?,
                }
            }
        }
        Ok(seen.all)
    }

    fn list(&self, folder: &Path, mut rules: Rules, seen: &mut Seen) -> Result<(), BundleError> {
        let handle = self.tree.open(folder, OFlags::RDONLY | OFlags::DIRECTORY);
        let names = Dir::new(handle.map_err(at(folder))?).map_err(at(folder))?;
        if self.ground == (Ground::Original { honours_ignore_files: true }) {
            rules.enter(self.tree, folder)?;
        }
        for name in names {
            let name = name.map_err(at(folder))?;
            let name = OsStr::from_bytes(name.file_name().to_bytes());
            let path = folder.join(name);
            if name == "." || name == ".." || (self.skip)(&path) {
                continue;
            }
            let found = match self.look(&path) {
                Err(cause) if self.excuses(&cause) => None,
                other => other.map_err(at(&path))?,
            };
            if let Some(found) = found.filter(|found| !rules.ignores(&path, found.is_folder())) {
                seen.add(path, found, &rules);
            }
            if seen.all.len() > self.most_entries {
                return Err(BundleError::TooMany {
                    limit: self.most_entries,
                    folder: folder.into(),
                });
            }
        }
        Ok(())
    }

    fn look(&self, path: &Path) -> io::Result<Option<Found>> {
        let (handle, mut found) = self.tree.look(path)?;
        if found.is_symlink() {
            let target = rustix::fs::readlinkat(&handle, "", Vec::new())?;
            let target = OsStr::from_bytes(target.as_bytes()).into();
            return Ok(Some(Found::Other(Kind::Link { target })));
        }
        if !found.is_dir() && !found.is_file() {
            return Ok(None);
        }
        let needed = if found.is_dir() { 0o700 } else { 0o400 };
        let is_locked = found.mode() & needed != needed;
        if self.ground == Ground::Stage && is_locked && !rustix::process::geteuid().is_root() {
            let (parent, name) = self.tree.parent(path)?;
            rustix::fs::chmodat(parent, name, (found.mode() | needed).into(), AtFlags::empty())?;
            found = handle.metadata()?;
        }
        Ok(Some(if found.is_dir() {
            Found::Other(Kind::Folder { mode: folder_mode(found.mode()) })
        } else {
            Found::File(Stamp::of(&found))
        }))
    }

    fn excuses(&self, cause: &io::Error) -> bool {
        self.ground != Ground::Stage && is_out_of_reach(cause)
    }
}

/// Whether a job that ran in place could not have read it either.
pub(crate) fn is_out_of_reach(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
}

impl Found {
    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Other(kind) if kind.is_folder())
    }

    pub(crate) fn bytes(&self) -> u64 {
        match self {
            Self::File(stamp) => stamp.bytes,
            Self::Other(_) => 0,
        }
    }
}
