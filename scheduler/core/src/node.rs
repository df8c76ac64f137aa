//! What a node has.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use wasq_task::{Properties, Topology};

use crate::{AgentId, Drain, NodeTraits};

/// Names an unbroken record of what an agent has started. While it stays the same, a lease that the
/// agent does not know never started there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalId(pub u64);

/// What a node has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeOffer {
    /// What listings call it.
    pub name: String,
    /// The cores that jobs may use.
    pub topology: Topology,
    /// The memory that jobs may use.
    pub memory_bytes: u64,
    /// What the site says of it. The core adds the built-in ones, such as `host`.
    pub properties: Properties,
    /// Its countable devices, by kind.
    pub devices: BTreeMap<String, DeviceOffer>,
    /// Which jobs it can take.
    #[serde(default)]
    pub traits: NodeTraits,
}

/// A node's devices of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceOffer {
    /// Their model.
    pub model: Option<String>,
    /// How many there are.
    pub count: u32,
}

/// What is kept of a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRecord {
    pub(crate) offer: NodeOffer,
    pub(crate) agent: AgentId,
    /// Its agent offers it no more. What runs on it runs on.
    pub(crate) retired: bool,
    pub(crate) drained: Option<Drain>,
}

impl NodeOffer {
    /// The longest name, which is also Linux's limit on a host name.
    pub const MAX_NAME_BYTES: usize = 64;
    /// The most cores of one node, and also the most devices.
    pub const MAX_CORES: u32 = 65_536;

    /// A node with no properties or devices.
    pub fn new(name: impl Into<String>, topology: Topology, memory_bytes: u64) -> Self {
        let (properties, devices, traits) = Default::default();
        Self { name: name.into(), topology, memory_bytes, properties, devices, traits }
    }

    /// The built-in properties, overlaid with the site's.
    pub fn all_properties(&self) -> Properties {
        let (layout, mebibytes) = (self.topology, self.memory_bytes >> 20);
        let built_in = [
            ("host", self.name.clone()),
            ("network_address", self.name.clone()),
            ("cores", layout.cores().to_string()),
            ("cpucore", layout.cores_per_socket.to_string()),
            ("sockets", layout.sockets.to_string()),
            ("threads", layout.threads_per_core.to_string()),
            ("memnode", mebibytes.to_string()),
            ("memcore", (mebibytes / u64::from(layout.cores().max(1))).to_string()),
        ];
        let mut all = Properties::from(built_in.map(|(name, value)| (name.to_owned(), value)));
        all.extend(self.traits.architecture.clone().map(|name| ("arch".to_owned(), name)));
        for (kind, devices) in &self.devices {
            all.insert(kind.clone(), devices.count.to_string());
            all.extend(devices.model.clone().map(|model| (format!("{kind}_model"), model)));
        }
        all.extend(self.properties.clone());
        all
    }

    /// Each kind of device, with its place when all the node's devices are numbered in one row.
    pub(crate) fn device_rows(&self) -> impl Iterator<Item = (&String, &DeviceOffer, Range<u32>)> {
        self.devices.iter().scan(0_u32, |next, (kind, devices)| {
            let end = next.saturating_add(devices.count).min(Self::MAX_CORES);
            Some((kind, devices, std::mem::replace(next, end)..end))
        })
    }
}
