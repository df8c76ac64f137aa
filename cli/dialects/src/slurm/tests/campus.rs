//! A small site on the real core, with no controller.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use wasq_core::{
    AgentId, DeviceOffer, Event, JobId, JobSpec, JobState, JournalId, NodeOffer, Order, Policy,
    Queue, Rejection, Scheduler, Submitter,
};
use wasq_protocol::{JobView, Part, PbsFlavour, SiteView};
use wasq_task::supervision::Job;
use wasq_task::{Account, Identity, Launch, Profile, Program, Topology};

use super::{now, try_asked};
use crate::common::Notices;
use crate::slurm::{Asked, Context, Error, Kind, Setting, Tool};

const ALICE: Account = Account { uid: 4242, gid: 4242 };

pub struct Campus {
    pub scheduler: Scheduler,
    pub site: SiteView,
    /// What the node would be given for each job that has started.
    pub started: BTreeMap<u64, (Job, Identity)>,
}

impl Campus {
    /// The site of the recordings: one node of 2 cores and 4000 MiB.
    pub fn recorded() -> Self {
        Self::of(vec![NodeOffer::new("node1", Topology::flat(2), 4000 << 20)])
    }

    /// Four nodes of 4 cores. The last two have 2 GPUs each, and the feature `amd`.
    pub fn larger() -> Self {
        let nodes = (1..=4).map(|number| {
            let mut node = NodeOffer::new(format!("n{number}"), Topology::flat(4), 8 << 30);
            node.properties.insert(if number > 2 { "amd" } else { "intel" }.into(), "true".into());
            let gpus = DeviceOffer { model: Some("a100".into()), count: 2 };
            node.devices.extend((number > 2).then(|| ("gpu".into(), gpus)));
            node
        });
        Self::of(nodes.collect())
    }

    /// Two nodes of 2 cores with 2 threads each.
    pub fn with_threads() -> Self {
        let layout = Topology { threads_per_core: 2, ..Topology::flat(2) };
        Self::of(["n1", "n2"].map(|name| NodeOffer::new(name, layout, 8 << 30)).into())
    }

    fn of(nodes: Vec<NodeOffer>) -> Self {
        let mut queues =
            ["debug", "short"].map(|name| Queue { name: name.into(), ..Queue::default() });
        queues[1].limits.walltime = Some(Duration::from_secs(1800));
        for queue in &mut queues {
            queue.defaults.memory_per_core = 500 << 20;
            queue.defaults.walltime = Duration::from_secs(1800);
        }
        let policy = Arc::new(Policy {
            queues: queues.into(),
            default_queue: "debug".into(),
            ..Policy::default()
        });
        let mut scheduler = Scheduler::new(Arc::clone(&policy));
        let joined = Event::AgentJoined {
            agent: AgentId::LOCAL,
            journal: JournalId(1),
            nodes,
            leases: Vec::new(),
        };
        scheduler.handle(joined, now()).unwrap();
        let site = SiteView {
            name: "cluster".into(),
            front_end: "login".into(),
            is_virtual: true,
            pbs: PbsFlavour::Torque,
            keep_ended: Duration::from_secs(300),
            sends_mail: false,
            is_administrator: false,
            user: "alice".into(),
            policy,
        };
        Self { scheduler, site, started: BTreeMap::new() }
    }

    pub fn spec(&self, asked: &Asked, kind: Kind, notices: &mut Notices) -> Result<JobSpec, Error> {
        let launch = Launch::new(Program::Binary, "/bin/true", "/home/alice");
        asked.spec(
            launch,
            Setting { site: &self.site, submit_dir: Path::new("/home/alice"), kind },
            notices,
        )
    }

    pub fn queue(&mut self, spec: JobSpec) -> Result<u64, Rejection> {
        let (account, profile) = (ALICE, Profile::Account);
        let by = Submitter {
            account,
            user: "alice".into(),
            groups: Vec::new(),
            is_administrator: false,
            profile,
        };
        let actions = self.scheduler.handle(Event::submit(by, spec.request), now())?;
        let job = actions.accepted.unwrap();
        for (_, order) in actions.orders {
            let Order::Start(lease) = order else { continue };
            let mut given =
                Job::unqueued(ALICE, spec.payload.launch.clone(), lease.limits(&job), Vec::new());
            given.conduct = spec.payload.conduct.clone();
            given.placement.insert(self.scheduler.placement(&lease)).site = self.site.name.clone();
            let identity = job.identity(lease.tasks.start, 0);
            self.started.insert(identity.id, (given, identity));
        }
        Ok(job.id.0)
    }

    pub fn try_sbatch(&mut self, line: &str) -> Result<u64, Rejection> {
        let asked = try_asked(Tool::Sbatch, line).unwrap();
        self.queue(self.spec(&asked, Kind::Batch, &mut Notices::default()).unwrap())
    }

    pub fn sbatch(&mut self, line: &str) -> u64 {
        self.try_sbatch(line).unwrap()
    }

    /// The variables of a job that has started.
    pub fn variables(&self, id: u64) -> BTreeMap<String, String> {
        let (job, identity) = &self.started[&id];
        let env = crate::slurm::surroundings(job, *identity).env;
        env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    /// Three seconds after everything was submitted.
    pub fn context(&self) -> Rc<Context> {
        Context::new(self.site.clone(), now() + Duration::from_secs(3))
    }

    /// The rows that the controller would give, with arrays grouped.
    pub fn views(&self) -> Vec<JobView> {
        let (scheduler, now) = (&self.scheduler, self.context().now);
        let rows = scheduler.jobs_from(JobId(0)).flat_map(|job| {
            scheduler.task_runs(job.id, 0, now).map(|(tasks, status)| {
                let part = match tasks.len() {
                    _ if job.array.is_none() => Part::Whole,
                    1 => Part::Task(tasks.start),
                    _ => Part::Tasks(vec![tasks]),
                };
                JobView { job: Arc::clone(job), part, status, private: None }
            })
        });
        rows.filter(|view| view.status.state != JobState::Ended).collect()
    }
}
