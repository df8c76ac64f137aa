//! The options of `oarsub`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use wasq_core::{ArraySpec, JobId};

use crate::common::typography::Lookalike;
use crate::common::{Given, Invalid, Notices, Opt, Origin, Takes, Word, signals};
use crate::oar::command_line::{CommandLine, General, about, add, job_id, notations, set};
use crate::oar::{Asked, Notation, OarError};

/// The text of an option that is read later, because a mistake in it has an exit code of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Written {
    pub text: String,
    pub origin: Origin,
}

/// What `oarsub` is asked.
#[derive(Debug, Default)]
pub struct Sub {
    general: General,
    /// The command line, for `oarstat`.
    pub(super) typed: OsString,
    /// The shell text to run.
    pub command: Option<OsString>,
    /// `-I`.
    pub interactive: bool,
    /// `-C`.
    pub connect: Option<JobId>,
    /// `--resubmit`.
    pub resubmit: Option<JobId>,
    /// `-S`.
    pub scans: bool,
    /// `-d`.
    pub directory: Option<PathBuf>,
    /// `--array-param-file`.
    pub parameter_file: Option<PathBuf>,
    /// `-a`.
    pub after: Vec<JobId>,
    pub(super) resources: Vec<Written>,
    pub(super) property: Option<Written>,
    pub(super) types: Vec<String>,
    pub(super) queue: Option<String>,
    pub(super) name: Option<String>,
    pub(super) project: Option<String>,
    pub(super) stdout: Option<PathBuf>,
    pub(super) stderr: Option<PathBuf>,
    pub(super) reservation: Option<String>,
    pub(super) array: Option<u32>,
    pub(super) checkpoint: Option<Duration>,
    pub(super) signal: Option<i32>,
    pub(super) notify: Option<String>,
    pub(super) held: bool,
}

