//! Reproducible tasks: their fixed surroundings, the cache before and after them, and their receipts.
//!
//! The runner only fills a spool. The supervisor copies that into an entry once the task is over.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wasq_cache::{Entry, ReadAhead, Summary, Terms};
use wasq_task::record::Record;
use wasq_task::{ContentHash, Environment, Repeat, Verdict, codec};
use wasq_wasm::{Exactness, Folder, Settings};

use super::Wiring;
use crate::brief::Brief;
use crate::caching::Key;
use crate::setting::{Setting, TMP};
use crate::{Ending, TaskError, task_files};

/// Of the variables that name a job and its nodes, the one that is an input.
const ARRAY_INDEX: &str = "WASQ_ARRAY_INDEX";
const HOST_NAME: &str = "wasq";

/// The files of a task that is being recorded.
pub(crate) struct Spools {
    pub spool: File,
    pub read_ahead: File,
}

/// Where in its spool a runner has put the record, or why there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recorded(pub Result<Range<u64>, String>);

/// The engine for a job with this fuel limit.
pub(crate) fn settings(fuel: bool, repeat: Option<&Repeat>) -> Settings {
    let exactness = match repeat {
        Some(Repeat { portable: true, .. }) => Exactness::Everywhere,
        Some(_) => Exactness::Architecture,
        None => Exactness::None,
    };
    Settings { fuel, exactness, baseline: repeat.is_some_and(|repeat| repeat.baseline) }
}

impl Setting {
    pub(crate) fn repeat(&self) -> Option<&Repeat> {
        self.job.launch.repeat.as_deref()
    }

    /// The guest's variables, which in a reproducible job name neither the job nor its node.
    pub(super) fn guest_environment(&self, of_task: &Environment) -> Environment {
        match self.repeat() {
            None => self.environment(of_task),
            Some(Repeat { stage: Some(_), .. }) => self.job.launch.env.clone(),
            Some(_) => {
                let index = of_task.get_key_value(&ARRAY_INDEX.into());
                let index = index.map(|(name, value)| (name.clone(), value.clone()));
                self.environment(
                    &index.into_iter().chain([("WASQ_NODE".into(), HOST_NAME.into())]).collect(),
                )
            }
        }
    }

    /// What the launch's paths start with in the place of `/`.
    fn top(&self) -> &Path {
        self.repeat()
            .and_then(|repeat| repeat.stage.as_ref())
            .map_or(Path::new("/"), |it| it.as_path())
    }

    /// The working folder and then the others, each with where the guest finds it.
    pub(super) fn all_guest_folders(&self, brief: &Brief) -> (Folder, Vec<Folder>) {
        let on_stage = |folder: Folder| match folder.host.strip_prefix(self.top()) {
            Ok(inner) => Folder { guest: Path::new("/").join(inner), ..folder },
            Err(_) => folder,
        };
        let work =
            Folder { host: self.work_dir().into(), guest: self.work_dir().into(), writable: true };
        (on_stage(work), self.guest_folders(&brief.files).into_iter().map(on_stage).collect())
    }

    /// The guest's folders, with those marked that no real folder is behind.
    pub(crate) fn folder_terms(&self, brief: &Brief) -> Vec<wasq_cache::Folder> {
        let (work, others) = self.all_guest_folders(brief);
        let granted: Vec<_> =
            self.grants().map(|grant| self.guest_path(grant.path.as_path())).collect();
        let is_scratch = |path: &Path| {
            path == Path::new(TMP) && self.is_strict()
                || path == work.guest && self.job.launch.hide_work_dir
        };
        let term = |Folder { guest, writable, .. }: &Folder| wasq_cache::Folder {
            path: guest.into(),
            writable: *writable,
            private: is_scratch(guest) && !granted.contains(guest),
        };
        [&work].into_iter().chain(&others).map(term).collect()
    }

    fn guest_path(&self, host: &Path) -> PathBuf {
        Path::new("/").join(host.strip_prefix(self.top()).unwrap_or(host))
    }

    /// What decides the run of a reproducible task.
    pub(crate) fn terms(&self, module: ContentHash, brief: &Brief) -> Option<Terms> {
        let (repeat, launch) = (self.repeat()?, &self.job.launch);
        Some(Terms {
            module,
            command: [launch.command.as_slice(), &brief.arguments].concat(),
            env: self.guest_environment(&brief.env),
            folders: self.folder_terms(brief),
            ranks: launch.ranks,
            seed: repeat.seed,
            limits: self.job.limits,
            engine: wasq_wasm::VERSION.into(),
            architecture: (!repeat.portable).then(|| std::env::consts::ARCH.into()),
            inputs: None,
            umask: None,
        })
    }

