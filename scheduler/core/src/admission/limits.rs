//! The limits that one job alone can pass, so that waiting would never help it.

use std::time::Duration;

use crate::{Holder, Queue, Quota, Rejection, Resources};

const HOUR_MILLIS: u128 = 60 * 60 * 1000;

pub(super) fn longest_walltime(resources: &Resources) -> Duration {
    resources.alternatives.iter().filter_map(|each| each.walltime).max().unwrap_or_default()
}

pub(super) fn check_walltimes(queue: &Queue, resources: &Resources) -> Result<(), Rejection> {
    let asked = longest_walltime(resources);
    match queue.limits.walltime {
        Some(most) if asked > most => {
            Err(Rejection::WalltimeOverLimit { queue: queue.name.clone(), asked, most })
        }
        _ => Ok(()),
    }
}

pub(super) fn check_size(queue: &Queue, cores: u32, nodes: u32) -> Result<(), Rejection> {
    let limits = &queue.limits;
    for (whose, unit, asked, most) in [
        ("one job", "cores", cores, limits.cores_per_job),
        ("one job", "nodes", nodes, limits.nodes_per_job),
        ("one user", "cores", cores, limits.cores_per_user),
        ("all jobs", "cores", cores, limits.cores),
    ] {
        let title = || format!("the limit for {whose} in queue {}", queue.name);
        check(title, unit, asked.into(), most.map(u64::from))?;
    }
    Ok(())
}

/// Who a job's use is charged to, and where it runs.
pub(super) struct Charged<'a> {
    pub user: &'a str,
    pub project: Option<&'a str>,
    pub queue: &'a str,
}

pub(super) fn check_quota(
    quota: &Quota,
    charged: &Charged<'_>,
    cores: u32,
    walltime: Duration,
) -> Result<(), Rejection> {
    let (kind, holder) = match quota.per {
        Holder::User => ("user", Some(charged.user)),
        Holder::Project => ("project", charged.project),
    };
    let covers =
        |names: &[String], name: &str| names.is_empty() || names.iter().any(|each| each == name);
    let Some(holder) = holder.filter(|holder| covers(&quota.names, holder)) else { return Ok(()) };
    if !covers(&quota.queues, charged.queue) {
        return Ok(());
    }
    let title = || match quota.queues.is_empty() {
        true => format!("the quota of {kind} {holder}"),
        false => format!("the quota of {kind} {holder} in queue {}", charged.queue),
    };
    let core_hours = (u128::from(cores) * walltime.as_millis()).div_ceil(HOUR_MILLIS);
    check(title, "cores", cores.into(), quota.cores.map(u64::from))?;
    check(title, "core-hours", core_hours.try_into().unwrap_or(u64::MAX), quota.core_hours)
}

fn check(
    title: impl Fn() -> String,
    unit: &str,
    asked: u64,
    most: Option<u64>,
) -> Result<(), Rejection> {
    match most {
        Some(most) if asked > most => {
            Err(Rejection::OverLimit { limit: title(), unit: unit.into(), asked, most })
        }
        _ => Ok(()),
    }
}
