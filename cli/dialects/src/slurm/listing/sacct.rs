//! `sacct`.

use std::ffi::OsString;
use std::rc::Rc;

use wasq_core::{Selector, Timestamp, hostlist};
use wasq_protocol::{ArrayRows, JobView, Query};
use wasq_task::{Environment, OsText};

use super::job_fields::step_name;
use super::ruled::{self, Form, Table};
use super::sacct_fields::{FIELDS, PRIVATE, Record};
use super::squeue::lets_pass;
use super::states::{self, State};
use super::{Context, JobRow};
use crate::common::{Notices, Opt, Style, Takes};
use crate::slurm::command::{Command, add, has_general, set};
use crate::slurm::values::ids::{Target, parse_targets};
use crate::slurm::values::time::{Lean, parse_moment};
use crate::slurm::{Error, General};

const DEFAULT: &str = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
const BRIEF: &str = "JobID,State,ExitCode";
const LONG: &str = "JobID,JobIDRaw,JobName,Partition,MaxRSS,AveRSS,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,ReqTRES,AllocTRES";

/// What `sacct` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The options that all commands have.
    pub general: General,
    /// Only these users' jobs. The caller turns numbers into names.
    pub users: Vec<String>,
    form: Form,
    now: Timestamp,
    jobs: Vec<String>,
    names: Vec<String>,
    partitions: Vec<String>,
    accounts: Vec<String>,
    qos: Vec<String>,
    nodes: Vec<String>,
    states: Vec<State>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    all_users: bool,
    no_steps: bool,
    each_task: bool,
    lists_fields: bool,
}

has_general!(Options);

impl AsMut<Form> for Options {
    fn as_mut(&mut self) -> &mut Form {
        &mut self.form
    }
}

type Row = Opt<Options>;

static FORM: [Row; 5] = ruled::options();

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "sacct [OPTIONS]\nLists jobs with how they ended and what they used: your own since midnight, unless told.",
    style: Style::Mixed,
    variables: &[],
    tables: &[&[
        Row::value(&["-j", "--jobs"], "IDS", "only these jobs, however old", |o, v| {
            o.jobs.push(v.lossy());
            Ok(())
        }),
        Row::value(&["-u", "--user", "--uid"], "LIST", "these users' jobs", |o, v| add(&mut o.users, &v.lossy())),
        Row::flag(&["-a", "--allusers"], "everyone's jobs", |o, _| set(&mut o.all_users, true)),
        Row::value(&["--name"], "LIST", "only jobs with these names", |o, v| add(&mut o.names, &v.lossy())),
        Row::value(&["-r", "--partition"], "LIST", "only these partitions", |o, v| add(&mut o.partitions, &v.lossy())),
        Row::value(&["-A", "--accounts"], "LIST", "only these accounts", |o, v| add(&mut o.accounts, &v.lossy())),
        Row::value(&["-q", "--qos"], "LIST", "only these QOS", |o, v| add(&mut o.qos, &v.lossy())),
        Row::value(&["-N", "--nodelist"], "NODES", "only jobs that ran on these nodes", |o, v| set(&mut o.nodes, hostlist::expand(v.text()?)?)),
        Row::value(&["-s", "--state"], "LIST", "only these states", |o, v| set(&mut o.states, states::parse(v.text()?)?)),
        Row::value(&["-S", "--starttime"], "WHEN", "only jobs that had not ended by then", |o, v| set(&mut o.since, Some(parse_moment(v.text()?, o.now, Lean::Past)?))),
        Row::value(&["-E", "--endtime"], "WHEN", "only jobs that were submitted by then", |o, v| set(&mut o.until, Some(parse_moment(v.text()?, o.now, Lean::Past)?))),
        Row::flag(&["-X", "--allocations"], "no lines for steps", |o, _| set(&mut o.no_steps, true)),
        Row::flag(&["--array"], "a line for each waiting task of an array too", |o, _| set(&mut o.each_task, true)),
        Row::flag(&["-b", "--brief"], "the id, state and exit code", |o, _| add(&mut o.form.fields, BRIEF)),
        Row::flag(&["-l", "--long"], "many fields", |o, _| add(&mut o.form.fields, LONG)),
        Row::flag(&["-e", "--helpformat"], "print the names of the fields", |o, _| set(&mut o.lists_fields, true)),
        // There is one cluster, and an id is never used twice.
        Row::flag(&["-L", "--allclusters"], "", |_, _| Ok(())),
        Row::flag(&["-D", "--duplicates"], "", |_, _| Ok(())),
        Row::ignored(&["--units"], Takes::Value("UNIT"), "each size is shown with its unit"),
        Row::ignored(&["--noconvert"], Takes::Nothing, "each size is shown with its unit"),
        Row::ignored(&["-T", "--truncate"], Takes::Nothing, "times are shown whole"),
        Row::refused(&["--json", "--yaml"], Takes::Nothing, "use `wasq jobs --all --json`"),
    ], &FORM],
};

