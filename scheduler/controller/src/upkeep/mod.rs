//! Keeps the state folder from growing for ever: old jobs move to the archive, programs that no job
//! needs are deleted, the database is compacted, and the log is cut.

mod archive;
mod heap;
mod log;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use wasq_task::Home;

use self::sweep::Sweep;
use crate::Storage;
use crate::engine::{Command, EngineHandle, require_room};
use crate::error::storage;
use crate::site::ActiveSite;

const LOOK_EVERY: Duration = Duration::from_secs(2);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);
/// After a start, and on a disk that is nearly full.
const SWEEP_SOON: Duration = Duration::from_secs(60);

/// Sweeps now and then, whenever the history may have grown by a tenth, and when an account is short
/// of storage.
pub async fn keep_tidy(
    home: Home,
    engine: EngineHandle,
    sites: watch::Receiver<ActiveSite>,
    storage: Arc<Storage>,
) {
    let mut rest = Duration::ZERO;
    let (mut swept_at, mut pause, mut swept_to) = (Instant::now(), SWEEP_SOON, None);
    loop {
        let Ok(last) = engine.ask(|views| views.last_id()).await else { return };
        let site = sites.borrow().site.clone();
        let history = site.history;
        let has_grown = last.0 - swept_to.get_or_insert(last).0 >= u64::from(history.jobs / 10);
        if require_room(&home.state).is_err() {
            pause = SWEEP_SOON;
        }
        let due_after = if storage.is_pressed() { rest.min(pause) } else { pause };
        if (has_grown && last.0 > history.jobs.into()) || swept_at.elapsed() >= due_after {
            let began = Instant::now();
            if let Err(cause) = Sweep::new(&home, &engine, &storage, &site).run().await {
                tracing::warn!(%cause, "cannot trim the history");
            }
            rest = began.elapsed() * Storage::PRESSED_SHARE;
            while let Ok(true) = engine.request(Command::Compact).await {}
            (swept_at, pause, swept_to) = (Instant::now(), SWEEP_EVERY, Some(last));
            tokio::spawn(async {
                // A database that was replaced takes a moment to close.
                sleep(LOOK_EVERY).await;
                tokio::task::spawn_blocking(heap::give_back_free_memory);
            });
        }
        let path = home.log();
        if log::is_too_long(&path)
            && let Err(cause) = in_background(move || log::turn_over(&path)).await
        {
            tracing::warn!(%cause, "cannot keep the earlier part of this log");
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn in_background<T: Send + 'static, E: std::fmt::Display>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, wasq_protocol::Refusal> {
    tokio::task::spawn_blocking(|| work().map_err(storage)).await.map_err(storage)?
}
