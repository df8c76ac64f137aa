//! `scancel`: which jobs it means, and what it does to them.

use std::ffi::OsString;

use wasq_core::{Control, JobState, Selector, hostlist};
use wasq_protocol::{ArrayRows, JobView, Query, SiteView};
use wasq_task::{Dialect, Environment, Recipients, Signal};

use super::command::{Command, add, has_general, set};
use super::listing::squeue::lets_pass;
use super::listing::states::{self, State};
use super::values::ids::parse_targets;
use super::{Error, General, Kind};
use crate::common::{Notices, Opt, Style, Takes, signals};

const SIGKILL: i32 = 9;

/// What `scancel` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The options that all commands have.
    pub general: General,
    /// Only these users' jobs. The caller turns numbers into names.
    pub users: Vec<String>,
    /// Ask before each job.
    pub interactive: bool,
    /// The jobs and tasks that are named.
    pub named: Vec<Selector>,
    me: bool,
    names: Vec<String>,
    partitions: Vec<String>,
    accounts: Vec<String>,
    qos: Vec<String>,
    wckeys: Vec<String>,
    reservations: Vec<String>,
    nodes: Vec<String>,
    states: Vec<State>,
    signal: Option<i32>,
    to: Option<Recipients>,
}

has_general!(Options);

type Row = Opt<Options>;

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "scancel [OPTIONS] [ID[_INDEX]...]\nEnds or signals the jobs that are named, of any dialect, or all that pass the filters.",
    style: Style::Mixed,
    variables: &[
        ("SCANCEL_ACCOUNT", "--account"), ("SCANCEL_NAME", "--name"), ("SCANCEL_PARTITION", "--partition"),
        ("SCANCEL_STATE", "--state"), ("SCANCEL_USER", "--user"),
    ],
    tables: &[&[
        Row::value(&["-u", "--user"], "USER", "only this user's jobs", |o, v| filter(&mut o.users, v.lossy())),
        Row::flag(&["--me"], "only your own", |o, _| set(&mut o.me, true)),
        Row::value(&["-n", "--name", "--jobname"], "NAME", "only jobs with this name", |o, v| set(&mut o.names, vec![wasq_task::printable(&v.lossy())])),
        Row::value(&["-p", "--partition"], "LIST", "only these partitions", |o, v| filter(&mut o.partitions, v.lossy())),
        Row::value(&["-A", "--account"], "NAME", "only this account", |o, v| filter(&mut o.accounts, v.lossy())),
        Row::value(&["-q", "--qos"], "NAME", "only this QOS", |o, v| filter(&mut o.qos, v.lossy())),
        Row::value(&["--wckey"], "KEY", "only this key", |o, v| filter(&mut o.wckeys, v.lossy())),
        Row::value(&["-R", "--reservation"], "NAME", "only this reservation", |o, v| filter(&mut o.reservations, v.lossy())),
        Row::value(&["-w", "--nodelist"], "NODES", "only jobs on these nodes", |o, v| filter(&mut o.nodes, hostlist::expand(v.text()?)?.join(","))),
        Row::value(&["-t", "--state"], "STATE", "only PENDING, RUNNING or SUSPENDED jobs", |o, v| match states::parse(v.text()?)? {
            states if states.is_empty() => Err(EMPTY.into()),
            states => set(&mut o.states, states),
        }),
        Row::value(&["-s", "--signal"], "SIGNAL", "send this to the job's steps, and do not end it", |o, v| set(&mut o.signal, Some(signals::parse(v.text()?)?))),
        Row::flag(&["-b", "--batch"], "send it to the script alone", |o, _| set(&mut o.to, Some(Recipients::Script))),
        Row::flag(&["-f", "--full"], "send it to every process", |o, _| set(&mut o.to, Some(Recipients::All))),
        Row::flag(&["-i", "--interactive"], "ask before each job", |o, _| set(&mut o.interactive, true)),
        // Every request goes to the controller, and there are no burst buffers to wait for.
        Row::new(&["-H", "--hurry", "--ctld"], Takes::Nothing, "", |_, _| Ok(())),
    ]],
};

/// An unset shell variable must not turn a filter into none, which would mean every job.
const EMPTY: &str = "it is empty";

fn filter(list: &mut Vec<String>, text: String) -> Result<(), crate::common::Invalid> {
    list.clear();
    add(list, &text)?;
    if list.is_empty() { Err(EMPTY.into()) } else { Ok(()) }
}

