//! Whether the facts of a record hold now. Sizes and kinds come first, since they cost no reading.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, Access, AtFlags, FileType, OFlags};
use rustix::io::Errno;
use wasq_content::hash_file;
use wasq_task::record::{Effect, Fact, Record};
use wasq_task::{ContentHash, OsText};

use crate::roots::{Roots, open};

const GONE: &str = "is gone";

/// A fact that does not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path} {change}")]
pub struct Mismatch {
    /// Where.
    pub path: OsText,
    /// How, as the rest of a sentence.
    pub change: String,
}

/// Checks records against one job's folders, and reads no range of a file twice.
pub struct Checker<'a> {
    roots: &'a Roots<'a>,
    hashes: HashMap<(OsText, Range<u64>), ContentHash>,
    threads: usize,
}

impl<'a> Checker<'a> {
    /// One that has read nothing yet. It hashes a large file on this many `threads`.
    pub fn new(roots: &'a Roots<'a>, threads: usize) -> Self {
        Self { roots, hashes: HashMap::new(), threads }
    }

    /// The facts that do not hold, up to `most` of them.
    pub fn mismatches(&mut self, record: &Record, most: usize) -> Vec<Mismatch> {
        // A rename between two names of one file does nothing.
        let renames = record.effects.iter().any(|effect| matches!(effect, Effect::Rename(..)));
        let mut found: Vec<Mismatch> = Vec::new();
        for reads in [false, true] {
            for (path, fact) in &record.facts {
                if found.len() >= most {
                    return found;
                }
                // What lay in a folder that is gone needs no word of its own.
                let covers = |known: &Mismatch| {
                    known.path == *path
                        || known.change == GONE && path.as_path().starts_with(known.path.as_path())
                };
                if found.iter().any(covers) {
                    continue;
                }
                let change = match reads {
                    false => self.outside(path, fact, &record.facts, renames),
                    true => self.inside(path, fact),
                };
                let change = change
                    .unwrap_or_else(|error| Some(format!("cannot be used as before: {error}")));
                found.extend(change.map(|change| Mismatch { path: path.clone(), change }));
            }
        }
        found
    }

    fn outside(
        &self,
        path: &OsText,
        fact: &Fact,
        all: &BTreeMap<OsText, Fact>,
        renames: bool,
    ) -> io::Result<Option<String>> {
        let (folder, name) = self.roots.find(path.as_path(), false)?;
        let stat = match (fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW), fact) {
            (Err(Errno::NOENT), Fact::Missing | Fact::Replaceable) => return Ok(None),
            (Err(Errno::NOENT), _) => return Ok(Some(GONE.into())),
            (stat, _) => stat?,
        };
        let may = |access| fs::accessat(&folder, name, access, AtFlags::EACCESS);
        let change = match (fact, FileType::from_raw_mode(stat.st_mode)) {
            (Fact::Missing, _) => Some("is new".into()),
            (Fact::Replaceable, FileType::RegularFile) => {
                may(Access::READ_OK | Access::WRITE_OK)?;
                (stat.st_nlink != 1).then(|| "has a second name".into())
            }
            (Fact::File(file), FileType::RegularFile) => {
                let needs = [(file.readable, Access::READ_OK), (file.writable, Access::WRITE_OK)];
                needs.into_iter().filter(|need| need.0).try_for_each(|need| may(need.1))?;
                let size = stat.st_size.unsigned_abs();
                let resized = file.size.filter(|&earlier| earlier != size);
                let is_shared = stat.st_nlink != 1 && (file.writable || renames);
                (resized.map(|earlier| format!("has {size} bytes, and had {earlier}")))
                    .or_else(|| is_shared.then(|| "has a second name".into()))
            }
            (Fact::Folder { listed, changed }, FileType::Directory) => {
                if *changed {
                    may(Access::WRITE_OK)?;
                }
                if !listed {
                    return Ok(None);
                }
                for entry in fs::Dir::new(open(&folder, name, OFlags::RDONLY | OFlags::DIRECTORY)?)?
                {
                    let entry = entry?;
                    let inner = OsStr::from_bytes(entry.file_name().to_bytes());
                    if inner != "."
                        && inner != ".."
                        && !all.contains_key(&path.as_path().join(inner).into())
                    {
                        return Ok(Some(format!(
                            "was listed, and now holds {}",
                            OsText::from(inner)
                        )));
                    }
                }
                None
            }
            (Fact::Link(target), FileType::Symlink) => {
                let now = fs::readlinkat(&folder, name, Vec::new())?;
                let is_same =
                    target.as_ref().is_none_or(|target| target.as_bytes() == now.as_bytes());
                (!is_same).then(|| "leads elsewhere".into())
            }
            (Fact::Special(earlier), kind) if kind.as_raw_mode() == *earlier => None,
            _ => Some("is another kind of file".into()),
        };
        Ok(change)
    }

    fn inside(&mut self, path: &OsText, fact: &Fact) -> io::Result<Option<String>> {
        let Fact::File(fact) = fact else { return Ok(None) };
        if fact.pieces.is_empty() {
            return Ok(None);
        }
        let (folder, name) = self.roots.find(path.as_path(), false)?;
        let file = File::from(open(&folder, name, OFlags::RDONLY)?);
        for piece in &fact.pieces {
            let key = (path.clone(), piece.at.clone());
            let afresh = || hash_file(&file, piece.at.clone(), self.threads);
            let hash = self.hashes.get(&key).copied().map_or_else(afresh, Ok)?;
            self.hashes.insert(key, hash);
            if hash != piece.hash {
                return Ok(Some("has other content".into()));
            }
        }
        Ok(None)
    }
}
