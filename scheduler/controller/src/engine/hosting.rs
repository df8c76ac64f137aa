//! What the site makes of an agent's machine: which nodes it is, and what a lease gets of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wasq_core::{AgentId, Lifetime, NodeOffer, NodeTraits, Timestamp};
use wasq_protocol::node::{Hardware, Machine};
use wasq_site::{LocalDevices, LocalNode, Site};
use wasq_task::{Allotment, Environment, OsText, Placement, Topology, printable};
use wasq_trust::is_node_name;

const GPU: &str = "gpu";
/// The most that is believed of a machine. Sums over all nodes then cannot overflow.
const MAX_MEMORY_BYTES: u64 = 1 << 46;
const MAX_GPUS: usize = 1024;
const MAX_PROPERTIES: usize = 256;
const MAX_PROPERTY_BYTES: usize = 1000;

/// Cuts what a machine says of itself down to what can be stored and shown.
pub fn bound(machine: &mut Machine) {
    machine.memory_bytes = machine.memory_bytes.min(MAX_MEMORY_BYTES);
    machine.gpu_files.truncate(MAX_GPUS);
    machine.gpu_driver_files.truncate(MAX_GPUS);
    let traits = &mut machine.traits;
    if !traits.architecture.is_empty() && !is_node_name(&traits.architecture) {
        traits.architecture = "unknown".into();
    }
    let built_in = NodeOffer::new("", Topology::flat(1), 1).all_properties();
    let plain = |(name, value): (String, String)| {
        let mut value = printable(&value);
        value.truncate(value.floor_char_boundary(MAX_PROPERTY_BYTES));
        (name.to_lowercase(), value)
    };
    let given = std::mem::take(&mut traits.properties).into_iter().map(plain);
    let own = given.filter(|(name, _)| is_node_name(name) && !built_in.contains_key(name));
    traits.properties = own.take(MAX_PROPERTIES).collect();
}

/// The nodes that the machine of `agent` is, or hosts.
pub fn offers(site: &Site, agent: AgentId, machine: &Machine, now: Timestamp) -> Vec<NodeOffer> {
    let (given, settings) = (&machine.traits, settings(site, agent, machine));
    if site.is_virtual() || settings.cores == Some(0) {
        return site.nodes.clone();
    }
    let traits = NodeTraits {
        architecture: Some(given.architecture.clone()).filter(|name| !name.is_empty()),
        wasm_only: given.wasm_only,
        apart: given.apart,
        only_for: given.only_for.filter(|_| !given.apart),
        lifetime: given.lifetime.map_or(Lifetime::Endless, |left| Lifetime::ending(now, left)),
    };
    let bare = NodeOffer::new(machine.name.clone(), machine.topology, machine.memory_bytes);
    vec![settings.cap(NodeOffer { traits, properties: given.properties.clone(), ..bare })]
}

/// What a lease with this placement gets of the machine of `agent`, where its first node is `name`.
pub fn hardware(
    site: &Site,
    agent: AgentId,
    machine: &Machine,
    name: &str,
    placement: &Placement,
) -> Hardware {
    let here = || placement.allotments.iter().filter(|part| part.node == name);
    let granted = devices_of(here());
    let gpus = granted.get(GPU).map_or(&[][..], Vec::as_slice);

    if site.is_virtual() {
        let node = site.nodes.iter().find(|node| node.name == name);
        let has_gpus = node.is_some_and(|node| node.devices.contains_key(GPU));
        let memory = site.practice.memory_bytes.unwrap_or(machine.memory_bytes / 2);
        let env = if has_gpus { visible_gpus(gpus.iter().copied()) } else { Environment::new() };
        return Hardware { env, shared_memory_bytes: Some(memory), ..Hardware::default() };
    }
    let local = settings(site, agent, machine);
    let (devices, withheld) = local.device_files(&granted);
    let env = match local.devices.get(GPU) {
        None => Environment::new(),
        Some(all) if all.each.iter().all(Vec::is_empty) => visible_gpus(gpus.iter().copied()),
        // CUDA numbers only the GPUs whose files it can open, and from 0.
        Some(_) => visible_gpus((0..).take(gpus.len())),
    };
    let texts = |files: Vec<PathBuf>| files.into_iter().map(OsText::from).collect();
    Hardware {
        cores: Some(here().flat_map(|part| part.cores.iter().copied()).collect()),
        devices: texts(devices),
        withheld_devices: texts(withheld),
        env,
        shared_memory_bytes: None,
    }
}

/// What the site says of the machine, with the GPUs that were found if it names none.
fn settings(site: &Site, agent: AgentId, machine: &Machine) -> LocalNode {
    let own = (agent == AgentId::LOCAL).then(|| site.local_node.clone());
    let mut local = own.unwrap_or_default();
    if !machine.gpu_files.is_empty() {
        let path = |file: &OsText| file.as_path().to_owned();
        local.devices.entry(GPU.into()).or_insert_with(|| LocalDevices {
            model: None,
            each: machine.gpu_files.iter().map(|file| vec![path(file)]).collect(),
            common: machine.gpu_driver_files.iter().map(path).collect(),
        });
    }
    local
}

fn devices_of<'a>(parts: impl Iterator<Item = &'a Allotment>) -> BTreeMap<String, Vec<u32>> {
    let mut all = BTreeMap::<String, Vec<u32>>::new();
    for (kind, numbers) in parts.flat_map(|part| &part.devices) {
        all.entry(kind.clone()).or_default().extend(numbers);
    }
    all
}

fn visible_gpus(numbers: impl Iterator<Item = u32>) -> Environment {
    let numbers: Vec<_> = numbers.map(|number| number.to_string()).collect();
    [("CUDA_VISIBLE_DEVICES".into(), numbers.join(",").into())].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_that_were_found_are_offered_and_each_job_reaches_only_its_own() {
        let texts = |names: &[&str]| names.iter().map(OsText::from).collect::<Vec<_>>();
        let (site, topology) = (Site::default(), Topology::flat(4));
        let (gpu_files, gpu_driver_files) = (texts(&["/g0", "/g1"]), texts(&["/ctl"]));
        let name = String::from("lab");
        let machine = Machine {
            name,
            topology,
            memory_bytes: 1 << 30,
            gpu_files,
            gpu_driver_files,
            traits: Default::default(),
        };
        assert_eq!(offers(&site, AgentId::LOCAL, &machine, Timestamp(0))[0].devices[GPU].count, 2);

        let given = |devices| {
            let (node, properties, cores) = (machine.name.clone(), Default::default(), vec![3]);
            let (group, pieces, memory_bytes) = (0, 1, 1);
            let part = Allotment {
                node,
                topology,
                properties,
                group,
                pieces,
                cores,
                memory_bytes,
                devices,
            };
            let placement = Placement { allotments: vec![part], ..Placement::default() };
            hardware(&site, AgentId::LOCAL, &machine, "lab", &placement)
        };
        let mut second = given([(GPU.into(), vec![1])].into());
        second.devices.sort();
        assert_eq!(
            (second.devices, second.withheld_devices),
            (texts(&["/ctl", "/g1"]), texts(&["/g0"]))
        );
        assert_eq!(second.env.into_values().collect::<Vec<_>>(), texts(&["0"]));
        let none = given(BTreeMap::new());
        assert_eq!((none.devices.len(), none.withheld_devices.len()), (0, 3));
        assert_eq!(none.env.into_values().collect::<Vec<_>>(), texts(&[""]));
    }
}
