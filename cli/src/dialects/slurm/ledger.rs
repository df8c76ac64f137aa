//! Which of a job's cores its steps hold, so that `srun -n1 PROGRAM &` in a loop runs as many at once
//! as there are cores, and spreads them over the nodes.
//!
//! Each step has a file in the job's private `/dev/shm` that says what it holds, and keeps it locked.
//! So a step that is killed holds nothing.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wasq_dialects::slurm::step::{Allocation, Layout, Needs};
use wasq_dialects::slurm::{Asked, Error};

use super::Stop;

const FOLDER: &str = "/dev/shm/.wasq-steps";
const RETRY_EVERY: Duration = Duration::from_millis(20);

/// A step's cores, for as long as this lives.
pub(super) struct Share {
    _lock: File,
    path: PathBuf,
}

impl Share {
    /// Lays a step out. If it `takes_cores`, it first waits until other steps leave it enough.
    pub fn take(
        needs: &Needs,
        allocation: &Allocation,
        takes_cores: bool,
        asked: &Asked,
    ) -> Result<(Layout, Option<Self>), Stop> {
        let id = allocation.identity.id;
        let busy = || {
            Error::Unusable(format!("Unable to create step for job {id}: Requested nodes are busy"))
        };
        if !takes_cores {
            return Ok((needs.lay_out(allocation, &[]).ok_or_else(busy)?, None));
        }
        fs::create_dir_all(FOLDER)?;
        // Only the step whose turn it is looks, however many wait.
        let turn = File::open(FOLDER)?;
        turn.lock()?;
        let (began, mut has_waited) = (Instant::now(), false);
        let layout = loop {
            if let Some(layout) = needs.lay_out(allocation, &held(allocation.nodes.len())?) {
                break layout;
            }
            if asked.switches.immediate.is_some_and(|patience| began.elapsed() > patience) {
                return Err(busy().into());
            }
            if !std::mem::replace(&mut has_waited, true) && !asked.general.quiet {
                say!(
                    "srun: Job {id} step creation temporarily disabled, retrying (Requested nodes are busy)"
                );
            }
            std::thread::sleep(RETRY_EVERY);
        };
        if has_waited && !asked.general.quiet {
            say!("srun: Step created for job {id}");
        }
        let path = Path::new(FOLDER).join(std::process::id().to_string());
        let mut file = File::create(&path)?;
        file.lock()?;
        let lines = layout
            .shares
            .iter()
            .map(|(node, tasks)| format!("{node} {}\n", tasks * layout.cores_each));
        file.write_all(lines.collect::<String>().as_bytes())?;
        Ok((layout, Some(Self { _lock: file, path })))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        // One that is left behind is not locked, and counts for nothing.
        let _ = fs::remove_file(&self.path);
    }
}

/// The cores that steps hold on each of the job's nodes.
fn held(nodes: usize) -> io::Result<Vec<u32>> {
    let mut held = vec![0_u32; nodes];
    for entry in fs::read_dir(FOLDER)? {
        let Ok(file) = File::open(entry?.path()) else { continue };
        if !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            continue;
        }
        for line in io::read_to_string(file)?.lines() {
            let share = line.split_once(' ').and_then(|(node, cores)| {
                Some((held.get_mut(node.parse::<usize>().ok()?)?, cores.parse().ok()?))
            });
            if let Some((sum, cores)) = share {
                *sum = sum.saturating_add(cores);
            }
        }
    }
    Ok(held)
}
