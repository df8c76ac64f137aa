//! Practice sites: the built-in ones, and how any of them shares one machine.

use std::ffi::OsStr;
use std::time::Duration;

use wasq_core::{DEFAULT_QUEUE, Policy};
use wasq_toml::{Read, Value};

use crate::queues;

/// The name and the site file of each built-in site.
pub const PRACTICE_SITES: [(&str, &str); 5] = [
    ("oar-lab", include_str!("../../../examples/sites/oar-lab.toml")),
    ("oar-campaign", include_str!("../../../examples/sites/oar-campaign.toml")),
    ("oar-course", include_str!("../../../examples/sites/oar-course.toml")),
    ("torque-grid", include_str!("../../../examples/sites/torque-grid.toml")),
    ("slurm-campus", include_str!("../../../examples/sites/slurm-campus.toml")),
];

/// Whether a practice site of this name is built in.
pub fn is_built_in(name: impl AsRef<OsStr>) -> bool {
    built_in(name.as_ref()).is_some()
}

pub(crate) fn built_in(name: &OsStr) -> Option<&'static str> {
    PRACTICE_SITES.iter().find(|(known, _)| name == *known).map(|&(_, text)| text)
}

/// What virtual nodes may really use, and the background load that can be turned on.
#[derive(Clone, Debug, PartialEq)]
pub struct Practice {
    /// The real memory of all jobs together. `None` leaves it to the agent.
    pub memory_bytes: Option<u64>,
    /// The pretend users. There is at least one.
    pub users: Vec<String>,
    /// The share of all cores that their running and waiting jobs ask for.
    pub load: f64,
    /// The queues that they submit to. There is at least one.
    pub queues: Vec<String>,
    /// Their shortest walltime.
    pub shortest: Duration,
    /// Their longest.
    pub longest: Duration,
}

impl Default for Practice {
    fn default() -> Self {
        Self {
            memory_bytes: None,
            users: (1..=5).map(|number| format!("pretend{number}")).collect(),
            load: 1.3,
            queues: vec![DEFAULT_QUEUE.into()],
            shortest: Duration::from_secs(20),
            longest: Duration::from_secs(2 * 60),
        }
    }
}

pub(crate) fn read(section: Option<Value<'_>>, policy: &Policy) -> Read<Practice> {
    let usual = Practice { queues: vec![policy.default_queue.clone()], ..Practice::default() };
    let Some(section) = section else { return Ok(usual) };
    let table = section.table(&["memory", "users", "load", "queues", "shortest", "longest"])?;
    let queue = |value| queues::named(value, &policy.queues).map(|queue| queue.name.clone());
    let practice = Practice {
        memory_bytes: table.get("memory", Value::size)?,
        users: table.get("users", |value| value.some(Value::name))?.unwrap_or(usual.users),
        load: table.get("load", |value| value.number(0.01..=10.0))?.unwrap_or(usual.load),
        queues: table.get("queues", |value| value.some(queue))?.unwrap_or(usual.queues),
        shortest: table.get("shortest", Value::time)?.unwrap_or(usual.shortest),
        longest: table.get("longest", Value::time)?.unwrap_or(usual.longest),
    };
    if practice.shortest > practice.longest {
        return Err(table.mistake_at("shortest", "it is longer than `longest`"));
    }
    Ok(practice)
}
