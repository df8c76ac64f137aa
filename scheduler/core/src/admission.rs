//! Accepting a job, or refusing one that no known node could ever run.

use std::sync::Arc;

use wasq_task::{Account, Limits, printable};

use crate::job::LiveJob;
use crate::marks::Marks;
use crate::{
    Actions, Change, DEFAULT_QUEUE, Job, JobId, JobRequest, Mark, Progress, Rejection, Scheduler,
    Timestamp,
};

const MIB: u64 = 1 << 20;

pub(crate) fn submit(
    state: &mut Scheduler,
    owner: Account,
    request: JobRequest,
    now: Timestamp,
    actions: &mut Actions,
) -> Result<(), Rejection> {
    let JobRequest { name, queue, cores, limits, array, requeue, held } = request;
    if queue != DEFAULT_QUEUE {
        let known = vec![DEFAULT_QUEUE.to_owned()];
        return Err(Rejection::UnknownQueue { queue: printable(&queue), known });
    }
    let limits = limits.with_memory(memory_for(state, cores, limits.memory_bytes)?);
    let id = JobId(state.counters.last_job + 1);
    let job = Job { id, owner, name, queue, cores, limits, array, requeue, submitted_at: now };
    let (tasks, job) = (job.tasks(), Arc::new(job));

    state.counters.last_job += u64::from(tasks);
    actions.accepted = Some(id);
    actions.changes.push(Change::Job(job.clone()));
    let mut live = LiveJob::new(job, Progress::default(), Marks::default());
    live.mark(0..tasks, Mark { held, ..Mark::default() }, actions);
    state.jobs.insert(id, live);
    Ok(())
}

/// The memory that a job of `cores` cores gets, if some node has both.
fn memory_for(state: &Scheduler, cores: u32, asked: Option<u64>) -> Result<u64, Rejection> {
    let offers = state.nodes.values().map(|node| &node.offer);
    let wide_enough = offers.clone().filter(|offer| offer.cores >= cores);
    let Some(most_bytes) = wide_enough.clone().map(|offer| offer.memory_bytes).max() else {
        let most = offers.map(|offer| offer.cores).max().unwrap_or(0);
        return Err(Rejection::TooManyCores { asked: cores, most });
    };
    match asked {
        Some(asked_bytes) if asked_bytes > most_bytes => {
            Err(Rejection::TooMuchMemory { asked_bytes, most_bytes })
        }
        Some(bytes) => Ok(bytes),
        None => {
            let shares = wide_enough.map(|offer| offer.memory_bytes / u64::from(offer.cores));
            let share = shares.fold(Limits::DEFAULT_MEMORY_PER_CORE, u64::min);
            let round_share = if share >= MIB { share - share % MIB } else { share };
            Ok(round_share * u64::from(cores))
        }
    }
}
