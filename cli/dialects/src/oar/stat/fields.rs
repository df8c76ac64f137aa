//! The fields of a job, under the names that `-f`, `-J` and `--sql` have for them.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Value, json};
use wasq_core::{Filter, JobState, Timestamp};
use wasq_protocol::JobView;
use wasq_task::{Properties, printable};

use super::entry::{self, Context, Entry, Event, array_of, state_name, wait_status};
use super::wanted;
use crate::common::clock;
use crate::oar::OarError;
use crate::oar::kept::{self, DATE, DEFAULT_PROJECT, note};

/// A value, which each notation writes in its own way.
enum Datum {
    Text(Option<String>),
    Number(u64),
    /// With what stands between the items in `-f`.
    List(Vec<Value>, &'static str),
    /// Left out of `-f` until it has come.
    Date(Option<Timestamp>),
    Forecast(Option<Timestamp>),
    Walltime(Option<Duration>),
    /// Left out of `-f` if there is none.
    WaitStatus(Option<i32>),
    Events(Vec<Event>),
}

/// A name is empty where the field is not shown.
struct Field {
    full: &'static str,
    json: &'static str,
    sql: &'static str,
    /// `-J` has it even without `-f`.
    is_basic: bool,
    value: fn(Entry<'_>) -> Datum,
}

const fn basic([full, json, sql]: [&'static str; 3], value: fn(Entry<'_>) -> Datum) -> Field {
    Field { full, json, sql, is_basic: true, value }
}

const fn further(names: [&'static str; 3], value: fn(Entry<'_>) -> Datum) -> Field {
    Field { is_basic: false, ..basic(names, value) }
}

/// In the order of `-f`.
const FIELDS: &[Field] = &[
    basic(["", "Job_Id", "job_id"], |it| Datum::Number(it.view.id().0)),
    basic(["job_array_id", "array_id", "array_id"], |it| Datum::Number(array_of(it.view).0.0)),
    basic(["job_array_index", "array_index", "array_index"], |it| {
        Datum::Number(array_of(it.view).1.into())
    }),
    basic(["name", "name", "job_name"], |it| Datum::Text(it.name().map(str::to_owned))),
    basic(["project"; 3], |it| text(it.view.job.project.as_deref().unwrap_or(DEFAULT_PROJECT))),
    basic(["owner", "owner", ""], |it| text(&it.view.job.user)),
    further(["", "job_user", "job_user"], |it| text(&it.view.job.user)),
    basic(["state"; 3], |it| text(state_name(it.view))),
    further(["wanted_resources", "wanted_resources", ""], |it| {
        text(&wanted::resources(&it.view.job))
    }),
    basic(["types", "types", ""], |it| list(it.view.job.types.iter().cloned(), ", ")),
    basic(["dependencies", "dependencies", ""], |it| {
        list(it.dependencies().into_iter().map(|id| id.0), " ")
    }),
    basic(["assigned_resources", "assigned_resources", ""], |it| {
        list(it.resources().map(|(id, _)| id), "+")
    }),
    basic(["assigned_hostnames", "assigned_network_address", ""], |it| {
        list(it.view.status.nodes.iter().cloned(), "+")
    }),
    basic(["queue", "queue", "queue_name"], |it| text(&it.view.job.queue)),
    basic(["command"; 3], |it| path(Some(entry::command(it.view)))),
    further(["exit_code"; 3], |it| {
        Datum::WaitStatus(it.view.status.outcome.as_ref().and_then(wait_status))
    }),
    basic(["launchingDirectory", "launchingDirectory", "launching_directory"], |it| {
        path(it.view.private.as_ref().map(|private| private.payload.launch.work_dir.to_os_string()))
    }),
    basic(["stdout_file"; 3], |it| path(it.output_file(note::STDOUT))),
    basic(["stderr_file"; 3], |it| path(it.output_file(note::STDERR))),
    basic(["jobType", "jobType", "job_type"], |it| {
        text(if it.is_interactive() { "INTERACTIVE" } else { "PASSIVE" })
    }),
    basic(["properties"; 3], |it| text(&wanted::properties(&it.view.job))),
    basic(["reservation"; 3], |it| text(it.reserved_from().map_or("None", |_| "Scheduled"))),
    further(["walltime", "walltime", ""], |it| {
        Datum::Walltime((it.view.status.state != JobState::Held).then(|| it.view.walltime()))
    }),
    basic(["submissionTime", "submissionTime", "submission_time"], |it| {
        Datum::Date(Some(it.view.job.submitted_at))
    }),
    basic(["startTime", "startTime", "start_time"], |it| Datum::Date(it.view.status.started_at)),
    further(["stopTime", "stopTime", "stop_time"], |it| Datum::Date(it.view.status.ended_at)),
    basic(["", "cpuset_name", ""], |_| Datum::Text(None)),
    further(["initial_request"; 3], |it| path(it.noted(note::REQUEST).map(ToOwned::to_owned))),
    basic(["message"; 3], |it| Datum::Text(Some(it.message()))),
    further(["scheduledStart", "scheduledStart", ""], |it| Datum::Forecast(it.scheduled_start())),
    basic(["resubmit_job_id"; 3], |it| Datum::Number(it.resubmits())),
    further(["events", "events", ""], |it| Datum::Events(it.events())),
];

/// The columns that only a job's owner is shown.
const PRIVATE: [&str; 5] =
    ["command", "initial_request", "launching_directory", "stderr_file", "stdout_file"];

fn text(text: &str) -> Datum {
    Datum::Text(Some(text.to_owned()))
}

fn path(text: Option<OsString>) -> Datum {
    Datum::Text(text.map(|text| text.to_string_lossy().into_owned()))
}

fn list(items: impl Iterator<Item = impl Into<Value>>, between: &'static str) -> Datum {
    Datum::List(items.map(Into::into).collect(), between)
}

fn plain(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

fn seconds(moment: Timestamp) -> u64 {
    moment.since(Timestamp(0)).as_secs()
}

impl Datum {
    fn for_people(self) -> Option<String> {
        Some(match self {
            Self::Text(text) => printable(&text.unwrap_or_default()),
            Self::Number(number) => number.to_string(),
            Self::List(items, between) => {
                items.into_iter().filter_map(plain).collect::<Vec<_>>().join(between)
            }
            Self::Date(moment) => clock::format(moment?, DATE),
            Self::Forecast(moment) => {
                moment.map_or("no prediction".into(), |moment| clock::format(moment, DATE))
            }
            Self::Walltime(time) => time.map(kept::walltime).unwrap_or_default(),
            Self::WaitStatus(status) => {
                status.map(|status| format!("{status} ({},{},0)", status >> 8, status & 0x7f))?
            }
            Self::Events(events) => (events.iter())
                .map(|it| {
                    format!("\n{}> {}:{}", clock::format(it.date, DATE), it.kind, it.description)
                })
                .collect(),
        })
    }

    fn for_programs(self, entry: Entry<'_>) -> Value {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(number) => number.into(),
            Self::List(items, _) => items.into(),
            Self::Date(moment) => moment.map_or(0, seconds).into(),
            Self::Forecast(moment) => moment.map(seconds).into(),
            Self::Walltime(time) => time.map(|time| time.as_secs()).into(),
            Self::WaitStatus(status) => status.into(),
            Self::Events(events) => events.iter().map(|event| event.as_value(entry)).collect(),
        }
    }
}

impl Event {
    pub(super) fn as_value(&self, entry: Entry<'_>) -> Value {
        let (job_id, date) = (entry.view.id().0, seconds(self.date));
        json!({ "job_id": job_id, "date": date, "type": self.kind, "description": self.description })
    }
}

/// The block of `oarstat -f`.
pub(super) fn in_full(entry: Entry<'_>) -> String {
    let line = |field: &Field| {
        Some(format!("    {} = {}\n", field.full, (field.value)(entry).for_people()?))
    };
    let lines: String = FIELDS.iter().filter(|it| !it.full.is_empty()).filter_map(line).collect();
    format!("Job_Id: {}\n{lines}\n", entry.view.id())
}

/// The object of `oarstat -J`.
pub(super) fn as_value(entry: Entry<'_>, in_full: bool) -> Value {
    let shown = FIELDS.iter().filter(|field| field.is_basic || in_full);
    shown.map(|field| (field.json, (field.value)(entry).for_programs(entry))).collect()
}

/// The condition of `--sql`, on the columns of OAR's table of jobs.
#[derive(Clone, Debug)]
pub struct Condition(Filter);

impl FromStr for Condition {
    type Err = OarError;

    fn from_str(text: &str) -> Result<Self, OarError> {
        let filter: Filter = text.parse()?;
        let columns = || FIELDS.iter().map(|field| field.sql).filter(|name| !name.is_empty());
        match filter.properties().into_iter().find(|&name| columns().all(|known| known != name)) {
            Some(column) => Err(OarError::NoColumn {
                column: printable(column),
                known: columns().collect::<Vec<_>>().join(", "),
            }),
            None => Ok(Self(filter)),
        }
    }
}

impl Condition {
    /// Whether it asks about a command or a path.
    pub fn needs_private(&self) -> bool {
        self.0.properties().iter().any(|name| PRIVATE.contains(name))
    }

    /// Whether a task meets it.
    pub fn matches(&self, view: &JobView, context: &Context) -> bool {
        let (entry, named) = (Entry { view, context }, self.0.properties());
        let column = |field: &Field| {
            Some((field.sql.to_owned(), plain((field.value)(entry).for_programs(entry))?))
        };
        let row: Properties =
            FIELDS.iter().filter(|field| named.contains(&field.sql)).filter_map(column).collect();
        self.0.matches(&row)
    }
}
