//! `qstat`: what it is asked, and which listing answers.

use std::ffi::OsString;

use wasq_core::{JobState, Queue, Selector, Timestamp};
use wasq_protocol::{ArrayRows, JobView, Query};

use super::listing::{self, Census, Columns, Extras, Format, RecordWriter, facts};
use super::usage::{set, texts};
use super::{Asked, Code, Server, ServerError, Usage, parse_id};
use crate::common::{Notices, Opt, Style, Takes};

/// What is listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    /// Jobs.
    #[default]
    Jobs,
    /// `-q`.
    QueueLimits,
    /// `-Q`.
    Queues,
    /// `-B`.
    Server,
}

/// A command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Qstat {
    /// What is listed.
    pub subject: Subject,
    /// Job ids, queues or `@server`.
    pub operands: Vec<String>,
    full: bool,
    wide: bool,
    extras: Extras,
    members: bool,
    /// XML in Torque, and the history in PBS Pro.
    dash_x: bool,
    json: bool,
    only_ended: bool,
    hides_ended: bool,
    only_arrays: bool,
    /// The letters of the states that are wanted. Empty is all.
    states: String,
    users: Vec<String>,
}

impl Qstat {
    fn widen(&mut self) -> &mut Self {
        self.wide = true;
        self
    }
}

#[rustfmt::skip]
const OPTIONS: &[Opt<Qstat>] = &[
    Opt::flag(&["-a"], "show what each job asks for", |qstat, _| set(&mut qstat.wide, true)),
    Opt::value(&["-u"], "USER,...", "the same, for these users' jobs", |qstat, given| {
        let users = given.text()?.split(',').filter_map(|user| user.split('@').next());
        qstat.widen().users.extend(users.map(str::to_owned));
        Ok(())
    }),
    Opt::flag(&["-r"], "the same, for running jobs", |qstat, _| set(&mut qstat.widen().states, "RSEB".into())),
    Opt::flag(&["-i"], "the same, for waiting jobs", |qstat, _| set(&mut qstat.widen().states, "QHW".into())),
    Opt::flag(&["-n"], "the same, with each job's nodes", |qstat, _| set(&mut qstat.widen().extras.hosts, true)),
    Opt::flag(&["-s"], "the same, with why each job waits or ended",
        |qstat, _| set(&mut qstat.widen().extras.comment, true)),
    Opt::flag(&["-f"], "show every attribute", |qstat, _| set(&mut qstat.full, true)),
    Opt::flag(&["-1", "-w"], "start no further line for a long value, for nodes or for a comment",
        |qstat, _| set(&mut qstat.extras.same_line, true)),
    Opt::flag(&["-t"], "list each member of an array", |qstat, _| set(&mut qstat.members, true)),
    Opt::flag(&["-J"], "list only arrays", |qstat, _| set(&mut qstat.only_arrays, true)),
    Opt::flag(&["-c"], "leave out the jobs that have ended", |qstat, _| set(&mut qstat.hides_ended, true)),
    Opt::flag(&["-H"], "list only those, however old", |qstat, _| set(&mut qstat.widen().only_ended, true)),
    Opt::flag(&["-x"], "write XML; at a PBS Pro site, include ended jobs", |qstat, _| set(&mut qstat.dash_x, true)),
    Opt::value(&["-F"], "json", "write JSON", |qstat, given| match given.text()?.to_lowercase().as_str() {
        "json" => set(&mut qstat.json, true),
        _ => Err("the only format is json".into()),
    }),
    Opt::flag(&["-q"], "list the queues' limits", |qstat, _| set(&mut qstat.subject, Subject::QueueLimits)),
    Opt::flag(&["-Q"], "list the queues' jobs by state", |qstat, _| set(&mut qstat.subject, Subject::Queues)),
    Opt::flag(&["-B"], "show the server", |qstat, _| set(&mut qstat.subject, Subject::Server)),
    // No job rests in a routing queue, and ids are never cut, so these two have nothing to change.
    Opt::flag(&["-e", "-l"], "", |_, _| Ok(())),
    Opt::ignored(&["-G", "-M"], Takes::Nothing, "each size is shown in the unit that suits it"),
    Opt::refused(&["-R"], Takes::Nothing, "disk space is not reserved"),
    Opt::refused(&["-T"], Takes::Nothing, "showstart gives a job's expected start"),
];

const QSTAT: Usage<Qstat> = Usage {
    name: "qstat",
    synopsis: "[OPTIONS] [JOB | QUEUE]...",
    tables: &[OPTIONS],
    style: Style::Mixed,
};

/// What an operand of a listing of jobs names.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// Every job.
    All,
    /// A queue's jobs.
    Queue(&'a Queue),
    /// One job.
    Job(Selector),
}

