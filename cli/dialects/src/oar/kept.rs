//! What `oarsub` keeps with a job for `oarstat` and for the job's variables.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use crate::common::clock;

/// Labels, which every account may see.
pub(super) mod label {
    /// The name that other listings show for a job that was given none.
    pub const STAND_IN_NAME: &str = "oar_stand_in_name";
    /// Present if the job has no command of its own, or a person attends it.
    pub const INTERACTIVE: &str = "oar_interactive";
    /// The text of `-p`.
    pub const PROPERTY: &str = "oar_property";
    /// The job that `--resubmit` copied.
    pub const RESUBMITS: &str = "oar_resubmits";

    /// The groups of one alternative, as `oarstat` spells them.
    pub fn wanted(alternative: usize) -> String {
        format!("oar_wanted_{alternative}")
    }
}

/// Notes, which only the owner sees.
pub(super) mod note {
    /// The name, if one was given.
    pub const NAME: &str = "name";
    /// The shell text as it was typed.
    pub const COMMAND: &str = "command";
    /// The whole `oarsub` command line.
    pub const REQUEST: &str = "request";
    /// `-O` as it was written, or its default.
    pub const STDOUT: &str = "stdout";
    /// The same for `-E`.
    pub const STDERR: &str = "stderr";
}

/// The project of a job that names none.
pub(super) const DEFAULT_PROJECT: &str = "default";
pub(super) const DATE: &str = "%Y-%m-%d %H:%M:%S";

/// A walltime as OAR writes it, such as `2:0:0`.
pub(super) fn walltime(time: Duration) -> String {
    let [hours, minutes, seconds] = clock::parts(time);
    format!("{hours}:{minutes}:{seconds}")
}

/// The parts of an output file's name that lie around each `%jobid%`, with `%jobname%` filled in.
/// The name adds no folder, and is not searched for placeholders.
pub(super) fn around_ids(written: &OsStr, name: &OsStr) -> Vec<OsString> {
    let name = match &*name.to_string_lossy() {
        "." | ".." => "_".to_owned(),
        name => name.replace(|character: char| character == '/' || character.is_control(), "_"),
    };
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    let mut rest = written.as_bytes();
    while let [first, after @ ..] = rest {
        rest = if let Some(after) = rest.strip_prefix(b"%jobid%") {
            parts.push(std::mem::take(&mut part));
            after
        } else if let Some(after) = rest.strip_prefix(b"%jobname%") {
            part.extend(name.as_bytes());
            after
        } else {
            part.push(*first);
            after
        };
    }
    parts.into_iter().chain([part]).map(OsString::from_vec).collect()
}

/// The output file of job `id`, relative to its folder unless it was written otherwise.
pub(super) fn output_file(written: &OsStr, name: &OsStr, id: u64) -> OsString {
    around_ids(written, name).join(OsStr::new(&id.to_string()))
}
