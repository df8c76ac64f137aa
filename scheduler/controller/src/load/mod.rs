//! The pretend users who keep a practice site busy, so that one learner has a queue to watch.
//!
//! Their jobs go through the queue like any other, and then only hold their cores. They hold back
//! while a real job has waited for long, so they never keep one out.

mod census;
mod wishes;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use wasq_core::{Job, JobId, Payload, Submitter};
use wasq_protocol::Refusal;
use wasq_site::Site;
use wasq_store::PackedPayload;
use wasq_task::{Account, Launch, Profile, Program};

use self::census::Census;
use self::wishes::Wish;
use crate::engine::{Command, EngineHandle};
use crate::site::ActiveSite;

/// The ids of pretend users, which are far from any account's.
const UIDS: Range<u32> = 4_000_000_000..4_001_000_000;
const SEED: u64 = 1;
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The most pretend jobs that wait, and the most submissions after one look.
const MOST_WAITING: usize = 12;
/// How long a real job waits for room before pretend users stop adding to the queue.
const COURTESY_AFTER: Duration = Duration::from_secs(20);

/// Runs for as long as the controller does, and sleeps while the site has no load.
pub async fn keep_busy(engine: EngineHandle, mut sites: watch::Receiver<ActiveSite>) {
    // The last controller may have run another site, or this one may be without load.
    let left_over = engine.ask(|views| {
        Ok(views.scheduler.jobs_from(JobId(0)).filter(|job| is_pretend(job)).cloned().collect())
    });
    withdraw(&engine, left_over.await.unwrap_or_default());

    let mut random = fastrand::Rng::with_seed(SEED);
    let mut waiting_since = HashMap::new();
    while let Ok(site) = sites.wait_for(ActiveSite::has_load).await.map(|now| now.site.clone()) {
        let queues = site.practice.queues.clone();
        let Ok(mut census) = engine.ask(move |views| Ok(Census::take(views, &queues))).await else {
            return;
        };
        withdraw(&engine, std::mem::take(&mut census.hopeless));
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
        let drawn = Wish::draw(&site.practice, census.room, random);
        let mut wish = Some(drawn).filter(|wish| !census.is_clogged(&wish.queue));
        // A queue may allow less than was drawn.
        while let Some(tried) = wish.take() {
            match submit(engine, site, &tried).await {
                Ok(job) => census.count_cores(&job, &site.policy),
                Err(_) => wish = tried.smaller(),
            }
        }
    }
}

async fn submit(engine: &EngineHandle, site: &Site, wish: &Wish) -> Result<Arc<Job>, Refusal> {
    let uid = UIDS.start.saturating_add(wish.user.try_into().unwrap_or(0));
    let by = submitter(uid, site.practice.users[wish.user].as_str().into());
    let launch = Launch::new(Program::Binary, "/pretend", "/");
    let payload = Payload { pretend: Some(wish.length), ..Payload::new(launch) };
    let payload = PackedPayload::inline(&payload).expect("so little fits a record");
    let request = Box::new(wish.request());
    Ok(engine.request(|reply| Command::Submit { by, request, payload, reply }).await?.job)
}

/// Cancels those of `jobs` that wait.
fn withdraw(engine: &EngineHandle, jobs: Vec<Arc<Job>>) {
    for job in jobs {
        engine
            .send(Command::Abandon { by: submitter(job.owner.uid, job.user.clone()), job: job.id });
    }
}

fn submitter(uid: u32, user: Arc<str>) -> Submitter {
    let account = Account { uid, gid: uid };
    Submitter {
        account,
        user,
        groups: Vec::new(),
        is_administrator: false,
        profile: Profile::Strict,
    }
}

fn is_pretend(job: &Job) -> bool {
    UIDS.contains(&job.owner.uid)
}
