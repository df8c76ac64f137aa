//! A folder that stands for `/`, on which a job works with copies.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Gid, OFlags, Uid};
use rustix::io::Errno;
use wasq_task::Account;

use crate::error::at;
use crate::stamp::{self, Stamp, folder_mode, has_passed};
use crate::tree::{Tree, copy_checked, is_plain};
use crate::walk::{Found, Ground, Walk};
use crate::{BundleError, Change, Entry, FileFacts, Kind, Limits, Manifest, remove_tree};

/// The mode of the folders above what is laid out.
const PASSAGE: u32 = 0o755;

/// A stage, and what was last seen on it. Dropping it removes the folder.
#[derive(Debug)]
pub struct Stage {
    folder: PathBuf,
    tree: Tree,
    owner: Option<Account>,
    known: BTreeMap<PathBuf, Known>,
}

#[derive(Debug)]
struct Known {
    kind: Kind,
    /// For a file that cannot be written to without getting another.
    stamp: Option<Stamp>,
}

impl Known {
    fn file(facts: FileFacts, stamp: Stamp) -> Self {
        Self { kind: Kind::File(facts), stamp: has_passed(stamp.modified).then_some(stamp) }
    }

    fn is_still(&self, found: &Found) -> bool {
        match found {
            Found::File(stamp) => self.stamp == Some(*stamp),
            Found::Other(kind) => self.kind == *kind,
        }
    }
}

