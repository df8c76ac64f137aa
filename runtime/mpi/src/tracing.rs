//! Records each thread's calls and messages, for `--trace`.
//!
//! A thread of a traced job has a [`Pen`]. Without one, each hook is a test of a pointer.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasq_timeline::{self as timeline, MAX_RECORDS, MAX_THREADS, Message, Timeline, Track};

use crate::call::Call;
use crate::link::FunctionId;
use crate::sync::lock;
use crate::transport::{Channel, Envelope};
use crate::world::Job;
use crate::{World, import_names};

/// Programs call these all the time, and they involve no other rank. They count as computing.
const TRIVIAL: [&str; 5] =
    ["MPI_Wtime", "MPI_Wtick", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Get_count"];
/// Calls that follow within this many nanoseconds are a loop that polls, and take one record.
const POLLING_GAP: u64 = 2000;

pub(crate) struct Tracer {
    ranks: Box<[RankLog]>,
    trivial: Vec<FunctionId>,
}

struct RankLog {
    pens: Mutex<Vec<Arc<Pen>>>,
    /// How many more records it may make.
    room: Arc<AtomicUsize>,
    ended_at: AtomicU64,
}

pub(crate) struct Pen {
    room: Arc<AtomicUsize>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    track: Track,
    /// The call under way. Those that its callbacks make are a part of it.
    open: Option<timeline::Call>,
}

impl Tracer {
    pub fn new(ranks: usize) -> Self {
        let rank = |_| RankLog {
            pens: Mutex::default(),
            room: Arc::new(AtomicUsize::new(MAX_RECORDS / ranks)),
            ended_at: AtomicU64::new(u64::MAX),
        };
        let trivial = TRIVIAL.into_iter().filter_map(FunctionId::named).collect();
        Self { ranks: (0..ranks).map(rank).collect(), trivial }
    }

    /// For a new thread of `rank`, unless that has too many.
    pub fn pen(&self, rank: usize) -> Option<Arc<Pen>> {
        let RankLog { pens, room, .. } = &self.ranks[rank];
        let mut pens = lock(pens);
        pens.retain(|pen| Arc::strong_count(pen) > 1 || pen.is_used());
        let pen = Arc::new(Pen { room: Arc::clone(room), log: Mutex::default() });
        (pens.len() < MAX_THREADS.into()).then(|| pens.push(Arc::clone(&pen))).map(|()| pen)
    }
}

impl Pen {
    /// Says whether this call is one to [`close`](Self::close).
    #[cold]
    pub fn open(&self, job: &Job, function: FunctionId) -> bool {
        let is_trivial = job.tracer.as_ref().is_some_and(|it| it.trivial.contains(&function));
        let open = &mut lock(&self.log).open;
        if is_trivial || open.is_some() {
            return false;
        }
        let (function, start) = (function.into(), nanos(job.host.elapsed()));
        *open = Some(timeline::Call { function, start, count: 1, ..Default::default() });
        true
    }

    #[cold]
    pub fn close(&self, job: &Job, is_stuck: bool) {
        let end = nanos(job.host.elapsed());
        let Log { track, open } = &mut *lock(&self.log);
        let Some(mut call) = open.take() else { return };
        (call.end, call.is_stuck) = (end, is_stuck);
        let earlier = track.last.as_mut().or(track.calls.last_mut());
        let polled = earlier.filter(|earlier| is_repeated(earlier, &call));
        let total = if call.waits { &mut track.totals.waiting } else { &mut track.totals.calling };
        *total += end.saturating_sub(polled.as_ref().map_or(call.start, |earlier| earlier.end));
        if let Some(earlier) = polled {
            (earlier.end, earlier.is_stuck) = (end, is_stuck);
            earlier.count = earlier.count.saturating_add(1);
        } else if self.take_room() {
            track.calls.push(call);
        } else {
            call.messages.clear();
            track.last = Some(call);
        }
    }

    #[cold]
    fn note_wait(&self) {
        lock(&self.log).open.iter_mut().for_each(|call| call.waits = true);
    }

    #[cold]
    fn note_message(&self, is_sent: bool, peer: u16, envelope: &Envelope) {
        let Log { track, open } = &mut *lock(&self.log);
        let Envelope { context, tag, bytes, .. } = *envelope;
        if is_sent {
            track.totals.messages += 1;
            track.totals.bytes += u64::from(bytes);
        }
        if let Some(call) = open.as_mut().filter(|_| self.take_room()) {
            let (is_collective, context) = (!context.is(Channel::User), context.0);
            call.messages.push(Message { is_sent, peer, context, tag, is_collective, bytes });
        }
    }

    fn take_room(&self) -> bool {
        self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok()
    }

    fn is_used(&self) -> bool {
        let track = &lock(&self.log).track;
        !track.calls.is_empty() || track.last.is_some()
    }
}

fn is_repeated(earlier: &timeline::Call, call: &timeline::Call) -> bool {
    (earlier.function, earlier.waits) == (call.function, call.waits)
        && earlier.messages.is_empty()
        && call.messages.is_empty()
        && call.start.saturating_sub(earlier.end) < POLLING_GAP
}

impl Call<'_> {
    /// The call depends on another rank.
    #[inline(always)]
    pub fn trace_wait(&self) {
        self.pen.inspect(|pen| pen.note_wait());
    }

    #[inline(always)]
    pub fn trace_send(&self, to: u16, envelope: &Envelope) {
        self.pen.inspect(|pen| pen.note_message(true, to, envelope));
    }
}

