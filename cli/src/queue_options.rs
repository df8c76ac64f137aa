//! The options that say where and when a queued job may run.

use std::time::Duration;

use clap::Args;
use wasq_core::{
    Chunk, Condition, Dependencies, Devices, Filter, Group, Memory, Per, Resources, Selector,
    Shape, Spread, Timestamp, hostlist,
};
use wasq_task::Ranks;

use crate::moments::parse_moment;

#[derive(Args)]
#[command(next_help_heading = "Where")]
pub struct Where {
    /// Spreads the ranks over exactly N nodes [default: as few as can be]
    #[arg(long, short = 'N', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub nodes: Option<u32>,

    /// Takes every core of each node
    #[arg(long)]
    whole_nodes: bool,

    /// GPUs on each node
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    gpus: Option<u32>,

    /// Only nodes whose properties satisfy this, as in "cluster = 'Kyle' AND memnode > 8000"
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<Filter>,

    /// Nodes that the job must have, as in n[01-04],n09
    #[arg(long, value_name = "NODES", value_parser = hostlist::expand)]
    on: Option<Names>,

    /// Nodes that it must not have
    #[arg(long, value_name = "NODES", value_parser = hostlist::expand)]
    exclude: Option<Names>,
}

/// Under another name, so that clap takes the list for one value.
pub type Names = Vec<String>;

impl Where {
    pub fn resources(self, ranks: Ranks, memory_bytes: Option<u64>) -> Resources {
        let required_nodes = self.on.unwrap_or_default();
        let named = u32::try_from(required_nodes.len()).unwrap_or(u32::MAX);
        let spread = Spread { min_nodes: self.nodes, max_nodes: self.nodes, max_per_node: None };
        // Each node that is asked for holds at least one rank's cores.
        let count = ranks.count.max(self.nodes.unwrap_or(named));
        let gpus = |count| Devices { kind: "gpu".into(), model: None, count, per: Per::Node };
        let group = Group {
            exclusive: self.whole_nodes,
            memory: memory_bytes.map(Memory::Total),
            devices: self.gpus.map(gpus).into_iter().collect(),
            ..Shape::Chunks { count, each: Chunk::Cores(ranks.cores_each), spread }.into()
        };
        let excluded_nodes = self.exclude.unwrap_or_default();
        Resources { filter: self.filter, required_nodes, excluded_nodes, ..group.into() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "When")]
pub struct When {
    /// Starts no earlier than this: +90m, 18:30 or '2027-01-15 09:00'
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    pub begin: Option<Timestamp>,

    /// Waits for these jobs to end, however they do
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after: Vec<Selector>,

    /// Waits for these jobs to complete
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after_ok: Vec<Selector>,

    /// Waits for these jobs to end badly
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after_not_ok: Vec<Selector>,

    /// Waits for these jobs to start
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after_start: Vec<Selector>,

    /// Each task waits for the task of this array that has its index to complete
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after_each: Vec<Selector>,

    /// Waits for your earlier jobs of the same name to end
    #[arg(long)]
    singleton: bool,

    /// One of those conditions is enough
    #[arg(long)]
    any: bool,

    /// Lowers the job's priority by this much
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub nice: Option<i32>,
}

impl When {
    /// `None` if no option names one.
    pub fn dependencies(&self) -> Option<Dependencies> {
        let kinds = [
            (&self.after, Condition::Ended as fn(Selector) -> Condition),
            (&self.after_ok, Condition::Ok),
            (&self.after_not_ok, Condition::NotOk),
            (&self.after_start, |job| Condition::Started(job, Duration::ZERO)),
            (&self.after_each, Condition::Corresponding),
        ];
        let on_jobs = kinds.into_iter().flat_map(|(jobs, kind)| jobs.iter().copied().map(kind));
        let conditions: Vec<_> =
            on_jobs.chain(self.singleton.then_some(Condition::Singleton)).collect();
        (!conditions.is_empty()).then_some(Dependencies {
            conditions,
            any: self.any,
            cancel_if_unmet: false,
        })
    }
}
