//! Tasks, nodes, memory and GPUs, as a request to the core. Each task is one chunk.

use wasq_core::{
    Alternative, Chunk, Devices, Filter, Group, Memory, Per, Resources, Shape, Spread,
};

use super::{Asked, MemoryPer};
use crate::common::Notices;
use crate::slurm::Error;

/// The most node counts that are tried for GPUs that are asked for in all.
const MAX_GPU_SPREADS: usize = 4;

/// One way to lay a job out.
#[derive(Clone, Debug)]
struct Layout {
    tasks: u32,
    /// The fewest and the most nodes.
    nodes: Option<(u32, u32)>,
    devices: Vec<Devices>,
}

impl Asked {
    /// The request's resources, and how many tasks its first alternative has.
    pub(super) fn resources(&self, notices: &mut Notices) -> Result<(Resources, u32), Error> {
        let layouts = self.layouts(notices)?;
        let mut groups = Vec::new();
        for layout in &layouts {
            let group = self.group(layout)?;
            groups.extend(balanced(&group));
            groups.push(group);
        }
        let choices: Vec<_> = match &self.features[..] {
            [] | [_] => vec![None],
            several => several.iter().cloned().map(Some).collect(),
        };
        let shorter = self.time_min.filter(|&least| self.time.is_none_or(|time| least < time));
        let mut alternatives = Vec::new();
        for walltime in [None].into_iter().chain(shorter.map(Some)) {
            for (group, filter) in groups.iter().flat_map(|g| choices.iter().map(move |c| (g, c))) {
                let groups = vec![Group { filter: filter.clone(), ..group.clone() }];
                alternatives.push(Alternative { groups, walltime, apart: false });
            }
        }
        if alternatives.len() > Resources::MAX_ALTERNATIVES {
            // Keep every choice of features, and leave out the layouts that are only a second best.
            alternatives.truncate(Resources::MAX_ALTERNATIVES / choices.len() * choices.len());
        }
        let resources = Resources {
            alternatives,
            filter: self.filter()?,
            required_nodes: self.required_nodes.clone(),
            excluded_nodes: self.excluded_nodes.clone(),
            ..Resources::default()
        };
        Ok((resources, layouts[0].tasks))
    }

    fn filter(&self) -> Result<Option<Filter>, Error> {
        let mut filters = if self.features.len() == 1 { self.features.clone() } else { Vec::new() };
        for (property, least) in [
            ("sockets", self.least_sockets),
            ("cpucore", self.least_cores_per_socket),
            ("threads", self.least_threads_per_core),
        ] {
            let filter = least.map(|least| format!("{property} >= {least}").parse::<Filter>());
            filters.extend(filter.transpose().map_err(Error::unusable)?);
        }
        Ok(filters.into_iter().reduce(Filter::and))
    }

    fn layouts(&self, notices: &mut Notices) -> Result<Vec<Layout>, Error> {
        let mut devices = self.gres.clone();
        let for_each_task =
            self.gpus_per_task.clone().map(|gpus| Devices { per: Per::Chunk, ..gpus });
        if let Some(gpus) = for_each_task.or(self.gpus_per_node.clone()) {
            devices.retain(|devices| devices.kind != gpus.kind);
            devices.push(gpus);
        }
        let nodes = self.node_counts(notices)?;
        let each =
            devices.iter().find(|devices| devices.kind == "gpu").map(|gpus| (gpus.count, gpus.per));
        let from_tasks = self.tasks.zip(self.tasks_per_gpu).filter(|_| each.is_none());
        let in_all = self.gpus.clone().or(from_tasks.map(|(tasks, each)| Devices {
            kind: "gpu".into(),
            model: None,
            count: tasks.div_ceil(each),
            per: Per::Node,
        }));
        match (in_all, each) {
            (None, _) => Ok(vec![self.layout(nodes, devices)?]),
            (Some(all), Some((each, Per::Chunk))) => {
                let layout = self.layout(nodes, devices)?;
                Ok(vec![Layout { tasks: layout.tasks.max(all.count.div_ceil(each)), ..layout }])
            }
            (Some(all), Some((each, Per::Node))) => {
                let count = all.count.div_ceil(each);
                Ok(vec![self.layout(nodes.or(Some((count, count))), devices)?])
            }
            (Some(all), None) => self.gpu_spreads(&all, nodes, &devices, notices),
        }
    }

    /// GPUs in all are spread evenly, over as few nodes as will do.
    fn gpu_spreads(
        &self,
        all: &Devices,
        nodes: Option<(u32, u32)>,
        others: &[Devices],
        notices: &mut Notices,
    ) -> Result<Vec<Layout>, Error> {
        let (least, most) = nodes.unwrap_or((1, self.tasks.unwrap_or(all.count)));
        let tried = least..=most.min(all.count).min(least.saturating_add(1024));
        let mut counts: Vec<u32> = tried.filter(|&count| all.count.is_multiple_of(count)).collect();
        // Few nodes have more than eight, so counts that need that are not worth an alternative.
        if counts.len() > MAX_GPU_SPREADS {
            let first = counts.iter().position(|count| all.count / count <= 8).unwrap_or(0);
            counts = counts.into_iter().skip(first).take(MAX_GPU_SPREADS).collect();
        }
        if counts.is_empty() {
            let each = all.count.div_ceil(least);
            notices
                .note(format_args!("each of the {least} nodes gets as many GPUs, which is {each}"));
            counts.push(least);
        }
        let layouts = counts.into_iter().map(|count| {
            let gpus = Devices { count: all.count.div_ceil(count), ..all.clone() };
            self.layout(Some((count, count)), others.iter().cloned().chain([gpus]).collect())
        });
        let (fitting, unfit): (Vec<_>, Vec<_>) = layouts.partition(Result::is_ok);
        if fitting.is_empty() { unfit } else { fitting }.into_iter().collect()
    }

