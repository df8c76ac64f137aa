//! What the site makes of an agent's machine: which nodes it is, and what a lease gets of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wasq_core::NodeOffer;
use wasq_protocol::node::{Hardware, Machine};
use wasq_site::{LocalDevices, LocalNode, Site};
use wasq_task::{Allotment, Environment, OsText, Placement};

const GPU: &str = "gpu";

/// The nodes that `machine` is, or hosts.
pub fn offers(site: &Site, machine: &Machine) -> Vec<NodeOffer> {
    if site.is_virtual() {
        return site.nodes.clone();
    }
    let found = NodeOffer::new(machine.name.clone(), machine.topology, machine.memory_bytes);
    vec![local_node(site, machine).cap(found)]
}

/// What a lease with this placement gets of `machine`.
pub fn hardware(site: &Site, machine: &Machine, placement: &Placement) -> Hardware {
    let first_node = placement.allotments.first().map(|first| &first.node);
    let here = || placement.allotments.iter().filter(|part| Some(&part.node) == first_node);
    let granted = devices_of(here());
    let gpus = granted.get(GPU).map_or(&[][..], Vec::as_slice);

    if site.is_virtual() {
        let node = site.nodes.iter().find(|node| Some(&node.name) == first_node);
        let has_gpus = node.is_some_and(|node| node.devices.contains_key(GPU));
        let memory = site.practice.memory_bytes.unwrap_or(machine.memory_bytes / 2);
        let env = if has_gpus { visible_gpus(gpus.iter().copied()) } else { Environment::new() };
        return Hardware { env, shared_memory_bytes: Some(memory), ..Hardware::default() };
    }
    let local = local_node(site, machine);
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
fn local_node(site: &Site, machine: &Machine) -> LocalNode {
    let mut local = site.local_node.clone();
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
    use wasq_task::Topology;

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
        assert_eq!(offers(&site, &machine)[0].devices[GPU].count, 2);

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
            hardware(&site, &machine, &Placement { allotments: vec![part], ..Placement::default() })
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
