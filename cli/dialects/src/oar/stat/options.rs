//! The options of `oarstat`.

use std::ffi::OsString;

use wasq_core::JobId;

use super::Condition;
use crate::common::{Notices, Opt, Takes, Word};
use crate::oar::command_line::{CommandLine, General, about, add, job_id, notations, set};
use crate::oar::{Asked, Notation, OarError};

/// What is shown of each job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Detail {
    #[default]
    Line,
    Full,
    State,
    Events,
    Properties,
}

/// What `oarstat` is asked.
#[derive(Debug, Default)]
pub struct Stat {
    general: General,
    /// Only these jobs, whether they have ended or not.
    pub ids: Vec<JobId>,
    /// Only the members of this array, likewise.
    pub array: Option<JobId>,
    /// Only the jobs that meet this, likewise.
    pub condition: Option<Condition>,
    /// Only this user's. An empty name is the caller's.
    pub user: Option<String>,
    /// One line stands for a whole array.
    pub compact: bool,
    pub(super) shows_arrays: bool,
    pub(super) in_first_format: bool,
    pub(super) detail: Detail,
}

const ROWS: &[Opt<Stat>] = &[
    Opt::value(&["-j", "--job"], "ID", "Shows this job, even if it has ended", |to, given| {
        add(&mut to.ids, job_id(given)?)
    }),
    Opt::new(
        &["-u", "--user"],
        Takes::MaybeNext("USER"),
        "Shows your jobs, or USER's",
        |to, given| set(&mut to.user, given.lossy()),
    ),
    Opt::new(
        &["-a", "--array"],
        Takes::MaybeNext("ID"),
        "Shows array ids and indices; with ID, only that array",
        |to, given| {
            to.array = given.value.map(|_| job_id(given)).transpose()?;
            set(&mut to.shows_arrays, true)
        },
    ),
    Opt::value(
        &["--sql"],
        "CONDITION",
        "Shows the jobs that meet it, such as \"project='p'\"",
        |to, given| set(&mut to.condition, given.mended()?.parse::<Condition>()?),
    ),
    Opt::flag(&["-c", "--compact"], "Shows one line for each array", |to, _| {
        set(&mut to.compact, true)
    }),
    Opt::flag(&["-f", "--full"], "Shows every field", |to, _| set(&mut to.detail, Detail::Full)),
    Opt::flag(&["-s", "--state"], "Shows only the state of each -j", |to, _| {
        set(&mut to.detail, Detail::State)
    }),
    Opt::flag(&["-e", "--events"], "Shows how each job ended", |to, _| {
        set(&mut to.detail, Detail::Events)
    }),
    Opt::flag(&["-p", "--properties"], "Shows the resources of each -j", |to, _| {
        set(&mut to.detail, Detail::Properties)
    }),
    Opt::value(&["--format"], "1|2", "1 has names and queues; 2 is the default", |to, given| {
        let format = given.count().ok().filter(|&format| format <= 2).ok_or("expected 1 or 2")?;
        set(&mut to.in_first_format, format == 1)
    }),
    Opt::refused(&["-g", "--gantt"], Takes::Value("DATES"), "-f shows each job's planned start"),
    Opt::refused(&["--accounting"], Takes::Value("DATES"), "`wasq usage` shows past use"),
    Opt::refused(&["--backward-compatible"], Takes::Nothing, "use --format 1"),
];

impl CommandLine for Stat {
    const USAGE: &str = "Usage: oarstat [options]\nShows the jobs that wait or run.";
    const TABLES: &[&[Opt<Self>]] = &[ROWS, &notations(), &about()];

    fn general(&mut self) -> &mut General {
        &mut self.general
    }

    fn finish(&mut self, operands: Vec<Word>, notices: &mut Notices) -> Result<(), OarError> {
        for word in operands {
            let word = word.text.display();
            notices.note(format_args!("'{word:.100}' is ignored, as in OAR; name a job with -j"));
        }
        let is_table = self.detail == Detail::Line && self.general.notation.is_none();
        if self.compact && !(is_table && self.ids.is_empty() && self.condition.is_none()) {
            notices.note("-c is ignored: it goes only with the plain listing");
            self.compact = false;
        }
        match self.detail {
            Detail::State if self.ids.is_empty() => {
                Err(OarError::misuse(1, "--state can only be used with an id"))
            }
            Detail::Properties if self.ids.is_empty() && self.array.is_none() => {
                Err(OarError::misuse(1, "No job specified"))
            }
            _ => Ok(()),
        }
    }
}

impl Stat {
    /// Reads the command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        Self::default().read(words, notices)
    }

    /// Whether the listing has commands, paths or resources, which cost more to ask for.
    pub fn is_detailed(&self) -> bool {
        match self.detail {
            Detail::Full | Detail::Properties => true,
            Detail::Line => self.notation().is_some(),
            Detail::State | Detail::Events => false,
        }
    }

    pub(super) fn notation(&self) -> Option<Notation> {
        self.general.notation
    }
}
