//! Who looks after the wires: a waiting rank does, and a thread of its own when no rank does.
//!
//! A thread that sleeps on a socket is woken by each packet, which would double the latency of a
//! rank that watches the socket itself. So while ranks do that the courier dozes on a timer.

use std::io;
use std::os::fd::OwnedFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::{Fabric, Fault, Link};
use crate::sync::lock;
use crate::world::Job;

/// The wires lie unwatched for up to twice this long after a rank has gone back to its own work.
const DOZE: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
/// How often the courier sees to what is not urgent.
const TICK: Duration = Duration::from_millis(10);
/// Decoding recurses as deep as its input nests, up to its own limit.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Courier {
    alarm: OwnedFd,
    /// A rank has looked at the wires since the courier last did.
    attended: AtomicBool,
    /// The threads that count on the courier to wake them.
    sleepers: AtomicUsize,
    is_dozing: AtomicBool,
    is_dismissed: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// Keeps the courier at the wires.
pub(crate) struct Relief<'a>(&'a Courier);

impl Drop for Relief<'_> {
    fn drop(&mut self) {
        self.0.sleepers.fetch_sub(1, SeqCst);
    }
}

impl Courier {
    pub fn new() -> io::Result<Self> {
        let alarm = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let (attended, sleepers, is_dozing, is_dismissed, thread) = Default::default();
        Ok(Self { alarm, attended, sleepers, is_dozing, is_dismissed, thread })
    }

    pub fn start(&self, job: Weak<Job>) -> io::Result<()> {
        let run = move || {
            let mut last_tick = Instant::now();
            while let Some(job) = job.upgrade()
                && !job.joined().courier.is_dismissed.load(SeqCst)
            {
                let fabric = job.joined();
                let turn = AssertUnwindSafe(|| {
                    fabric.keep_watch(&job);
                    if last_tick.elapsed() >= TICK {
                        fabric.tick(&job);
                        last_tick = Instant::now();
                    }
                });
                // Ranks and machines count on this thread, and would wait for ever.
                if panic::catch_unwind(turn).is_err() {
                    return fabric.lose(&job, "the wasm runner crashed".into());
                }
            }
        };
        let builder = thread::Builder::new().name("courier".into()).stack_size(STACK_BYTES);
        *lock(&self.thread) = Some(builder.spawn(run)?);
        Ok(())
    }

    pub fn dismiss(&self) {
        self.is_dismissed.store(true, SeqCst);
        self.wake();
        if let Some(thread) = lock(&self.thread).take() {
            let _ = thread.join();
        }
    }

    pub fn relieve(&self) -> Relief<'_> {
        self.sleepers.fetch_add(1, SeqCst);
        if self.is_dozing.swap(false, SeqCst) {
            self.wake();
        }
        Relief(self)
    }

    /// Says that a wire has fallen behind. A courier that dozes will soon see that for itself.
    pub fn alert(&self) {
        if !self.is_dozing.load(SeqCst) {
            self.wake();
        }
    }

    fn wake(&self) {
        // It fails only if the count is full, and is then readable already.
        let _ = rustix::io::write(&self.alarm, &1u64.to_ne_bytes());
    }

    fn silence(&self) {
        let _ = rustix::io::read(&self.alarm, &mut [0; 8]);
    }
}

impl Fabric {
    /// Has the courier watch the wires while the caller sleeps.
    pub fn relieve(&self) -> Relief<'_> {
        self.courier.relieve()
    }

    /// Reads and writes what can be without waiting, for a rank that has nothing else to do.
    #[inline(never)]
    pub fn pump(&self, job: &Job) {
        if !self.courier.attended.load(Relaxed) {
            self.courier.attended.store(true, Relaxed);
        }
        let attend = |link: &Link| {
            if let Ok(mut intake) = link.intake.try_lock() {
                link.read(job, &mut intake);
            }
            link.catch_up(job);
        };
        match &*self.links {
            [link] => attend(link),
            _ => self.ready_links(job, true, &Timespec::default()).into_iter().for_each(attend),
        }
    }

    fn keep_watch(&self, job: &Job) {
        let courier = &self.courier;
        let is_attended = courier.attended.swap(false, Relaxed);
        courier.is_dozing.store(is_attended, SeqCst);
        if is_attended && courier.sleepers.load(SeqCst) == 0 {
            if poll(&mut [PollFd::new(&courier.alarm, PollFlags::IN)], Some(&DOZE)) == Ok(1) {
                courier.silence();
            }
        } else {
            courier.is_dozing.store(false, SeqCst);
            for link in self.ready_links(job, false, &TICK.try_into().unwrap_or(DOZE)) {
                link.read(job, &mut lock(&link.intake));
                link.catch_up(job);
            }
        }
    }

    /// Waits for links that have something to read, or room for what they have to write.
    fn ready_links(&self, job: &Job, is_rank: bool, patience: &Timespec) -> Vec<&Link> {
        let open: Vec<&Link> = self.links.iter().filter(|link| link.is_open()).collect();
        let mut polled = Vec::with_capacity(open.len() + 1);
        for link in &open {
            let mut events = PollFlags::IN;
            events.set(PollFlags::OUT, link.is_behind.load(SeqCst));
            polled.push(PollFd::new(&link.socket, events));
        }
        polled.extend((!is_rank).then(|| PollFd::new(&self.courier.alarm, PollFlags::IN)));
        match poll(&mut polled, Some(patience)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => open.iter().for_each(|link| link.close(job, &Fault::Io(errno.into()))),
        }
        if polled.get(open.len()).is_some_and(|alarm| !alarm.revents().is_empty()) {
            self.courier.silence();
        }
        let ready = open.iter().zip(&polled).filter(|(_, polled)| !polled.revents().is_empty());
        ready.map(|(link, _)| *link).collect()
    }

    fn tick(&self, job: &Job) {
        for link in &self.links {
            // Whoever holds it is busy with this very wire.
            let Ok(mut intake) = link.intake.try_lock() else { continue };
            for rank in intake.heard.congested.clone() {
                link.tell_congestion(job, &mut intake.heard, rank);
            }
        }
        self.tell_cause(job);
        lock(&self.survey).tick(job);
    }
}

impl Link {
    fn catch_up(&self, job: &Job) {
        if self.is_behind.load(SeqCst) {
            self.write(job, |_| {});
        }
    }
}