#[inline(always)]
pub(crate) fn trace_receipt(pen: Option<&Pen>, envelope: &Envelope) {
    pen.inspect(|pen| pen.note_message(false, envelope.sender, envelope));
}

impl World {
    /// Says, from one of its threads, that `rank` has ended in whatever way.
    pub fn trace_end(&self, rank: u32) {
        if let Some(log) = self.0.tracer.as_ref().and_then(|it| it.ranks.get(rank as usize)) {
            log.ended_at.store(nanos(self.0.host.elapsed()), Relaxed);
        }
    }

    /// What this machine's ranks did up to `end`, if the job is traced. No thread of it may run.
    pub fn take_timeline(&self, end: Duration) -> Option<Timeline> {
        let (job, end) = (&*self.0, nanos(end));
        let mut tracks = Vec::new();
        for (rank, log) in (0..).zip(&job.tracer.as_ref()?.ranks) {
            if job.fabric.as_ref().is_some_and(|fabric| !fabric.is_here(rank)) {
                continue;
            }
            let pens = std::mem::take(&mut *lock(&log.pens));
            let used = pens.iter().enumerate().filter(|(index, pen)| *index == 0 || pen.is_used());
            for (thread, (_, pen)) in (0..).zip(used) {
                let track = std::mem::take(&mut lock(&pen.log).track);
                let track = Track { rank, thread, node: job.host_name(rank).into(), ..track };
                tracks.push(finish(track, log.ended_at.load(Relaxed).min(end), end));
            }
        }
        let functions = import_names().map(String::from).collect();
        Some(Timeline { functions, tracks, end, is_modelled: job.network.is_some() })
    }
}

fn finish(mut track: Track, rank_end: u64, job_end: u64) -> Track {
    let first_call = track.calls.first().or(track.last.as_ref()).map_or(0, |call| call.start);
    let is_main = track.thread == 0;
    (track.start, track.end) = if is_main { (0, rank_end) } else { (first_call, 0) };
    if let Some(last) = track.last.as_mut().or(track.calls.last_mut()) {
        // A modelled clock stands still while its rank waits in vain.
        if last.is_stuck && last.waits {
            track.totals.waiting += job_end.saturating_sub(last.end);
            last.end = last.end.max(job_end);
        }
        track.end = track.end.max(last.end);
    }
    track
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
