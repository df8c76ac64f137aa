//! Turns what `-l` says into the core's groups.

use std::time::Duration;

use wasq_core::{
    Alternative, Chunk, Devices, Filter, Group, Memory, Per, Resources, Shape, Spread, Within,
};

use super::Wishes;
use super::chunks::{Arrangement, Chunks, MAX_COUNT, both};

/// What a list of resources comes to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Nodes, cores, memory and GPUs.
    pub resources: Resources,
    /// `walltime`.
    pub walltime: Option<Duration>,
    /// `advres`.
    pub reservation: Option<String>,
    /// `nice`.
    pub nice: Option<i32>,
    /// `wd`: the job starts in the folder that it was submitted from.
    pub starts_in_place: bool,
    /// How the job is told of its cores.
    pub layout: Layout,
    /// What has no effect, and why.
    pub warnings: Vec<String>,
}

/// What a job's node file and `OMP_NUM_THREADS` need that its allotment does not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// For each group, the lines of the node file for each of its chunks. Empty is a line for each core.
    pub ranks: Vec<u32>,
    /// The request is PBS Pro's `select=`, whose jobs get `OMP_NUM_THREADS`.
    pub is_select: bool,
    /// That variable, where it is not the cores of the first chunk.
    pub threads: Option<u32>,
}

impl Plan {
    pub(super) fn new(mut wishes: Wishes, hosts: &[String]) -> Result<Self, String> {
        let is_select = !wishes.select.is_empty();
        let exclusive = wishes.exclusive || wishes.place.exclusive;
        let mut sum = sum_of(&mut wishes, hosts)?;
        let mut warnings = std::mem::take(&mut wishes.warnings);
        warnings.extend(sum.iter_mut().flat_map(|chunks| chunks.warnings.drain(..)));
        warnings.dedup();

        let threads = sum.first().filter(|_| is_select).and_then(|first| {
            let is_hidden = exclusive || wishes.place.arrangement == Arrangement::Pack;
            first.threads.or(is_hidden.then_some(first.cores))
        });
        for chunks in &mut sum {
            chunks.ranks.get_or_insert(if is_select { 1 } else { chunks.cores });
        }
        if wishes.place.arrangement == Arrangement::Pack && sum.len() > 1 {
            sum = vec![packed(&sum)?];
        }
        if wishes.place.group.is_some() && sum.len() > 1 {
            return Err("place=group= needs chunks of one kind, not a sum".to_owned());
        }
        if sum.iter().all(|chunks| chunks.ranks == Some(0)) && !sum.is_empty() {
            return Err("mpiprocs is 0 in every chunk, so the node file would be empty".to_owned());
        }

        // Maui packs single cores as it likes, and keeps larger pieces on nodes of their own.
        let scatters = |chunks: &Chunks| match wishes.place.arrangement {
            Arrangement::Scatter => true,
            Arrangement::Pack => false,
            Arrangement::Free if is_select || wishes.nodes.is_empty() => false,
            Arrangement::Free => chunks.cores > 1 || wishes.distinct_nodes || exclusive,
        };
        let cores = sum.iter().map(cores_of).sum();
        let mut groups = Vec::new();
        for (place, chunks) in sum.iter().enumerate() {
            let is_procs = wishes.procs.is_some() && place + 1 == sum.len();
            let shape = if scatters(chunks) && !is_procs {
                Shape::nodes_with(chunks.count, chunks.cores)
            } else {
                let spread = Spread {
                    max_nodes: (wishes.place.arrangement == Arrangement::Pack).then_some(1),
                    max_per_node: wishes.procs_per_node.filter(|_| is_procs),
                    ..Spread::default()
                };
                Shape::Chunks { count: chunks.count, each: Chunk::Cores(chunks.cores), spread }
            };
            groups.push(Group {
                filter: chunks.filter.clone(),
                within: wishes.place.group.clone().map(|property| Within { property, count: 1 }),
                exclusive,
                memory: memory_of(chunks, cores, &wishes)?,
                devices: gpus_of(chunks, shape, &wishes).into_iter().collect(),
                ..Group::from(shape)
            });
        }
        let apart = groups.len() > 1 && sum.iter().any(scatters);
        let only = Alternative { groups, apart, ..Alternative::default() };
        let alternatives = if sum.is_empty() { Vec::new() } else { vec![only] };
        let tells_ranks = is_select || exclusive;
        let ranks = sum.iter().filter(|_| tells_ranks).filter_map(|chunks| chunks.ranks).collect();
        Ok(Self {
            resources: Resources { alternatives, filter: wishes.filter, ..Resources::default() },
            walltime: wishes.walltime,
            reservation: wishes.reservation,
            nice: wishes.nice,
            starts_in_place: wishes.starts_in_place,
            layout: Layout { ranks, is_select, threads },
            warnings,
        })
    }
}

fn cores_of(chunks: &Chunks) -> u64 {
    u64::from(chunks.count) * u64::from(chunks.cores)
}

