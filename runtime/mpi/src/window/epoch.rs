//! When a rank may reach into a window: between fences, under a lock, or from start to complete.
//!
//! No access is ever pending, so ending an epoch or flushing it has nothing to wait for. An
//! assertion only permits shortcuts, and none is taken but that of `MPI_MODE_NOSUCCEED`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use super::Window;
use super::lock::Mode;
use super::remote::{News, Task, tell};
use crate::abi;
use crate::call::Call;
use crate::diagnosis::{Awaited, Need, ranks_in_words};
use crate::error::{Error, Result};
use crate::link::{Import, imports};
use crate::sync::lock;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Win_fence => plain(fence),
    MPI_Win_lock => plain(lock_one),
    MPI_Win_unlock => plain(unlock_one),
    MPI_Win_lock_all => plain(lock_all),
    MPI_Win_unlock_all => plain(unlock_all),
    MPI_Win_flush => plain(flush),
    MPI_Win_flush_local => plain(flush),
    MPI_Win_flush_all => plain(flush_all),
    MPI_Win_flush_local_all => plain(flush_all),
    MPI_Win_sync => plain(|call: &mut Call<'_>, window: i32| call.window(window).and_then(|_| call.give_way())),
    MPI_Win_post => plain(post),
    MPI_Win_start => plain(start),
    MPI_Win_complete => plain(complete),
    MPI_Win_wait => plain(|call: &mut Call<'_>, window: i32| end_exposure(call, window, None)),
    MPI_Win_test => plain(|call: &mut Call<'_>, window: i32, flag: u32| end_exposure(call, window, Some(flag))),
};

const ASSERTIONS: i32 = abi::MODE_NOCHECK
    | abi::MODE_NOPRECEDE
    | abi::MODE_NOPUT
    | abi::MODE_NOSTORE
    | abi::MODE_NOSUCCEED;

/// The epochs that one rank has open on a window.
#[derive(Default)]
pub(super) struct Epochs {
    fenced: bool,
    locked: BTreeSet<usize>,
    /// The locks came from `MPI_Win_lock_all`.
    locked_all: bool,
    /// The targets of `MPI_Win_start`.
    started: Option<BTreeSet<usize>>,
    posted: bool,
}

impl Epochs {
    /// Refuses while a lock is held or an access epoch is started.
    fn check_no_access(&self) -> Result<()> {
        match self.locked.first() {
            Some(rank) => Err(out_of_turn(format_args!("the lock on rank {rank} is still held"))),
            None => self.check_not_started(),
        }
    }

    fn check_not_started(&self) -> Result<()> {
        require(self.started.is_none(), "MPI_Win_start has had no MPI_Win_complete")
    }

    fn check_not_posted(&self) -> Result<()> {
        require(!self.posted, "MPI_Win_post has had no MPI_Win_wait")
    }

    /// Refuses while any epoch but that of a fence is open.
    pub fn check_idle(&self) -> Result<()> {
        self.check_no_access().and_then(|()| self.check_not_posted())
    }
}

fn out_of_turn(text: impl std::fmt::Display) -> Error {
    Error::new(abi::ERR_RMA_SYNC, text)
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(out_of_turn(otherwise)) }
}

impl Call<'_> {
    /// Returns once this rank may reach the part of `rank`.
    pub(super) fn enter_epoch(&mut self, window: &Window, rank: usize) -> Result<()> {
        let epochs = lock(&window.epochs);
        if epochs.started.as_ref().is_some_and(|targets| targets.contains(&rank)) {
            drop(epochs);
            return self.await_post(window, rank);
        }
        if epochs.locked.contains(&rank) || (epochs.fenced && epochs.started.is_none()) {
            return Ok(());
        }
        Err(out_of_turn(format_args!("the window is not open for access to rank {rank}"))
            .advise("Put the access between two calls of MPI_Win_fence, or MPI_Win_lock and MPI_Win_unlock."))
    }

    fn await_post(&mut self, window: &Window, rank: usize) -> Result<()> {
        let posted = || lock(&window.parts[rank].exposure).origins.contains(&window.comm.rank());
        self.wait_for(
            |_| Ok(posted().then_some(())),
            |_| awaited(window, "to call MPI_Win_post", [rank]),
        )
    }

    fn asserted_window(&mut self, window: i32, assertions: i32) -> Result<Arc<Window>> {
        let window = self.window(window)?;
        if assertions & !ASSERTIONS != 0 {
            let text = format_args!("{assertions} is not a set of MPI_MODE_ assertions");
            return Err(Error::new(abi::ERR_ASSERT, text));
        }
        Ok(window)
    }

    /// The ranks in the window of a group's members.
    fn members(&mut self, window: &Window, group: i32) -> Result<BTreeSet<usize>> {
        let in_window = |&member: &u16| {
            (0..window.parts.len()).find(|&rank| window.comm.world_rank(rank) == member).ok_or_else(
                || {
                    Error::new(
                        abi::ERR_GROUP,
                        format_args!("the window does not have rank {member} of MPI_COMM_WORLD"),
                    )
                },
            )
        };
        self.group(group)?.ranks.iter().map(in_window).collect()
    }

    fn acquire(&mut self, window: &Window, rank: usize, mode: Mode) -> Result<()> {
        let (own, exposure) = (window.comm.rank(), &window.parts[rank].exposure);
        lock(&window.epochs).locked.insert(rank);
        self.ask_of_part(window, rank, Task::Lock(own, mode))?;
        let granted = || !lock(exposure).lock.waiters().any(|waiter| waiter == own);
        // The lock may have come to this rank since it last looked, and then it waits for nobody.
        let holders = || {
            if granted() {
                Vec::new()
            } else {
                lock(exposure).lock.holders().filter(|&holder| holder != own).collect()
            }
        };
        self.wait_for(
            |_| Ok(granted().then_some(())),
            |_| awaited(window, "to unlock the window", holders()),
        )
    }

    fn release(&mut self, window: &Window, rank: usize) -> Result<()> {
        self.ask_of_part(window, rank, Task::Unlock(window.comm.rank())).map(drop)
    }

    /// A program that polls a window makes no other call, so its messages move on here, and the
    /// rank that it waits for gets the processor.
    fn give_way(&mut self) -> Result<()> {
        atomic::fence(Ordering::SeqCst);
        self.poll(|_| Ok(None::<()>)).map(drop)
    }
}