/// The options that a `#OAR` line may also give.
pub(super) const JOB_ROWS: &[Opt<Sub>] = &[
    Opt::value(
        &["-l", "--resource"],
        "LIST",
        "Such as nodes=2/core=4,walltime=1:30; each -l is one alternative",
        |to, given| add(&mut to.resources, written(given)?),
    ),
    Opt::value(
        &["-p", "--property"],
        "CONDITION",
        "Uses only nodes that meet it, such as \"cluster='Kyle'\"",
        |to, given| {
            if to.property.replace(written(given)?).is_some() {
                given.warn("this -p replaces the one before; join conditions with AND");
            }
            Ok(())
        },
    ),
    Opt::value(&["-q", "--queue"], "QUEUE", "Waits in this queue", |to, given| {
        set(&mut to.queue, given.mended()?.trim().to_owned())
    }),
    Opt::value(&["-t", "--type"], "TYPE", "besteffort, idempotent, or the site's", |to, given| {
        add(&mut to.types, given.mended()?.trim().to_owned())
    }),
    Opt::value(&["-n", "--name"], "NAME", "Names the job and its output files", |to, given| {
        set(&mut to.name, Some(given.lossy()).filter(|name| !name.is_empty()))
    }),
    Opt::value(&["--project"], "NAME", "Charges its use to this project", |to, given| {
        set(&mut to.project, Some(given.lossy()).filter(|name| !name.is_empty()))
    }),
    Opt::value(&["-d", "--directory"], "FOLDER", "Starts it there, and not here", |to, given| {
        set(&mut to.directory, path(given)?)
    }),
    Opt::value(
        &["-O", "--stdout"],
        "FILE",
        "Takes stdout; %jobid% and %jobname% are filled in",
        |to, given| set(&mut to.stdout, path(given)?),
    ),
    Opt::value(&["-E", "--stderr"], "FILE", "Takes stderr, in the same way", |to, given| {
        set(&mut to.stderr, path(given)?)
    }),
    Opt::value(&["--array"], "N", "Submits N alike jobs", |to, given| {
        let count = given.parse::<u32>().ok().filter(|&count| count <= ArraySpec::MAX_TASKS);
        let expected = || format!("expected a number of jobs, up to {}", ArraySpec::MAX_TASKS);
        set(&mut to.array, count.ok_or_else(expected)?)
    }),
    Opt::value(
        &["--array-param-file"],
        "FILE",
        "Submits one job for each line, with the line as its arguments",
        |to, given| set(&mut to.parameter_file, path(given)?),
    ),
    Opt::value(&["-a", "--after", "--anterior"], "ID", "Waits until that job ends", |to, given| {
        add(&mut to.after, job_id(given)?)
    }),
    Opt::value(
        &["-r", "--reservation"],
        "DATE",
        "Reserves the resources from \"YYYY-MM-DD hh:mm:ss\" on",
        |to, given| set(&mut to.reservation, given.mended()?),
    ),
    Opt::value(&["--checkpoint"], "SECONDS", "Signals it so long before its end", |to, given| {
        let seconds: u32 = given.parse().or(Err("expected a number of seconds"))?;
        set(&mut to.checkpoint, Duration::from_secs(seconds.into()))
    }),
    Opt::value(&["--signal"], "SIGNAL", "The checkpoint signal, if not USR2", |to, given| {
        set(&mut to.signal, signals::parse(given.text()?)?)
    }),
    Opt::value(&["--notify"], "mail:ADDRESS", "Sends mail as it starts and ends", |to, given| {
        set(&mut to.notify, given.mended()?)
    }),
    Opt::flag(&["--hold"], "Keeps it from starting until oarresume", |to, _| {
        set(&mut to.held, true)
    }),
    Opt::ignored(&["-k", "--use-job-key"], Takes::Nothing, NO_KEYS),
    Opt::ignored(&["-e", "--export-job-key-to-file"], Takes::Value("FILE"), NO_KEYS),
    Opt::ignored(&["-i", "--import-job-key-from-file"], Takes::Value("FILE"), NO_KEYS),
    Opt::ignored(&["--import-job-key-inline"], Takes::Value("KEY"), NO_KEYS),
    Opt::refused(&["-s", "--stagein"], Takes::Value("PATH"), NO_STAGING),
    Opt::refused(&["--stagein-md5sum"], Takes::Value("SUM"), NO_STAGING),
];
const NO_KEYS: &str = "oarsh needs no key; outside the job, set OAR_JOB_ID";
const NO_STAGING: &str = "the job sees your files where they are";

const COMMAND_ROWS: &[Opt<Sub>] = &[
    Opt::flag(&["-I", "--interactive"], "Opens a shell on the job's first node", |to, _| {
        set(&mut to.interactive, true)
    }),
    Opt::value(&["-C", "--connect"], "ID", "Opens a shell in a running job", |to, given| {
        set(&mut to.connect, job_id(given)?)
    }),
    Opt::flag(&["-S", "--scanscript"], "Takes options from the script's #OAR lines", |to, _| {
        set(&mut to.scans, true)
    }),
    Opt::value(&["--resubmit"], "ID", "Submits a job that has ended once more", |to, given| {
        set(&mut to.resubmit, job_id(given)?)
    }),
];

fn written(given: &mut Given<'_>) -> Result<Written, Invalid> {
    Ok(Written { text: given.mended()?.trim().to_owned(), origin: given.origin })
}

fn path(given: &mut Given<'_>) -> Result<PathBuf, Invalid> {
    if given.os().is_empty() {
        return Err("expected a path".into());
    }
    if given.origin != Origin::CommandLine && given.os().as_bytes().contains(&b'$') {
        let name = given.name;
        given.warn(format_args!("no shell reads a #OAR line, so the $ after {name} stays a $"));
    }
    Ok(given.os().into())
}

impl CommandLine for Sub {
    const USAGE: &str = "Usage: oarsub [options] [-I | -C ID | COMMAND]\n\
        Submits a job. COMMAND is one argument, which a shell runs: './script.sh 4 > log'.";
    const TABLES: &[&[Opt<Self>]] = &[COMMAND_ROWS, JOB_ROWS, &notations(), &about()];