/// The chunks, however they were asked for. With none, the queue's default is meant.
fn sum_of(wishes: &mut Wishes, hosts: &[String]) -> Result<Vec<Chunks>, String> {
    let given = [
        ("nodes", !wishes.nodes.is_empty()),
        ("select", !wishes.select.is_empty()),
        ("ncpus", wishes.ncpus.is_some()),
        ("procs", wishes.procs.is_some()),
    ];
    let given: Vec<_> =
        given.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| *name).collect();
    if let [first, second, ..] = given[..]
        && given != ["nodes", "procs"]
    {
        return Err(format!("{first} and {second} both say how many cores the job has; keep one"));
    }
    if wishes.procs_per_node.is_some() && wishes.procs.is_none() {
        return Err("tpn goes with procs; with nodes, write ppn".to_owned());
    }
    let mut sum = std::mem::take(&mut wishes.select);
    for mut chunks in wishes.nodes.iter().cloned() {
        let Some(name) = chunks.name.take() else {
            sum.push(chunks);
            continue;
        };
        let Some(host) = hosts.iter().find(|&host| is_same_host(host, &name)) else {
            chunks.require(Filter::has(&name));
            sum.push(chunks);
            continue;
        };
        chunks.require(Filter::equals("host", host));
        // A host that is named twice gives both shares.
        if let Some(earlier) = sum.iter_mut().find(|earlier| earlier.name.as_ref() == Some(host)) {
            earlier.cores = earlier.cores.saturating_add(chunks.cores);
            earlier.gpus = earlier.gpus.saturating_add(chunks.gpus);
            chunks.filter.into_iter().for_each(|filter| earlier.require(filter));
        } else {
            sum.push(Chunks { name: Some(host.clone()), ..chunks });
        }
    }
    sum.extend(wishes.ncpus.map(|cores| Chunks::new(1, cores)));
    sum.extend(wishes.procs.map(|count| Chunks::new(count, 1)));
    let describes_a_core = wishes.memory.or(wishes.memory_per_core).is_some()
        || wishes.gpus > 0
        || wishes.exclusive
        || wishes.place.exclusive;
    if sum.is_empty() && describes_a_core {
        sum.push(Chunks::new(1, 1));
    }
    Ok(sum)
}

fn is_same_host(host: &str, name: &str) -> bool {
    let is_short_for = |short: &str, long: &str| {
        long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
    };
    host.eq_ignore_ascii_case(name) || is_short_for(name, host) || is_short_for(host, name)
}

/// One chunk that holds a whole sum.
fn packed(sum: &[Chunks]) -> Result<Chunks, String> {
    let total = |each: fn(&Chunks) -> u32| {
        let total: u64 =
            sum.iter().map(|chunks| u64::from(chunks.count) * u64::from(each(chunks))).sum();
        let total = u32::try_from(total).ok().filter(|&total| total <= MAX_COUNT);
        total.ok_or_else(|| "no node could hold all that place=pack puts on one".to_owned())
    };
    let memories =
        sum.iter().filter_map(|chunks| Some(chunks.memory?.saturating_mul(chunks.count.into())));
    let filters = sum.iter().filter_map(|chunks| chunks.filter.clone());
    Ok(Chunks {
        gpus: total(|chunks| chunks.gpus)?,
        ranks: Some(total(|chunks| chunks.ranks.unwrap_or(0))?),
        memory: memories.reduce(u64::saturating_add),
        filter: filters.fold(None, |all, filter| Some(both(all, filter))),
        ..Chunks::new(1, total(|chunks| chunks.cores)?)
    })
}

/// `mem` is for the whole job and `pmem` for each core. Given both, the job gets the larger.
fn memory_of(chunks: &Chunks, all_cores: u64, wishes: &Wishes) -> Result<Option<Memory>, String> {
    let (total, each) = (wishes.memory, wishes.memory_per_core);
    Ok(match (chunks.memory, total, each) {
        (Some(_), Some(_), _) | (Some(_), _, Some(_)) => {
            return Err("memory is given both inside select and beside it; keep one".to_owned());
        }
        (Some(bytes), None, None) => Some(Memory::PerChunk(bytes)),
        (None, Some(total), _) if total > each.unwrap_or(0).saturating_mul(all_cores) => {
            let share = u128::from(total) * u128::from(cores_of(chunks)) / u128::from(all_cores);
            Some(Memory::Total(u64::try_from(share).unwrap_or(total).max(1)))
        }
        (None, _, each) => each.map(Memory::PerCore),
    })
}

fn gpus_of(chunks: &Chunks, shape: Shape, wishes: &Wishes) -> Option<Devices> {
    let (count, per) = match (chunks.gpus, shape) {
        (0, _) => (wishes.gpus, Per::Node),
        (count, Shape::Nodes { .. }) => (count, Per::Node),
        (count, Shape::Chunks { .. }) => (count, Per::Chunk),
    };
    (count > 0).then(|| Devices { kind: "gpu".to_owned(), model: None, count, per })
}
