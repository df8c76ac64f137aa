//! `squeue`.

use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

use wasq_core::{JobState, Selector, hostlist};
use wasq_protocol::{ArrayRows, JobView, Query};
use wasq_task::Environment;

use super::format::{Format, Layout, sorted};
use super::job_fields::{ESTIMATED, FIELDS, PRIVATE, STEP_FIELDS};
use super::states::{self, State};
use super::{Context, JobRow, date_line};
use crate::common::{Notices, Opt, Style, Takes};
use crate::slurm::command::{Command, add, has_general, set};
use crate::slurm::values::ids::parse_targets;
use crate::slurm::{Error, General};

const DEFAULT: &str = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
const LONG: &str = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
const START: &str = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
const STEPS: &str = "%.15i %.8j %.9P %.8u %.9M %N";

/// What `squeue` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The options that all commands have.
    pub general: General,
    /// Only these users' jobs. The caller turns numbers into names.
    pub users: Vec<String>,
    /// List again after this long.
    pub iterate: Option<Duration>,
    me: bool,
    jobs: Vec<String>,
    names: Vec<String>,
    partitions: Vec<String>,
    accounts: Vec<String>,
    qos: Vec<String>,
    reservations: Vec<String>,
    nodes: Vec<String>,
    states: Option<String>,
    format: Option<Format>,
    sort: Option<String>,
    no_header: bool,
    long: bool,
    start: bool,
    steps: bool,
    each_task: bool,
}

has_general!(Options);

type Row = Opt<Options>;

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "squeue [OPTIONS]\nLists the jobs of every dialect that wait or run.",
    style: Style::Mixed,
    variables: &[
        ("SQUEUE_ACCOUNT", "--account"), ("SQUEUE_ARRAY", "--array"), ("SQUEUE_FORMAT2", "--Format"),
        ("SQUEUE_FORMAT", "--format"), ("SQUEUE_NAMES", "--name"), ("SQUEUE_PARTITION", "--partition"),
        ("SQUEUE_SORT", "--sort"), ("SQUEUE_STATES", "--states"), ("SQUEUE_USERS", "--user"),
    ],
    tables: &[&[
        Row::new(&["-j", "--jobs", "--job"], Takes::MaybeNext("IDS"), "only these jobs", |o, v| {
            o.jobs.push(v.lossy());
            Ok(())
        }),
        Row::value(&["-u", "--user", "--users"], "LIST", "only these users' jobs", |o, v| only(&mut o.users, &v.lossy())),
        Row::flag(&["--me"], "only your own", |o, _| set(&mut o.me, true)),
        Row::value(&["-t", "--states", "--state"], "LIST", "only these states, such as PD,R, or all", |o, v| set(&mut o.states, Some(v.lossy()))),
        Row::value(&["-p", "--partition", "--partitions"], "LIST", "only these partitions", |o, v| only(&mut o.partitions, &v.lossy())),
        Row::value(&["-n", "--name"], "LIST", "only jobs with these names", |o, v| only(&mut o.names, &v.lossy())),
        Row::value(&["-A", "--account", "--accounts"], "LIST", "only these accounts", |o, v| only(&mut o.accounts, &v.lossy())),
        Row::value(&["-q", "--qos"], "LIST", "only these QOS", |o, v| only(&mut o.qos, &v.lossy())),
        Row::value(&["-R", "--reservation"], "NAME", "only this reservation", |o, v| only(&mut o.reservations, &v.lossy())),
        Row::value(&["-w", "--nodelist", "--nodes", "--node"], "NODES", "only jobs on these nodes", |o, v| set(&mut o.nodes, hostlist::expand(v.text()?)?)),
        Row::value(&["-o", "--format"], "FORMAT", "fields by letter, as in '%.8i %20j %T'", |o, v| set(&mut o.format, Some(Format::Letters(v.lossy())))),
        Row::value(&["-O", "--Format"], "LIST", "fields by name, as in jobid,name:30,state", |o, v| set(&mut o.format, Some(Format::Names(v.lossy())))),
        Row::value(&["-S", "--sort"], "LIST", "the order, by letter, as in P,-t", |o, v| set(&mut o.sort, Some(v.lossy()))),
        Row::flag(&["-h", "--noheader"], "no header", |o, _| set(&mut o.no_header, true)),
        Row::flag(&["-l", "--long"], "with whole states and time limits", |o, _| set(&mut o.long, true)),
        Row::flag(&["--start"], "when the waiting jobs should start", |o, _| set(&mut o.start, true)),
        Row::flag(&["-r", "--array"], "a line for each task of an array", |o, _| set(&mut o.each_task, true)),
        Row::flag(&["-s", "--steps"], "the scripts and programs of running jobs", |o, _| set(&mut o.steps, true)),
        Row::value(&["-i", "--iterate"], "SECONDS", "list again and again", |o, v| set(&mut o.iterate, Some(Duration::from_secs(v.count()?.into())))),
        // Nothing is hidden, a job is in one partition, and every field is as cheap as its state.
        Row::flag(&["-a", "--all", "--hide"], "", |_, _| Ok(())),
        Row::flag(&["-P", "--priority", "--array-unique", "--only-job-state"], "", |_, _| Ok(())),
        Row::ignored(&["--noconvert"], Takes::Nothing, "sizes are shown in the largest unit that is exact"),
        Row::refused(&["--json", "--yaml"], Takes::Nothing, "use `wasq jobs --json`"),
        Row::refused(&["-L", "--licenses"], Takes::Value("LIST"), "the site counts no licenses"),
    ]],
};