    fn node_counts(&self, notices: &mut Notices) -> Result<Option<(u32, u32)>, Error> {
        let named = u32::try_from(self.required_nodes.len()).unwrap_or(u32::MAX);
        let (least, most) = match self.nodes {
            Some((_, most)) if most < named => {
                return Err(Error::unusable(format_args!(
                    "--nodelist names {named} nodes, and --nodes allows {most}"
                )));
            }
            Some((least, most)) => (least.max(named), most),
            None if named > 0 && self.tasks.is_none() => (named, named),
            None if named > 0 => (named, u32::MAX),
            None => return Ok(None),
        };
        match self.tasks {
            Some(tasks) if tasks < named => Err(Error::unusable(format_args!(
                "--nodelist names {named} nodes, and each needs one of the {tasks} tasks"
            ))),
            Some(tasks) if tasks < least => {
                notices.note(format_args!(
                    "can't run {tasks} processes on {least} nodes, setting nnodes to {tasks}"
                ));
                Ok(Some((tasks, tasks)))
            }
            tasks => Ok(Some((least, most.min(tasks.unwrap_or(u32::MAX))))),
        }
    }

    fn layout(&self, nodes: Option<(u32, u32)>, devices: Vec<Devices>) -> Result<Layout, Error> {
        let gpus = devices.iter().find(|devices| devices.kind == "gpu" && devices.per == Per::Node);
        let by_gpus =
            gpus.zip(self.tasks_per_gpu).map(|(gpus, each)| gpus.count.saturating_mul(each));
        let each = self.tasks_per_node.or(by_gpus);
        let (least, most) = nodes.unwrap_or((1, u32::MAX));
        let tasks = self.tasks.unwrap_or(least.saturating_mul(each.unwrap_or(1)));
        if let Some(each) = each.filter(|each| tasks > each.saturating_mul(most)) {
            return Err(Error::unusable(format_args!(
                "{tasks} tasks do not fit on {most} nodes with {each} on each"
            )));
        }
        let nodes = match self.tasks {
            None if nodes.is_some() || each.is_some() => Some((least, least)),
            _ => nodes,
        };
        Ok(Layout { tasks, nodes, devices })
    }

    fn group(&self, layout: &Layout) -> Result<Group, Error> {
        let least_nodes = layout.nodes.map_or(1, |(least, _)| least);
        let gpus = layout.devices.iter().find(|devices| devices.kind == "gpu");
        let needs_gpus = |option| {
            gpus.ok_or_else(|| Error::unusable(format_args!("{option} needs GPUs to be asked for")))
        };
        let cpus = match (self.cpus_per_task, self.cpus_per_gpu) {
            (Some(cpus), _) => cpus,
            (None, Some(each)) => {
                let gpus = needs_gpus("--cpus-per-gpu")?;
                let cpus = gpus.count.saturating_mul(each);
                if gpus.per == Per::Chunk {
                    cpus
                } else {
                    cpus.saturating_mul(least_nodes).div_ceil(layout.tasks)
                }
            }
            (None, None) => 1,
        };
        let memory = match self.memory {
            None => None,
            Some((_, 0)) => Some(Memory::All),
            Some((MemoryPer::Node, bytes)) => Some(Memory::PerNode(bytes)),
            Some((MemoryPer::Cpu, bytes)) => Some(Memory::PerCore(bytes)),
            Some((MemoryPer::Gpu, bytes)) => {
                let gpus = needs_gpus("--mem-per-gpu")?;
                let bytes = bytes.saturating_mul(gpus.count.into());
                Some(if gpus.per == Per::Chunk {
                    Memory::PerChunk(bytes)
                } else {
                    Memory::PerNode(bytes)
                })
            }
        };
        let shape = Shape::Chunks {
            count: if self.overcommit { least_nodes } else { layout.tasks },
            each: if self.whole_cores { Chunk::PhysicalCores(cpus) } else { Chunk::Cores(cpus) },
            spread: Spread {
                min_nodes: layout.nodes.map(|(least, _)| least),
                max_nodes: layout.nodes.map(|(_, most)| most),
                max_per_node: self.tasks_per_node,
            },
        };
        Ok(Group {
            memory,
            devices: layout.devices.clone(),
            exclusive: self.exclusive,
            ..shape.into()
        })
    }
}

/// The same with its tasks spread evenly, which is preferred where it starts as soon.
fn balanced(group: &Group) -> Option<Group> {
    let Shape::Chunks { count, each, spread } = group.shape else { return None };
    let nodes = spread.min_nodes.filter(|&nodes| nodes > 1 && nodes < count)?;
    let even = count.div_ceil(nodes);
    let shape =
        Shape::Chunks { count, each, spread: Spread { max_per_node: Some(even), ..spread } };
    spread.max_per_node.is_none_or(|most| most > even).then(|| Group { shape, ..group.clone() })
}
