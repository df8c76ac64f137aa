//! The names of output files, such as `logs/%x-%j.out`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use wasq_core::OutputPattern;
use wasq_task::{Identity, Placement};

use crate::common::Notices;

/// What `%a` gives outside an array.
const NO_INDEX: u32 = u32::MAX - 1;
const MAX_PADDING: usize = 10;
const LETTERS: &[u8] = b"AaJjNnstux";

/// A job's streams, as absolute paths in the form of [`OutputPattern`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    /// What stdin reads.
    pub input: Option<PathBuf>,
    /// Where stdout goes.
    pub output: PathBuf,
    /// Where stderr goes, if not with stdout.
    pub errors: Option<PathBuf>,
}

enum Piece {
    Byte(u8),
    Placeholder { letter: u8, digits: usize },
}

/// A backslash anywhere turns all placeholders off, and is dropped.
fn pieces(pattern: &OsStr, notices: &mut Notices) -> Vec<Piece> {
    let mut rest = pattern.as_bytes();
    if rest.contains(&b'\\') {
        return rest.iter().filter(|&&byte| byte != b'\\').map(|&byte| Piece::Byte(byte)).collect();
    }
    let mut pieces = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            pieces.push(Piece::Byte(byte));
            continue;
        }
        let (width, after) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
        match after.split_first() {
            Some((b'%', after)) if width.is_empty() => {
                pieces.push(Piece::Byte(b'%'));
                rest = after;
            }
            Some((&letter, after)) if LETTERS.contains(&letter) => {
                let more = |sum: usize, digit: &u8| {
                    (sum * 10 + usize::from(digit - b'0')).min(MAX_PADDING)
                };
                pieces.push(Piece::Placeholder { letter, digits: width.iter().fold(0, more) });
                rest = after;
            }
            _ => {
                let name = pattern.display();
                notices.note(format_args!(
                    "a % in '{name}' starts no placeholder, and stays as it is"
                ));
                pieces.push(Piece::Byte(b'%'));
            }
        }
    }
    pieces
}

/// The pattern of a batch script's stream, which the node fills in.
pub(super) fn of_job(
    pattern: &OsStr,
    work_dir: &Path,
    array: bool,
    notices: &mut Notices,
) -> PathBuf {
    if pattern.eq_ignore_ascii_case("none") {
        return "/dev/null".into();
    }
    let mut path = Vec::new();
    for piece in pieces(pattern, notices) {
        let text = match piece {
            Piece::Byte(b'%') => "%%".into(),
            Piece::Byte(byte) => {
                path.push(byte);
                continue;
            }
            Piece::Placeholder { letter, digits } => match char::from(letter) {
                'a' if !array => NO_INDEX.to_string(),
                'n' | 't' => format!("{:0digits$}", 0),
                's' => "batch".into(),
                'J' if digits > 0 => format!("%{digits}j"),
                'J' => "%j".into(),
                letter @ ('A' | 'a' | 'j') if digits > 0 => format!("%{digits}{letter}"),
                letter => format!("%{letter}"),
            },
        };
        path.extend(text.bytes());
    }
    Path::new(&OutputPattern::literal(work_dir.as_os_str())).join(OsString::from_vec(path))
}

/// What the placeholders of one task of a step stand for.
pub(super) struct TaskNames<'a> {
    pub placement: &'a Placement,
    pub identity: Identity,
    pub step: u32,
    pub task: u32,
    pub node: &'a str,
    pub node_number: usize,
}

/// The file of one task of a step.
pub(super) fn of_task(pattern: &OsStr, names: &TaskNames<'_>, notices: &mut Notices) -> PathBuf {
    if pattern.eq_ignore_ascii_case("none") {
        return "/dev/null".into();
    }
    let Identity { id, array, .. } = names.identity;
    let mut path = Vec::new();
    for piece in pieces(pattern, notices) {
        let text = match piece {
            Piece::Byte(byte) => {
                path.push(byte);
                continue;
            }
            Piece::Placeholder { letter, digits } => match letter {
                b'A' => format!("{:0digits$}", array.map_or(id, |array| array.id)),
                b'a' => format!("{:0digits$}", array.map_or(NO_INDEX, |array| array.index)),
                b'J' => format!("{id:0digits$}.{}", names.step),
                b'j' => format!("{id:0digits$}"),
                b'n' => format!("{:0digits$}", names.node_number),
                b's' => format!("{:0digits$}", names.step),
                b't' => format!("{:0digits$}", names.task),
                b'N' => component(names.node),
                b'u' => component(&names.placement.user),
                _ => component(&names.placement.name),
            },
        };
        path.extend(text.bytes());
    }
    OsString::from_vec(path).into()
}

/// A name as part of a path, in which it can lead to no other folder.
fn component(name: &str) -> String {
    let only_dots = name.chars().all(|character| character == '.');
    name.replace(|character: char| only_dots || character == '/' || character.is_control(), "_")
}
