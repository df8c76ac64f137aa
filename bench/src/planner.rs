//! The scheduling core alone, in this process and on a pretend clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wasq_core::{
    AgentId, Event, JournalId, LeaseId, LeaseReport, NodeOffer, Order, PriorityWeights, Scheduler,
    Submitter, TaskEnd, Timestamp,
};
use wasq_replay::{Discipline, Summary, Trace, replay};
use wasq_task::{Account, Outcome, Profile, Topology};

use crate::bench::{Bench, in_turns, percentile};
use crate::row::{Row, Target};
use crate::size::scaled;
use crate::workload::{self, CORES_PER_NODE, GIB_PER_NODE, NODES};

/// The script's own `main` would replay three policies.
const EASY_ALONE: &str = "import pathlib, sys
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
import swf_reference as it
size, jobs, _ = it.read_trace(pathlib.Path(sys.argv[1], 'KTH-SP2.swf'))
print(it.summarise(size, it.simulate('easy', size, jobs)))
";
const USERS: u32 = 50;
const ROUNDS: usize = 3000;

pub fn trace(bench: &Bench) -> Result<Vec<Row>> {
    let data = std::env::var_os("WASQ_TEST_DATA")
        .context("set WASQ_TEST_DATA to the folder that holds traces/KTH-SP2.swf")?;
    let traces = PathBuf::from(data).join("traces").canonicalize()?;
    std::os::unix::fs::symlink(&traces, bench.work().join("traces"))?;
    std::fs::write(bench.work().join("easy.py"), EASY_ALONE)?;
    let mut slowdowns = [0.0; 2];
    let times = in_turns(5, |which| {
        slowdowns[which] = if which == 0 {
            let trace = Trace::read(&traces.join("KTH-SP2.swf"), None)?;
            let starts = replay(&trace, &PriorityWeights::default(), Discipline::Easy.backfill())?;
            Summary::of(&trace, &starts).mean_bounded_slowdown
        } else {
            let figures = bench.run("python3 easy.py traces")?;
            figures.split_whitespace().nth(1).context("no slowdown")?.parse()?
        };
        Ok(())
    })?;
    ensure!((slowdowns[0] / slowdowns[1] - 1.0).abs() < 0.01, "they disagree: {slowdowns:?}");
    let (work, times) = ("KTH trace under EASY", times.map(|seconds| seconds * 1e3));
    Ok(vec![Row::new(work, "swf_reference.py", "ms", times, Target::AtMost(1.0))])
}

pub fn events(_: &Bench) -> Result<Vec<Row>> {
    let waiting = scaled(100_000);
    let mut clusters = [Cluster::with_waiting(waiting.into())?, Cluster::with_waiting(10_000)?];
    for _ in 0..ROUNDS {
        clusters.iter_mut().try_for_each(Cluster::turn_over)?;
    }
    let [many, fewer] = clusters.map(|cluster| {
        let all = [&cluster.submissions[..], &cluster.ends].concat();
        [all, cluster.submissions, cluster.ends]
    });
    let mut rows = Vec::new();
    for ((event, many), fewer) in
        ["any event", "a submission", "an end"].iter().zip(many).zip(fewer)
    {
        let micros =
            |percent| [&many, &fewer].map(|times| percentile(times.clone(), percent) * 1e6);
        let work = format!("{event} with {waiting} waiting, median");
        let allowed = [micros(50)[0], 1000.0];
        rows.push(Row::new(&work, "the allowance", "µs", allowed, Target::AtMost(1.0)));
        rows.push(Row::new(&work, "10,000 waiting", "µs", micros(50), Target::AtMost(2.0)));
        let work = format!("{event} with {waiting} waiting, 99th percentile");
        rows.push(Row::new(&work, "10,000 waiting", "µs", micros(99), Target::None));
    }
    Ok(rows)
}

/// A full cluster under EASY, whose queue keeps its length.
struct Cluster {
    scheduler: Scheduler,
    now: Timestamp,
    waiting: u64,
    /// How long each job runs, by its id less one.
    lengths: Vec<Duration>,
    /// Each running job's end, lease and start.
    running: BinaryHeap<Reverse<(Timestamp, LeaseId, Timestamp)>>,
    /// The seconds that each took.
    submissions: Vec<f64>,
    ends: Vec<f64>,
}

impl Cluster {
    fn with_waiting(waiting: u64) -> Result<Self> {
        let (lengths, running, submissions, ends) = Default::default();
        let (scheduler, now) = (Scheduler::new(Arc::default()), Timestamp::from_secs(1));
        let mut cluster = Self { scheduler, now, waiting, lengths, running, submissions, ends };
        let topology = Topology { sockets: 2, ..Topology::flat(CORES_PER_NODE / 2) };
        let node = |number| NodeOffer::new(format!("n{number:04}"), topology, GIB_PER_NODE << 30);
        let (nodes, journal) = ((1..=NODES).map(node).collect(), JournalId(1));
        cluster.handle(Event::AgentJoined {
            agent: AgentId::LOCAL,
            journal,
            nodes,
            leases: vec![],
        })?;
        cluster.fill()?;
        cluster.submissions.clear();
        Ok(cluster)
    }

    /// Ends the next job, and replaces those that then start.
    fn turn_over(&mut self) -> Result<()> {
        let Reverse((ended_at, lease, started_at)) = self.running.pop().context("nothing runs")?;
        self.now = ended_at;
        let ended = vec![TaskEnd { task: 0, started_at, ended_at, outcome: Outcome::exited(0) }];
        let report = LeaseReport { lease, ended, returned_from: 1 };
        let seconds = self.handle(Event::Report { agent: AgentId::LOCAL, report })?;
        self.ends.push(seconds);
        self.fill()
    }

    fn fill(&mut self) -> Result<()> {
        while self.scheduler.queue_counts().pending < self.waiting {
            let (request, length) = workload::job(self.lengths.len() as u64);
            let uid = 1000 + u32::try_from(self.lengths.len())? % USERS;
            let by = Submitter {
                account: Account { uid, gid: uid },
                user: format!("user{uid}").into(),
                groups: Vec::new(),
                is_administrator: false,
                profile: Profile::Account,
            };
            self.lengths.push(length);
            let seconds = self.handle(Event::submit(by, request))?;
            self.submissions.push(seconds);
        }
        Ok(())
    }

    /// The seconds that the core takes.
    fn handle(&mut self, event: Event) -> Result<f64> {
        let start = Instant::now();
        let actions = self.scheduler.handle(event, self.now)?;
        let seconds = start.elapsed().as_secs_f64();
        for (_, order) in actions.orders {
            if let Order::Start(lease) = order {
                let length = self.lengths[usize::try_from(lease.job.0)? - 1];
                self.running.push(Reverse((self.now + length, lease.id, self.now)));
            }
        }
        Ok(seconds)
    }
}