impl Stage {
    /// Makes `folder`, which must not exist. It and all that is laid out belong to `owner`.
    pub fn create(folder: &Path, owner: Option<Account>) -> Result<Self, BundleError> {
        DirBuilder::new().mode(0o700).create(folder).map_err(at(folder))?;
        let tree = Tree::at(folder)?;
        let stage = Self { folder: folder.to_owned(), tree, owner, known: BTreeMap::new() };
        stage.hand_over(Path::new("/")).map_err(at(folder))?;
        Ok(stage)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes it hold `manifest` and nothing else. `open` gives the content of each file that is not
    /// there already, and is trusted. The job gets copies, so it cannot change the source.
    pub fn lay_out(
        &mut self,
        manifest: &Manifest,
        mut open: impl FnMut(&Entry) -> io::Result<File>,
    ) -> Result<(), BundleError> {
        self.fill(manifest, &mut |entry, _, mut target| {
            let copied = open(entry).and_then(|mut source| io::copy(&mut source, &mut target));
            copied.map(drop).map_err(at(entry.path.as_path()))
        })
    }

    /// Lays out `manifest` from the files that it was made of, and fails if one has changed since.
    pub fn snapshot(&mut self, source: &Tree, manifest: &Manifest) -> Result<(), BundleError> {
        self.fill(manifest, &mut |entry, facts, target| {
            let path = entry.path.as_path();
            copy_checked(source.open_file(path)?, target, path, facts)
        })
    }

    /// Makes a folder and those above it, where they are missing. That is no change.
    pub fn make_folder(&mut self, path: &Path) -> Result<(), BundleError> {
        let is_missing = |path: &&Path| {
            self.tree.open(path, OFlags::PATH | OFlags::DIRECTORY).is_err()
                && path.parent().is_some()
        };
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        missing.into_iter().rev().try_for_each(|folder| self.put_folder(folder, PASSAGE))
    }

    /// Puts an empty file at `path`, in the place of any other, and opens it to read and append.
    pub fn make_file(&mut self, path: &Path, mode: u32) -> Result<File, BundleError> {
        self.make_folder(checked(path)?.parent().unwrap_or(path))?;
        self.remove(path);
        let file =
            self.tree.open(path, OFlags::RDWR | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL);
        let file = file.map_err(at(path))?;
        rustix::fs::fchmod(&file, mode.into()).map_err(at(path))?;
        self.hand_over(path).map(|()| file).map_err(at(path))
    }

    /// Removes a file, a link or an empty folder, if it can. That is no change.
    pub fn remove(&mut self, path: &Path) {
        let Ok((parent, name)) = self.tree.parent(path) else { return };
        let removed = match rustix::fs::unlinkat(&parent, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => rustix::fs::unlinkat(&parent, name, AtFlags::REMOVEDIR),
            other => other,
        };
        if matches!(removed, Ok(()) | Err(Errno::NOENT)) {
            self.known.remove(path);
        }
    }

    /// Opens a regular file for reading.
    pub fn open(&self, path: &Path) -> Result<File, BundleError> {
        self.tree.open_file(path)
    }

    /// What has changed under `roots` since the layout or the last call, in an order in which it can
    /// be applied. The limit on bytes is for the files that have changed.
    pub fn changes(
        &mut self,
        roots: &[PathBuf],
        limits: Limits,
        skip: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<Change>, BundleError> {
        let most_entries = limits.entries.saturating_add(self.known.len());
        let is_there = |root: &&PathBuf| self.tree.look(root).is_ok();
        let present: Vec<_> = roots.iter().filter(is_there).cloned().collect();
        let walk = Walk { tree: &self.tree, ground: Ground::Stage, skip, most_entries };
        let mut all = walk.run(&present)?;

        let is_gone = |path: &PathBuf, known: &Known| match all.get(path) {
            Some(found) => found.is_folder() != known.kind.is_folder(),
            None => roots.iter().any(|root| {
                let mut steps = path.ancestors().take_while(|step| step != root);
                path.starts_with(root) && !steps.any(skip)
            }),
        };
        let gone = self.known.extract_if(.., |path, known| is_gone(path, known));
        let removal = |(path, known): (PathBuf, Known)| Change {
            path: path.into(),
            now: None,
            was: Some(known.kind),
        };
        let mut changes: Vec<_> = gone.map(removal).collect();
        changes.reverse();
        let is_reused = |change: &&Change| all.contains_key(change.path.as_path());
        let reused: HashSet<PathBuf> =
            changes.iter().filter(is_reused).map(|gone| gone.path.as_path().into()).collect();

        all.retain(|path, found| !self.known.get(path).is_some_and(|known| known.is_still(found)));
        limits.check_sizes(all.iter().map(|(path, found)| (&**path, found.bytes())))?;
        for (path, found) in all {
            let known = self.get_to_know(&path, found).map_err(at(&path))?;
            let now = Some(known.kind.clone());
            let was = self.known.insert(path.clone(), known).map(|known| known.kind);
            if was != now {
                changes.push(Change { path: path.into(), now, was });
            }
        }
        // What is removed may have been moved, so it goes only once the rest is in place. A name
        // that passes between a file and a folder must be cleared first.
        changes.sort_by_cached_key(|change| {
            let is_reused = change.path.as_path().ancestors().any(|path| reused.contains(path));
            match (change.now.is_some(), is_reused) {
                (true, false) => 0,
                (false, true) => 1,
                (true, true) => 2,
                (false, false) => 3,
            }
        });
        Ok(changes)
    }

    fn get_to_know(&self, path: &Path, found: Found) -> io::Result<Known> {
        match found {
            Found::Other(kind) => Ok(Known { kind, stamp: None }),
            Found::File(stamp) => {
                let hash = wasq_content::hash_file(&self.tree.file(path)?.0, 0..stamp.bytes, 1)?;
                Ok(Known::file(stamp.facts(hash), stamp))
            }
        }
    }

    fn fill(&mut self, manifest: &Manifest, write: &mut Writer) -> Result<(), BundleError> {
        self.clear_for(manifest)?;
        for entry in &manifest.entries {
            let path = checked(entry.path.as_path())?;
            if self.known.get(path).is_some_and(|known| known.kind == entry.kind) {
                continue;
            }
            if let Some(parent) = path.parent().filter(|parent| !self.known.contains_key(*parent)) {
                self.make_folder(parent)?;
            }
            let known = match &entry.kind {
                Kind::Folder { mode } => {
                    self.put_folder(path, folder_mode(*mode))?;
                    continue;
                }
                Kind::File(facts) => self.put_file(entry, facts, write)?,
                Kind::Link { target } => {
                    let (parent, name) = self.tree.parent(path).map_err(at(path))?;
                    rustix::fs::symlinkat(&**target, parent, name).map_err(at(path))?;
                    self.hand_over(path).map_err(at(path))?;
                    Known { kind: entry.kind.clone(), stamp: None }
                }
            };
            self.known.insert(path.to_owned(), known);
        }
        Ok(())
    }

    /// Removes all that is not known to be as `manifest` has it.
    fn clear_for(&mut self, manifest: &Manifest) -> Result<(), BundleError> {
        let (skip, most_entries) = (&|_: &Path| false, usize::MAX);
        let walk = Walk { tree: &self.tree, ground: Ground::Stage, skip, most_entries };
        let all = walk.run(&["/".into()])?;
        self.known.retain(|path, known| all.get(path).is_some_and(|found| known.is_still(found)));
        let wanted = manifest.entries.iter().map(|entry| (entry.path.as_path(), &entry.kind));
        let wanted: HashMap<_, _> = wanted.collect();
        for (path, found) in all.iter().rev() {
            let known = self.known.get(path).map(|known| &known.kind);
            // A folder may be mounted in a sandbox that waits for its next task.
            let stays =
                |&kind: &&Kind| known == Some(kind) || (kind.is_folder() && found.is_folder());
            if !wanted.get(&**path).is_some_and(stays) {
                self.remove(path);
            }
        }
        Ok(())
    }

    fn put_folder(&mut self, path: &Path, mode: u32) -> Result<(), BundleError> {
        let make = || {
            let (parent, name) = self.tree.parent(path)?;
            match rustix::fs::mkdirat(parent, name, mode.into()) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno.into()),
            }
            let folder = self.tree.open(path, OFlags::RDONLY | OFlags::DIRECTORY)?;
            rustix::fs::fchmod(folder, mode.into())?;
            self.hand_over(path)
        };
        make().map_err(at(path))?;
        self.known.insert(path.to_owned(), Known { kind: Kind::Folder { mode }, stamp: None });
        Ok(())
    }

    fn put_file(
        &self,
        entry: &Entry,
        facts: &FileFacts,
        write: &mut Writer,
    ) -> Result<Known, BundleError> {
        let path = entry.path.as_path();
        let file = self.tree.open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL);
        let file = file.map_err(at(path))?;
        write(entry, facts, &file)?;
        let finished = stamp::finish(&file, facts).and_then(|()| self.hand_over(path));
        let stamp = Stamp::of(&finished.and_then(|()| file.metadata()).map_err(at(path))?);
        Ok(Known::file(*facts, stamp))
    }

    fn hand_over(&self, path: &Path) -> io::Result<()> {
        let Some(Account { uid, gid }) = self.owner else { return Ok(()) };
        let (uid, gid) = (Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
        Ok(rustix::fs::chownat(self.tree.look(path)?.0, "", uid, gid, AtFlags::EMPTY_PATH)?)
    }
}

/// Fills a new file.
type Writer<'a> = dyn FnMut(&Entry, &FileFacts, &File) -> Result<(), BundleError> + 'a;

fn checked(path: &Path) -> Result<&Path, BundleError> {
    is_plain(path).then_some(path).ok_or_else(|| BundleError::Forbidden { path: path.into() })
}

impl Drop for Stage {
    fn drop(&mut self) {
        // What stays is swept with the leftovers of crashes.
        let _ = remove_tree(&self.folder);
    }
}
