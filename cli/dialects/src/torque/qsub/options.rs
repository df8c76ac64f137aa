//! The options of `qsub`, some of which `qalter` shares.

use std::ffi::OsString;
use std::time::Duration;

use wasq_core::{ArraySpec, JobSpec, MailEvents};

use super::date::StartTime;
use super::depend::Depend;
use super::extras;
use super::variables::{self, Variable};
use crate::common::{Comments, Given, Invalid, Opt, Style, Takes, split_words};
use crate::torque::units::parse_number;
use crate::torque::usage::set;
use crate::torque::{ResourceList, Usage};

/// What the options say. Each field is named after the option's meaning; the tables give the letters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the help in the tables below says what each field is")]
pub struct JobOptions {
    pub name: Option<String>,
    pub queue: Option<String>,
    pub account: Option<String>,
    pub project: Option<String>,
    pub resources: ResourceList,
    pub array: Option<ArraySpec>,
    pub throttle: Option<u32>,
    pub start: Option<StartTime>,
    pub depend: Option<Depend>,
    pub held: Option<bool>,
    pub rerunnable: Option<bool>,
    pub priority: Option<i32>,
    pub mail_on: Option<MailEvents>,
    pub mail_to: Vec<String>,
    pub output: Option<OsString>,
    pub errors: Option<OsString>,
    pub join: Option<&'static str>,
    pub keep: Option<String>,
    pub start_dir: Option<OsString>,
    pub work_dir: Option<OsString>,
    pub shell: Option<OsString>,
    pub arguments: Vec<OsString>,
    pub variables: Vec<Variable>,
    pub exports_all: bool,
    pub umask: Option<u32>,
    pub kill_delay: Option<Duration>,
    pub user: Option<String>,
    pub prefix: Option<String>,
    pub interactive: bool,
    pub runs_operand: bool,
    pub blocks: bool,
    pub quiet: bool,
}

/// `qsub`.
pub const QSUB: Usage<JobOptions> = Usage {
    name: "qsub",
    synopsis: "[OPTIONS] [SCRIPT | - | -- PROGRAM [ARGUMENTS]]",
    tables: &[ATTRIBUTES, SUBMISSION],
    style: Style::Mixed,
};

/// What can still be changed once a job is queued.
#[rustfmt::skip]
pub const ATTRIBUTES: &[Opt<JobOptions>] = &[
    Opt::value(&["-l"], "RESOURCE=VALUE,...", "what the job needs, as in nodes=2:ppn=4,walltime=1:00:00",
        |job, given| Ok(job.resources.add(&given.mended()?)?)),
    Opt::value(&["-N"], "NAME", "what listings and output files call the job",
        |job, given| set(&mut job.name, Some(name(given)?))),
    Opt::value(&["-q"], "QUEUE", "the queue to wait in", |job, given| {
        let queue = given.text()?.split('@').next().filter(|queue| !queue.is_empty());
        set(&mut job.queue, queue.map(str::to_owned))
    }),
    Opt::value(&["-A"], "ACCOUNT", "the project that its use is charged to",
        |job, given| set(&mut job.account, Some(filled(given)?.to_string_lossy().into_owned()))),
    Opt::value(&["-P"], "PROJECT", "the same, in PBS Pro's spelling",
        |job, given| set(&mut job.project, Some(filled(given)?.to_string_lossy().into_owned()))),
    Opt::value(&["-a"], "[[[[CC]YY]MM]DD]hhmm[.SS]", "start no earlier than this",
        |job, given| set(&mut job.start, Some(given.parse()?))),
    Opt::value(&["-p"], "PRIORITY", "from -1024 to 1023; above 0 for administrators",
        |job, given| set(&mut job.priority, Some(parse_number(given.text()?, -1024, 1023)?))),
    Opt::value(&["-r"], "y|n", "whether to run it again after pre-emption or the loss of a node",
        |job, given| match given.text()? {
            answer @ ("y" | "n") => set(&mut job.rerunnable, Some(answer == "y")),
            _ => Err("expected y or n".into()),
        }),
    Opt::value(&["-m"], "n|[a][b][e]", "send mail if it fails, begins or ends",
        |job, given| set(&mut job.mail_on, Some(mail_events(given.text()?)?))),
    Opt::value(&["-W"], "NAME=VALUE,...", "depend=afterok:ID and the like, umask=MASK, block=true",
        extras::apply),
];