impl Options {
    /// Reads the command line.
    pub fn parse(
        words: &[OsString],
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut options = Self::default();
        for word in COMMAND.read(words, env, &mut options, notices)? {
            let word = word.to_string_lossy();
            let invalid = |id: &str| Error::unusable(format_args!("Invalid job id {id}"));
            let targets = parse_targets(&word).map_err(invalid)?;
            if targets.is_empty() {
                return Err(invalid(&word));
            }
            for target in targets {
                match target.step.as_deref() {
                    None => {}
                    Some("batch") => options.to = Some(Recipients::Script),
                    Some(step) => {
                        let id = target.selector;
                        return Err(Error::unusable(format_args!(
                            "step {id}.{step} cannot be named alone; `scancel -s TERM {id}` signals all the job's steps"
                        )));
                    }
                }
                options.named.push(target.selector);
            }
        }
        if options.named.is_empty() && !options.has_filter() {
            return Err(Error::unusable("No job identification provided"));
        }
        Ok(options)
    }

    fn has_filter(&self) -> bool {
        let lists = [
            &self.users,
            &self.names,
            &self.partitions,
            &self.accounts,
            &self.qos,
            &self.wckeys,
            &self.reservations,
            &self.nodes,
        ];
        self.me || !self.states.is_empty() || lists.iter().any(|list| !list.is_empty())
    }

    /// What to ask the controller for. With no user or id, only an administrator means others' jobs.
    pub fn query(&self, site: &SiteView) -> Query {
        let own =
            self.me || self.users.is_empty() && self.named.is_empty() && !site.is_administrator;
        let by_task = !self.states.is_empty() || !self.nodes.is_empty();
        Query {
            selectors: self.named.clone(),
            users: self.users.iter().chain(own.then_some(&site.user)).cloned().collect(),
            queues: self.partitions.clone(),
            names: self.names.clone(),
            arrays: if by_task { ArrayRows::Grouped } else { ArrayRows::Whole },
            ..Query::default()
        }
    }

    /// What to do to which jobs. Those that wait come first, so that none starts on the cores of the rest.
    pub fn orders(&self, mut views: Vec<JobView>) -> Vec<(Selector, Control)> {
        views.retain(|view| self.lets_pass(view));
        views.sort_by_key(|view| !matches!(view.status.state, JobState::Pending | JobState::Held));
        let mut orders = Vec::new();
        for view in &views {
            let (job, control) = (&view.job, self.control(view));
            match &view.part {
                wasq_protocol::Part::Tasks(runs) if !runs.iter().eq([&(0..job.tasks())]) => {
                    let tasks = runs.iter().cloned().flatten();
                    orders.extend(tasks.map(|task| {
                        (Selector { id: job.id, index: job.index_of(task) }, control.clone())
                    }));
                }
                wasq_protocol::Part::Task(_) => orders.push((view.selector(), control)),
                _ => orders.push((job.id.into(), control)),
            }
        }
        orders
    }

    fn lets_pass(&self, view: &JobView) -> bool {
        let label = |key: &str| view.job.labels.get(key).map(String::as_str);
        let is_chosen_by_filter =
            self.named.is_empty() && self.signal.is_some_and(|signal| signal != SIGKILL);
        (self.states.is_empty() || self.states.contains(&State::of(&view.status)))
            && !(is_chosen_by_filter && State::of(&view.status) == states::PENDING)
            && lets_pass(&self.accounts, view.job.project.as_deref())
            && lets_pass(&self.qos, label("qos").or(Some("normal")))
            && lets_pass(&self.wckeys, label("wckey"))
            && lets_pass(&self.reservations, view.job.reservation.as_deref())
            && (self.nodes.is_empty()
                || view.status.nodes.iter().any(|node| self.nodes.contains(node)))
    }

    fn control(&self, view: &JobView) -> Control {
        let Some(number) = self.signal.filter(|&signal| signal != SIGKILL || self.to.is_some())
        else {
            return Control::Cancel;
        };
        let to = match Kind::named(view.job.labels.get(Kind::KEY).map(String::as_str)) {
            _ if view.job.dialect != Dialect::Slurm => Recipients::All,
            Kind::Task => Recipients::Script,
            _ => Recipients::Steps,
        };
        Control::Signal(Signal { number, to: self.to.unwrap_or(to) })
    }
}
