//! Where a task's output goes.
//!
//! Placeholders count in the file name only. So the folder can be checked at submission, a `%` in
//! the working folder's name is harmless, and a job's name cannot lead anywhere else.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use wasq_task::OsText;

use crate::Job;

const MAX_PATH_BYTES: usize = 4095;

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
    #[error("'{placeholder}' in the output file's name is not one of %j, %A, %a, %x and %%")]
    UnknownPlaceholder {
        /// The text at fault.
        placeholder: String,
    },
}

/// An absolute path whose file name may hold `%j` (the task's id), `%A` (the array's id), `%a` (the
/// index, or 0 outside an array), `%x` (the job's name) and `%%`.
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

    /// The pattern of a job that names none.
    pub fn default_in(work_dir: &Path, array: bool) -> Self {
        Self(work_dir.join(if array { "wasq-%A_%a.out" } else { "wasq-%j.out" }).into())
    }

    /// The folder that the files go in.
    pub fn folder(&self) -> &Path {
        Path::new(OsStr::from_bytes(split(&self.0).0))
    }

    /// Whether each task of an array gets a file of its own.
    pub fn differs_by_task(&self) -> bool {
        pieces(split(&self.0).1).any(|piece| matches!(piece, b"%j" | b"%a"))
    }

    /// The file of task number `task` of `job`.
    pub fn expand(&self, job: &Job, task: u32) -> OsText {
        let (folder, name) = split(&self.0);
        let mut path = folder.to_vec();
        for piece in pieces(name) {
            let text = match piece {
                b"%j" => job.task_id(task).to_string(),
                b"%A" => job.id.to_string(),
                b"%a" => job.index_of(task).unwrap_or(0).to_string(),
                b"%x" => job.name.replace(|c: char| c == '/' || c.is_control(), "_"),
                _ => {
                    path.push(piece[0]);
                    continue;
                }
            };
            path.extend_from_slice(text.as_bytes());
        }
        OsString::from_vec(path).into()
    }
}

/// The folder with its last slash, and the file name.
fn split(path: &OsStr) -> (&[u8], &[u8]) {
    let bytes = path.as_bytes();
    bytes.split_at(bytes.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

/// Single bytes, except that a `%` takes the next byte with it.
fn pieces(mut name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = if *name.first()? == b'%' { name.len().min(2) } else { 1 };
        name.split_off(..length)
    })
}

impl TryFrom<OsText> for OutputPattern {
    type Error = OutputError;

    fn try_from(path: OsText) -> Result<Self, OutputError> {
        let name = split(&path).1;
        if !path.as_path().is_absolute() {
            return Err(OutputError::NotAbsolute);
        }
        if path.len() > MAX_PATH_BYTES || path.as_bytes().contains(&0) {
            return Err(OutputError::NotAPath);
        }
        if matches!(name, b"" | b"." | b"..") {
            return Err(OutputError::NoFileName);
        }
        let known = |piece: &[u8]| matches!(piece, b"%j" | b"%A" | b"%a" | b"%x" | b"%%");
        if let Some(piece) = pieces(name).find(|piece| piece[0] == b'%' && !known(piece)) {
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
