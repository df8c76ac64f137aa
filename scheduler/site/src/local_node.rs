//! This machine as a node.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use wasq_core::{DeviceOffer, NodeOffer};
use wasq_task::{Properties, Topology};
use wasq_toml::{Read, Value};

use crate::nodes::{self, MAX_DEVICES};

/// What the site says of this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalNode {
    /// What listings call it, instead of its host name.
    pub name: Option<String>,
    /// The most cores that jobs may use. With none, the machine is no node.
    pub cores: Option<u32>,
    /// The most memory that jobs may use.
    pub memory_bytes: Option<u64>,
    /// Its properties.
    pub properties: Properties,
    /// Its devices, by kind.
    pub devices: BTreeMap<String, LocalDevices>,
}

/// This machine's devices of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalDevices {
    /// Their model.
    pub model: Option<String>,
    /// The files of each, by its number.
    pub each: Vec<Vec<PathBuf>>,
    /// The files that go with any one of them, such as `/dev/nvidiactl`.
    pub common: Vec<PathBuf>,
}

impl LocalNode {
    /// What the site lets jobs use of what the local agent offers.
    pub fn cap(&self, mut offer: NodeOffer) -> NodeOffer {
        offer.name = self.name.clone().unwrap_or(offer.name);
        offer.topology =
            self.cores.map_or(offer.topology, |most| shrink(offer.topology, most.max(1)));
        offer.memory_bytes = offer.memory_bytes.min(self.memory_bytes.unwrap_or(u64::MAX));
        offer.properties.extend(self.properties.clone());
        offer.devices.extend(self.devices.iter().map(|(kind, devices)| {
            let count = devices.each.len().try_into().unwrap_or(MAX_DEVICES);
            (kind.clone(), DeviceOffer { model: devices.model.clone(), count })
        }));
        offer
    }

    /// The device files that a job with these devices may open, and all the others.
    pub fn device_files(
        &self,
        granted: &BTreeMap<String, Vec<u32>>,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut open, mut all) = (BTreeSet::new(), BTreeSet::new());
        for (kind, devices) in &self.devices {
            all.extend(devices.each.iter().flatten().chain(&devices.common));
            let numbers = granted.get(kind).into_iter().flatten();
            for own in numbers.filter_map(|&number| devices.each.get(number as usize)) {
                open.extend(own.iter().chain(&devices.common));
            }
        }
        all.into_iter().cloned().partition(|file| open.contains(file))
    }
}

/// Jobs get the first cores, so the layout holds only if those end with a socket or lie within one.
fn shrink(whole: Topology, most: u32) -> Topology {
    if most >= whole.cores() {
        whole
    } else if most.is_multiple_of(whole.socket_size()) {
        Topology { sockets: most / whole.socket_size(), ..whole }
    } else if most < whole.socket_size() && most.is_multiple_of(whole.threads_per_core) {
        Topology { sockets: 1, cores_per_socket: most / whole.threads_per_core, ..whole }
    } else {
        Topology::flat(most)
    }
}

pub(crate) fn read(section: Value<'_>) -> Read<LocalNode> {
    let table = section.table(&["name", "cores", "memory", "properties", "devices"])?;
    let node = LocalNode {
        name: table.get("name", Value::name)?,
        cores: table.get("cores", |value| value.integer(0..=1_000_000_000))?,
        memory_bytes: table.get("memory", Value::size)?,
        properties: Properties::new(),
        devices: table.or_default("devices", |value| nodes::by_kind(value, devices))?,
    };
    let model = node.cap(NodeOffer::new(String::new(), Topology::flat(1), 1));
    let properties = nodes::properties(table, &model, 1)?.pop().unwrap_or_default();
    Ok(LocalNode { properties, ..node })
}

fn devices(value: Value<'_>) -> Read<LocalDevices> {
    let table = value.table(&["model", "files", "common_files", "count"])?;
    let mut seen = BTreeSet::new();
    let mut file = |value: Value<'_>| match value.path()? {
        path if seen.insert(path.clone()) => Ok(path),
        path => Err(value.mistake(format_args!("{} is listed twice", path.display()))),
    };
    let each = match (table.value("files"), table.value("count")) {
        (Some(files), None) => files.some(|device| device.some(&mut file))?,
        (None, Some(count)) => vec![Vec::new(); count.integer(1..=MAX_DEVICES)? as usize],
        _ => return Err(table.mistake("give either `files`, one item a device, or `count`")),
    };
    if each.len() > MAX_DEVICES as usize {
        return Err(table.mistake_at("files", format_args!("there may be at most {MAX_DEVICES}")));
    }
    let common = table.or_default("common_files", |value| value.each(&mut file))?;
    Ok(LocalDevices { model: table.get("model", Value::text)?, each, common })
}
