use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use wasq_task::ContentHash;

use crate::{ContentError, at};

/// Bytes with a known hash that are in no store yet.
#[derive(Debug)]
pub struct Content {
    hash: ContentHash,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Memory(Vec<u8>),
    File { file: File, path: PathBuf, start: u64, bytes: u64 },
}

impl Content {
    /// Hashes the rest of `file` without keeping it. A warm run needs only a module's hash, and
    /// filling fresh memory costs several times what hashing does.
    pub fn in_file(mut file: File, path: PathBuf) -> io::Result<Self> {
        let start = file.stream_position()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(&file)?;
        let place = Place::File { file, path, start, bytes: hasher.count() };
        Ok(Self { hash: hasher.finalize().into(), place })
    }

    /// What names it.
    pub fn hash(&self) -> ContentHash {
        self.hash
    }

    /// The file that holds it and where in that it starts, unless it is in memory.
    pub fn file(&self) -> Option<(&File, u64)> {
        match &self.place {
            Place::Memory(_) => None,
            Place::File { file, start, .. } => Some((file, *start)),
        }
    }

    /// The bytes that were hashed, and never any others.
    pub fn read(&self) -> Result<Cow<'_, [u8]>, ContentError> {
        let (mut file, path, start, bytes) = match &self.place {
            Place::Memory(bytes) => return Ok(bytes.into()),
            Place::File { file, path, start, bytes } => (file, path, *start, *bytes),
        };
        let mut content = Vec::new();
        file.seek(SeekFrom::Start(start)).map_err(at(path))?;
        file.take(bytes).read_to_end(&mut content).map_err(at(path))?;
        if ContentHash::of(&content) != self.hash {
            return Err(ContentError::Changed { path: path.clone() });
        }
        Ok(content.into())
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self { hash: ContentHash::of(&bytes), place: Place::Memory(bytes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_after_hashing_is_not_passed_off_as_the_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("program");
        std::fs::write(&path, "#!\nfirst").unwrap();
        let mut file = File::open(&path).unwrap();
        file.seek(SeekFrom::Start(3)).unwrap();
        let content = Content::in_file(file, path.clone()).unwrap();
        assert_eq!(content.hash(), ContentHash::of(b"first"));
        assert_eq!(*content.read().unwrap(), *b"first");
        std::fs::write(&path, "#!\nother").unwrap();
        assert!(matches!(content.read(), Err(ContentError::Changed { .. })));
    }
}
