//! The leases on virtual nodes that wait for the real machine to have room.
//!
//! A practice site has far more cores than the laptop under it, so only so many supervisors run at
//! once. A task's walltime starts with its supervisor, so waiting here costs it none.
//!
//! Running jobs may wait for one that is still here, as a workflow's driver does. So when nothing
//! ends, more are let in all the same: quickly while processors are idle, and else ever more slowly.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;
use wasq_core::JobId;

/// How many run at once, whatever they do: this many, or two for each processor.
const FEWEST: usize = 16;
/// How many run at once while they leave processors idle: this many, if memory allows. Their
/// descriptors then still fit the usual limit of 1,024.
const MOST: usize = 192;
/// The memory that is counted for each of those.
const BYTES_EACH: u64 = 32 << 20;
/// The time between two looks at the processors.
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// How long nothing must move before one more is let in regardless. It doubles with each that is
/// inside for that reason, except for a job that has just arrived.
const PATIENCE: Duration = Duration::from_secs(1);

/// The most jobs that are inside for being new.
const MOST_NEWCOMERS: u32 = 16;

pub struct Waiting<T> {
    pub job: JobId,
    pub suspended: bool,
    pub lease: T,
}

pub struct Line<T> {
    waiting: VecDeque<Waiting<T>>,
    /// How many leases of each job have been let in and have not left.
    inside: HashMap<JobId, usize>,
    fewest: usize,
    most: usize,
    /// How many are inside because nothing moved: jobs that had just arrived, and others.
    newcomers: u32,
    forced: u32,
    /// A job has arrived since the last entry, and had nothing inside.
    has_newcomer: bool,
    last_entry: Instant,
    last_move: Instant,
    last_look: Instant,
}

impl<T> Line<T> {
    pub fn new(processors: usize, memory_bytes: u64, now: Instant) -> Self {
        let fewest = FEWEST.max(2 * processors);
        let by_memory = usize::try_from(memory_bytes / 2 / BYTES_EACH).unwrap_or(MOST);
        Self {
            waiting: VecDeque::new(),
            inside: HashMap::new(),
            fewest,
            most: by_memory.min(MOST).max(fewest),
            newcomers: 0,
            forced: 0,
            has_newcomer: false,
            last_entry: now,
            last_move: now,
            last_look: now,
        }
    }

    pub fn join(&mut self, job: JobId, lease: T) {
        self.has_newcomer |= !self.inside.contains_key(&job);
        self.waiting.push_back(Waiting { job, suspended: false, lease });
    }

    /// A lease that was let in has ended.
    pub fn leave(&mut self, job: JobId, now: Instant) {
        self.inside.entry(job).and_modify(|count| *count -= 1);
        self.inside.retain(|_, count| *count > 0);
        let excess = if self.newcomers > 0 { &mut self.newcomers } else { &mut self.forced };
        *excess = excess.saturating_sub(1);
        self.last_move = now;
    }

    pub fn find(&mut self, is_it: impl Fn(&T) -> bool) -> Option<&mut Waiting<T>> {
        self.waiting.iter_mut().find(|waiting| is_it(&waiting.lease))
    }

    pub fn remove(&mut self, is_it: impl Fn(&T) -> bool) -> Option<T> {
        let place = self.waiting.iter().position(|waiting| is_it(&waiting.lease))?;
        self.waiting.remove(place).map(|waiting| waiting.lease)
    }

    /// When [`next`](Self::next) should be called again, though nothing has joined or left.
    pub fn look_at(&self) -> Option<Instant> {
        let anyone = self.waiting.iter().any(|waiting| !waiting.suspended);
        anyone.then(|| self.last_look + LOOK_EVERY)
    }

    /// The lease that may start now, if any. Of the jobs with the fewest inside it is the oldest, or
    /// the newest if nothing moves, because that is what the others may be waiting for.
    pub fn next(&mut self, now: Instant, has_idle_processor: impl FnOnce() -> bool) -> Option<T> {
        let due = self.look_at()? <= now;
        if due {
            self.last_look = now;
        }
        let inside = self.count_inside();
        let has_room = inside < self.fewest || (due && inside < self.most && has_idle_processor());
        let for_newcomer = self.has_newcomer
            && self.newcomers < MOST_NEWCOMERS
            && now >= self.last_entry + PATIENCE;
        let is_stuck = now - self.last_move >= PATIENCE * 2u32.saturating_pow(self.forced);
        if !(has_room || for_newcomer || is_stuck) {
            return None;
        }
        let places = (0..self.waiting.len()).filter(|&place| !self.waiting[place].suspended);
        let share = |&place: &usize| self.inside.get(&self.waiting[place].job);
        let place =
            if has_room { places.min_by_key(share) } else { places.rev().min_by_key(share) };
        let Waiting { job, lease, .. } = self.waiting.remove(place?)?;
        if !has_room {
            *if for_newcomer { &mut self.newcomers } else { &mut self.forced } += 1;
        }
        *self.inside.entry(job).or_default() += 1;
        (self.last_entry, self.last_move, self.has_newcomer) = (now, now, false);
        Some(lease)
    }

    fn count_inside(&self) -> usize {
        self.inside.values().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARRAY: JobId = JobId(1);
    const SINGLE: JobId = JobId(5000);

    struct Clocked(Line<u32>, Instant);

    impl Clocked {
        /// Two processors, and memory for 64 supervisors.
        fn with_array() -> Self {
            let now = Instant::now();
            let mut line = Line::new(2, 4 << 30, now);
            (0..1000).for_each(|lease| line.join(ARRAY, lease));
            Self(line, now)
        }

        /// Who is let in while `millis` pass.
        fn pass(&mut self, millis: u64, idle: bool) -> Vec<u32> {
            let (end, mut entered) = (self.1 + Duration::from_millis(millis), Vec::new());
            while self.1 < end {
                entered.extend(std::iter::from_fn(|| self.0.next(self.1, || idle)));
                self.1 += LOOK_EVERY;
            }
            entered
        }
    }

    #[test]
    fn busy_tasks_run_few_at_a_time_and_sleeping_ones_up_to_the_memory() {
        let mut busy = Clocked::with_array();
        assert_eq!(busy.pass(500, false), (0..16).collect::<Vec<_>>());
        busy.0.leave(ARRAY, busy.1);
        assert_eq!(busy.pass(500, false), [16]);
        assert_eq!(busy.pass(600_000, false).len(), 9);
        // Tasks that end slowly must not each make way for several.
        for _ in 0..100 {
            busy.0.leave(ARRAY, busy.1);
            busy.pass(30_000, false);
        }
        assert!(busy.0.count_inside() <= 25);

        let mut asleep = Clocked::with_array();
        assert_eq!(asleep.pass(2000, true).len(), 64);
        assert_eq!(asleep.pass(600_000, true).len(), 9);
    }

    #[test]
    fn a_new_job_passes_an_array_even_if_nothing_ends_unless_it_is_suspended() {
        let mut line = Clocked::with_array();
        line.pass(600_000, false);
        line.0.join(SINGLE, 5000);
        assert_eq!(line.pass(1000, false), [5000]);

        line.0.leave(SINGLE, line.1);
        line.0.join(SINGLE, 5001);
        line.0.find(|&lease| lease == 5001).unwrap().suspended = true;
        assert!(!line.pass(5000, false).contains(&5001));
        assert_eq!(line.0.remove(|&lease| lease == 5001), Some(5001));
    }
}
