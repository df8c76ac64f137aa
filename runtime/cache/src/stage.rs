//! Lays out what a receipt's run found, so that it can run again.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Component, Path};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use wasq_task::record::{Effect, Fact, Piece, Record};
use wasq_task::{ContentHash, OsText};

use crate::roots::{Roots, open};
use crate::{Entry, Folder};

/// Why a receipt cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum StageError {
    /// The module is missing, or is not the one that the terms name.
    #[error("it does not hold the program that it names")]
    Module,
    /// A path is not absolute and plain, or leads out of the job's folders.
    #[error("cannot lay out {path}: {cause}")]
    Path {
        /// As the receipt gives it.
        path: OsText,
        /// What is wrong.
        cause: io::Error,
    },
    /// It points to more bytes than it has, or holds more than a run can record.
    #[error("it is not consistent")]
    Inconsistent,
}

/// Makes the receipt's folders and inputs under the empty folder `top`. Returns its module and stdin.
pub fn stage(receipt: &Entry, top: &Path) -> Result<(Vec<u8>, File), StageError> {
    let summary = &receipt.summary;
    let files = summary.record.facts.values().filter_map(|fact| match fact {
        Fact::File(file) => Some(&file.pieces),
        _ => None,
    });
    let stdin = summary.record.stdin.as_ref().map(|stdin| &stdin.piece);
    let pieces = files.flatten().chain(stdin);
    let written = summary.record.effects.iter().filter_map(|effect| match effect {
        Effect::Write(_, bytes) => Some(bytes),
        _ => None,
    });
    let kept = pieces.clone().flat_map(|piece| &piece.kept).chain(&summary.module).chain(written);
    let total =
        kept.fold(0u64, |sum, range| sum.saturating_add(range.end.saturating_sub(range.start)));
    if total > receipt.length()
        || summary.record.facts.len().max(summary.terms.folders.len()) > Record::MAX_NAMES
        || pieces.count() + summary.record.effects.len() > Record::MAX_ENTRIES + 1
    {
        return Err(StageError::Inconsistent);
    }
    let mut module = Vec::new();
    let copied =
        summary.module.as_ref().map(|at| receipt.copy(at, |chunk| module.write_all(chunk)));
    if !matches!(copied, Some(Ok(()))) || ContentHash::of(&module) != summary.terms.module {
        return Err(StageError::Module);
    }

    let at = |path: &OsText| {
        let path = path.clone();
        move |cause| StageError::Path { path, cause }
    };
    for Folder { path, .. } in &summary.terms.folders {
        let inner = path.as_path().strip_prefix("/").ok();
        let inner =
            inner.filter(|inner| inner.components().all(|it| matches!(it, Component::Normal(_))));
        let made = inner
            .map_or(Err(Errno::INVAL.into()), |inner| std::fs::create_dir_all(top.join(inner)));
        made.map_err(at(path))?;
    }
    let opened = File::open(top).map_err(at(&top.into()))?;
    let roots = Roots { folders: &summary.terms.folders, top: opened.as_fd(), hidden: &[] };
    for (path, fact) in &summary.record.facts {
        lay(receipt, &roots, path, fact).map_err(at(path))?;
    }
    let input = tempfile::tempfile_in(top).and_then(|mut file| {
        stdin.map_or(Ok(()), |piece| put(receipt, piece, &mut file))?;
        file.rewind().map(|()| file)
    });
    Ok((module, input.map_err(at(&"stdin".into()))?))
}

fn lay(receipt: &Entry, roots: &Roots<'_>, path: &OsText, fact: &Fact) -> io::Result<()> {
    let (folder, name) = roots.find(path.as_path(), false)?;
    match fact {
        Fact::Missing | Fact::Replaceable => {}
        Fact::Folder { .. } => match fs::mkdirat(folder, name, Mode::from(0o700)) {
            Err(Errno::EXIST) => {}
            made => made?,
        },
        Fact::File(fact) => {
            let mut file =
                File::from(open(&folder, name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?);
            file.set_len(fact.size.unwrap_or(0))?;
            fact.pieces.iter().try_for_each(|piece| put(receipt, piece, &mut file))?;
        }
        Fact::Link(target) => {
            fs::symlinkat(target.as_deref().unwrap_or("unread".as_ref()), folder, name)?
        }
        Fact::Special(kind) => match FileType::from_raw_mode(*kind) {
            kind @ (FileType::Fifo | FileType::Socket) => {
                fs::mknodat(folder, name, kind, Mode::from(0o600), 0)?
            }
            _ => return Err(io::Error::other("it is a device")),
        },
    }
    Ok(())
}

fn put(receipt: &Entry, piece: &Piece, file: &mut File) -> io::Result<()> {
    file.seek(SeekFrom::Start(piece.at.start))?;
    piece.kept.iter().try_for_each(|kept| receipt.copy(kept, |chunk| file.write_all(chunk)))
}
