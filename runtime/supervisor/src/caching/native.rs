//! A native task with `--cache`: it runs on copies of its inputs, and of nothing else of its owner's.

use std::io::{self, Read, Seek};
use std::time::SystemTime;

use wasq_bundle::{BundleError, Change, Stage};
use wasq_cache::{Draft, ReadAhead, Snapshot, Summary};
use wasq_task::{Outcome, Verdict};

use super::{Key, MAX_KEPT_BYTES};
use crate::brief::Brief;
use crate::native::Transcript;
use crate::setting::Setting;
use crate::{Ending, Streams, TaskError};

/// How often the inputs are hashed, if they keep changing before they are copied.
const TRIES: u32 = 3;
/// With less room than this beside what it wrote, a task may have met a full disk.
const SPARE_BYTES: u64 = 1 << 20;

/// `start` runs the task in the setting that it is given.
pub(crate) fn run(
    setting: &Setting,
    brief: &Brief,
    streams: Streams,
    start: impl FnOnce(&Setting, &mut Transcript) -> Result<Outcome, TaskError>,
) -> Result<Ending, TaskError> {
    if setting.job.part.is_some() || setting.job.conduct.attended {
        let message = "a cached native job runs on one machine, with nobody attached";
        return Ok(Outcome::new(Verdict::Failed, message).into());
    }
    setting.check_work_dir()?;
    let cache = setting.cache();
    // What is typed could never be known beforehand.
    let stdin = streams.stdin.filter(|&stdin| !rustix::termios::isatty(stdin));
    let mut ahead = ReadAhead::of(stdin, cache.prepare().map_err(TaskError::NoStage)?)?;
    let mut tries = 1..TRIES;
    let (key, draft, mut stage) = loop {
        let key = setting.key(brief)?.ok_or_else(|| io::Error::other("the job is not cached"))?;
        if let Some(hit) = key.find(setting, &mut ahead)? {
            return hit.restore(setting, [streams.stdout, streams.stderr]);
        }
        let draft = cache.draft().map_err(TaskError::NoStage)?;
        match setting.lay_out(&key.inputs, &draft.path().join("stage"))? {
            Ok(stage) => break (key, draft, stage),
            Err(BundleError::Changed { .. }) if tries.next().is_some() => {}
            Err(BundleError::Io { cause, .. }) if is_full(&cause) => {
                return Err(TaskError::NoStage(cause));
            }
            Err(error) => return Err(TaskError::Inputs(error)),
        }
    };

    let spool = tempfile::tempfile_in(draft.path()).map_err(TaskError::NoStage)?;
    let mut transcript = Transcript::new(spool, ahead.into_file()?, stdin)?;
    let began = SystemTime::now();
    let mut ending = Ending::from(start(&setting.on_stage(stage.folder())?, &mut transcript)?);
    if ending.outcome.verdict == Verdict::Failed && setting.job.launch.inputs.is_empty() {
        ending.add_note("with --cache a native job sees only its --input paths, and it has none");
    }
    let mut notes = Vec::new();
    match setting.take_back(&mut stage, &mut notes)? {
        Ok(changes) => {
            let run = Run { key, began, changes, ending: ending.clone() };
            if let Err(why) = run.keep(setting, transcript, (&draft, &stage)) {
                ending.note_not_kept(why);
            }
        }
        Err(error) if ending.outcome.verdict == Verdict::Completed => {
            let Outcome { verdict, exit_code, message, .. } = undelivered(&error);
            ending.outcome = Outcome { verdict, exit_code, message, ..ending.outcome };
        }
        Err(error) => ending.add_note(undelivered(&error).message),
    }
    Ok(ending.with_file_notes(notes))
}

fn is_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn undelivered(error: &BundleError) -> Outcome {
    let verdict = match error {
        BundleError::Io { cause, .. } if is_full(cause) => Verdict::OutOfDisk,
        _ => Verdict::Failed,
    };
    Outcome::new(verdict, format_args!("its files could not be put in their places: {error}"))
}

/// One that is over.
struct Run {
    key: Key,
    began: SystemTime,
    changes: Vec<Change>,
    ending: Ending,
}

impl Run {
    fn keep(
        self,
        setting: &Setting,
        transcript: Transcript,
        (draft, stage): (&Draft, &Stage),
    ) -> io::Result<()> {
        let Self { key: Key { terms, inputs }, began, changes, ending } = self;
        let Ending { outcome, backtrace, note, .. } = ending;
        if outcome.exit_code.is_none_or(|code| Outcome::exited(code).message != outcome.message) {
            return Err(io::Error::other(format!("it {}", outcome.message)));
        }
        // The job may have removed what it could not finish.
        let disk = rustix::fs::statvfs(draft.path())?;
        if disk.f_bavail * disk.f_frsize < transcript.bytes_in_files().saturating_add(SPARE_BYTES) {
            return Err(io::Error::other("the disk may have been full while it ran"));
        }
        let (record, mut spool) = transcript.finish()?;
        let files_at = spool.stream_position()?;
        let files =
            changes.iter().filter_map(|it| Some((&it.path, it.now.as_ref()?.file()?.bytes)));
        if files_at + files.clone().map(|(_, bytes)| bytes).sum::<u64>() > MAX_KEPT_BYTES {
            return Err(io::Error::other("it wrote more than 1 GiB"));
        }
        for (path, bytes) in files {
            let file = stage.open(path.as_path()).map_err(io::Error::other)?;
            io::copy(&mut file.take(bytes), &mut spool)?;
        }
        spool.rewind()?;
        let snapshot = Some(Snapshot { inputs, began, changes, files_at });
        let summary = Summary { terms, record, outcome, backtrace, note, module: None, snapshot };
        setting.cache().store(&summary, spool)
    }
}
