//! `scontrol`: its requests, and the records that it shows.

mod records;
mod update;

use std::ffi::OsString;

use wasq_core::{Control, Rejection, Selector, hostlist};
use wasq_protocol::Refusal;
use wasq_task::{Environment, OsText};

pub use records::{config, job, node, partition, reservation};
pub use update::JobUpdate;

use super::command::{Command, has_general, set};
use super::values::ids::parse_targets;
use super::{Error, General};
use crate::common::{Notices, Opt, Style, Takes};

/// What `scontrol` is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Print this, which needs no controller.
    Print(String),
    /// Show these jobs, or all.
    Jobs(Vec<Selector>),
    /// Show these nodes, or all.
    Nodes(Vec<String>),
    /// Show this partition, or all.
    Partition(Option<String>),
    /// Show this reservation, or all.
    Reservation(Option<String>),
    /// Show the settings.
    Config,
    /// Change the jobs with these ids, and the caller's with these names.
    Control {
        /// How.
        control: Control,
        /// The ids.
        jobs: Vec<Selector>,
        /// The names.
        names: Vec<String>,
    },
    /// Amend jobs.
    UpdateJobs(JobUpdate),
    /// Drain nodes for this reason, or with none let them take jobs again.
    UpdateNodes(Vec<String>, Option<String>),
    /// Read the site file again.
    Reconfigure,
    /// Say whether the controller answers.
    Ping,
}

/// The options that come with a request.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Those that all commands have.
    pub general: General,
    /// Each record on one line.
    pub one_line: bool,
    /// With a job's cores on each node.
    pub details: bool,
}

has_general!(Options);

type Row = Opt<Options>;

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "scontrol [OPTIONS] REQUEST\n\n  \
        show job|node|partition|reservation [NAME]\n  \
        show config|hostnames [NODES]|hostlist NAMES\n  \
        hold|uhold|release|requeue|requeuehold|suspend|resume IDS\n  \
        update JobId=ID KEY=VALUE...\n  \
        update NodeName=NODES State=DRAIN Reason=TEXT, or State=RESUME\n  \
        reconfigure, ping",
    style: Style::Mixed,
    variables: &[],
    tables: &[&[
        Row::flag(&["-o", "--oneliner"], "each record on one line", |o, _| set(&mut o.one_line, true)),
        Row::flag(&["-d", "--details"], "with a job's cores on each node", |o, _| set(&mut o.details, true)),
        // Nothing is hidden.
        Row::flag(&["-a", "--all", "--hide"], "", |_, _| Ok(())),
        Row::refused(&["--json", "--yaml"], Takes::Nothing, "use `wasq show --json`"),
    ]],
};

type Reader = fn(&[String], &Environment, &mut Notices) -> Result<Request, Error>;

/// A word may be cut short, and then means the first that starts so.
#[rustfmt::skip]
const VERBS: &[(&str, Reader)] = &[
    ("show", |words, env, notices| choose(SHOWN, "invalid entity for keyword show", words, env, notices)),
    ("hold", |words, _, _| control(Control::Hold, words)),
    ("uhold", |words, _, _| control(Control::Hold, words)),
    ("holdu", |words, _, _| control(Control::Hold, words)),
    ("release", |words, _, _| control(Control::Release, words)),
    ("requeue", |words, _, _| control(Control::Requeue { hold: false }, words)),
    ("requeuehold", |words, _, _| control(Control::Requeue { hold: true }, words)),
    ("suspend", |words, _, _| control(Control::Suspend, words)),
    ("resume", |words, _, _| control(Control::Resume, words)),
    ("update", |words, _, notices| update::parse(words, notices)),
    ("reconfigure", |_, _, _| Ok(Request::Reconfigure)),
    ("ping", |_, _, _| Ok(Request::Ping)),
    ("version", |_, _, _| Err(Error::Version)),
    ("write", |_, _, _| Err(Error::unusable("write is not provided; `wasq show ID` says what a job runs"))),
    ("create", |_, _, _| Err(Error::unusable(IN_SITE_FILE))),
    ("delete", |_, _, _| Err(Error::unusable(IN_SITE_FILE))),
];

const IN_SITE_FILE: &str =
    "partitions and reservations are set in the site file; then run `scontrol reconfigure`";

