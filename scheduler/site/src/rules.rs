//! Admission rules.

use wasq_core::{Filter, Queue, RULE_FACTS, Rule};
use wasq_task::{Dialect, units};
use wasq_toml::{Read, Table, Value, unknown};

use crate::nodes::Cluster;
use crate::queues;

const MAX_RULES: usize = 256;
const CHANGES: [&str; 4] = ["set_queue", "set_walltime", "set_project", "add_filter"];
const DIALECTS: [(&str, Dialect); 4] = [
    ("wasq", Dialect::Wasq),
    ("slurm", Dialect::Slurm),
    ("oar", Dialect::Oar),
    ("torque", Dialect::Torque),
];

pub(crate) fn read(section: Value<'_>, queues: &[Queue], cluster: &Cluster) -> Read<Vec<Rule>> {
    let keys = [&["when", "type", "dialect", "message", "refuse"][..], &CHANGES].concat();
    section
        .tables(&keys, MAX_RULES)?
        .into_iter()
        .map(|table| rule(table, queues, cluster))
        .collect()
}

fn rule(table: Table<'_>, queues: &[Queue], cluster: &Cluster) -> Read<Rule> {
    let queue = |value| queues::named(value, queues).map(|queue| queue.name.clone());
    let rule = Rule {
        when: table.get("when", condition)?,
        job_type: table.get("type", Value::text)?,
        dialect: table.get("dialect", |value| value.choice(&DIALECTS))?,
        set_queue: table.get("set_queue", queue)?,
        set_walltime: table.get("set_walltime", Value::time)?,
        set_project: table.get("set_project", Value::name)?,
        add_filter: table.get("add_filter", |value| cluster.filter(value))?,
        message: table.get("message", Value::text)?,
        refuse: table.or_default("refuse", Value::flag)?,
    };
    match (rule.refuse, &rule.message, table.any_of(&CHANGES)) {
        (true, _, Some(change)) => Err(change.mistake("the rule refuses the job, so this is lost")),
        (true, None, _) => Err(table.mistake_at("refuse", "add a `message` that tells users why")),
        (false, None, None) => Err(table.mistake("the rule neither changes nor says anything")),
        _ => Ok(rule),
    }
}

fn condition(value: Value<'_>) -> Read<Filter> {
    let filter: Filter = value.parsed()?;
    let is_fact = |name: &str| match name.split_inclusive('.').next() {
        Some(family) => RULE_FACTS.contains(&family) && !name.ends_with('.'),
        None => false,
    };
    match filter.properties().into_iter().find(|name| !is_fact(name)) {
        Some(name @ ("group" | "type" | "group." | "type.")) => {
            let name = name.trim_end_matches('.');
            Err(value.mistake(format_args!("a job can have several, so write `{name}.NAME`")))
        }
        Some(name) => Err(value.mistake(unknown("fact", name, RULE_FACTS.into_iter()))),
        None => filter.with_numbers(amount).map_err(|cause| value.mistake(cause)),
    }
}

/// What `text` comes to, if `fact` is a number. Left as it is, it would be compared as text.
fn amount(fact: &str, text: &str) -> Result<Option<f64>, String> {
    let (amount, wanted) = match fact {
        "walltime" => {
            let seconds = units::parse_time(text).ok().map(|time| time.as_secs_f64());
            (seconds, "a time such as 4h, or a number of seconds")
        }
        "memory" => {
            let mib = units::parse_size(text).ok().map(|bytes| bytes as f64 / f64::from(1 << 20));
            (mib, "a size such as 4G, or a number of MiB")
        }
        "cores" | "nodes" | "tasks" => (None, "a number"),
        _ => return Ok(None),
    };
    amount.map(Some).ok_or_else(|| format!("compare `{fact}` with {wanted}, not with '{text}'"))
}
