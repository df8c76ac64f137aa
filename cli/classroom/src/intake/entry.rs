//! A file that has been listed but not yet read, wherever it lies.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, str};

use wasq_task::printable;

use super::Refusal;
use super::archive::Packed;

/// What file managers and version control leave behind. None of it was handed in on purpose.
const LITTER: [&str; 5] = ["__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git"];

pub struct Entry {
    /// Parts joined by `/`. It may still be absolute or hold `..`.
    pub path: String,
    pub content: Content,
    /// Canvas's id for the upload that it came in. A later upload has a higher one.
    pub upload: Option<u64>,
}

pub enum Content {
    Folder,
    Link,
    /// A device, socket or pipe.
    Special,
    Unreadable(String),
    OnDisk {
        path: PathBuf,
        size: u64,
    },
    Packed(Packed),
    Unpacked(Vec<u8>),
}

impl Content {
    pub fn on_disk(path: PathBuf, found: &fs::Metadata) -> Self {
        match found.file_type() {
            kind if kind.is_dir() => Self::Folder,
            kind if kind.is_symlink() => Self::Link,
            kind if kind.is_file() => Self::OnDisk { path, size: found.size() },
            _ => Self::Special,
        }
    }
}

impl Entry {
    pub fn new(path: String, content: Content) -> Self {
        Self { path, content, upload: None }
    }

    pub fn name(&self) -> &str {
        last_part(&self.path)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.content, Content::Folder)
    }

    /// The most bytes that reading it will handle.
    pub fn size(&self) -> u64 {
        match &self.content {
            Content::OnDisk { size, .. } => *size,
            Content::Packed(packed) => packed.size(),
            Content::Unpacked(bytes) => bytes.len() as u64,
            _ => 0,
        }
    }

    pub fn read(&self) -> Result<Vec<u8>, Refusal> {
        let mut bytes = Vec::new();
        let read = match &self.content {
            Content::OnDisk { path, size } => {
                fs::File::open(path).and_then(|file| file.take(*size).read_to_end(&mut bytes))
            }
            Content::Packed(packed) => packed.read_to_end(&mut bytes),
            Content::Unpacked(bytes) => return Ok(bytes.clone()),
            _ => return Err(Refusal::Special { path: shown(&self.path) }),
        };
        read.map(|_| bytes).map_err(|cause| self.unreadable(&cause))
    }

    pub fn unreadable(&self, cause: &dyn ToString) -> Refusal {
        Refusal::Unreadable { path: shown(&self.path), cause: printable(&cause.to_string()) }
    }
}

/// Everything under `root`, sorted by path. Links are listed, never followed.
pub fn walk(root: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut folders = vec![(root.to_owned(), String::new())];
    while let Some((folder, at)) = folders.pop() {
        let children = match fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Ok(children) => children,
            Err(cause) if at.is_empty() => return Err(cause),
            Err(cause) => {
                entries.push(Entry::new(at, Content::Unreadable(cause.to_string())));
                continue;
            }
        };
        for child in children {
            let name = disk_name(&child.file_name());
            if is_litter(&name) {
                continue;
            }
            let content = match child.metadata() {
                Ok(found) => Content::on_disk(child.path(), &found),
                Err(cause) => Content::Unreadable(cause.to_string()),
            };
            let entry = Entry::new(joined(&at, &name), content);
            if entry.is_folder() {
                folders.push((child.path(), entry.path.clone()));
            }
            entries.push(entry);
        }
    }
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(entries)
}

/// A name that is not UTF-8 is read as Latin-1, which unlike a lossy reading keeps two names apart.
pub fn disk_name(name: &OsStr) -> String {
    let bytes = name.as_bytes();
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes), Cow::from).into()
}

pub fn joined(folder: &str, rest: &str) -> String {
    if folder.is_empty() { rest.to_owned() } else { format!("{folder}/{rest}") }
}

pub fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn is_litter(path: &str) -> bool {
    path.split('/').any(|part| LITTER.contains(&part) || part.starts_with("._"))
}

/// Whether unpacking `path` could write outside the folder, here or on Windows.
pub fn escapes(path: &str) -> bool {
    let on_a_drive =
        matches!(path.as_bytes(), [drive, b':', b'/', ..] if drive.is_ascii_alphabetic());
    on_a_drive || path.starts_with('/') || path.split('/').any(|part| part == "..")
}

/// `path` for a message.
pub fn shown(path: &str) -> String {
    match &path[..path.floor_char_boundary(200)] {
        "" => "the submission".into(),
        whole if whole == path => printable(whole),
        start => printable(start) + "...",
    }
}