#[rustfmt::skip]
const SHOWN: &[(&str, Reader)] = &[
    ("jobs", |words, _, _| Ok(Request::Jobs(selectors(&words.join(","))?))),
    ("jobid", |words, _, _| Ok(Request::Jobs(selectors(&words.join(","))?))),
    ("nodes", |words, _, _| Ok(Request::Nodes(if words.is_empty() { Vec::new() } else { hosts(&words.join(","))? }))),
    ("nodename", |words, _, _| Ok(Request::Nodes(hosts(&words.join(","))?))),
    ("partitions", |words, _, _| Ok(Request::Partition(words.first().cloned()))),
    ("partitionname", |words, _, _| Ok(Request::Partition(words.first().cloned()))),
    ("reservations", |words, _, _| Ok(Request::Reservation(words.first().cloned()))),
    ("configuration", |_, _, _| Ok(Request::Config)),
    ("hostnames", host_names),
    ("hostlist", |words, _, _| Ok(Request::Print(hostlist::compress(hosts(&words.join(","))?) + "\n"))),
    ("hostlistsorted", |words, _, _| {
        let mut names = hosts(&words.join(","))?;
        names.sort_by_cached_key(|name| (name.trim_end_matches(char::is_numeric).to_owned(), name.len(), name.clone()));
        Ok(Request::Print(hostlist::compress(names) + "\n"))
    }),
];

/// Reads the command line.
pub fn parse(
    words: &[OsString],
    env: &Environment,
    notices: &mut Notices,
) -> Result<(Request, Options), Error> {
    let mut options = Options::default();
    let words = COMMAND.read(words, env, &mut options, notices)?;
    let words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Ok((choose(VERBS, "invalid keyword", &words, env, notices)?, options))
}

fn choose(
    table: &[(&str, Reader)],
    complaint: &str,
    words: &[String],
    env: &Environment,
    notices: &mut Notices,
) -> Result<Request, Error> {
    let Some((first, rest)) = words.split_first() else {
        return Err(Error::unusable("a request is missing; `scontrol --help` lists them"));
    };
    // `show job=12` is the same as `show job 12`.
    let (word, value) =
        first.split_once('=').map_or((first.as_str(), None), |(word, value)| (word, Some(value)));
    let rest: Vec<String> =
        value.map(String::from).into_iter().chain(rest.iter().cloned()).collect();
    let lower = word.to_ascii_lowercase();
    let found = table.iter().find(|(name, _)| !lower.is_empty() && name.starts_with(&lower));
    let (_, read) = found.ok_or_else(|| Error::bare(format_args!("{complaint}: {first}")))?;
    read(&rest, env, notices)
}

fn selectors(list: &str) -> Result<Vec<Selector>, Error> {
    let targets = parse_targets(list)
        .map_err(|id| Error::bare(format_args!("Invalid job id specified for job {id}")))?;
    Ok(targets.into_iter().map(|target| target.selector).collect())
}

fn hosts(list: &str) -> Result<Vec<String>, Error> {
    if list.trim().is_empty() {
        return Err(Error::unusable("host list is empty"));
    }
    hostlist::expand(list)
        .map_err(|cause| Error::bare(format_args!("Invalid hostlist: {list:.200}: {cause}")))
}

fn host_names(words: &[String], env: &Environment, _: &mut Notices) -> Result<Request, Error> {
    let variables = ["SLURM_NODELIST", "SLURM_JOB_NODELIST"].map(OsText::from);
    let of_job = || Some(variables.iter().find_map(|name| env.get(name))?.to_string());
    let list = if words.is_empty() { of_job().unwrap_or_default() } else { words.join(",") };
    Ok(Request::Print(
        hosts(&list)?.into_iter().map(|name| wasq_task::printable(&name) + "\n").collect(),
    ))
}

fn control(control: Control, words: &[String]) -> Result<Request, Error> {
    let (mut jobs, mut names) = (Vec::new(), Vec::new());
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or(("job", word));
        match key.to_ascii_lowercase().as_str() {
            "name" | "jobname" => names.push(value.to_owned()),
            "job" | "jobid" => jobs.extend(selectors(value)?),
            _ => return Err(Error::bare(format_args!("Invalid job id specified for job {word}"))),
        }
    }
    if jobs.is_empty() && names.is_empty() {
        return Err(Error::unusable("no job is named"));
    }
    Ok(Request::Control { control, jobs, names })
}

/// Slurm's words for why a job was not changed, or wasq's where it has none.
pub fn refusal_text(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Queue(Rejection::NoSuchJob { .. } | Rejection::NoSuchTask { .. }) => {
            "Invalid job id specified".into()
        }
        Refusal::Queue(Rejection::AlreadyEnded { .. }) => "Job has already finished".into(),
        _ if is_denial(refusal) => "Access/permission denied".into(),
        other => wasq_task::printable(&other.to_string()),
    }
}

/// Whether the caller lacks the right.
pub fn is_denial(refusal: &Refusal) -> bool {
    matches!(
        refusal,
        Refusal::NotOwner { .. }
            | Refusal::NotAdministrator { .. }
            | Refusal::Queue(Rejection::ForAdministrators { .. })
    )
}
