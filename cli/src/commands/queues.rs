use std::io::{self, Write};

use clap::Args;
use serde_json::json;
use wasq_core::{Holder, Policy, Preemption, Queue, Quota, Reservation};
use wasq_protocol::QueueStatus;
use wasq_task::units::Time;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

struct Row<'a> {
    queue: &'a Queue,
    status: QueueStatus,
    nodes: Vec<&'a String>,
    is_default: bool,
}

pub fn run(options: &Options) -> Exit {
    let mut client = Instance::locate()?.connect_or_start()?;
    let (policy, nodes) = (client.site()?.policy, client.nodes()?);
    let row = |status: QueueStatus| {
        let own = nodes.iter().filter(|node| node.queues.contains(&status.name));
        let (queue, nodes) = (policy.queue(&status.name)?, own.map(|node| &node.name).collect());
        Some(Row { queue, is_default: status.name == policy.default_queue, status, nodes })
    };
    let rows: Vec<_> = client.queues()?.into_iter().filter_map(row).collect();
    if options.json {
        json::print(&rows.iter().map(as_json).collect::<Vec<_>>())?;
    } else {
        print(&rows, &policy)?;
    }
    Ok(0)
}

fn as_json(Row { queue, status, nodes, is_default }: &Row<'_>) -> serde_json::Value {
    let limits = queue.limits;
    json!({
        "name": queue.name,
        "default": is_default,
        "open": status.is_open,
        "priority": queue.priority,
        "routes": queue.routes,
        "preemption": queue.preemption,
        "nodes": nodes,
        "jobs": status.jobs,
        "defaults": {
            "wall_seconds": queue.defaults.walltime.as_secs_f64(),
            "memory_bytes_per_core": queue.defaults.memory_per_core,
            "whole_node": queue.defaults.whole_node,
        },
        "limits": {
            "wall_seconds": limits.walltime.map(|most| most.as_secs_f64()),
            "cores": limits.cores,
            "cores_per_user": limits.cores_per_user,
            "cores_per_job": limits.cores_per_job,
            "nodes_per_job": limits.nodes_per_job,
        },
    })
}

fn print(rows: &[Row<'_>], policy: &Policy) -> io::Result<()> {
    let mut table = text::table();
    writeln!(table, "QUEUE\tPRIORITY\tTIME LIMIT\tRUNNING\tWAITING\tCORES IN USE\tNODES\tNOTES")?;
    for row in rows {
        let (Queue { name, priority, limits, .. }, jobs) = (row.queue, row.status.jobs);
        let time = limits.walltime.map_or("-".into(), |most| Time(most).to_string());
        let cores =
            limits.cores.map_or(jobs.cores.to_string(), |most| format!("{} of {most}", jobs.cores));
        let (running, waiting) = (jobs.running, jobs.pending + jobs.held + jobs.suspended);
        let (nodes, notes) = (text::nodes(row.nodes.iter().copied()), notes(row));
        writeln!(
            table,
            "{name}\t{priority}\t{time}\t{running}\t{waiting}\t{cores}\t{nodes}\t{notes}"
        )?;
    }
    let rules = policy.quotas.iter().map(quota).chain(policy.reservations.iter().map(reservation));
    for (number, rule) in rules.enumerate() {
        writeln!(table, "{}{rule}", if number == 0 { "\n" } else { "" })?;
    }
    table.flush()
}

fn notes(Row { queue, status, is_default, .. }: &Row<'_>) -> String {
    let notes = [
        is_default.then(|| "default".into()),
        (!status.is_open).then(|| "closed to you".into()),
        (!queue.routes.is_empty()).then(|| format!("routes to {}", queue.routes.join(", "))),
        queue.limits.cores_per_user.map(|most| text::count(most, "core") + " a user"),
        queue.limits.cores_per_job.map(|most| text::count(most, "core") + " a job"),
        queue.limits.nodes_per_job.map(|most| text::count(most, "node") + " a job"),
        (queue.preemption == Preemption::Kill).then(|| "jobs may be killed for others".into()),
        (queue.preemption == Preemption::Suspend)
            .then(|| "jobs may be suspended for others".into()),
        queue.sandbox.map(|profile| format!("always {profile}")),
    ];
    notes.into_iter().flatten().collect::<Vec<String>>().join("; ")
}

fn quota(quota: &Quota) -> String {
    let holder = if quota.per == Holder::User { "user" } else { "project" };
    let who = match &quota.names[..] {
        [] => format!("Each {holder}"),
        names => format!("The {holder} {}", names.join(" or ")),
    };
    let most = [
        quota.jobs.map(|most| text::count(most, "running job")),
        quota.cores.map(|most| text::count(most, "core")),
        quota.core_hours.map(|most| text::count(most, "core-hour")),
    ];
    let most = most.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let place = if quota.queues.is_empty() { "" } else { " in " };
    format!("{who} may hold {most} at once{place}{}.", quota.queues.join(" and "))
}

fn reservation(Reservation { name, start, end, .. }: &Reservation) -> String {
    let (start, end) = (text::local_time(*start), text::local_time(*end));
    format!("Reservation {name} runs from {start} to {end}.")
}
