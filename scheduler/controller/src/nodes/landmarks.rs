//! The folders by which a node tells whether it has this machine's files.

use std::os::unix::fs::DirEntryExt;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use wasq_protocol::Mode;
use wasq_protocol::node::Landmarks;
use wasq_task::Home;

/// How many of the accounts' home folders a system instance names.
const HOMES: usize = 8;
const KEPT_FOR: Duration = Duration::from_secs(5);
/// How long a file server may take.
const PATIENCE: Duration = Duration::from_secs(10);

/// Looks once for many nodes, and never twice at a time, so a dead file server costs one thread.
#[derive(Default)]
pub struct Surveyor(Mutex<Survey>);

#[derive(Default)]
struct Survey {
    under_way: Option<(JoinHandle<Landmarks>, Instant)>,
    last: Option<(Landmarks, Instant)>,
}

impl Surveyor {
    pub async fn landmarks(&self, home: &Home, mode: Mode) -> Option<Landmarks> {
        let mut survey = self.0.lock().await;
        if survey.last.as_ref().is_none_or(|(_, at)| at.elapsed() > KEPT_FOR) {
            let home = home.clone();
            let (work, deadline) = survey.under_way.get_or_insert_with(|| {
                (tokio::task::spawn_blocking(move || look(&home, mode)), Instant::now() + PATIENCE)
            });
            let found = timeout_at(*deadline, work).await.ok()?;
            survey.under_way = None;
            survey.last = Some((found.ok()?, Instant::now()));
        }
        survey.last.as_ref().map(|(landmarks, _)| landmarks.clone())
    }
}

fn look(home: &Home, mode: Mode) -> Landmarks {
    let around_state = home.state.parent().map(PathBuf::from);
    let mut folders: Vec<_> = std::env::home_dir().into_iter().chain(around_state).collect();
    if mode == Mode::Personal {
        return Landmarks::survey(folders, Some(rustix::process::geteuid().as_raw()));
    }
    let homes = std::fs::read_dir("/home").into_iter().flatten().flatten();
    let mut homes: Vec<_> = homes.take(100 * HOMES).collect();
    // The oldest are the least likely to go before the node has looked.
    homes.sort_by_key(DirEntryExt::ino);
    folders.extend(homes.iter().take(HOMES).map(std::fs::DirEntry::path));
    Landmarks::survey(folders, None)
}
