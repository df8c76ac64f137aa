//! Making a manifest of the user's files.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use wasq_task::ContentHash;

use crate::error::at;
use crate::stamp::{Stamp, has_passed};
use crate::tree::{Tree, is_plain};
use crate::walk::{Found, Ground, Walk, is_out_of_reach};
use crate::{BundleError, Entry, FileFacts, Kind, Limits, Manifest};

/// How many hashes are remembered: between this and twice as many.
const REMEMBERED: usize = 100_000;
/// How often a file is hashed that shrinks meanwhile.
const TRIES: u32 = 3;

/// The hashes of files that have been read, for as long as their inodes say nothing new.
///
/// Accounts may share one, because a file is opened before it is looked up.
#[derive(Debug, Default)]
pub struct Hashes(Mutex<Memory>);

#[derive(Debug, Default)]
struct Memory {
    recent: HashMap<Stamp, ContentHash>,
    older: HashMap<Stamp, ContentHash>,
}

impl Hashes {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        wasq_task::lock(&self.0)
    }

    fn recall(&self, stamp: Stamp) -> Option<ContentHash> {
        let memory = self.memory();
        memory.recent.get(&stamp).or_else(|| memory.older.get(&stamp)).copied()
    }

    fn remember(&self, stamp: Stamp, hash: ContentHash) {
        let mut memory = self.memory();
        if memory.recent.len() >= REMEMBERED {
            memory.older = std::mem::take(&mut memory.recent);
        }
        memory.recent.insert(stamp, hash);
    }
}

/// How a manifest is made.
pub struct Scanner<'a> {
    /// Checked before any file is read.
    pub limits: Limits,
    /// Leaves out what an [`IGNORE_FILE`](crate::IGNORE_FILE) in a scanned folder lists.
    pub honours_ignore_files: bool,
    /// Says what else to leave out, with all that it holds. It is not asked about a root.
    pub skip: &'a dyn Fn(&Path) -> bool,
    /// Spares reading what was read before.
    pub hashes: &'a Hashes,
    /// How many threads may hash one large file.
    pub threads: usize,
}

impl Scanner<'_> {
    /// Lists `roots`, each a file or a folder, and all under them. What the caller may not read is
    /// left out, unless it is a root.
    pub fn scan(&self, tree: &Tree, roots: &[PathBuf]) -> Result<Manifest, BundleError> {
        if let Some(root) = roots.iter().find(|root| !is_plain(root)) {
            return Err(at(root)(io::Error::other("it is not a plain absolute path")));
        }
        let ground = Ground::Original { honours_ignore_files: self.honours_ignore_files };
        let walk = Walk { tree, ground, skip: self.skip, most_entries: self.limits.entries };
        let all = walk.run(roots)?;
        self.limits.check_sizes(all.iter().map(|(path, found)| (&**path, found.bytes())))?;

        let mut entries = Vec::with_capacity(all.len());
        for (path, found) in all {
            let kind = match found {
                Found::Other(kind) => kind,
                Found::File(_) => match self.facts(tree, &path, TRIES) {
                    Err(cause) if is_out_of_reach(&cause) && !roots.contains(&path) => continue,
                    other => Kind::File(other.map_err(at(&path))?),
                },
            };
            entries.push(Entry { path: path.into(), kind });
        }
        Ok(Manifest { entries })
    }

    fn facts(&self, tree: &Tree, path: &Path, tries: u32) -> io::Result<FileFacts> {
        let (file, found) = tree.file(path)?;
        let stamp = Stamp::of(&found);
        let is_settled = has_passed(stamp.changed);
        let hash = self.hashes.recall(stamp).map(Ok);
        let hash = match hash
            .unwrap_or_else(|| wasq_content::hash_file(&file, 0..stamp.bytes, self.threads))
        {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof && tries > 1 => {
                return self.facts(tree, path, tries - 1);
            }
            other => other?,
        };
        // After a write meanwhile, this stamp is never met again.
        if is_settled {
            self.hashes.remember(stamp, hash);
        }
        Ok(stamp.facts(hash))
    }
}