#[rustfmt::skip]
const SUBMISSION: &[Opt<JobOptions>] = &[
    Opt::flag(&["-I"], "open a shell on the job's first node", |job, _| set(&mut job.interactive, true)),
    Opt::flag(&["-x"], "with -I, run the operand instead of a shell", |job, _| set(&mut job.runs_operand, true)),
    Opt::value(&["-t", "-J"], "INDICES[%MOST]", "an array, such as 1-100%5, 1,10,50-60 or 0-90:10",
        |job, given| set(&mut job.array, Some(given.mended()?.parse()?))),
    Opt::flag(&["-h"], "hold it until qrls", |job, _| set(&mut job.held, Some(true))),
    Opt::flag(&["-n"], "share no node with another job",
        |job, _| Ok(job.resources.add("naccesspolicy=singlejob")?)),
    Opt::value(&["-o"], "PATH", "the file or folder for stdout",
        |job, given| set(&mut job.output, Some(filled(given)?))),
    Opt::value(&["-e"], "PATH", "the file or folder for stderr",
        |job, given| set(&mut job.errors, Some(filled(given)?))),
    Opt::value(&["-j"], "oe|eo|n", "send both streams to stdout's file, to stderr's, or keep two", |job, given| {
        let join = ["oe", "eo", "n"].into_iter().find(|&known| given.os() == known);
        set(&mut job.join, Some(join.ok_or("expected oe, eo or n")?))
    }),
    Opt::value(&["-k"], "n|[o][e][d]", "write these streams in the home folder, unless d is given",
        |job, given| set(&mut job.keep, Some(letters(given.text()?, "oed")?.to_owned()))),
    Opt::value(&["-v"], "NAME[=VALUE],...", "pass these variables on", |job, given| {
        job.variables.extend(variables::parse_list(given.os())?);
        Ok(())
    }),
    Opt::flag(&["-V"], "pass all variables on", |job, _| set(&mut job.exports_all, true)),
    Opt::value(&["-d"], "FOLDER", "start here, and not in the home folder",
        |job, given| set(&mut job.start_dir, Some(filled(given)?))),
    Opt::value(&["-w"], "FOLDER", "the value of PBS_O_WORKDIR",
        |job, given| set(&mut job.work_dir, Some(filled(given)?))),
    Opt::value(&["-S"], "SHELL", "what runs a script that has no #! line",
        |job, given| set(&mut job.shell, Some(shell(given.text()?)?.into()))),
    Opt::value(&["-F"], "\"ARGUMENTS\"", "the script's arguments", |job, given| {
        let words = split_words(given.os().as_encoded_bytes(), given.origin, Comments::None, given.notices)?;
        set(&mut job.arguments, words.into_iter().map(|word| word.text).collect())
    }),
    Opt::value(&["-C"], "PREFIX", "what starts a directive, instead of #PBS",
        |job, given| set(&mut job.prefix, Some(given.text()?.to_owned()))),
    Opt::value(&["-M"], "ADDRESS,...", "where mail goes", |job, given| {
        let addresses = given.text()?.split(',').map(str::trim).filter(|address| !address.is_empty());
        set(&mut job.mail_to, addresses.map(str::to_owned).collect())
    }),
    Opt::value(&["-K"], "SECONDS", "the time between SIGTERM and SIGKILL",
        |job, given| set(&mut job.kill_delay, Some(Duration::from_secs(parse_number(given.text()?, 0, 300)?)))),
    Opt::flag(&["-z"], "do not print the id", |job, _| set(&mut job.quiet, true)),
    Opt::value(&["-u"], "USER", "", |job, given| {
        set(&mut job.user, given.text()?.split(['@', ',']).next().map(str::to_owned))
    }),
    Opt::value(&["-b"], "SECONDS", "", |_, given| {
        parse_number(given.text()?, 0, u32::MAX)?;
        given.warn("-b is ignored: the controller is on this machine, and is not tried again");
        Ok(())
    }),
    Opt::value(&["-c"], "WHEN", "", |_, given| {
        if !matches!(given.text()?, "n" | "none" | "u") {
            given.warn("-c is ignored: jobs are not checkpointed");
        }
        Ok(())
    }),
    Opt::ignored(&["-f"], Takes::Nothing, "a job ends when one of its nodes is lost"),
    Opt::ignored(&["-X"], Takes::Nothing, "X11 is not forwarded; -v DISPLAY passes the display on"),
    Opt::ignored(&["-R"], Takes::Value("STREAMS"), "output files are kept"),
    Opt::ignored(&["-T"], Takes::Value("SCRIPT"), "put those commands in the job's script"),
    Opt::refused(&["-D"], Takes::Value("FOLDER"), "a job cannot have another root folder"),
    Opt::refused(&["-L"], Takes::Value("TASKS"), "ask with -l nodes= or -l select="),
];

fn filled(given: &Given<'_>) -> Result<OsString, Invalid> {
    Ok(Some(given.os()).filter(|value| !value.is_empty()).ok_or("it is empty")?.to_owned())
}

fn name(given: &Given<'_>) -> Result<String, Invalid> {
    let name = given.lossy();
    if name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err("a name has no blanks or control characters".into());
    }
    if !(1..=JobSpec::MAX_NAME_BYTES).contains(&name.len()) {
        return Err(format!("a name has 1 to {} bytes", JobSpec::MAX_NAME_BYTES).into());
    }
    Ok(name)
}

/// `n`, or some of the `known` letters.
fn letters<'a>(text: &'a str, known: &str) -> Result<&'a str, Invalid> {
    let is_valid =
        (1..=known.len()).contains(&text.len()) && text.chars().all(|c| known.contains(c));
    if is_valid || text == "n" {
        return Ok(text);
    }
    Err(format!("expected n, or some of the letters {known}").into())
}

fn mail_events(text: &str) -> Result<MailEvents, Invalid> {
    // `p` is Torque's "never", and `f` its "on a non-zero exit". `j` is PBS Pro's "for members too".
    let text = letters(&text.replace(',', ""), "abefjp")?.to_owned();
    let (start, end, failure) = (text.contains('b'), text.contains('e'), text.contains(['a', 'f']));
    Ok(MailEvents { start, end, failure, requeue: false })
}

/// Of `PATH[@HOST],...`, the path that names no host, or else the first.
fn shell(list: &str) -> Result<&str, Invalid> {
    let general = list.split(',').find(|entry| !entry.contains('@'));
    let path = general.or(list.split('@').next()).filter(|path| path.starts_with('/'));
    Ok(path.ok_or("expected a full path, such as /bin/bash")?)
}