    /// What the guest takes for `/`, and the folders beneath it that the guest cannot use.
    pub(crate) fn open_roots(&self) -> io::Result<(OwnedFd, Vec<PathBuf>)> {
        match self.repeat().and_then(|repeat| repeat.stage.as_ref()) {
            Some(replayed) => Ok((File::open(replayed.as_path())?.into(), Vec::new())),
            None if self.stage().is_some() => Ok((self.open_top()?, Vec::new())),
            None => Ok((self.open_top()?, self.state_folders())),
        }
    }
}

/// What the cache had to say before a task.
pub(crate) enum Consulted {
    /// An earlier run stands for it, and has had its effects again.
    Hit(Ending),
    /// It must run, and be recorded if it has spools.
    Miss(Option<Spools>),
}

pub(crate) fn consult(
    setting: &Setting,
    key: &Key,
    wiring: &Wiring,
) -> Result<Consulted, TaskError> {
    // An `account` job's `/dev` and `/run` are not the machine's, which a hit would write to.
    let uses_cache = setting.job.launch.uses_cache();
    let is_recorded = |it: &&Repeat| uses_cache || setting.is_strict() && it.receipt.is_some();
    let Some(repeat) = setting.repeat().filter(is_recorded) else {
        return Ok(Consulted::Miss(None));
    };
    let (cache, [stdin, stdout, stderr]) = (setting.cache(), wiring.streams());
    let files = cache
        .prepare()
        .and_then(|folder| Ok((ReadAhead::of(stdin, folder)?, tempfile::tempfile_in(folder)?)));
    let (mut ahead, spool) = match files {
        // A cache that cannot be written to must not stop the job.
        Err(_) if repeat.receipt.is_none() => return Ok(Consulted::Miss(None)),
        files => files?,
    };
    let hit = if repeat.receipt.is_none() { key.find(setting, &mut ahead)? } else { None };
    Ok(match hit {
        Some(hit) => Consulted::Hit(hit.restore(setting, [stdout, stderr])?),
        None => Consulted::Miss(Some(Spools { spool, read_ahead: ahead.into_file()? })),
    })
}

/// Stores a task that has run, and writes its receipt.
pub(crate) fn keep(
    setting: &Setting,
    terms: Terms,
    (spools, recorded): (&Spools, Option<Recorded>),
    ending: &mut Ending,
    module: impl FnOnce() -> Result<Vec<u8>, TaskError>,
) -> Result<(), TaskError> {
    let Some(repeat) = setting.repeat() else { return Ok(()) };
    let place = recorded.map_or(Err("the job was stopped from outside".into()), |it| it.0);
    let read =
        |place: Range<u64>| read_record(&spools.spool, &place).map(|record| (record, place.start));
    let (record, bytes) =
        match place.and_then(|place| read(place).map_err(|error| error.to_string())) {
            Ok(found) => found,
            Err(why) => {
                if let Some(path) = &repeat.receipt {
                    // This empties it, so that an earlier run's receipt cannot pass for this one's.
                    task_files::open_output(setting, path, false)?;
                    if ending.outcome.verdict == Verdict::Completed {
                        return Err(TaskError::Output { path: path.clone(), cause: why });
                    }
                    ending.add_note(format_args!("no receipt was written: {why}"));
                } else {
                    ending.note_not_kept(why);
                }
                return Ok(());
            }
        };
    let Ending { outcome, backtrace, note, .. } = ending.clone();
    let mut summary =
        Summary { terms, record, outcome, backtrace, note, module: None, snapshot: None };
    let mut spool = &spools.spool;
    spool.rewind()?;
    let Some(path) = &repeat.receipt else {
        if let Err(error) = setting.cache().store(&summary, spool.take(bytes)) {
            ending.note_not_kept(error);
        }
        return Ok(());
    };
    let module = module()?;
    summary.module = Some(bytes..bytes + module.len() as u64);
    let file = task_files::open_output(setting, path, false)?;
    let written = Entry::write(&file, &summary, spool.take(bytes).chain(&*module));
    written.map_err(|error| TaskError::Output { path: path.clone(), cause: error.to_string() })
}

fn read_record(spool: &File, place: &Range<u64>) -> io::Result<Record> {
    let length = place.end.saturating_sub(place.start).min(Entry::MAX_SUMMARY_BYTES);
    let mut bytes = vec![0; length.try_into().map_err(io::Error::other)?];
    spool.read_exact_at(&mut bytes, place.start)?;
    codec::decode(&bytes).map_err(io::Error::other)
}