/// The command line's list takes the place of a variable's.
pub(super) fn only(list: &mut Vec<String>, text: &str) -> Result<(), crate::common::Invalid> {
    list.clear();
    add(list, text)
}

pub(in crate::slurm) fn lets_pass(list: &[String], value: Option<&str>) -> bool {
    list.is_empty() || list.iter().any(|listed| Some(listed.as_str()) == value)
}

/// A listing that is ready to be asked for.
pub struct Listing {
    /// What was asked.
    pub options: Options,
    selectors: Vec<Selector>,
    states: Vec<State>,
    layout: Layout<JobRow>,
}

impl Listing {
    /// Reads the command line.
    pub fn parse(
        words: &[OsString],
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut options = Options::default();
        let operands = COMMAND.read(words, env, &mut options, notices)?;
        if options.jobs.is_empty() && !options.steps {
            crate::slurm::command::no_operands(&operands)?;
        }
        options.jobs.extend(operands.iter().map(|word| word.to_string_lossy().into_owned()));
        let ids = options.jobs.join(",");
        let targets = parse_targets(&ids)
            .map_err(|id| Error::unusable(format_args!("Invalid job id: {id}")))?;
        let states = match &options.states {
            Some(list) => states::parse(list).map_err(Error::unusable)?,
            None if options.start => vec![states::PENDING],
            None if options.steps => vec![states::RUNNING, states::SUSPENDED],
            None => vec![states::PENDING, states::RUNNING, states::SUSPENDED, states::COMPLETING],
        };
        let choices = [(options.steps, STEPS), (options.start, START), (options.long, LONG)];
        let default =
            choices.into_iter().find(|choice| choice.0).map_or(DEFAULT, |choice| choice.1);
        let format = options.format.clone().unwrap_or(Format::Letters(default.into()));
        let layout =
            Layout::new(&format, if options.steps { STEP_FIELDS } else { FIELDS }, notices)?;
        let selectors = targets.into_iter().map(|target| target.selector).collect();
        Ok(Self { options, selectors, states, layout })
    }

    /// The job that must exist, if just one is named.
    pub fn only_job(&self) -> Option<Selector> {
        (self.selectors.len() == 1).then(|| self.selectors[0].id.into())
    }

    /// What to ask the controller for.
    pub fn query(&self, context: &Context) -> Query {
        let options = &self.options;
        let shows =
            |headers: &[&str]| self.layout.fields().any(|field| headers.contains(&field.header));
        let shows_ended = self.states.iter().any(|state| state.covers.contains(&JobState::Ended));
        Query {
            selectors: self.selectors.clone(),
            users: options
                .users
                .iter()
                .chain(options.me.then_some(&context.site.user))
                .cloned()
                .collect(),
            queues: options.partitions.clone(),
            names: options.names.clone(),
            states: self.states.iter().flat_map(|state| state.covers).copied().collect(),
            ended_since: shows_ended.then(|| context.recently()),
            arrays: if options.each_task { ArrayRows::Each } else { ArrayRows::Grouped },
            private: shows(&PRIVATE),
            fresh_estimates: options.start || shows(&ESTIMATED) && !self.selectors.is_empty(),
        }
    }

    /// The listing of the controller's answer.
    pub fn text(&self, views: Vec<JobView>, context: &Rc<Context>) -> Result<String, Error> {
        let options = &self.options;
        let rows = views.into_iter().map(|view| {
            if options.each_task {
                JobRow::new(view, context, true)
            } else {
                JobRow::among(view, context, &self.selectors)
            }
        });
        let rows = rows.filter(|row| {
            let job = &row.view.job;
            self.states.iter().any(|state| state.short == row.state().short)
                && lets_pass(&options.accounts, job.project.as_deref())
                && lets_pass(&options.qos, row.label("qos").or(Some("normal")))
                && lets_pass(&options.reservations, job.reservation.as_deref())
                && (options.nodes.is_empty()
                    || row.view.status.nodes.iter().any(|node| options.nodes.contains(node)))
        });
        let usual = if options.start { "S,-Q" } else { "P,t,-Q" };
        let rows = sorted(rows.collect(), options.sort.as_deref().unwrap_or(usual), FIELDS)?;
        let is_dated = !options.no_header && (options.long || options.iterate.is_some());
        let mut out = if is_dated { date_line(context.now) } else { String::new() };
        if !options.no_header && !options.general.clusters.is_empty() {
            out.push_str(&format!("CLUSTER: {}\n", context.site.name));
        }
        self.layout.write(&mut out, &rows, !options.no_header);
        Ok(out)
    }
}
