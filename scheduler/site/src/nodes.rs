//! Virtual nodes, and the sets of nodes that queues and reservations name.

use std::collections::{BTreeMap, BTreeSet};

use toml::de::DeValue;
use wasq_core::{DeviceOffer, Filter, NodeOffer, NodeSet, hostlist};
use wasq_task::{Properties, Topology};
use wasq_toml::{Read, Table, Value, unknown};

const MAX_NODES: usize = 10_000;
const MAX_PROPERTIES: usize = 64;
const MAX_DEVICE_KINDS: usize = 16;
pub(crate) const MAX_DEVICES: u32 = 1024;
const LAYOUT: [&str; 3] = ["sockets", "cores_per_socket", "threads_per_core"];

pub(crate) fn read(section: Value<'_>) -> Read<Vec<NodeOffer>> {
    let keys = [&["names", "cores", "memory", "properties", "devices"][..], &LAYOUT].concat();
    let (mut nodes, mut seen) = (Vec::new(), BTreeSet::new());
    for table in section.tables(&keys, MAX_NODES)? {
        let names = table.need("names", names)?;
        if let Some(name) = names.iter().find(|&name| !seen.insert(name.clone())) {
            return Err(table.mistake_at("names", format_args!("node {name} is listed twice")));
        }
        if seen.len() > MAX_NODES {
            let cause = format_args!("a site may have at most {MAX_NODES} nodes");
            return Err(table.mistake_at("names", cause));
        }
        let model = NodeOffer {
            devices: table.or_default("devices", |value| by_kind(value, devices))?,
            ..NodeOffer::new(String::new(), topology(table)?, table.need("memory", Value::size)?)
        };
        let properties = properties(table, &model, names.len())?;
        let node = |(name, properties)| NodeOffer { name, properties, ..model.clone() };
        nodes.extend(names.into_iter().zip(properties).map(node));
    }
    Ok(nodes)
}

fn names(value: Value<'_>) -> Read<Vec<String>> {
    let list = value.some(Value::str)?.join(",");
    let names = hostlist::expand(&list).map_err(|cause| value.mistake(cause))?;
    if names.is_empty() {
        return Err(value.mistake("it names no node"));
    }
    names.iter().map(|name| value.checked_name(name)).collect()
}

fn topology(table: Table<'_>) -> Read<Topology> {
    let most = NodeOffer::MAX_CORES;
    let get = |key| table.get(key, |value| value.integer(1..=most));
    let (sockets, threads) = (get("sockets")?.unwrap_or(1), get("threads_per_core")?.unwrap_or(1));
    let step = u64::from(sockets) * u64::from(threads);
    let cores_per_socket = match (get("cores_per_socket")?, get("cores")?) {
        (Some(given), _) => given,
        (None, Some(cores)) => cores / sockets / threads,
        (None, None) => return Err(table.mistake("give `cores` or `cores_per_socket`")),
    };
    let total = step * u64::from(cores_per_socket);
    if get("cores")?.is_some_and(|cores| u64::from(cores) != total) {
        let cause = format_args!("it must be {}", LAYOUT.join(" × "));
        return Err(table.mistake_at("cores", cause));
    }
    if total > u64::from(most) {
        return Err(table.mistake(format_args!("a node may have at most {most} cores")));
    }
    Ok(Topology { sockets, cores_per_socket, threads_per_core: threads })
}

