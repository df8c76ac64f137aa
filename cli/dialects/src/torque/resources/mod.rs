//! The resources of `-l`, and what each one means here.

mod chunks;
mod grammar;
mod plan;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use wasq_core::{Filter, Job};

use self::chunks::{Chunks, MAX_COUNT, Place, both, parse_count};
pub use self::plan::{Layout, Plan};
use super::units::{parse_memory, parse_number, parse_size, parse_time};
use super::{label, quoted};

/// Why a list of resources is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResourceError {
    /// A value is wrong, or two resources contradict each other.
    #[error("{0}")]
    Illegal(String),
    /// Neither Torque nor PBS Pro has a resource of this name.
    #[error("there is no resource {}{}", quoted(name), nearest(name))]
    Unknown {
        /// The name that was given.
        name: String,
    },
}

fn nearest(name: &str) -> String {
    let is_near = |known: &&str| strsim::damerau_levenshtein(known, name) <= known.len() / 4 + 1;
    match RESOURCES.iter().map(|(known, _)| *known).find(is_near) {
        _ if name == "ppn" => {
            "; it follows the nodes after a colon, as in nodes=2:ppn=4".to_owned()
        }
        Some(known) => format!("; did you mean {known}?"),
        None => String::new(),
    }
}

/// What a list says, once each value is read.
#[derive(Clone, Debug, Default)]
struct Wishes {
    nodes: Vec<Chunks>,
    select: Vec<Chunks>,
    place: Place,
    procs: Option<u32>,
    procs_per_node: Option<u32>,
    ncpus: Option<u32>,
    gpus: u32,
    memory: Option<u64>,
    memory_per_core: Option<u64>,
    walltime: Option<Duration>,
    filter: Option<Filter>,
    exclusive: bool,
    distinct_nodes: bool,
    reservation: Option<String>,
    nice: Option<i32>,
    starts_in_place: bool,
    warnings: Vec<String>,
}

impl Wishes {
    fn require(&mut self, filter: Filter) -> Result<(), String> {
        self.filter = Some(both(self.filter.take(), filter));
        Ok(())
    }
}

type Setter = fn(&mut Wishes, &str) -> Result<(), String>;

