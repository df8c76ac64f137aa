//! Nodes that are set aside for a time.

use std::collections::BTreeSet;
use std::time::SystemTime;

use jiff::civil;
use jiff::tz::TimeZone;
use toml::de::DeValue;
use wasq_core::{Reservation, Timestamp};
use wasq_toml::{Read, Table, Value};

use crate::nodes::Cluster;
use crate::queues;

const MAX_RESERVATIONS: usize = 256;
const KEYS: [&str; 8] = ["name", "nodes", "where", "users", "groups", "start", "end", "duration"];

pub(crate) fn read(section: Value<'_>, cluster: &Cluster) -> Read<Vec<Reservation>> {
    let mut all: Vec<Reservation> = Vec::new();
    for table in section.tables(&KEYS, MAX_RESERVATIONS)? {
        let new = reservation(table, cluster)?;
        if all.iter().any(|old| old.name == new.name) {
            let cause = format_args!("there is already a reservation {}", new.name);
            return Err(table.mistake_at("name", cause));
        }
        let mut meanwhile = all.iter().filter(|old| old.start < new.end && new.start < old.end);
        if let Some(old) = meanwhile.find(|old| share_a_node(old, &new, cluster)) {
            let cause = format_args!("reservation {} has some of its nodes then", old.name);
            return Err(table.mistake_at("start", cause));
        }
        all.push(new);
    }
    Ok(all)
}

fn reservation(table: Table<'_>, cluster: &Cluster) -> Read<Reservation> {
    let start = table.need("start", moment)?;
    let end = match (table.get("end", moment)?, table.get("duration", Value::time)?) {
        (Some(end), None) if end > start => end,
        (Some(_), None) => return Err(table.mistake_at("end", "it must come after `start`")),
        (None, Some(duration)) => start + duration,
        _ => return Err(table.mistake_at("duration", "give either `end` or `duration`")),
    };
    let (name, nodes) = (table.need("name", Value::name)?, cluster.node_set(table)?);
    Ok(Reservation { name, nodes, access: queues::access(table)?, start, end })
}

fn share_a_node(one: &Reservation, other: &Reservation, cluster: &Cluster) -> bool {
    let (one, other) = (&one.nodes, &other.nodes);
    if one.filter.is_none() && other.filter.is_none() {
        let names = one.names.as_ref().zip(other.names.as_ref());
        return names.is_none_or(|(one, other)| !one.is_disjoint(other));
    }
    let names: BTreeSet<_> = cluster.members(one).map(|node| &node.name).collect();
    cluster.members(other).any(|node| names.contains(&node.name))
}

/// A date and time, in the controller's time zone unless it has an offset.
fn moment(value: Value<'_>) -> Read<Timestamp> {
    const WANTED: &str = "a date and time such as 2027-03-01 14:00:00";
    let text = match value.raw() {
        DeValue::Datetime(moment) => moment.to_string(),
        DeValue::String(text) => text.to_string(),
        _ => return Err(value.expected(WANTED)),
    };
    let local = |_| TimeZone::system().to_timestamp(text.parse::<civil::DateTime>()?);
    match text.parse::<jiff::Timestamp>().or_else(local) {
        Ok(moment) => Ok(SystemTime::from(moment).into()),
        Err(_) => Err(value.mistake(format_args!("expected {WANTED}"))),
    }
}