impl Qstat {
    /// Reads a command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Self, Asked> {
        let (qstat, operands) = QSTAT.parse(words, notices)?;
        Ok(Self { operands: texts(operands), ..qstat })
    }

    /// What `operand` names.
    pub fn target<'a>(&self, operand: &str, server: &'a Server) -> Result<Target<'a>, ServerError> {
        let name = operand.split('@').next().unwrap_or_default();
        match (server.site.policy.queue(name), parse_id(operand)) {
            (_, Some(job)) if self.subject == Subject::Jobs => Ok(Target::Job(job)),
            (Some(queue), _) => Ok(Target::Queue(queue)),
            _ if name.is_empty() || self.subject == Subject::Server => Ok(Target::All),
            _ => Err(ServerError::new(Code::UnknownQueue, "cannot locate queue")),
        }
    }

    fn shows_history(&self, server: &Server) -> bool {
        self.only_ended || self.dash_x && server.is_pro()
    }

    fn format(&self, server: &Server) -> Option<Format> {
        let formats = [
            (self.json, Format::Json),
            (self.dash_x && !server.is_pro(), Format::Xml),
            (self.full && self.extras.same_line, Format::Lines),
            (self.full, Format::Folded),
        ];
        formats.into_iter().find_map(|(is_asked, format)| is_asked.then_some(format))
    }

    /// What to ask the controller. A job that is named is looked for however long ago it ended.
    pub fn query(&self, target: Target<'_>, server: &Server) -> Query {
        let mut query = Query {
            arrays: if self.members { ArrayRows::Each } else { ArrayRows::Whole },
            private: self.subject == Subject::Jobs && self.format(server).is_some(),
            ended_since: match self.shows_history(server) {
                true => Some(Timestamp(0)),
                false => (!server.is_pro()).then(|| server.remembers_since()),
            },
            ..Query::default()
        };
        match target {
            Target::Job(job) => {
                return Query { selectors: vec![job], ended_since: Some(Timestamp(0)), ..query };
            }
            Target::Queue(queue) => query.queues.push(queue.name.clone()),
            Target::All => {}
        }
        Query { users: self.users.clone(), ..query }
    }

    /// Whether the server would know the job that the controller shows as `view`, or not at all.
    pub fn check_known(&self, view: Option<&JobView>, server: &Server) -> Result<(), ServerError> {
        let code = match view {
            Some(view) if self.shows_history(server) || view.status.state != JobState::Ended => {
                return Ok(());
            }
            Some(_) if server.is_pro() => Code::Finished,
            Some(view) if server.remembers(view) => return Ok(()),
            _ => Code::UnknownJob,
        };
        Err(ServerError::new(code, "the job is not in the queue"))
    }

    fn lets_pass(&self, view: &JobView, server: &Server) -> bool {
        let has_ended = view.status.state == JobState::Ended;
        (self.states.is_empty() || self.states.contains(facts::state(view, server)))
            && (self.users.is_empty() || self.users.iter().any(|user| **user == *view.job.user))
            && (!self.only_arrays || view.job.array.is_some())
            && if has_ended { !self.hides_ended } else { !self.only_ended }
    }

    /// Begins a listing of jobs.
    pub fn listing<'a>(&'a self, server: &'a Server) -> JobListing<'a> {
        let records = self.format(server).map(RecordWriter::new);
        JobListing { qstat: self, server, records, has_begun: false }
    }

    /// Lists these queues, or the server.
    pub fn summary(&self, queues: &[&Queue], census: &Census, server: &Server) -> String {
        let record = |queue: &&Queue| listing::queue_record(queue, census, server);
        match (self.subject, self.format(server)) {
            (Subject::Server, Some(format)) => {
                format.write([listing::server_record(census, server)], server)
            }
            (Subject::Server, None) => listing::server_table(census, server),
            _ if queues.is_empty() => String::new(),
            (_, Some(format)) => format.write(queues.iter().map(record), server),
            (Subject::QueueLimits, None) => listing::queue_limits(queues, census, server),
            (_, None) => listing::queue_table(queues, census, server),
        }
    }
}

/// A listing that is printed as its jobs arrive. With no jobs it has no header.
#[derive(Debug)]
pub struct JobListing<'a> {
    qstat: &'a Qstat,
    server: &'a Server,
    records: Option<RecordWriter>,
    has_begun: bool,
}

impl JobListing<'_> {
    /// What is printed for one more job, which is nothing if the options leave it out.
    pub fn add(&mut self, view: &JobView) -> String {
        let (qstat, server) = (self.qstat, self.server);
        if !qstat.lets_pass(view, server) {
            return String::new();
        }
        if let Some(records) = &mut self.records {
            return records.add(listing::job_record(view, server));
        }
        let columns = if qstat.wide { Columns::Wide(qstat.extras) } else { Columns::Brief };
        if std::mem::replace(&mut self.has_begun, true) {
            columns.line(view, server)
        } else {
            columns.header(server) + &columns.line(view, server)
        }
    }

    /// What is printed last.
    pub fn finish(self) -> String {
        self.records.map(|records| records.finish(self.server)).unwrap_or_default()
    }
}