enum Meaning {
    Honoured(Setter),
    /// The value is checked, and the user told why it has no effect.
    Ignored(fn(&str) -> Result<(), String>, &'static str),
}
use Meaning::{Honoured, Ignored};

const ANY: fn(&str) -> Result<(), String> = |_| Ok(());
const A_TIME: fn(&str) -> Result<(), String> = |text| parse_time(text).map(drop);
const A_SIZE: fn(&str) -> Result<(), String> = |text| parse_size(text).map(drop);
const GPUS: Setter =
    |wishes, text| parse_number(text, 0, MAX_COUNT).map(|count| wishes.gpus = count);
const NO_CPU_LIMIT: &str = "a job is held to its cores and its walltime, not to processor time";
const NO_HOOKS: &str = "put those commands in the job's script";

#[rustfmt::skip]
const RESOURCES: &[(&str, Meaning)] = &[
    ("walltime", Honoured(|wishes, text| parse_time(text).map(|time| wishes.walltime = Some(time)))),
    ("nodes", Honoured(|wishes, text| chunks::parse_nodes(text).map(|sum| wishes.nodes = sum))),
    ("select", Honoured(|wishes, text| chunks::parse_select(text).map(|sum| wishes.select = sum))),
    ("place", Honoured(|wishes, text| chunks::parse_place(text).map(|place| wishes.place = place))),
    ("procs", Honoured(|wishes, text| parse_count(text).map(|count| wishes.procs = Some(count)))),
    ("tpn", Honoured(|wishes, text| parse_count(text).map(|count| wishes.procs_per_node = Some(count)))),
    ("ncpus", Honoured(|wishes, text| parse_count(text).map(|count| wishes.ncpus = Some(count)))),
    ("gpus", Honoured(GPUS)),
    ("ngpus", Honoured(GPUS)),
    ("mem", Honoured(|wishes, text| parse_memory(text).map(|bytes| wishes.memory = Some(bytes)))),
    ("pmem", Honoured(|wishes, text| parse_memory(text).map(|bytes| wishes.memory_per_core = Some(bytes)))),
    ("vmem", Honoured(|wishes, text| {
        wishes.memory.get_or_insert(parse_memory(text)?);
        wishes.warnings.push(virtual_memory_note("vmem", "mem"));
        Ok(())
    })),
    ("pvmem", Honoured(|wishes, text| {
        wishes.memory_per_core.get_or_insert(parse_memory(text)?);
        wishes.warnings.push(virtual_memory_note("pvmem", "pmem"));
        Ok(())
    })),
    ("feature", Honoured(|wishes, text| wishes.require(parse_features(text)?))),
    ("host", Honoured(|wishes, text| wishes.require(Filter::equals("host", text)))),
    ("arch", Honoured(|wishes, text| wishes.require(Filter::equals("arch", text)))),
    ("opsys", Honoured(|wishes, text| wishes.require(Filter::equals("opsys", text)))),
    ("naccesspolicy", Honoured(|wishes, text| {
        let policies = [("shared", false), ("singlejob", true), ("singletask", true), ("singleuser", true)];
        choose(text, &policies).map(|exclusive| wishes.exclusive = exclusive)
    })),
    ("nmatchpolicy", Honoured(|wishes, text| {
        let policies = [("exactnode", true), ("exactproc", false)];
        choose(text, &policies).map(|distinct| wishes.distinct_nodes = distinct)
    })),
    ("advres", Honoured(|wishes, text| {
        wishes.reservation = Some(text.to_owned());
        Ok(())
    })),
    ("nice", Honoured(|wishes, text| parse_number(text, -20, 19).map(|nice| wishes.nice = Some(nice)))),
    ("wd", Honoured(|wishes, text| {
        choose(text, &[(FLAG, true), ("false", false)]).map(|on| wishes.starts_in_place = on)
    })),
    ("cput", Ignored(A_TIME, NO_CPU_LIMIT)),
    ("pcput", Ignored(A_TIME, NO_CPU_LIMIT)),
    ("file", Ignored(A_SIZE, "disk space is not allotted")),
    ("qos", Ignored(ANY, "the queue decides a job's priority and limits")),
    ("partition", Ignored(ANY, "the queue decides which nodes a job may use")),
    ("software", Ignored(ANY, "licences are not counted")),
    ("other", Ignored(ANY, "it has no meaning here")),
    ("prologue", Ignored(ANY, NO_HOOKS)),
    ("epilogue", Ignored(ANY, NO_HOOKS)),
];

/// The value of a resource that is given with none.
const FLAG: &str = "true";
/// Each of these says how many cores the job has.
const SHAPES: [&str; 4] = ["nodes", "select", "ncpus", "procs"];

fn virtual_memory_note(name: &str, real: &str) -> String {
    format!("only real memory is limited, so {name} counts as {real} unless that is given")
}

fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("{} is none of {}", quoted(text), names.join(", "))
    })
}

/// `a:b|c` is a and b, or else c.
fn parse_features(text: &str) -> Result<Filter, String> {
    let all_of = |names: &str| {
        let parts = grammar::sum(names)?;
        let has = parts.iter().flatten().map(|field| match field.value {
            Some(value) => Filter::equals(field.name, value),
            None => Filter::has(field.name),
        });
        has.reduce(Filter::and).ok_or_else(|| "no feature is named".to_owned())
    };
    let choices: Vec<Filter> = text.split('|').map(all_of).collect::<Result<_, String>>()?;
    choices.into_iter().reduce(Filter::or).ok_or_else(|| "no feature is named".to_owned())
}

fn meaning(name: &str) -> Option<&'static Meaning> {
    RESOURCES.iter().find(|(known, _)| *known == name).map(|(_, meaning)| meaning)
}

