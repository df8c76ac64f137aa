//! Windows across machines.
//!
//! A part is kept by its owner's machine, which does what other machines ask of it without troubling
//! the owner. They hold a copy of the part, and get news of what their own ranks wait for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::lock::{Lock, Mode};
use super::{Part, Window};
use crate::abi;
use crate::call::Call;
use crate::comm::Identity;
use crate::datatype::{Buffer, Datatype, Layout};
use crate::error::{Error, Result};
use crate::fabric::{Answer, Message, Question};
use crate::memory::Target;
use crate::op;
use crate::sync::lock;
use crate::world::Job;

/// The most data in one question. It holds a whole number of items of any predefined datatype.
const PIECE_BYTES: usize = 480 << 9;

/// What a rank has its target's machine do. Ranks are numbered as in the window.
#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Lock(usize, Mode),
    Unlock(usize),
    /// On the bytes at these addresses and lengths.
    Reach(Vec<(u32, u32)>, Access, ByteBuf),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Access {
    Get,
    Put,
    Combine {
        op: i32,
        datatype: i32,
        fetches: bool,
    },
    /// The data is the value that is expected, and then the new one.
    Swap,
}

/// A change in a part that a rank may be waiting for.
#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    /// This rank has asked for the lock or waited for it, and it now stands so.
    Lock(usize, Lock),
    /// The owner has posted to this rank.
    Posted(usize),
    /// This rank has completed its access.
    Completed(usize),
}

impl Access {
    pub fn combine(op: i32, datatype: &Layout, fetches: bool) -> Self {
        let is_alike = |&handle: &i32| {
            let basic = Datatype::named(handle);
            match op {
                abi::MAXLOC | abi::MINLOC => basic.pair == datatype.pair,
                _ => basic.element == datatype.element && basic.element.is_some(),
            }
        };
        let datatype = (abi::CHAR..abi::LB).find(is_alike).unwrap_or(abi::BYTE);
        Self::Combine { op, datatype, fetches }
    }
}

impl Call<'_> {
    /// Has the machine of `rank` do a task on its part.
    pub(super) fn ask_of_part(
        &mut self,
        window: &Window,
        rank: usize,
        task: Task,
    ) -> Result<Answer> {
        let (job, identity) = (self.job, window.comm.identity());
        self.unlock();
        match job.link_to(window.parts[rank].owner) {
            Some(link) => job.joined().ask(job, link, Question::Window(identity, rank, task)),
            None => carry_out(job, identity, &window.parts, rank, task),
        }
    }

    /// Reaches the items of `shape` at `address` on another machine. They take as much as there is of
    /// `given`, and what they held goes to `fetched`. Both are packed.
    pub(super) fn reach_away(
        &mut self,
        (window, rank): (&Window, usize),
        (address, shape): (i64, &Buffer),
        access: Access,
        given: Target<'_>,
        fetched: Target<'_>,
    ) -> Result<()> {
        let total = given.len().max(fetched.len()).min(shape.bytes());
        let (mut runs, mut start, mut end) = (Vec::new(), 0, 0);
        let outside =
            || Error::new(abi::ERR_RMA_RANGE, "the data lies outside the target's memory");
        let walk = shape.datatype.for_each_run(address, shape.count, &mut |mut at, mut bytes| {
            while bytes > 0 && end < total {
                let taken = bytes.min(total - end).min(start + PIECE_BYTES - end);
                runs.push(u32::try_from(at).ok().zip(taken.try_into().ok()).ok_or_else(outside)?);
                (at, bytes, end) = (at.wrapping_add(taken as i64), bytes - taken, end + taken);
                if end == total || end == start + PIECE_BYTES {
                    let length =
                        if matches!(access, Access::Swap) { given.len() } else { end - start };
                    let data = given.part(start, length).source().to_vec().into();
                    let task = Task::Reach(std::mem::take(&mut runs), access, data);
                    let held = self.ask_of_part(window, rank, task)?.data()?;
                    fetched.part(start, end - start).copy_from(held[..].into());
                    start = end;
                }
            }
            if end < total { Ok(()) } else { Err(None) }
        });
        walk.err().flatten().map_or(Ok(()), Err)
    }
}

/// Brings news of the part of `rank` to the machine of `hearer`, and wakes that.
pub(super) fn tell(
    job: &Job,
    window: Identity,
    rank: usize,
    hearer: &Part,
    news: impl FnOnce() -> News,
) {
    match job.link_to(hearer.owner) {
        Some(link) => link.tell(job, &Message::Window(window, rank, news())),
        None => job.ring(job.rank(hearer.owner)),
    }
}