fn awaited(window: &Window, purpose: &str, ranks: impl IntoIterator<Item = usize>) -> Awaited {
    let ranks: Vec<u16> = ranks.into_iter().map(|rank| window.comm.world_rank(rank)).collect();
    let what = format!("for {} {purpose}", ranks_in_words(ranks.iter().copied()));
    Awaited { need: Need::All(ranks.into_iter().map(Need::Rank).collect()), what, advice: None }
}

fn fence(call: &mut Call<'_>, assertions: i32, window: i32) -> Result<()> {
    let window = call.asserted_window(window, assertions)?;
    lock(&window.epochs).check_idle()?;
    call.barrier(&window.comm)?;
    lock(&window.epochs).fenced = assertions & abi::MODE_NOSUCCEED == 0;
    Ok(())
}

fn lock_one(call: &mut Call<'_>, kind: i32, rank: i32, assertions: i32, window: i32) -> Result<()> {
    let window = call.asserted_window(window, assertions)?;
    let mode = match kind {
        abi::LOCK_EXCLUSIVE => Mode::Exclusive,
        abi::LOCK_SHARED => Mode::Shared,
        _ => {
            return Err(Error::new(
                abi::ERR_LOCKTYPE,
                format_args!("{kind} is not a kind of lock"),
            ));
        }
    };
    let Some(rank) = window.target(rank)? else { return Ok(()) };
    lock(&window.epochs).check_not_started()?;
    if lock(&window.epochs).locked.contains(&rank) {
        return Err(out_of_turn(format_args!("the lock on rank {rank} is held already")));
    }
    call.acquire(&window, rank, mode)
}

fn unlock_one(call: &mut Call<'_>, rank: i32, window: i32) -> Result<()> {
    let window = call.window(window)?;
    let Some(rank) = window.target(rank)? else { return Ok(()) };
    require(!lock(&window.epochs).locked_all, "MPI_Win_lock_all ends with MPI_Win_unlock_all")?;
    if !lock(&window.epochs).locked.remove(&rank) {
        return Err(not_locked(rank));
    }
    call.release(&window, rank)?;
    call.give_way()
}

