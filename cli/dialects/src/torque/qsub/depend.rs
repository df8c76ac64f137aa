//! `-W depend=TYPE:ID[:ID...][,TYPE:ID...]`.

use std::str::FromStr;
use std::time::Duration;

use wasq_core::{Amendment, Condition, Dependencies, Job, JobId, Selector};

use crate::torque::units::parse_number;
use crate::torque::{Code, Server, ServerError, label, parse_id, quoted};

const MOST_JOBS: usize = 10_000;

/// What must become of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    Started,
    Ok,
    NotOk,
    Ended,
}

/// What follows `after` or `before` in a type's name, less `array`.
const EVENTS: [(&str, Event); 5] = [
    ("", Event::Started),
    ("start", Event::Started),
    ("ok", Event::Ok),
    ("notok", Event::NotOk),
    ("any", Event::Ended),
];

impl Event {
    fn of(self, job: Selector) -> Condition {
        match self {
            Self::Started => Condition::Started(job, Duration::ZERO),
            Self::Ok => Condition::Ok(job),
            Self::NotOk => Condition::NotOk(job),
            Self::Ended => Condition::Ended(job),
        }
    }
}

/// A job that is to wait for the one being submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Follower {
    /// That job.
    pub job: Selector,
    event: Event,
}

/// How a job stands to others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Depend {
    /// What it waits for.
    pub conditions: Vec<Condition>,
    /// The jobs that are to wait for it.
    pub followers: Vec<Follower>,
    /// It is held until this many jobs have named it with a `before` type.
    pub awaits: u32,
}

/// Why a list of dependencies is refused.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct DependError {
    /// The list.
    pub list: String,
    cause: String,
}

impl FromStr for Depend {
    type Err = DependError;

    fn from_str(list: &str) -> Result<Self, DependError> {
        let mut depend = Self::default();
        let read = list.split(',').try_for_each(|item| depend.add(item.trim()));
        read.map(|()| depend).map_err(|cause| DependError { list: list.to_owned(), cause })
    }
}

impl Depend {
    fn add(&mut self, item: &str) -> Result<(), String> {
        let (kind, ids) = item.split_once(':').unwrap_or((item, ""));
        if kind == "on" {
            return parse_number(ids, 1, 10_000).map(|count| self.awaits = count);
        }
        if kind.starts_with("sync") {
            return Err(
                "jobs cannot be started together; ask for all their nodes in one".to_owned()
            );
        }
        let event_of = |prefix| {
            let name = kind.strip_prefix(prefix)?;
            let name = name.strip_suffix("array").unwrap_or(name);
            EVENTS.iter().find(|(known, _)| *known == name).map(|&(_, event)| event)
        };
        let Some(event) = event_of("after").or(event_of("before")) else {
            let known =
                "after, afterok, afternotok, afterany, their forms with array or before, and on";
            return Err(format!("{} is none of {known}", quoted(kind)));
        };
        for text in ids.split(':') {
            let job = parse_id(text).ok_or_else(|| match text {
                "" => format!("{kind} is followed by no job id"),
                _ if text.contains("][") => "a count of members is not provided".to_owned(),
                _ => format!("{} is not a job id", quoted(text)),
            })?;
            if kind.starts_with("after") {
                self.conditions.push(event.of(job));
            } else {
                self.followers.push(Follower { job, event });
            }
            if self.conditions.len() + self.followers.len() > MOST_JOBS {
                return Err(format!("it names more than {MOST_JOBS} jobs"));
            }
        }
        Ok(())
    }

    /// What the job waits for. As in Torque, it is deleted once that cannot come true.
    pub fn dependencies(&self) -> Dependencies {
        let cancel_if_unmet = !self.conditions.is_empty();
        Dependencies { conditions: self.conditions.clone(), any: false, cancel_if_unmet }
    }
}

impl Follower {
    /// How many more `before` dependencies `job`, which this names, is held for. It must be at least one.
    pub fn awaited_by(self, job: &Job) -> Result<u32, ServerError> {
        let count = job.labels.get(label::AWAITS).and_then(|count| count.parse().ok());
        count.filter(|&count| count > 0).ok_or_else(|| {
            let cause = format!(
                "job {} was not submitted with depend=on:COUNT, or has all it waits for",
                job.id
            );
            ServerError::new(Code::BadDependency, cause)
        })
    }

    /// The change that makes `job` wait for `leader`, and whether `job` is then to be released.
    pub fn follow(self, job: &Job, leader: JobId) -> Result<(Amendment, bool), ServerError> {
        let left = self.awaited_by(job)? - 1;
        let mut dependencies = Dependencies { cancel_if_unmet: true, ..job.dependencies.clone() };
        dependencies.conditions.push(self.event.of(leader.into()));
        let labels = [(label::AWAITS.to_owned(), left.to_string())].into();
        Ok((
            Amendment { dependencies: Some(dependencies), labels, ..Amendment::default() },
            left == 0,
        ))
    }
}

/// `TYPE:ID`, which Slurm writes the same way.
pub fn spell(condition: Condition, id: impl Fn(Selector) -> String) -> String {
    let (kind, job) = match condition {
        Condition::Started(job, _) => ("after", job),
        Condition::Ok(job) => ("afterok", job),
        Condition::NotOk(job) => ("afternotok", job),
        Condition::Ended(job) => ("afterany", job),
        Condition::Corresponding(job) => ("aftercorr", job),
        Condition::Singleton => return "singleton".to_owned(),
    };
    format!("{kind}:{}", id(job))
}

/// A job's dependencies as `qstat -f` shows them.
pub fn describe(job: &Job, server: &Server) -> Option<String> {
    let conditions = job.dependencies.conditions.iter();
    let conditions = conditions.map(|&condition| spell(condition, |job| server.id_selected(job)));
    let awaits = job.labels.get(label::AWAITS).filter(|&count| count != "0");
    let items: Vec<_> = conditions.chain(awaits.map(|count| format!("on:{count}"))).collect();
    (!items.is_empty()).then(|| items.join(if job.dependencies.any { "?" } else { "," }))
}
