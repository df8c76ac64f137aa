//! The sections that make up the scheduling policy.

use wasq_core::{Backfill, DEFAULT_QUEUE, Defaults, Holder, Policy, PriorityWeights, Queue, Quota};
use wasq_toml::{Read, Table, Value};

use crate::nodes::Cluster;
use crate::{queues, reservations, rules};

const MAX_QUOTAS: usize = 1024;
const MAX_WEIGHT: f64 = 1e9;

pub(crate) fn read(file: Table<'_>, cluster: &Cluster) -> Read<Policy> {
    let defaults = file.or_default("defaults", |it| queues::defaults(it, Defaults::default()))?;
    let tables = file.or_default("queues", queues::tables)?;
    let mut queues = queues::read(&tables, defaults, cluster)?;
    if queues.is_empty() {
        queues.push(Queue { name: DEFAULT_QUEUE.into(), defaults, ..Queue::default() });
    }
    let default_queue = file
        .get("default_queue", |value| queues::named(value, &queues))?
        .or_else(|| queues.iter().find(|queue| queue.name == DEFAULT_QUEUE))
        .unwrap_or(&queues[0]);
    let policy = Policy {
        default_queue: default_queue.name.clone(),
        rules: file.or_default("rules", |value| rules::read(value, &queues, cluster))?,
        priority: file.or_default("priority", priority)?,
        quotas: file.or_default("quotas", |value| quotas(value, &queues))?,
        backfill: file.or_default("backfill", backfill)?,
        reservations: file.or_default("reservations", |it| reservations::read(it, cluster))?,
        queues,
        ..Policy::default()
    };
    queues::check_links(&tables, &policy).map(|()| policy)
}

fn priority(section: Value<'_>) -> Read<PriorityWeights> {
    let keys = ["queue", "age", "size", "fair_share", "max_age", "half_life", "shares"];
    let (table, usual) = (section.table(&keys)?, PriorityWeights::default());
    let weight = |key, least| table.get(key, |value| value.number(least..=MAX_WEIGHT));
    let share = |entry: Value<'_>| Ok((entry.key.to_owned(), entry.number(0.001..=1e6)?));
    let weights = PriorityWeights {
        queue: weight("queue", 0.0)?.unwrap_or(usual.queue),
        age: weight("age", 0.0)?.unwrap_or(usual.age),
        size: weight("size", -MAX_WEIGHT)?.unwrap_or(usual.size),
        fair_share: weight("fair_share", 0.0)?.unwrap_or(usual.fair_share),
        max_age: table.get("max_age", Value::time)?.unwrap_or(usual.max_age),
        half_life: table.get("half_life", Value::time)?.unwrap_or(usual.half_life),
        shares: table.or_default("shares", |it| it.entries()?.into_iter().map(share).collect())?,
    };
    if weights.fair_share == 0.0 && !weights.shares.is_empty() {
        return Err(table.mistake_at("shares", "they count for nothing while `fair_share` is 0"));
    }
    Ok(weights)
}

fn quotas(section: Value<'_>, queues: &[Queue]) -> Read<Vec<Quota>> {
    const LIMITS: [&str; 3] = ["jobs", "cores", "core_hours"];
    let holders = [("user", Holder::User), ("project", Holder::Project)];
    let running_queue = |value| match queues::named(value, queues)? {
        queue if queue.routes.is_empty() => Ok(queue.name.clone()),
        queue => Err(value.mistake(format_args!(
            "{} only routes jobs; name those that run them: {}",
            queue.name,
            queue.routes.join(", ")
        ))),
    };
    let tables =
        section.tables(&[&["per", "names", "queues"][..], &LIMITS].concat(), MAX_QUOTAS)?;
    let mut quotas = Vec::new();
    for table in tables {
        if table.any_of(&LIMITS).is_none() {
            return Err(table.mistake("it limits nothing; give `jobs`, `cores` or `core_hours`"));
        }
        quotas.push(Quota {
            per: table.or_default("per", |value| value.choice(&holders))?,
            names: table.or_default("names", Value::texts)?,
            queues: table.or_default("queues", |value| value.some(running_queue))?,
            jobs: table.get("jobs", Value::count)?,
            cores: table.get("cores", Value::count)?,
            core_hours: table.get("core_hours", Value::count)?.map(u64::from),
        });
    }
    Ok(quotas)
}

fn backfill(section: Value<'_>) -> Read<Backfill> {
    let (table, usual) =
        (section.table(&["depth", "shortest_first", "horizon"])?, Backfill::default());
    let depth = |value: Value<'_>| match value.raw().is_str() {
        true => value.choice(&[("all", u32::MAX)]),
        false => value.integer(0..=1_000_000),
    };
    let backfill = Backfill {
        depth: table.get("depth", depth)?.unwrap_or(usual.depth),
        shortest_first: table.or_default("shortest_first", Value::flag)?,
        horizon: table.get("horizon", Value::time)?.unwrap_or(usual.horizon),
    };
    if backfill.shortest_first && matches!(backfill.depth, 0 | u32::MAX) {
        let cause = "it orders the jobs behind the reserved ones, and at this depth none is tried";
        return Err(table.mistake_at("shortest_first", cause));
    }
    Ok(backfill)
}
