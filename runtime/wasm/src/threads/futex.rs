//! Where the threads of one rank wait for each other.
//!
//! A wait always ends at the deadline, or when the rank does. Only a thread of the same rank can
//! notify, so if all of them wait without a timeout, they are deadlocked.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst, fence};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::lock;
use crate::wasi::{Clock, Parked, Stop};

/// How long a thread with a processor to itself watches the word before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// After this much of it, the thread offers its processor to other programs between looks.
const SELFISH_TIME: Duration = Duration::from_micros(20);
const LOOKS_PER_CLOCK_READ: u32 = 16;

/// The results of `memory.atomic.wait`.
#[derive(Clone, Copy)]
pub(crate) enum Woken {
    Notified = 0,
    Changed = 1,
    TimedOut = 2,
}

pub(crate) struct Wait<'a> {
    pub address: usize,
    pub is_unchanged: &'a dyn Fn() -> bool,
    pub timeout: Option<Duration>,
    pub may_spin: bool,
}

pub(crate) struct Futex {
    /// At least the length of the queue, so that a notify with nobody to wake takes no lock.
    sleepers: AtomicUsize,
    state: Mutex<State>,
}

struct State {
    threads: usize,
    /// The rank is ending, so the threads that are left only look deadlocked.
    is_interrupted: bool,
    /// Oldest first.
    queue: Vec<Arc<Sleeper>>,
}

struct Sleeper {
    address: usize,
    has_timeout: bool,
    thread: Parked,
    /// Set under the lock, as it is taken off the queue.
    news: OnceLock<News>,
}

enum News {
    Notified,
    Deadlocked,
}

impl Futex {
    /// For a rank that has its first thread.
    pub fn new() -> Self {
        let state = Mutex::new(State { threads: 1, is_interrupted: false, queue: Vec::new() });
        Self { sleepers: AtomicUsize::new(0), state }
    }

    pub fn count_in(&self) {
        lock(&self.state).threads += 1;
    }

    pub fn count_out(&self) {
        let mut state = lock(&self.state);
        state.threads -= 1;
        state.look_for_deadlock();
    }

    pub fn wait(&self, wait: &Wait<'_>, clock: &Clock) -> Result<Woken, Stop> {
        let started = clock.elapsed();
        // To the guest, a change while spinning is one that came just before the wait.
        if wait.may_spin && changes_soon(wait) {
            return Ok(Woken::Changed);
        }
        self.sleepers.fetch_add(1, SeqCst);
        let woken = self.sleep(wait, started, clock);
        self.sleepers.fetch_sub(1, SeqCst);
        woken
    }

    /// Wakes at most `count` of those that wait on `address`, and says how many.
    pub fn notify(&self, address: usize, count: u32) -> u32 {
        // The guest's store must be seen by a sleeper that this load does not see.
        fence(SeqCst);
        if self.sleepers.load(SeqCst) == 0 {
            return 0;
        }
        let mut state = lock(&self.state);
        let chosen = state.queue.extract_if(.., |sleeper| sleeper.address == address);
        let chosen: Vec<_> = chosen.take(count as usize).collect();
        chosen.iter().for_each(|sleeper| drop(sleeper.news.set(News::Notified)));
        drop(state);
        chosen.iter().for_each(|sleeper| sleeper.thread.unpark());
        chosen.len().try_into().unwrap_or(count)
    }

    /// Has every sleeper look at its clock.
    pub fn interrupt(&self) {
        let mut state = lock(&self.state);
        state.is_interrupted = true;
        state.queue.iter().for_each(|sleeper| sleeper.thread.unpark());
    }

    fn sleep(&self, wait: &Wait<'_>, started: Duration, clock: &Clock) -> Result<Woken, Stop> {
        let mut state = lock(&self.state);
        if !(wait.is_unchanged)() {
            return Ok(Woken::Changed);
        }
        clock.left()?;
        let sleeper = Arc::new(Sleeper {
            address: wait.address,
            has_timeout: wait.timeout.is_some(),
            thread: clock.parked(),
            news: OnceLock::new(),
        });
        state.queue.push(Arc::clone(&sleeper));
        state.look_for_deadlock();
        drop(state);

        loop {
            let left = clock.left();
            let patience =
                wait.timeout.unwrap_or(Duration::MAX).saturating_sub(clock.elapsed() - started);
            if left.is_err() || patience.is_zero() {
                lock(&self.state).queue.retain(|other| !Arc::ptr_eq(other, &sleeper));
            }
            match sleeper.news.get() {
                Some(News::Notified) => return Ok(Woken::Notified),
                Some(News::Deadlocked) => return Err(Stop::Deadlock),
                None if patience.is_zero() => return Ok(Woken::TimedOut),
                None => left.map(|left| clock.park(left, patience))?,
            }
        }
    }
}

impl State {
    fn look_for_deadlock(&mut self) {
        let all_wait = self.queue.len() == self.threads && !self.is_interrupted;
        if all_wait && !self.queue.iter().any(|sleeper| sleeper.has_timeout) {
            for sleeper in self.queue.drain(..) {
                drop(sleeper.news.set(News::Deadlocked));
                sleeper.thread.unpark();
            }
        }
    }
}

fn changes_soon(wait: &Wait<'_>) -> bool {
    let started = Instant::now();
    let limit = wait.timeout.map_or(SPIN_TIME, |timeout| timeout.min(SPIN_TIME));
    loop {
        for _ in 0..LOOKS_PER_CLOCK_READ {
            if !(wait.is_unchanged)() {
                return true;
            }
            std::hint::spin_loop();
        }
        match started.elapsed() {
            spun if spun >= limit => return false,
            spun if spun >= SELFISH_TIME => thread::yield_now(),
            _ => {}
        }
    }
}