    fn general(&mut self) -> &mut General {
        &mut self.general
    }

    fn finish(&mut self, operands: Vec<Word>, notices: &mut Notices) -> Result<(), OarError> {
        let words: Vec<_> = operands.into_iter().map(|word| word.text).collect();
        let joined = words.join(OsStr::new(" "));
        self.command = match within_curly_quotes(joined.as_bytes()) {
            Some((quote, inside)) => {
                quote.report(Origin::CommandLine, notices);
                Some(OsStr::from_bytes(inside).to_owned())
            }
            None if words.len() > 1 => {
                let mut cause = "The command and its arguments must be one word, in quotes".into();
                if let Some(found) = Lookalike::first_in(joined.as_bytes()) {
                    cause = format!("{cause}; they hold {found}");
                }
                return Err(Self::usage(5, format!("{cause}.")));
            }
            None => Some(joined).filter(|text| !text.as_bytes().trim_ascii().is_empty()),
        };
        let is_about_another = self.connect.is_some() || self.resubmit.is_some();
        if is_about_another && (self.command.is_some() || self.interactive) {
            return Err(Self::usage(5, "-C and --resubmit take no command, and no -I."));
        }
        if is_about_another && self.describes_a_job() {
            notices.note("the options that describe a new job are ignored with -C and --resubmit");
        }
        let needs_none = self.interactive || self.reservation.is_some() || is_about_another;
        if self.command.is_none() && (!needs_none || self.scans) {
            return Err(Self::usage(5, "Give a command to run, or -I for a shell."));
        }
        Ok(())
    }
}

/// A shell leaves curly quotes where they are, and parts the text between them.
fn within_curly_quotes(text: &[u8]) -> Option<(Lookalike, &[u8])> {
    let (quote, rest) =
        Lookalike::leading(text).filter(|(found, _)| "'\"".contains(found.meant))?;
    let (inside, last) =
        rest.split_at_checked(rest.len().checked_sub(quote.written.len_utf8())?)?;
    Lookalike::leading(last).filter(|(end, _)| end.meant == quote.meant).map(|_| (quote, inside))
}

impl Sub {
    /// Reads the command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        let typed = [&["oarsub".into()], &words[..]].concat().join(OsStr::new(" "));
        Self { typed, ..Self::default() }.read(words, notices)
    }

    /// How the ids are to be printed once more, for a program.
    pub fn notation(&self) -> Option<Notation> {
        self.general.notation
    }

    /// Adds the options of the script. Those that may be repeated add up, and else the command line wins.
    pub fn add(&mut self, script: Self, notices: &mut Notices) {
        if let (Some(_), Some(lost)) = (&self.property, &script.property) {
            notices.add(lost.origin, "this -p is ignored, because the command line has one");
        }
        self.resources.extend(script.resources);
        self.types.extend(script.types);
        self.after.extend(script.after);
        self.held |= script.held;
        macro_rules! fill {
            ($($field:ident),*) => { $(self.$field = self.$field.take().or(script.$field);)* };
        }
        fill!(property, queue, name, project, directory, stdout, stderr, reservation);
        fill!(array, parameter_file, checkpoint, signal, notify);
    }

    fn describes_a_job(&self) -> bool {
        let texts = [&self.queue, &self.name, &self.project, &self.reservation, &self.notify];
        let paths = [&self.directory, &self.parameter_file, &self.stdout, &self.stderr];
        texts.iter().any(|text| text.is_some())
            || paths.iter().any(|path| path.is_some())
            || !(self.resources.is_empty() && self.types.is_empty() && self.after.is_empty())
            || self.property.is_some()
            || self.array.is_some()
            || self.checkpoint.is_some()
            || self.signal.is_some()
            || self.held
    }

    pub(super) fn usage(code: u8, cause: impl Into<String>) -> OarError {
        OarError::Usage { cause: cause.into(), help: Self::help(), code }
    }
}
