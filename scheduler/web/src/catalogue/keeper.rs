//! Fills the catalogue from the controller, and keeps it current.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard};
use tokio::time::sleep;
use wasq_controller::Portal;
use wasq_core::{JobId, Timestamp};
use wasq_protocol::Refusal;

use super::{Catalogue, ENDED, MAX_ENDED, MAX_PAST};
use crate::App;

/// How often news is fetched while nobody looks, so that it does not pile up.
const EVERY: Duration = Duration::from_secs(1);
/// Between two reads of the history, which leaves the engine most of its time.
const HISTORY_PAUSE: Duration = Duration::from_millis(2);

/// The lock is held from asking the engine until its answer is entered, so answers count in order.
#[derive(Default)]
pub struct Keeper(Arc<Mutex<Option<Catalogue>>>);

type Held = OwnedMappedMutexGuard<Option<Catalogue>, Catalogue>;

impl Keeper {
    /// The catalogue, with all that has been committed until now.
    pub async fn current(&self, portal: &Portal) -> Result<Held, Refusal> {
        self.as_of(portal, Instant::now()).await
    }

    /// The same until `moment`. Viewers who wait together thus share one question to the engine.
    pub async fn as_of(&self, portal: &Portal, moment: Instant) -> Result<Held, Refusal> {
        let (mut slot, portal) = (self.0.clone().lock_owned().await, portal.clone());
        // News is given only once, so it must be entered even if the viewer hangs up meanwhile.
        let catch_up = tokio::spawn(async move {
            if slot.is_none() {
                *slot = Some(of_live_jobs(&portal).await?);
            }
            let mut catalogue = OwnedMutexGuard::map(slot, Option::get_or_insert_default);
            if catalogue.asked_at < Some(moment) {
                catalogue.asked_at = Some(Instant::now());
                catalogue.add(portal.news().await?);
            }
            Ok(catalogue)
        });
        catch_up.await.unwrap_or(Err(Refusal::ShuttingDown))
    }
}

async fn of_live_jobs(portal: &Portal) -> Result<Catalogue, Refusal> {
    let (mut catalogue, mut next) = (Catalogue::default(), JobId(0));
    catalogue.add(portal.news().await?);
    loop {
        let some = portal.live_jobs(next).await?;
        let Some(last) = some.jobs.last() else { return Ok(catalogue) };
        next = last.task_id(last.tasks());
        catalogue.add(some);
    }
}

pub async fn keep_current(app: App) {
    if let Err(cause) = read_history(&app).await {
        tracing::warn!(%cause, "the dashboard lacks some of the history");
    }
    while app.catalogue.current(&app.portal).await.is_ok() {
        sleep(EVERY).await;
    }
}

/// Goes back from the latest job until the catalogue is full. Pages are served meanwhile.
async fn read_history(app: &App) -> Result<(), Refusal> {
    let (portal, began) = (&app.portal, Timestamp::from(SystemTime::now()));
    let mut later = JobId(u64::MAX);
    loop {
        let mut catalogue = app.catalogue.current(portal).await?;
        let some = portal.earlier_jobs(later).await?;
        let has_room = catalogue.by_state[ENDED].len() < MAX_ENDED;
        let Some(earliest) = some.jobs.last().filter(|_| has_room) else { return Ok(()) };
        later = earliest.id;
        let mut unread: Vec<_> = some.jobs.iter().rev().map(|job| (job.id, 0)).collect();
        catalogue.add(some);
        while catalogue.complete_since.is_none() && !unread.is_empty() {
            let mut runs;
            (runs, unread) = portal.earlier_runs(unread).await?;
            // The later ones come as news.
            runs.retain(|run| run.end < began);
            for bar in catalogue.bars(runs) {
                match catalogue.past.len() < MAX_PAST {
                    true => catalogue.past.push_front(bar),
                    false => catalogue.complete_since = catalogue.complete_since.max(Some(bar.end)),
                }
            }
            if !unread.is_empty() {
                drop(catalogue);
                sleep(HISTORY_PAUSE).await;
                catalogue = app.catalogue.current(portal).await?;
            }
        }
        drop(catalogue);
        sleep(HISTORY_PAUSE).await;
    }
}
