//! Writes the file that `--trace` names.

use std::fs::File;

use wasq_task::{OsText, Verdict, codec};
use wasq_timeline::{MAX_RECORDS, Timeline};

use crate::brief::Brief;
use crate::setting::Setting;
use crate::{Ending, TaskError, task_files};

/// A runner sends its timeline in pieces of this size, each of which fits in a message.
pub(super) const PIECE_BYTES: usize = 32 << 10;

/// The encoded timeline that a runner has sent so far.
#[derive(Default)]
pub(super) struct Pieces(Vec<u8>);

impl Pieces {
    /// `false` once they are more than any timeline.
    pub(super) fn add(&mut self, piece: &[u8]) -> bool {
        self.0.extend(piece);
        self.0.len() <= codec::MAX_FRAME_BYTES
    }

    /// Writes the task's trace, if it is to have one, with the job's rights.
    pub(super) fn keep(
        &self,
        setting: &Setting,
        brief: &Brief,
        ending: &mut Ending,
    ) -> Result<(), TaskError> {
        let Some(path) = setting.job.launch.trace.as_ref().filter(|_| !setting.job.follows())
        else {
            return Ok(());
        };
        let timeline = codec::decode(&self.0).ok();
        let job = setting.job.placement.as_ref().map(|_| brief.identity.id);
        write(path, task_files::open_output(setting, path, false), timeline, job, ending)
    }
}

/// Without a timeline the file stays empty, so that an earlier run's cannot pass for this one's. A
/// failure to write is a note, where the run has a worse ending of its own.
pub(crate) fn write(
    path: &OsText,
    file: Result<File, TaskError>,
    timeline: Option<Timeline>,
    job: Option<u64>,
    ending: &mut Ending,
) -> Result<(), TaskError> {
    let timeline = timeline.filter(Timeline::is_sound);
    let unwritable =
        |error: std::io::Error| TaskError::Output { path: path.clone(), cause: error.to_string() };
    let written = file.and_then(|file| {
        timeline.iter().try_for_each(|timeline| timeline.write(job, &file)).map_err(unwritable)
    });
    match (written, timeline) {
        (Err(error), _) if ending.outcome.verdict == Verdict::Completed => return Err(error),
        (Err(error), _) => ending.add_note(format_args!("no trace was written: {error}")),
        (_, None) => ending.add_note("no trace was written: the job was stopped from outside"),
        (_, Some(timeline)) if !timeline.is_complete() => ending.add_note(format_args!(
            "the trace holds only the first calls, up to {MAX_RECORDS} calls and ends of messages \
             over all ranks; its totals cover the whole run"
        )),
        _ => {}
    }
    Ok(())
}
