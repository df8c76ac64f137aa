//! What a sandbox sees of the file system, as data.
//!
//! Every path is absolute, and unless it is staged it is the same inside and outside. A deeper entry
//! lies on top of a shallower one, and of two at one path the later lies on top.

mod mounts;
mod system;

use std::borrow::Cow;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use wasq_task::Profile;

pub(crate) use mounts::{build, detach_from_host};

/// What may be done with something of the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read and execute.
    ReadOnly,
    /// Whatever the account's rights allow.
    ReadWrite,
    /// Use a device, but not change its file.
    Device,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind<'a> {
    /// The host's file or folder, opened with the account's rights and following no link.
    Host(Access),
    /// A file or folder that wasq has laid out elsewhere. The account need not be able to reach it
    /// there, and no link is followed.
    Staged(PathBuf, Access),
    /// One of wasq's own files from elsewhere, read-only, whether or not the account can reach it.
    Own(PathBuf),
    /// An empty folder in memory that the payload may fill.
    Scratch {
        bytes: u64,
    },
    /// A read-only folder that holds nothing but the entries below it.
    Cover,
    Link(PathBuf),
    /// Links in the folder at this path, all to one target.
    Links {
        names: &'a [&'a str],
        target: &'a Path,
    },
    File {
        text: Cow<'a, [u8]>,
        mode: u32,
    },
    /// Another entry of this view, a second time. It is placed last.
    Alias(PathBuf),
    Socket(BorrowedFd<'a>),
    Proc,
    Terminals,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<'a> {
    pub path: PathBuf,
    pub kind: Kind<'a>,
}

/// The files of one sandbox.
#[derive(Clone, Debug)]
pub struct View<'a> {
    profile: Profile,
    entries: Vec<Entry<'a>>,
}

impl<'a> View<'a> {
    /// A `strict` view starts with nothing, and an `account` view with everything.
    pub fn new(profile: Profile) -> Self {
        Self { profile, entries: Vec::new() }
    }

    /// Shows a file or folder of the host's.
    pub fn show(&mut self, path: &Path, access: Access) {
        self.add(path, Kind::Host(access));
    }

    /// Shows at `path` what has been laid out for the job at `source`.
    pub fn show_staged(&mut self, path: &Path, source: &Path, access: Access) {
        self.add(path, Kind::Staged(source.to_owned(), access));
    }

    /// Adds an empty folder, held in memory, that takes up to `bytes`.
    pub fn scratch(&mut self, path: &Path, bytes: u64) {
        self.add(path, Kind::Scratch { bytes });
    }

    /// Hides a folder of the host's wherever what has been added so far would show it.
    pub fn hide(&mut self, path: &Path) {
        if self.access_to(path).is_some() {
            self.pin_parents(path);
            self.add(path, Kind::Cover);
        }
    }

    /// Keeps a `strict` payload from renaming the folders above `path`, and so from putting
    /// something else in its place. A mount point cannot be renamed.
    pub fn pin_parents(&mut self, path: &Path) {
        for parent in path.ancestors().skip(1) {
            let is_mounted = self.entries.iter().any(|entry| entry.path == parent);
            let is_writable = self.access_to(parent) == Some(Access::ReadWrite);
            if self.profile == Profile::Strict && is_writable && !is_mounted {
                self.show(parent, Access::ReadWrite);
            }
        }
    }

    /// Shows one of wasq's own files at `path`.
    pub fn provide(&mut self, path: &Path, source: &Path) {
        self.add(path, Kind::Own(source.to_owned()));
    }

    /// Adds symbolic links to `target` in a folder of this view's own making.
    pub fn links(&mut self, folder: &Path, names: &'a [&'a str], target: &'a Path) {
        self.add(folder, Kind::Links { names, target });
    }

    /// Adds a file with this text and these permission bits.
    pub fn file(&mut self, path: &Path, text: impl Into<Cow<'a, [u8]>>, mode: u32) {
        self.add(path, Kind::File { text: text.into(), mode });
    }

    /// Shows the entry at `original` at `path` too, on top of what is there.
    pub fn alias(&mut self, path: &Path, original: &Path) {
        self.add(path, Kind::Alias(original.to_owned()));
    }

    /// Binds `listener` at `path`. It is listening by the time the sandbox has started.
    pub fn socket(&mut self, path: &Path, listener: BorrowedFd<'a>) {
        self.add(path, Kind::Socket(listener));
    }

    /// How the host's `path` can be reached through this view, if at all.
    pub fn access_to(&self, path: &Path) -> Option<Access> {
        match self.kind_over(path) {
            Some(&Kind::Host(access)) => Some(access),
            Some(_) => None,
            None => (self.profile == Profile::Account).then_some(Access::ReadWrite),
        }
    }

    /// How the staged `path` can be reached through this view, if at all.
    pub fn access_to_staged(&self, path: &Path) -> Option<Access> {
        if let Some(&Kind::Staged(_, access)) = self.kind_over(path) { Some(access) } else { None }
    }

    fn kind_over(&self, path: &Path) -> Option<&Kind<'a>> {
        let above = self.entries.iter().filter(|entry| path.starts_with(&entry.path));
        above.max_by_key(|entry| entry.path.as_os_str().len()).map(|entry| &entry.kind)
    }

    fn add(&mut self, path: impl Into<PathBuf>, kind: Kind<'a>) {
        self.entries.push(Entry { path: path.into(), kind });
    }

    pub(crate) fn profile(&self) -> Profile {
        self.profile
    }

    /// Whether it is made for a native program.
    pub(crate) fn has_system(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry.kind, Kind::Proc))
    }

    pub(crate) fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    pub(crate) fn listener(&self) -> Option<BorrowedFd<'a>> {
        self.entries.iter().find_map(|entry| match entry.kind {
            Kind::Socket(listener) => Some(listener),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_entry_decides_access() {
        let mut view = View::new(Profile::Strict);
        view.show(Path::new("/w/data"), Access::ReadOnly);
        view.show(Path::new("/w"), Access::ReadWrite);
        view.hide(Path::new("/w/a/state"));
        let access = |path| view.access_to(Path::new(path));
        assert_eq!(access("/w/out"), Some(Access::ReadWrite));
        assert_eq!(access("/w/data/in"), Some(Access::ReadOnly));
        assert_eq!(access("/w/a/state/db"), None);
        assert_eq!(access("/work"), None);
    }
}
