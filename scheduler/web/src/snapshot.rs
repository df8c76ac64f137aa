//! The cluster at one moment, shared by all viewers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use maud::Markup;
use wasq_controller::Overview;
use wasq_core::{Filter, Holder, JobId, NodeStatus, Policy, QueueCounts, Span, Timestamp, Usage};
use wasq_protocol::Refusal;

use crate::catalogue::Catalogue;
use crate::{Bar, BarKind, Label, Problem, Shared};

/// A snapshot serves for at least this long, and for this many times what it cost the engine.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
const LIFE_PER_COST: u32 = 100;
const LONGEST_LIFE: Duration = Duration::from_secs(5);
/// The most markup that one snapshot keeps.
const MAX_RENDERED_BYTES: usize = 16 << 20;

/// What every account may see of the cluster.
#[derive(Debug)]
pub struct Snapshot {
    /// When it was taken.
    pub now: Timestamp,
    /// The nodes, in the site's order.
    pub nodes: Vec<NodeStatus>,
    /// The jobs that have not ended.
    pub counts: QueueCounts,
    /// The same for each queue.
    pub queues: Vec<(String, QueueCounts)>,
    /// What users and projects have used.
    pub usage: Vec<Usage>,
    /// The policy in force.
    pub policy: Arc<Policy>,
    /// The tasks that have cores.
    pub running: Vec<Arc<Bar>>,
    /// Where the planner has put those that wait.
    pub planned: Vec<Arc<Bar>>,
    pub(crate) taken_at: Instant,
    labels: HashMap<JobId, Arc<Label>>,
    rendered: Mutex<(usize, HashMap<String, Markup>)>,
}

/// The latest, and until when it serves. None is taken while nobody looks.
#[derive(Default)]
pub struct Snapshots(tokio::sync::Mutex<Option<(Arc<Snapshot>, Instant)>>);

impl Shared {
    pub(crate) async fn snapshot(&self) -> Result<Arc<Snapshot>, Refusal> {
        let mut latest = self.snapshots.0.lock().await;
        if let Some((snapshot, _)) = latest.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(snapshot.clone());
        }
        let (overview, cost) = self.portal.overview().await?;
        let taken_at = Instant::now();
        let catalogue = self.catalogue.as_of(&self.portal, taken_at).await?;
        let snapshot = Arc::new(Snapshot::new(overview, taken_at, &catalogue));
        let life = (cost * LIFE_PER_COST).clamp(SHORTEST_LIFE, LONGEST_LIFE);
        *latest = Some((snapshot.clone(), Instant::now() + life));
        Ok(snapshot)
    }
}

impl Snapshot {
    fn new(overview: Overview, taken_at: Instant, catalogue: &Catalogue) -> Self {
        let Overview { now, nodes, counts, queues, usage, policy, running, planned } = overview;
        let bar = |Span { job, task, start, end, reserved, granted }| {
            let job = catalogue.label(job)?.clone();
            let kind =
                if task.is_some() { BarKind::Running } else { BarKind::Planned { reserved } };
            Some(Arc::new(Bar { selector: job.selector(task), job, start, end, kind, granted }))
        };
        let [running, planned]: [Vec<_>; 2] =
            [running, planned].map(|spans| spans.into_iter().filter_map(bar).collect());
        let labels = running.iter().map(|bar| (bar.job.id, bar.job.clone())).collect();
        let rendered = Mutex::default();
        Self {
            now,
            nodes,
            counts,
            queues,
            usage,
            policy,
            running,
            planned,
            taken_at,
            labels,
            rendered,
        }
    }

    /// What a job that runs is called.
    pub fn label(&self, id: JobId) -> Option<&Label> {
        self.labels.get(&id).map(|label| &**label)
    }

    /// The nodes whose properties satisfy an expression of `oarsub -p`. An empty one lets all pass.
    pub fn nodes_where(&self, filter: &str) -> Result<Vec<&NodeStatus>, Problem> {
        if filter.trim().is_empty() {
            return Ok(self.nodes.iter().collect());
        }
        let filter: Filter = filter.parse().map_err(Problem::bad_request)?;
        NodeStatus::check_properties(&filter, &self.nodes).map_err(Problem::bad_request)?;
        Ok(self.nodes.iter().filter(|node| filter.matches(&node.properties)).collect())
    }

    /// The tasks that the cache has served, and those that asked it and had to run.
    pub fn cache(&self) -> (u64, u64) {
        let users = self.usage.iter().filter(|usage| usage.holder == Holder::User);
        users.fold((0, 0), |(hits, misses), it| (hits + it.cache_hits, misses + it.cache_misses))
    }

    /// Renders once for all who ask with the same `key`, so nothing in it may depend on the viewer.
    pub fn shared(&self, key: &str, render: impl FnOnce() -> Markup) -> Markup {
        let rendered = || wasq_task::lock(&self.rendered);
        if let Some(known) = rendered().1.get(key) {
            return known.clone();
        }
        let markup = render();
        let (bytes, all) = &mut *rendered();
        *bytes += key.len() + markup.0.len();
        if *bytes <= MAX_RENDERED_BYTES {
            all.insert(key.to_owned(), markup.clone());
        }
        markup
    }
}
