//! Queues, and the routes between them.

use wasq_core::{Access, Defaults, Policy, Preemption, Queue, QueueLimits};
use wasq_task::Profile;
use wasq_task::units::Time;
use wasq_toml::{Read, Table, Value, unknown};

use crate::nodes::Cluster;

const MAX_QUEUES: usize = 256;
const FOR_ALL: [&str; 5] = ["name", "routes", "users", "groups", "limits"];
const FOR_RUNNING: [&str; 6] = ["nodes", "where", "priority", "preemption", "defaults", "sandbox"];

pub(crate) fn tables(section: Value<'_>) -> Read<Vec<Table<'_>>> {
    section.tables(&[&FOR_ALL[..], &FOR_RUNNING].concat(), MAX_QUEUES)
}

pub(crate) fn read(tables: &[Table<'_>], common: Defaults, cluster: &Cluster) -> Read<Vec<Queue>> {
    let mut queues: Vec<Queue> = Vec::new();
    for &table in tables {
        let queue = queue(table, common, cluster)?;
        if queues.iter().any(|earlier| earlier.name == queue.name) {
            let cause = format_args!("there is already a queue {}", queue.name);
            return Err(table.mistake_at("name", cause));
        }
        queues.push(queue);
    }
    Ok(queues)
}

fn queue(table: Table<'_>, common: Defaults, cluster: &Cluster) -> Read<Queue> {
    let routes = table.or_default("routes", |value| value.some(Value::name))?;
    if let Some(stray) = table.any_of(&FOR_RUNNING).filter(|_| !routes.is_empty()) {
        return Err(stray.mistake("a queue with routes runs no job; set this on their queues"));
    }
    let limits = table.or_default("limits", |value| limits(value, !routes.is_empty()))?;
    let walltime = limits.walltime.map_or(common.walltime, |most| most.min(common.walltime));
    let inherited = Defaults { walltime, ..common };
    let preemptions = [
        ("never", Preemption::Never),
        ("kill", Preemption::Kill),
        ("suspend", Preemption::Suspend),
    ];
    let profiles = [("strict", Profile::Strict)];
    let queue = Queue {
        name: table.need("name", Value::name)?,
        routes,
        nodes: cluster.node_set(table)?,
        access: access(table)?,
        priority: table.or_default("priority", |value| value.integer(-1_000_000..=1_000_000))?,
        preemption: table.or_default("preemption", |value| value.choice(&preemptions))?,
        defaults: table.get("defaults", |value| defaults(value, inherited))?.unwrap_or(inherited),
        limits,
        sandbox: table.get("sandbox", |value| value.choice(&profiles))?,
    };
    check_defaults(table, &queue, cluster).map(|()| queue)
}

pub(crate) fn access(table: Table<'_>) -> Read<Access> {
    let names = |key| table.or_default(key, Value::texts);
    Ok(Access { users: names("users")?, groups: names("groups")? })
}

pub(crate) fn defaults(value: Value<'_>, inherited: Defaults) -> Read<Defaults> {
    let table = value.table(&["walltime", "memory_per_core", "whole_node"])?;
    let memory_per_core = table.get("memory_per_core", Value::size)?;
    Ok(Defaults {
        walltime: table.get("walltime", Value::time)?.unwrap_or(inherited.walltime),
        memory_per_core: memory_per_core.unwrap_or(inherited.memory_per_core),
        whole_node: table.get("whole_node", Value::flag)?.unwrap_or(inherited.whole_node),
    })
}

fn limits(value: Value<'_>, only_routes: bool) -> Read<QueueLimits> {
    // Each of these counts part of what the next one does.
    const NESTED: [&str; 4] = ["nodes_per_job", "cores_per_job", "cores_per_user", "cores"];
    let table = value.table(&[&["walltime"][..], &NESTED].concat())?;
    if let Some(sum) = table.any_of(&NESTED[2..]).filter(|_| only_routes) {
        return Err(sum.mistake("a queue with routes runs no job; set this on their queues"));
    }
    let count = |key| table.get(key, Value::count);
    let mut given = Vec::new();
    for key in NESTED {
        given.extend(count(key)?.map(|most| (key, most)));
    }
    if let Some(&[(part, high), (whole, low)]) = given.windows(2).find(|pair| pair[0].1 > pair[1].1)
    {
        let cause = format_args!("{high} can never be reached, since `{whole}` is {low}");
        return Err(table.mistake_at(part, cause));
    }
    Ok(QueueLimits {
        walltime: table.get("walltime", Value::time)?,
        cores: count("cores")?,
        cores_per_user: count("cores_per_user")?,
        cores_per_job: count("cores_per_job")?,
        nodes_per_job: count("nodes_per_job")?,
    })
}

/// A job that asks for nothing must be able to run.
fn check_defaults(table: Table<'_>, queue: &Queue, cluster: &Cluster) -> Read<()> {
    let Queue { defaults, limits, .. } = queue;
    if let Some(most) = limits.walltime.filter(|&most| defaults.walltime > most) {
        let (default, most) = (Time(defaults.walltime), Time(most));
        let cause = format_args!("the walltime of {default} is over the queue's limit of {most}");
        return Err(table.mistake_at("defaults", cause));
    }
    let most = limits.cores_per_job.or(limits.cores_per_user).or(limits.cores);
    let smallest = || cluster.members(&queue.nodes).map(|node| node.topology.cores()).min();
    match most.filter(|_| defaults.whole_node).and_then(|most| Some((most, smallest()?))) {
        Some((most, node)) if node > most => Err(table.mistake_at(
            "limits",
            format_args!("jobs get a whole node by default, and its {node} cores are over {most}"),
        )),
        _ => Ok(()),
    }
}

/// The queue that `value` names.
pub(crate) fn named<'q>(value: Value<'_>, queues: &'q [Queue]) -> Read<&'q Queue> {
    let name = value.str()?;
    queues.iter().find(|queue| queue.name == name).ok_or_else(|| {
        value.mistake(unknown("queue", name, queues.iter().map(|queue| queue.name.as_str())))
    })
}

/// Checks what the queues say of one another.
pub(crate) fn check_links(tables: &[Table<'_>], policy: &Policy) -> Read<()> {
    for (table, queue) in tables.iter().zip(&policy.queues) {
        let mut earlier: Vec<&Queue> = Vec::new();
        for route in table.value("routes").map(Value::items).unwrap_or_default() {
            let next = named(route, &policy.queues)?;
            if let Some(path) = path_between(policy, next, queue, &mut Vec::new()) {
                return Err(
                    route.mistake(format_args!("they go in a circle: {} -> {path}", queue.name))
                );
            }
            if let Some(first) = earlier.iter().find(|first| shadows(policy, first, next)) {
                let (first, next) = (&first.name, &next.name);
                return Err(route.mistake(format_args!(
                    "no job would reach {next}, since {first} comes first and takes all that it would"
                )));
            }
            earlier.push(next);
        }
        let outranks = |other: &Queue| other.routes.is_empty() && other.priority > queue.priority;
        if queue.preemption != Preemption::Never && !policy.queues.iter().any(outranks) {
            let cause = "no queue has a higher priority, so nothing could pre-empt its jobs";
            return Err(table.mistake_at("preemption", cause));
        }
    }
    Ok(())
}

fn path_between<'p>(
    policy: &'p Policy,
    from: &'p Queue,
    to: &Queue,
    seen: &mut Vec<&'p str>,
) -> Option<String> {
    if from.name == to.name {
        return Some(to.name.clone());
    }
    if seen.contains(&from.name.as_str()) {
        return None;
    }
    seen.push(&from.name);
    let mut onward = from.routes.iter().filter_map(|name| policy.queue(name));
    let rest = onward.find_map(|next| path_between(policy, next, to, seen))?;
    Some(format!("{} -> {rest}", from.name))
}

/// Whether `first` surely takes every job that `second` would.
fn shadows(policy: &Policy, first: &Queue, second: &Queue) -> bool {
    let only_time = QueueLimits { walltime: first.limits.walltime, ..QueueLimits::default() };
    let longest = |queue: &Queue| queue.limits.walltime.unwrap_or(std::time::Duration::MAX);
    first.name == second.name
        || (first.routes.is_empty() && second.routes.is_empty())
            && (first.access.is_open() || first.access == second.access)
            && (first.nodes == second.nodes && first.limits == only_time)
            && longest(first) >= longest(second)
            && policy.quotas.iter().all(|quota| !quota.queues.contains(&first.name))
}