fn not_locked(rank: usize) -> Error {
    out_of_turn(format_args!("this rank holds no lock on rank {rank}"))
}

fn lock_all(call: &mut Call<'_>, assertions: i32, window: i32) -> Result<()> {
    let window = call.asserted_window(window, assertions)?;
    lock(&window.epochs).check_no_access()?;
    lock(&window.epochs).locked_all = true;
    (0..window.parts.len()).try_for_each(|rank| call.acquire(&window, rank, Mode::Shared))
}

fn unlock_all(call: &mut Call<'_>, window: i32) -> Result<()> {
    let window = call.window(window)?;
    let mut epochs = lock(&window.epochs);
    require(std::mem::take(&mut epochs.locked_all), "there has been no MPI_Win_lock_all")?;
    let locked = std::mem::take(&mut epochs.locked);
    drop(epochs);
    locked.into_iter().try_for_each(|rank| call.release(&window, rank))?;
    call.give_way()
}

fn flush(call: &mut Call<'_>, rank: i32, window: i32) -> Result<()> {
    let window = call.window(window)?;
    match window.target(rank)?.filter(|rank| !lock(&window.epochs).locked.contains(rank)) {
        Some(rank) => Err(not_locked(rank)),
        None => call.give_way(),
    }
}

fn flush_all(call: &mut Call<'_>, window: i32) -> Result<()> {
    let window = call.window(window)?;
    require(!lock(&window.epochs).locked.is_empty(), "this rank holds no lock on the window")?;
    call.give_way()
}

fn post(call: &mut Call<'_>, group: i32, assertions: i32, window: i32) -> Result<()> {
    let window = call.asserted_window(window, assertions)?;
    let origins = call.members(&window, group)?;
    lock(&window.epochs).check_not_posted()?;
    lock(&window.epochs).posted = true;
    lock(&window.parts[window.comm.rank()].exposure).origins.clone_from(&origins);
    let (identity, own) = (window.comm.identity(), window.comm.rank());
    for origin in origins {
        tell(call.job, identity, own, &window.parts[origin], || News::Posted(origin));
    }
    Ok(())
}

/// The wait for each target's post is put off until the target is reached, or the epoch ends.
fn start(call: &mut Call<'_>, group: i32, assertions: i32, window: i32) -> Result<()> {
    let window = call.asserted_window(window, assertions)?;
    let targets = call.members(&window, group)?;
    let mut epochs = lock(&window.epochs);
    epochs.check_no_access()?;
    epochs.started = Some(targets);
    Ok(())
}

fn complete(call: &mut Call<'_>, window: i32) -> Result<()> {
    let window = call.window(window)?;
    let targets = lock(&window.epochs).started.take();
    for target in targets.ok_or_else(|| out_of_turn("there has been no MPI_Win_start"))? {
        call.await_post(&window, target)?;
        let (part, own) = (&window.parts[target], window.comm.rank());
        lock(&part.exposure).origins.remove(&own);
        tell(call.job, window.comm.identity(), target, part, || News::Completed(own));
    }
    Ok(())
}

/// Waits until every origin has completed, or with a `flag` only tests.
fn end_exposure(call: &mut Call<'_>, window: i32, flag: Option<u32>) -> Result<()> {
    let window = call.window(window)?;
    require(lock(&window.epochs).posted, "there has been no MPI_Win_post")?;
    let exposure = &window.parts[window.comm.rank()].exposure;
    let ready = |_: &mut Call<'_>| Ok(lock(exposure).origins.is_empty().then_some(()));
    let ended = if let Some(flag) = flag {
        let ended = call.poll(ready)?.is_some();
        call.put_flag(flag, ended).map(|()| ended)?
    } else {
        let origins = || lock(exposure).origins.clone();
        call.wait_for(ready, |_| awaited(&window, "to call MPI_Win_complete", origins()))
            .map(|()| true)?
    };
    lock(&window.epochs).posted = !ended;
    Ok(())
}
