//! The pretend users who keep a practice site busy, so that one learner has a queue to watch.
//!
//! Their jobs go through the queue like any other, and then only hold their cores. They hold back
//! while a real job has waited for long, so they never keep one out.

mod wishes;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use wasq_core::{JobId, JobState, Payload, Policy, Submitter, WaitReason};
use wasq_protocol::Refusal;
use wasq_site::Site;
use wasq_store::PackedPayload;
use wasq_task::{Account, Launch, Profile, Program};

use self::wishes::{Room, Wish};
use crate::engine::{Command, EngineHandle, Views};
use crate::site::ActiveSite;

/// Pretend users have the ids from here on, far above any account's.
const FIRST_UID: u32 = 4_000_000_000;
const SEED: u64 = 1;
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The most pretend jobs that wait, and the most submissions after one look.
const MOST_WAITING: usize = 12;
/// How long a real job waits for room before pretend users stop adding to the queue.
const COURTESY_AFTER: Duration = Duration::from_secs(20);
/// How many real jobs are looked at for that.
const REAL_JOBS_WATCHED: usize = 100;

/// How the queue stands.
#[derive(Default)]
struct Census {
    room: Room,
    /// The cores that pretend jobs hold or wait for.
    asked_cores: u32,
    waiting: usize,
    /// The real jobs that wait for nothing but room.
    crowded_out: Vec<JobId>,
}

/// Runs for as long as the controller does, and sleeps while the site has no load.
pub async fn keep_busy(engine: EngineHandle, mut sites: watch::Receiver<ActiveSite>) {
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut waiting_since = HashMap::new();
    while let Ok(site) = sites.wait_for(ActiveSite::has_load).await.map(|now| now.site.clone()) {
        let queues = site.practice.queues.clone();
        let Ok(census) = engine.ask(move |views| Ok(Census::take(views, &queues))).await else {
            return;
        };
        let since =
            |job: &JobId| (*job, waiting_since.get(job).copied().unwrap_or_else(Instant::now));
        waiting_since = census.crowded_out.iter().map(since).collect();
        if waiting_since.values().all(|since| since.elapsed() < COURTESY_AFTER) {
            top_up(&engine, &site, census, &mut random).await;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn top_up(
    engine: &EngineHandle,
    site: &Site,
    mut census: Census,
    random: &mut fastrand::Rng,
) {
    let wanted_cores = site.practice.load * f64::from(census.room.cores);
    for _ in census.waiting..MOST_WAITING {
        if f64::from(census.asked_cores) >= wanted_cores {
            return;
        }
        let mut wish = Some(Wish::draw(&site.practice, census.room, random));
        // A queue may allow less than was drawn.
        while let Some(tried) = wish.take() {
            match submit(engine, site, &tried).await {
                Ok(cores) => census.asked_cores += cores,
                Err(_) => wish = tried.smaller(),
            }
        }
    }
}

/// Gives the cores of the job.
async fn submit(engine: &EngineHandle, site: &Site, wish: &Wish) -> Result<u32, Refusal> {
    let uid = FIRST_UID.saturating_add(wish.user.try_into().unwrap_or(0));
    let by = Submitter {
        account: Account { uid, gid: uid },
        user: site.practice.users[wish.user].as_str().into(),
        groups: Vec::new(),
        is_administrator: false,
        profile: Profile::Strict,
    };
    let launch = Launch::new(Program::Binary, "/pretend", "/");
    let payload = Payload { pretend: Some(wish.length), ..Payload::new(launch) };
    let payload = PackedPayload::inline(&payload).expect("so little fits a record");
    let request = Box::new(wish.request());
    Ok(engine.request(|reply| Command::Submit { by, request, payload, reply }).await?.job.cores)
}

impl Census {
    fn take(views: &Views<'_>, queues: &[String]) -> Self {
        let (scheduler, mut census) = (views.scheduler, Self::default());
        let queues = reached_from(scheduler.policy(), queues);
        for node in scheduler.nodes().filter(|node| node.queues.iter().any(|q| queues.contains(q)))
        {
            census.room.nodes += 1;
            census.room.cores += node.cores;
        }
        let mut real_jobs = 0;
        for job in scheduler.jobs_from(JobId(0)) {
            let runs = || scheduler.job_state(job.id) == Some(JobState::Running);
            if job.owner.uid >= FIRST_UID {
                census.asked_cores += job.cores;
                census.waiting += usize::from(!runs());
            } else if real_jobs < REAL_JOBS_WATCHED && !runs() {
                real_jobs += 1;
                let reason =
                    scheduler.job_status(job.id, views.now).and_then(|status| status.waiting);
                census.crowded_out.extend(reason.is_some_and(is_for_room).then_some(job.id));
            }
        }
        census
    }
}

/// These queues, and all that they route to.
fn reached_from(policy: &Policy, queues: &[String]) -> BTreeSet<String> {
    let (mut reached, mut left) = (BTreeSet::new(), queues.to_vec());
    while let Some(name) = left.pop() {
        if let Some(queue) = policy.queue(&name).filter(|_| reached.insert(name)) {
            left.extend_from_slice(&queue.routes);
        }
    }
    reached
}

fn is_for_room(reason: WaitReason) -> bool {
    use WaitReason::{Behind, Cores, Devices, GaveWay, Limit, Memory};
    let queue_is_full = matches!(reason, Limit { kind: wasq_core::LimitKind::QueueCores, .. });
    queue_is_full
        || matches!(reason, Cores | Memory | Devices { .. } | Behind { .. } | GaveWay { .. })
}