/// `None` if the news does not fit the window.
pub(crate) fn hear(job: &Job, window: Identity, rank: usize, news: News) -> Option<()> {
    let Some(parts) = find(job, window) else { return Some(()) };
    let mut exposure = lock(&parts.get(rank)?.exposure);
    let hearer = match news {
        News::Lock(waiter, now) => {
            now.holders().chain(now.waiters()).all(|rank| rank < parts.len()).then_some(())?;
            exposure.lock = now;
            parts.get(waiter)?
        }
        News::Posted(origin) => {
            parts.get(origin).inspect(|_| _ = exposure.origins.insert(origin))?
        }
        News::Completed(origin) => {
            exposure.origins.remove(&origin);
            &parts[rank]
        }
    };
    job.ring(job.rank(hearer.owner));
    Some(())
}

pub(crate) fn serve(job: &Job, window: Identity, rank: usize, task: Task) -> Result<Answer> {
    let is_here = |parts: &Arc<Vec<Part>>| {
        parts.get(rank).is_some_and(|part| job.link_to(part.owner).is_none())
    };
    let parts = find(job, window).filter(is_here);
    let parts = parts.ok_or_else(|| Error::new(abi::ERR_WIN, "the target has freed the window"))?;
    carry_out(job, window, &parts, rank, task)
}

fn find(job: &Job, window: Identity) -> Option<Arc<Vec<Part>>> {
    lock(&job.joined().windows).get(&window).cloned()
}

fn carry_out(
    job: &Job,
    window: Identity,
    parts: &[Part],
    rank: usize,
    task: Task,
) -> Result<Answer> {
    let part = &parts[rank];
    // News leaves under the part's mutex, so it arrives in order, and ahead of the answer.
    let tell_of_lock = |waiter: usize, now: &Lock| {
        tell(job, window, rank, &parts[waiter], || News::Lock(waiter, now.clone()));
    };
    match task {
        Task::Lock(origin, mode) => {
            let now = &mut lock(&part.exposure).lock;
            if origin >= parts.len() || now.holders().chain(now.waiters()).any(|one| one == origin)
            {
                return Err(Error::new(abi::ERR_RMA_SYNC, "the lock has been asked for already"));
            }
            now.request(origin, mode);
            tell_of_lock(origin, now);
        }
        Task::Unlock(origin) => {
            let now = &mut lock(&part.exposure).lock;
            let waiters: Vec<usize> = now.waiters().collect();
            now.release(origin);
            // Those that still wait now wait for other ranks.
            waiters.into_iter().for_each(|waiter| tell_of_lock(waiter, now));
        }
        Task::Reach(runs, access, data) => {
            return reach(job, part, rank, &runs, access, &data)
                .map(|held| Answer::Data(held.into()));
        }
    }
    Ok(Answer::DONE)
}

/// Gives what the runs held, if that is wanted.
fn reach(
    job: &Job,
    part: &Part,
    rank: usize,
    runs: &[(u32, u32)],
    access: Access,
    data: &[u8],
) -> Result<Vec<u8>> {
    let total: u64 = runs.iter().map(|&(_, bytes)| u64::from(bytes)).sum();
    let total = usize::try_from(total).ok().filter(|&total| total <= PIECE_BYTES);
    let total = total.ok_or_else(Answer::unfit)?;
    let exposure = lock(&part.exposure);
    if let Some((first, bytes)) = runs.iter().find(|run| !exposure.holds(run.0, run.1 as usize)) {
        let text = format_args!("rank {rank} has not attached the {bytes} bytes at {first:#x}");
        return Err(Error::new(abi::ERR_RMA_RANGE, text));
    }
    drop(exposure);

    let _alone = lock(&part.updating);
    let memory = job.memory_of(part.owner)?;
    let each_run = |copy: &dyn Fn(usize, Target<'_>)| {
        runs.iter().try_fold(0, |done, &(first, bytes)| {
            memory
                .bytes(first.into(), bytes as usize)
                .map(|run| copy(done, run))
                .map(|()| done + bytes as usize)
        })
    };
    let store =
        |new: &[u8]| each_run(&|at, run| run.copy_from(new.get(at..).unwrap_or_default().into()));
    if matches!(access, Access::Put) {
        return store(data).map(|_| Vec::new());
    }
    let mut held = vec![0; total];
    let packed = Target::from(&mut held[..]);
    each_run(&|at, run| packed.part(at, run.len()).copy_from(run.source()))?;
    match access {
        Access::Combine { op, datatype, fetches } => {
            let datatype = Datatype::predefined(datatype).ok_or_else(Answer::unfit)?;
            let mut new = held[..data.len().min(total)].to_vec();
            let changed = Target::from(&mut new[..]);
            op::kernel(op, &datatype)?(changed.source(), data.into(), changed);
            store(&new)?;
            held.truncate(if fetches { total } else { 0 });
        }
        Access::Swap => _ = data.strip_prefix(&held[..]).map(store).transpose()?,
        Access::Get | Access::Put => {}
    }
    Ok(held)
}