fn apply(wishes: &mut Wishes, name: &str, value: &str) -> Result<(), ResourceError> {
    let result =
        match meaning(name).ok_or_else(|| ResourceError::Unknown { name: name.to_owned() })? {
            Honoured(set) => set(wishes, value),
            Ignored(check, reason) => {
                wishes.warnings.push(format!("-l {name} has no effect: {reason}"));
                check(value)
            }
        };
    result.map_err(|cause| ResourceError::Illegal(format!("{name}: {cause}")))
}

/// The resources that a job names, each with the last value that it was given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceList(BTreeMap<String, String>);

impl ResourceList {
    /// Checks the value of one `-l`, and adds it.
    pub fn add(&mut self, text: &str) -> Result<(), ResourceError> {
        if text.contains(char::is_control) {
            return Err(ResourceError::Illegal("it holds a control character".to_owned()));
        }
        let mut list = self.clone();
        for field in grammar::list(text).map_err(ResourceError::Illegal)? {
            let name = field.name.to_ascii_lowercase();
            if field.value.is_none() && meaning(&name).is_some() && name != "wd" {
                return Err(ResourceError::Illegal(format!("{name} needs a value")));
            }
            let value = field.value.unwrap_or(FLAG);
            apply(&mut Wishes::default(), &name, value)?;
            list.0.insert(name, value.to_owned());
        }
        if list.to_string().len() > grammar::MAX_BYTES {
            let cause = format!("the resources take more than {} bytes", grammar::MAX_BYTES);
            return Err(ResourceError::Illegal(cause));
        }
        *self = list;
        Ok(())
    }

    /// Lays `other` over these, as the command line over a script. Its way of asking for cores replaces theirs.
    pub fn overlay(&mut self, other: Self) {
        if other.has_shape() {
            self.0.retain(|name, _| !SHAPES.contains(&name.as_str()));
        }
        self.0.extend(other.0);
    }

    /// Whether it says how many cores the job has.
    pub fn has_shape(&self) -> bool {
        SHAPES.iter().any(|&shape| self.0.contains_key(shape))
    }

    /// The same list, less one resource.
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    /// Whether it names nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value of a resource, as it was written.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The names and values, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// What `job` was submitted with, less the walltime. It is empty for a job of another dialect.
    pub fn of(job: &Job) -> Self {
        let text = job.labels.get(label::RESOURCES).map_or("", String::as_str);
        let fields = grammar::list(text).unwrap_or_default().into_iter();
        let fields = fields.filter(|field| meaning(field.name).is_some());
        Self(fields.map(|field| (field.name.into(), field.value.unwrap_or(FLAG).into())).collect())
    }

    /// Whether [`plan`](Self::plan) needs the names of the site's nodes.
    pub fn names_hosts(&self) -> bool {
        self.wishes().is_ok_and(|wishes| wishes.nodes.iter().any(|chunks| chunks.name.is_some()))
    }

    /// What the job asks of the queue. A word in `nodes=` is a host if it is among `hosts`, else a property.
    pub fn plan(&self, hosts: &[String]) -> Result<Plan, ResourceError> {
        Plan::new(self.wishes()?, hosts).map_err(ResourceError::Illegal)
    }

    fn wishes(&self) -> Result<Wishes, ResourceError> {
        let mut wishes = Wishes::default();
        // `mem` and `pmem` sort before `vmem` and `pvmem`, which only stand in for them.
        self.iter().try_for_each(|(name, value)| apply(&mut wishes, name, value))?;
        Ok(wishes)
    }
}

impl fmt::Display for ResourceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (name, value)) in self.iter().enumerate() {
            let needs_quotes = !value.contains('"')
                && (value.is_empty()
                    || value.contains(',')
                    || value.ends_with(char::is_whitespace));
            let (comma, quote) =
                (if place > 0 { "," } else { "" }, if needs_quotes { "\"" } else { "" });
            write!(f, "{comma}{name}={quote}{value}{quote}")?;
        }
        Ok(())
    }
}
