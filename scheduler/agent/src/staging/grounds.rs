//! The stages of this node, each with the id that its job runs under.
//!
//! The next lease of an array takes over the stage of an earlier one, and copies only what differs.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasq_bundle::{Stage, remove_tree};
use wasq_core::JobId;
use wasq_protocol::node::shipping::Failure;
use wasq_task::Home;

use super::throwaway::Throwaway;
use super::{broken, lock};

/// Starts the name of each. Supervisors make stages of their own beside them.
const PREFIX: &str = "node-";
/// How long one waits for another lease of its job.
const SPARE_FOR: Duration = Duration::from_secs(2);

/// The stage goes before the id is free again.
pub struct Ground {
    pub stage: Stage,
    pub id: Option<Throwaway>,
}

pub struct Grounds {
    folder: PathBuf,
    spare: Mutex<Vec<Spare>>,
}

struct Spare {
    job: JobId,
    ticket: u64,
    ground: Ground,
}

impl Grounds {
    pub fn new(home: &Home) -> Self {
        let found = std::fs::read_dir(home.stages()).into_iter().flatten().flatten();
        let is_ours = |it: &std::fs::DirEntry| it.file_name().to_string_lossy().starts_with(PREFIX);
        for leftover in found.filter(is_ours).map(|it| it.path()) {
            tokio::task::spawn_blocking(move || {
                if let Err(cause) = remove_tree(&leftover) {
                    tracing::warn!(%cause, stage = %leftover.display(), "cannot remove a stage");
                }
            });
        }
        Self { folder: home.stages(), spare: Mutex::default() }
    }

    pub fn make(&self) -> Result<Ground, Failure> {
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .map_err(broken)?;
        let id = Throwaway::draw().map_err(broken)?;
        let folder = self.folder.join(format!("{PREFIX}{:016x}", fastrand::u64(..)));
        let stage = Stage::create(&folder, id.as_ref().map(Throwaway::account)).map_err(broken)?;
        Ok(Ground { stage, id })
    }

    pub fn take_spare(&self, job: JobId) -> Option<Ground> {
        self.take(|spare| spare.job == job)
    }

    pub fn keep(self: Arc<Self>, job: JobId, ground: Ground) {
        let ticket = fastrand::u64(..);
        lock(&self.spare).push(Spare { job, ticket, ground });
        tokio::spawn(async move {
            tokio::time::sleep(SPARE_FOR).await;
            tokio::task::spawn_blocking(move || drop(self.take(|spare| spare.ticket == ticket)));
        });
    }

    fn take(&self, is_it: impl Fn(&Spare) -> bool) -> Option<Ground> {
        let mut spare = lock(&self.spare);
        let place = spare.iter().position(is_it)?;
        Some(spare.swap_remove(place).ground)
    }
}
