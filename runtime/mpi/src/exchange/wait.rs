//! Progress, and how a rank waits: it spins while a processor is to spare, and then it sleeps.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::call::Call;
use crate::diagnosis::{Awaited, Cause, Need};
use crate::error::{Error, Result};
use crate::fabric::Fabric;
use crate::sync::Ticket;

/// How often the inbox is looked at between offers of the processor to other threads.
const SPINS: u32 = 256;
const SHORT_SPINS: u32 = 24;
/// A look at the wires takes as long as this many at the inbox.
const SPINS_A_PUMP: u32 = 8;
/// How long a rank with a processor of its own stays awake. Waking it costs tens of microseconds.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// The same while its own data passes through a wire.
const TRANSFER_SPIN_TIME: Duration = Duration::from_millis(20);
/// How often a rank without one lets the others run before it sleeps.
const YIELDS: u32 = 4;
/// How long a rank sleeps before it tells the monitor, which takes a lock that all ranks share. This
/// only delays the finding of a deadlock, and never decides it.
const QUIET_TIME: Duration = Duration::from_millis(20);
/// The most packets that one test reads, so that a flood of them cannot hold it.
const MAX_PACKETS_A_TEST: u32 = 1024;

#[derive(Default)]
struct Patience {
    rounds: u32,
    since: Option<Instant>,
}

impl Call<'_> {
    /// Does a little of what can be done without waiting, and says whether there was anything.
    #[inline]
    pub fn step(&mut self) -> Result<bool> {
        let mut moved = self.read_packet()?;
        while let Some(handle) = self.state().collectives.ready.pop_front() {
            self.advance(handle)?;
            moved = true;
        }
        if moved && self.rank.has_threads() {
            self.job.ring(self.rank);
        }
        Ok(moved)
    }

    /// Makes progress until `ready` gives a value, or there is nothing more to do for now.
    pub fn poll<T>(
        &mut self,
        mut ready: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        self.trace_wait();
        self.job.fabric.iter().for_each(|fabric| fabric.pump(self.job));
        for _ in 0..MAX_PACKETS_A_TEST {
            if let Some(value) = ready(self)? {
                return Ok(Some(value));
            }
            if !self.step()? {
                break;
            }
        }
        if self.must_stop() {
            return Err(Error::Stopped);
        }
        if let Some(network) = &self.job.network {
            network.missed();
            return Ok(None);
        }
        // The guest is likely to ask again at once, and the rank it waits for may need the processor.
        let misses = &mut self.state().misses;
        *misses = misses.wrapping_add(1);
        if misses.is_multiple_of(SPINS) || self.job.is_crowded() {
            self.unlock();
            thread::yield_now();
        }
        Ok(None)
    }

    /// Makes progress until `ready` gives a value. `awaited` says which ranks could bring that about.
    ///
    /// Whoever changes what either function sees, other than by a message, must then
    /// [`ring`](crate::world::Job::ring) this rank.
    #[inline]
    pub fn wait_for<T>(
        &mut self,
        mut ready: impl FnMut(&mut Self) -> Result<Option<T>>,
        awaited: impl Fn(&mut Self) -> Awaited,
    ) -> Result<T> {
        self.trace_wait();
        let mut patience = Patience::default();
        loop {
            if let Some(value) = ready(self)? {
                return Ok(value);
            }
            if self.step()? {
                patience = Patience::default();
            } else if self.job.network.is_some() || !self.linger(&mut patience) {
                let ticket = self.rank.bell.arm();
                if let Some(value) = ready(self)? {
                    return Ok(value);
                }
                if !self.step()? {
                    self.sleep(ticket, &awaited)?;
                }
            }
        }
    }

    /// Lets a moment pass. `false` once it is time to sleep.
    #[inline]
    fn linger(&mut self, patience: &mut Patience) -> bool {
        if self.rank.has_threads() {
            self.unlock();
        }
        patience.rounds += 1;
        if self.job.is_crowded() {
            thread::yield_now();
            self.job.fabric.iter().for_each(|fabric| fabric.pump(self.job));
            return patience.rounds < YIELDS;
        }
        if self.spin() {
            return true;
        }
        thread::yield_now();
        let time =
            if self.rank.transfers.load(Relaxed) > 0 { TRANSFER_SPIN_TIME } else { SPIN_TIME };
        patience.since.get_or_insert_with(Instant::now).elapsed() < time
    }

    /// Watches the inbox and the wires for some microseconds, and says whether anything came. A spin in vain makes
    /// the next one short, because the sender may be waiting for this very processor.
    #[inline]
    pub(super) fn spin(&self) -> bool {
        let inbox = &self.rank.inbox;
        if inbox.has_news() {
            return true;
        }
        let spins = if self.rank.spinning_pays.load(Relaxed) { SPINS } else { SHORT_SPINS };
        let came = match &self.job.fabric {
            None => (0..spins).any(|_| {
                hint::spin_loop();
                inbox.has_news()
            }),
            Some(fabric) => (0..spins / SPINS_A_PUMP).any(|_| {
                fabric.pump(self.job);
                inbox.has_news()
            }),
        };
        self.rank.spinning_pays.store(came, Relaxed);
        came
    }

    /// Returns once the bell has rung.
    fn sleep(&mut self, ticket: Ticket, awaited: &dyn Fn(&mut Self) -> Awaited) -> Result<()> {
        let (job, rank) = (self.job, self.rank);
        if self.must_stop() {
            let awaited = awaited(self);
            job.ending.was_waiting(rank.number, awaited);
            return Err(Error::Stopped);
        }
        self.unlock();
        let _asleep = job.fabric.as_deref().map(Fabric::relieve);
        let may_have_news = match &job.network {
            Some(network) => network.await_arrival(rank.number),
            // A packet may be stuck behind a slot whose sender has lost its processor.
            None => rank.bell.wait_at_most(ticket, QUIET_TIME) || !rank.inbox.is_empty(),
        };
        if may_have_news {
            return Ok(());
        }
        let (need, relays) = (awaited(self).need, self.relays());
        self.unlock();
        job.monitor.sleep(job, rank, ticket, need, relays, || match &job.network {
            Some(_) if rank.bell.has_rung(ticket) => {}
            Some(network) => {
                if !network.pace.wait() && !rank.has_exited() {
                    job.stop(Cause::Outside);
                }
            }
            None => rank.bell.wait(ticket),
        });
        Ok(())
    }

    fn must_stop(&self) -> bool {
        self.job.ending.has_begun() || self.rank.has_exited()
    }

    #[inline]
    pub(super) fn wait_for_all(&mut self, handles: &[i32]) -> Result<()> {
        let mut left = handles;
        let ready = |call: &mut Self| {
            while let [first, rest @ ..] = left {
                if !call.state().requests.get(*first)?.is_done() {
                    return Ok(None);
                }
                left = rest;
            }
            Ok(Some(()))
        };
        self.wait_for(ready, |call| call.awaited(handles, Need::All))
    }
}