pub(crate) fn by_kind<T>(
    value: Value<'_>,
    read: impl Fn(Value<'_>) -> Read<T>,
) -> Read<BTreeMap<String, T>> {
    let built_in = NodeOffer::new(String::new(), Topology::flat(1), 1).all_properties();
    let entries = free_entries(value, &built_in, MAX_DEVICE_KINDS)?;
    entries.into_iter().map(|(kind, entry)| Ok((kind, read(entry)?))).collect()
}

fn devices(value: Value<'_>) -> Read<DeviceOffer> {
    let count = |value: Value<'_>| value.integer(1..=MAX_DEVICES);
    if value.raw().is_integer() {
        return Ok(DeviceOffer { model: None, count: count(value)? });
    }
    let table = value.table(&["count", "model"])?;
    Ok(DeviceOffer { model: table.get("model", Value::text)?, count: table.need("count", count)? })
}

/// The properties of each of `nodes` nodes that are like `model`.
pub(crate) fn properties(
    table: Table<'_>,
    model: &NodeOffer,
    nodes: usize,
) -> Read<Vec<Properties>> {
    let mut all = vec![Properties::new(); nodes];
    let entries = |value| free_entries(value, &model.all_properties(), MAX_PROPERTIES);
    for (name, entry) in table.or_default("properties", entries)? {
        let values = match entry.raw() {
            DeValue::Array(_) => entry.each(property)?,
            DeValue::String(list) if list.contains('[') => {
                hostlist::expand(&entry.text()?).map_err(|cause| entry.mistake(cause))?
            }
            _ => vec![property(entry)?; nodes],
        };
        if values.len() != nodes {
            let found = values.len();
            return Err(entry.mistake(format_args!("it has {found} values, for {nodes} nodes")));
        }
        for (properties, value) in all.iter_mut().zip(values) {
            properties.insert(name.clone(), value);
        }
    }
    Ok(all)
}

/// The entries of a table whose keys become properties, by their names in lower case.
fn free_entries<'a>(
    value: Value<'a>,
    built_in: &Properties,
    most: usize,
) -> Read<BTreeMap<String, Value<'a>>> {
    let mut entries = BTreeMap::new();
    for entry in value.entries()? {
        let name = entry.checked_name(entry.key)?.to_lowercase();
        if built_in.contains_key(&name) {
            return Err(entry.mistake("wasq sets the property of this name by itself"));
        }
        if entries.insert(name, entry).is_some() {
            return Err(entry.mistake("it is given twice, since case does not count"));
        }
        if entries.len() > most {
            return Err(value.mistake(format_args!("there may be at most {most}")));
        }
    }
    Ok(entries)
}

fn property(value: Value<'_>) -> Read<String> {
    match value.raw() {
        DeValue::Boolean(is_on) => Ok(if *is_on { "YES" } else { "NO" }.to_owned()),
        DeValue::Integer(_) => Ok(value.integer(i64::MIN..=i64::MAX)?.to_string()),
        DeValue::Float(_) => Ok(value.number(-1e15..=1e15)?.to_string()),
        _ => value.text(),
    }
}

/// The nodes that the file itself describes. Without any, nothing is known before agents join, and
/// every name and filter passes.
pub(crate) struct Cluster<'a> {
    nodes: BTreeMap<&'a str, (&'a NodeOffer, Properties)>,
    property_names: BTreeSet<String>,
}

impl<'a> Cluster<'a> {
    pub fn of(offers: &'a [NodeOffer]) -> Self {
        let described = |offer: &'a NodeOffer| (&*offer.name, (offer, offer.all_properties()));
        let nodes: BTreeMap<_, _> = offers.iter().map(described).collect();
        let names: BTreeSet<_> = nodes.values().flat_map(|(_, all)| all.keys()).collect();
        let property_names = names.into_iter().cloned().collect();
        Self { nodes, property_names }
    }

    pub fn members(&self, set: &NodeSet) -> impl Iterator<Item = &'a NodeOffer> {
        let members = self.nodes.values().filter(|(offer, properties)| {
            set.names.as_ref().is_none_or(|names| names.contains(&offer.name))
                && set.filter.as_ref().is_none_or(|filter| filter.matches(properties))
        });
        members.map(|&(offer, _)| offer)
    }

    /// Reads the keys `nodes` and `where`.
    pub fn node_set(&self, table: Table<'_>) -> Read<NodeSet> {
        let set = NodeSet {
            names: table.get("nodes", |value| self.known_names(value))?,
            filter: table.get("where", |value| self.filter(value))?,
        };
        if !self.nodes.is_empty() && self.members(&set).next().is_none() {
            return Err(table.mistake_at("where", "none of the listed nodes satisfies it"));
        }
        Ok(set)
    }

    pub fn filter(&self, value: Value<'_>) -> Read<Filter> {
        let filter: Filter = value.parsed()?;
        if self.nodes.is_empty() {
            return Ok(filter);
        }
        let known = &self.property_names;
        if let Some(name) = filter.properties().into_iter().find(|&name| !known.contains(name)) {
            return Err(value.mistake(unknown("property", name, known.iter().map(String::as_str))));
        }
        match self.nodes.values().any(|(_, properties)| filter.matches(properties)) {
            true => Ok(filter),
            false => Err(value.mistake("no node satisfies it")),
        }
    }

    fn known_names(&self, value: Value<'_>) -> Read<BTreeSet<String>> {
        let names = names(value)?;
        let is_unknown =
            |name: &&String| !self.nodes.is_empty() && !self.nodes.contains_key(&***name);
        match names.iter().find(is_unknown) {
            Some(name) => {
                let known = hostlist::compress(self.nodes.keys());
                Err(value.mistake(format_args!("there is no node {name}; there are {known:.200}")))
            }
            None => Ok(names.into_iter().collect()),
        }
    }
}