/// A listing that is ready to be asked for.
pub struct Listing {
    /// What was asked.
    pub options: Options,
    targets: Vec<Target>,
    selectors: Vec<Selector>,
    table: Table<Record>,
}

impl Listing {
    /// Reads the command line.
    pub fn parse(
        words: &[OsString],
        env: &Environment,
        now: Timestamp,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut options = Options { now, ..Options::default() };
        for word in COMMAND.read(words, env, &mut options, notices)? {
            notices.note(format_args!("'{}' is ignored: name jobs with -j", word.display()));
        }
        if options.lists_fields {
            let lines = FIELDS.chunks(4).map(|line| {
                line.iter().map(|field| format!("{:20}", field.name)).collect::<String>() + "\n"
            });
            return Err(Error::Help(lines.collect()));
        }
        let ids = options.jobs.join(",");
        let targets = parse_targets(&ids)
            .map_err(|id| Error::unusable(format_args!("Bad job/step specified: {id}")))?;
        let default = env.get(&OsText::from("SACCT_FORMAT")).and_then(|list| list.to_str());
        let table = Table::new(&options.form, default.unwrap_or(DEFAULT), FIELDS)?;
        let selectors = targets.iter().map(|target| target.selector).collect();
        Ok(Self { options, targets, selectors, table })
    }

    /// What to ask the controller for.
    pub fn query(&self, context: &Context) -> Query {
        let options = &self.options;
        let midnight = || parse_moment("today", options.now, Lean::Past).unwrap_or_default();
        let is_anyones =
            options.all_users || !self.targets.is_empty() || context.site.is_administrator;
        let users = match &options.users[..] {
            [] if !is_anyones => vec![context.site.user.clone()],
            _ if options.all_users => Vec::new(),
            named => named.to_vec(),
        };
        Query {
            selectors: self.selectors.clone(),
            users,
            queues: options.partitions.clone(),
            names: options.names.clone(),
            ended_since: Some(options.since.unwrap_or_else(|| {
                if self.targets.is_empty() { midnight() } else { Timestamp(0) }
            })),
            arrays: if options.each_task { ArrayRows::Each } else { ArrayRows::Grouped },
            private: self.table.has_any(&PRIVATE),
            ..Query::default()
        }
    }

    /// The listing of the controller's answer.
    pub fn text(&self, mut views: Vec<JobView>, context: &Rc<Context>) -> String {
        let options = &self.options;
        views.sort_by_key(|view| (view.job.id, view.status.started_at.is_none(), view.id()));
        let mut out = self.table.header();
        for view in views {
            let mut job = JobRow::among(view, context, &self.selectors);
            job.alone |= options.each_task;
            let mut record = Record { job, is_step: false };
            if !self.lets_pass(&record) {
                continue;
            }
            let (shows_job, shows_step) = self.lines_of(&record.job);
            if shows_job {
                self.table.write(&mut out, &record);
            }
            record.is_step = true;
            if shows_step && record.job.has_started() && !options.no_steps {
                self.table.write(&mut out, &record);
            }
        }
        out
    }

    fn lets_pass(&self, record: &Record) -> bool {
        let (options, view) = (&self.options, &record.job.view);
        (options.states.is_empty() || options.states.contains(&record.state()))
            && options.until.is_none_or(|until| view.job.submitted_at <= until)
            && lets_pass(&options.accounts, view.job.project.as_deref())
            && lets_pass(&options.qos, record.job.label("qos").or(Some("normal")))
            && (options.nodes.is_empty()
                || view.status.nodes.iter().any(|node| options.nodes.contains(node)))
    }

    /// Whether the job's own line is asked for, and whether its step's is.
    fn lines_of(&self, job: &JobRow) -> (bool, bool) {
        if self.targets.iter().all(|target| target.step.is_none()) {
            return (true, true);
        }
        let names_it =
            |target: &&Target| [job.view.job.id, job.view.id()].contains(&target.selector.id);
        let steps = || self.targets.iter().filter(names_it).map(|target| target.step.as_deref());
        (
            steps().any(|step| step.is_none()),
            steps().any(|step| step.is_none_or(|step| step == step_name(job.kind()))),
        )
    }
}
