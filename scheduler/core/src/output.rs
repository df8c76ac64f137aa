//! Where a task's streams go.
//!
//! A placeholder never adds a step to a path or becomes `..`, so a job's name cannot lead anywhere
//! else.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wasq_task::OsText;

use crate::Job;

const MAX_PATH_BYTES: usize = 4095;
/// A number is padded to no more digits than this.
const MAX_WIDTH: usize = 10;

/// Why a path cannot take a job's output.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutputError {
    /// It does not start at the root.
    #[error("the output path must be absolute")]
    NotAbsolute,
    /// It ends in `/`, `.` or `..`.
    #[error("the output path names a folder, not a file")]
    NoFileName,
    /// The kernel would not take it.
    #[error("the output path is over {MAX_PATH_BYTES} bytes long or holds a NUL byte")]
    NotAPath,
    /// `%` is followed by something else, or by nothing.
    #[error("'{placeholder}' in the output path is not one of %j, %A, %a, %x, %u, %N and %%")]
    UnknownPlaceholder {
        /// The text at fault.
        placeholder: String,
    },
}

/// An absolute path that may hold `%j` (the task's id), `%A` (the array's id), `%a` (the index, or 0
/// outside an array), `%x` (the job's name), `%u` (its owner), `%N` (its first node) and `%%`. `%3a`
/// pads a number with zeros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "OsText")]
pub struct OutputPattern(OsText);

impl OutputPattern {
    /// Checks a pattern. `/dev/null` gives `None`. Logs are read without following links, so the
    /// folder should have none in it.
    pub fn parse(path: &Path) -> Result<Option<Self>, OutputError> {
        if path == Path::new("/dev/null") {
            return Ok(None);
        }
        OsText::from(path).try_into().map(Some)
    }

    /// The piece of a pattern that stands for exactly `text`.
    pub fn literal(text: &OsStr) -> OsString {
        let parts: Vec<_> = text.as_bytes().split(|&byte| byte == b'%').collect();
        OsString::from_vec(parts.join(&b"%%"[..]))
    }

    /// The pattern of a job that names none.
    pub fn default_in(work_dir: &Path, array: bool) -> Self {
        let folder = PathBuf::from(Self::literal(work_dir.as_os_str()));
        Self(folder.join(if array { "wasq-%A_%a.out" } else { "wasq-%j.out" }).into())
    }

    /// The pattern as it is written.
    pub fn as_path(&self) -> &Path {
        self.0.as_path()
    }

    /// The deepest folder that all its files lie under.
    pub fn fixed_folder(&self) -> PathBuf {
        let fixed = pieces(self.0.as_bytes()).take_while(|piece| letter(piece).is_none());
        let mut path: Vec<u8> = fixed.map(|piece| piece[0]).collect();
        path.truncate(path.iter().rposition(|&byte| byte == b'/').unwrap_or(0).max(1));
        OsString::from_vec(path).into()
    }

    /// Whether each task of an array gets a file of its own.
    pub fn differs_by_task(&self) -> bool {
        pieces(self.0.as_bytes()).any(|piece| matches!(letter(piece), Some(b'j' | b'a')))
    }

    /// The file of task number `task` of `job`.
    pub fn expand(&self, job: &Job, task: u32, first_node: &str) -> OsText {
        let place = job.identity(task, 0).array;
        let word = |text: &str| text.replace(|c: char| c == '/' || c.is_control(), "_");
        let expand = |step: &[u8]| {
            let mut expanded = Vec::new();
            for piece in pieces(step) {
                let Some(letter) = letter(piece) else {
                    expanded.push(piece[0]);
                    continue;
                };
                let digits =
                    piece[1..piece.len() - 1].iter().map(|digit| usize::from(digit - b'0'));
                let width = digits.fold(0, |width, digit| (width * 10 + digit).min(MAX_WIDTH));
                let text = match letter {
                    b'j' => format!("{:0width$}", job.task_id(task).0),
                    b'A' => format!("{:0width$}", place.map_or(job.id.0, |place| place.id)),
                    b'a' => format!("{:0width$}", place.map_or(0, |place| place.index)),
                    b'x' => word(&job.name),
                    b'u' => word(&job.user),
                    _ => word(first_node),
                };
                expanded.extend_from_slice(text.as_bytes());
            }
            if expanded != step && matches!(&expanded[..], b"." | b"..") {
                expanded.fill(b'_');
            }
            expanded
        };
        let steps: Vec<_> = self.0.as_bytes().split(|&byte| byte == b'/').map(expand).collect();
        OsString::from_vec(steps.join(&b'/')).into()
    }
}

/// Single bytes, except that a `%` takes any digits and then one more byte with it.
fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match text.split_first()? {
            (b'%', rest) => 2 + rest.iter().take_while(|byte| byte.is_ascii_digit()).count(),
            _ => 1,
        };
        text.split_off(..length.min(text.len()))
    })
}

/// What a placeholder ends in, or `None` for a piece that stands for itself.
fn letter(piece: &[u8]) -> Option<u8> {
    piece.last().copied().filter(|_| piece[0] == b'%' && piece != b"%%")
}

impl TryFrom<OsText> for OutputPattern {
    type Error = OutputError;

    fn try_from(path: OsText) -> Result<Self, OutputError> {
        let bytes = path.as_bytes();
        if !path.as_path().is_absolute() {
            return Err(OutputError::NotAbsolute);
        }
        if bytes.len() > MAX_PATH_BYTES || bytes.contains(&0) {
            return Err(OutputError::NotAPath);
        }
        if matches!(bytes.rsplit(|&byte| byte == b'/').next(), Some(b"" | b"." | b"..")) {
            return Err(OutputError::NoFileName);
        }
        let unknown = |piece: &&[u8]| letter(piece).is_some_and(|end| !b"jAaxuN".contains(&end));
        if let Some(piece) = pieces(bytes).find(unknown) {
            let placeholder = piece.escape_ascii().to_string();
            return Err(OutputError::UnknownPlaceholder { placeholder });
        }
        Ok(Self(path))
    }
}

impl fmt::Display for OutputPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
