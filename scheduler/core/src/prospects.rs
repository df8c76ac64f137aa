//! Nodes that pilots may bring, and how many of them the waiting jobs could use.
//!
//! They stand in the cluster as nodes of an agent that never joins, so admission counts on them as
//! it does on nodes that are down. No listing shows them.

use std::time::Duration;

use crate::board::{Cluster, Expected, Needs};
use crate::fit::{Part, Parts, nodes_of};
use crate::{AgentId, JobId, LeaseId, Lifetime, NodeOffer, Scheduler, Timestamp, WaitReason};

/// The most classes that one answer fits, and the most jobs and tasks that it counts.
const MAX_CLASSES: usize = 256;
const MAX_STEPS: u32 = 100_000;

/// A kind of node that can be had on demand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prospect {
    /// The value that such nodes have of the property [`PROPERTY`](Self::PROPERTY).
    pub name: String,
    /// What each offers. Its name and lifetime do not count.
    pub offer: NodeOffer,
    /// How many there can be at once.
    pub count: u32,
    /// How long each lives.
    pub lifetime: Duration,
}

impl Prospect {
    /// Names the prospect that a node has come from.
    pub const PROPERTY: &str = "pilot";
    /// The most nodes of one prospect that are counted on.
    pub const MAX_NODES: u32 = 10_000;

    fn offers(self) -> impl Iterator<Item = NodeOffer> {
        let Self { name, mut offer, count, lifetime } = self;
        offer.properties.insert(Self::PROPERTY.into(), name.clone());
        offer.traits.lifetime = Lifetime::Expected(Lifetime::for_jobs(lifetime));
        // No real node can have such a name.
        let named = move |number| NodeOffer { name: format!("{name}#{number}"), ..offer.clone() };
        (1..=count.min(Self::MAX_NODES)).map(named)
    }
}

/// What one task would take of a prospect's nodes.
pub(crate) struct Use {
    nodes: f64,
    cores: u32,
    /// That of the alternative, if the job has several.
    walltime: Option<Duration>,
}

impl Needs {
    /// On fresh nodes of the prospect alone, or else together with others that are usable.
    pub fn use_of(&self, cluster: &Cluster, prospect: &Expected) -> Option<Use> {
        if !self.nodes.meets(&prospect.nodes) {
            return None;
        }
        let mut with_others = cluster.usable.without(&prospect.arrived);
        with_others.add(&prospect.nodes);
        [&prospect.nodes, &with_others].into_iter().find_map(|scope| {
            let mut choices = self.choices.iter();
            choices.find_map(|choice| {
                let demand = choice.demand.narrowed(&cluster.nodes, scope);
                let parts = demand.fit_empty(&cluster.nodes, scope)?;
                let nodes = nodes_taken(cluster, prospect, &parts);
                let (cores, walltime) = (choice.nominal.cores, choice.walltime);
                (nodes > 0.0).then_some(Use { nodes, cores, walltime })
            })
        })
    }
}

fn nodes_taken(cluster: &Cluster, prospect: &Expected, parts: &Parts) -> f64 {
    let [Part { node, room, .. }] = &parts[..] else {
        return nodes_of(parts).and(&prospect.nodes).count().into();
    };
    let whole = &cluster.nodes[*node as usize].whole;
    let side_by_side = [
        whole.cores.count().checked_div(room.cores.count()),
        whole.devices.count().checked_div(room.devices.count()),
        whole.memory.checked_div(room.memory).and_then(|tasks| tasks.try_into().ok()),
    ];
    let tasks = side_by_side.into_iter().flatten().min().unwrap_or(1).max(1);
    f64::from(u8::from(prospect.nodes.contains(*node))) / f64::from(tasks)
}

impl Scheduler {
    pub(crate) fn expect(&mut self, prospects: Vec<Prospect>) {
        let offers = prospects.into_iter().flat_map(Prospect::offers).collect();
        self.configure(self.policy.clone(), vec![(AgentId::EXPECTED, offers)]);
    }

    /// How many more nodes of a prospect the jobs that wait only for room could use now.
    pub fn demand(&self, prospect: &str, now: Timestamp) -> u32 {
        let cluster = &self.board.cluster;
        let Some(prospect) = cluster.prospects.iter().find(|one| one.name == prospect) else {
            return 0;
        };
        let (most, mut sums) = (prospect.nodes.count(), self.board.sums.clone());
        // Idle nodes would have taken any job that needs only one, so they count towards wide ones.
        let (mut wanted, mut had, mut steps) = (0.0, 0.0_f64, 0);
        let idle: Vec<_> = (cluster.among(&prospect.arrived.and(&cluster.usable)))
            .filter_map(|node| node.holds.is_empty().then_some(node.until))
            .collect();
        'count: for class in self.waiting_classes().take(MAX_CLASSES) {
            let Some(each) = self.line.class(class).on_all_nodes.use_of(cluster, prospect) else {
                continue;
            };
            for live in self.waiting_in(class).map(|id| &self.jobs[&id]) {
                let walltime = each.walltime.unwrap_or(live.job.limits.walltime);
                let running = u32::try_from(live.leases.len()).unwrap_or(u32::MAX);
                let allowed = live.job.throttle().unwrap_or(u32::MAX).saturating_sub(running);
                for _ in 0..live.marks.counts().ready.min(allowed) {
                    steps += 1;
                    if steps > MAX_STEPS || wanted - had >= most.into() {
                        break 'count;
                    }
                    let is_over = sums.excess(live.payer, each.cores, walltime, false).is_some();
                    if is_over || walltime > prospect.longest {
                        break;
                    }
                    sums.charge(live.payer, each.cores, walltime, (Timestamp::NEVER, LeaseId(0)));
                    wanted += each.nodes;
                    if each.nodes > 1.0 || live.job.nodes > 1 {
                        let lasting = idle.iter().filter(|&&end| end >= now + walltime);
                        had = had.max(each.nodes.min(lasting.count() as f64));
                    }
                }
            }
        }
        // Thirds of a node do not add up exactly.
        let missing = wanted - had - 1e-6;
        (0..most).find(|&nodes| f64::from(nodes) >= missing).unwrap_or(most)
    }

    fn waiting_classes(&self) -> impl Iterator<Item = u32> {
        let classes = (0..).zip(&self.line.classes).filter(|(id, class)| {
            let is_impossible = matches!(class.obstacle, Some(WaitReason::Impossible { .. }));
            class.jobs > 0 && !is_impossible && self.waiting_in(*id).next().is_some()
        });
        classes.map(|(id, _)| id)
    }

    fn waiting_in(&self, class: u32) -> impl Iterator<Item = JobId> {
        let in_front = self.in_front.iter().copied().filter(move |id| self.jobs[id].class == class);
        in_front.chain(self.line.jobs_of(class))
    }
}
