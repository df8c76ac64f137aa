//! Who may act next.
//!
//! The turn goes to the thread with the earliest clock. A thread that is computing has no exact clock,
//! only a bound that it raises as it goes, so the turn waits until every such bound is later. The
//! order of turns thus depends on fuel alone, and never on how fast anything really runs.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Exact;
use super::actor::{Actor, Doing, PACE_UNIT};
use crate::lock;

/// No clock goes past this, about 146 years, so that sums of times cannot overflow.
const END_OF_TIME: u64 = 1 << 62;
/// What any call to the host takes, so that a loop of them lets time pass.
const CALL_NANOS: u64 = 50;
/// What starting a thread takes.
const SPAWN_NANOS: u64 = 10_000;
/// With a seed, a thread starts up to this much late.
const MOST_SKEW_NANOS: u64 = 200_000;
/// How long a thread with a processor to itself watches for its turn before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(100);
/// For the start of that it keeps the processor, since a yield takes longer than most turns.
const BUSY_TIME: Duration = Duration::from_micros(10);
const NOBODY: usize = usize::MAX;

thread_local! {
    static ME: Cell<usize> = const { Cell::new(NOBODY) };
}

/// Names one thread of the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ActorId(usize);

impl ActorId {
    pub fn main_of(rank: u32) -> Self {
        Self(rank as usize)
    }

    /// The guest's thread that is calling.
    pub fn current() -> Self {
        Self(ME.get())
    }
}

/// The thread must stop. It has the turn until it retires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Over;

pub(crate) struct Turns {
    state: Mutex<State>,
    /// A copy of the state's, to watch without its lock.
    holder: AtomicUsize,
    /// The real deadline has passed, so order no longer matters.
    is_abandoned: AtomicBool,
    /// Threads keep the turn while they compute.
    pub are_serial: bool,
    exact: Exact,
    cpus: usize,
}

struct State {
    /// The slot of one that has retired is used again.
    actors: Vec<Actor>,
    holder: Option<usize>,
    stop_at: Option<u64>,
    latest: u64,
    /// The fuel of each rank's retired threads.
    retired_fuel: Vec<u64>,
    chance: fastrand::Rng,
}

impl Turns {
    pub fn new(exact: Exact, ranks: u32, cpus: u32, are_serial: bool) -> Self {
        let mut state = State {
            actors: Vec::new(),
            holder: None,
            stop_at: None,
            latest: 0,
            retired_fuel: vec![0; ranks as usize],
            chance: fastrand::Rng::with_seed(exact.seed),
        };
        let is_shaken = exact.seed != 0 && (ranks > 1 || are_serial);
        for rank in 0..ranks {
            state.add(rank, 0, is_shaken, are_serial);
        }
        let (holder, is_abandoned) = (AtomicUsize::new(NOBODY), AtomicBool::new(false));
        Self {
            state: Mutex::new(state),
            holder,
            is_abandoned,
            are_serial,
            exact,
            cpus: cpus as usize,
        }
    }

    /// Adds a thread to the caller's rank.
    pub fn add_thread(&self) -> ActorId {
        let mut state = lock(&self.state);
        let Actor { rank, time, .. } = *state.me();
        state.add(rank, time + SPAWN_NANOS, self.exact.seed != 0, true)
    }

    /// Makes the calling thread this actor.
    pub fn adopt(&self, id: ActorId) {
        ME.set(id.0);
        lock(&self.state).me().thread = Some(thread::current());
    }

    /// Waits for a turn at the moment when the caller has burnt `fuel` in all, or with `None`, at the
    /// last moment that is known. Returns the fuel that counts: none of it after the task's stop.
    pub fn enter(&self, fuel: Option<u64>) -> (u64, Result<(), Over>) {
        let mut state = lock(&self.state);
        let me = state.me();
        let (time_before, fuel_before, pace) = (me.time, me.fuel, me.pace);
        me.advance(fuel.unwrap_or_else(|| me.fuel_at_least()), CALL_NANOS);
        me.depth += 1;
        if me.depth == 1 {
            state = self.await_turn(state, Doing::Acting);
        }
        let verdict = self.verdict(&mut state);
        let stop_at = state.stop_at;
        let me = state.me();
        if let Some(stop_at) = stop_at.filter(|&stop_at| me.time > stop_at) {
            // How far it had really come by now depends on the machine.
            let until_then = stop_at.saturating_sub(time_before).saturating_mul(PACE_UNIT) / pace;
            (me.fuel, me.time) = (me.fuel.min(fuel_before + until_then), stop_at + 1);
        }
        (me.fuel, verdict)
    }

    /// Ends what [`enter`](Self::enter) began.
    pub fn leave(&self) {
        let mut state = lock(&self.state);
        let me = state.me();
        me.depth -= 1;
        if me.depth == 0 && !me.is_serial {
            (me.doing, me.bound) = (Doing::Computing, me.time + CALL_NANOS);
            self.give_up(&mut state);
        }
    }

    /// The caller has burnt another slice of fuel.
    pub fn pause(&self) -> Result<(), Over> {
        let mut state = lock(&self.state);
        let me = state.me();
        me.pauses += 1;
        let sure = me.fuel_at_least();
        me.bound = me.time + me.nanos_until(sure) + CALL_NANOS;
        if me.depth > 0 {
            return self.verdict(&mut state);
        }
        if me.is_serial {
            me.advance(sure, 0);
            // The pause after this one comes a whole slice later.
            me.pauses = 1;
            return self.verdict(&mut self.await_turn(state, Doing::Acting));
        }
        let bound = me.bound;
        self.pass(&mut state);
        if state.stop_at.is_some_and(|stop_at| bound > stop_at) { Err(Over) } else { Ok(()) }
    }

    /// Gives up the turn until `time`, or until the caller is woken.
    pub fn wait(&self, time: Option<u64>) -> Result<(), Over> {
        let mut state = lock(&self.state);
        self.verdict(&mut state)?;
        let me = state.me();
        me.bound = time.filter(|&time| time < END_OF_TIME).unwrap_or(u64::MAX).max(me.time);
        state = self.await_turn(state, Doing::Waiting);
        self.verdict(&mut state)
    }

    /// Ends the wait of one thread.
    pub fn wake(&self, id: ActorId) {
        self.wake_where(|index, _| index == id.0);
    }

    /// Ends the waits of a rank's threads.
    pub fn wake_rank(&self, rank: u32) {
        self.wake_where(|_, actor| actor.rank == rank);
    }

    /// Stops a rank's threads at their next turn.
    pub fn halt_rank(&self, rank: u32) {
        let mut state = lock(&self.state);
        state.actors.iter_mut().for_each(|actor| actor.is_halted |= actor.rank == rank);
        drop(state);
        self.wake_rank(rank);
    }

    /// Says whether other ranks may use the caller's memory. It then keeps the turn while it computes.
    pub fn expose(&self, is_exposed: bool) {
        lock(&self.state).me().is_serial = is_exposed || self.are_serial;
    }

    /// Lets time pass for the caller, which keeps the turn.
    pub fn spend(&self, nanos: u64) {
        lock(&self.state).me().time += nanos;
    }

    /// A delay of up to `most`, which is zero for seed 0.
    pub fn jitter(&self, most: u64) -> u64 {
        if self.exact.seed == 0 { 0 } else { lock(&self.state).chance.u64(..=most) }
    }

    /// Stops every thread once `grace` has passed on the caller's clock.
    pub fn stop_within(&self, grace: Duration) {
        let mut state = lock(&self.state);
        let at = state.me().time.saturating_add(grace.as_nanos().try_into().unwrap_or(u64::MAX));
        state.stop_at = Some(state.stop_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Ends every wait, now and later, in no order.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Release);
        let state = lock(&self.state);
        state.actors.iter().filter_map(|actor| actor.thread.as_ref()).for_each(Thread::unpark);
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Acquire)
    }

    /// A thread has ended, or will never start.
    pub fn retire(&self, id: ActorId) {
        let mut state = lock(&self.state);
        let actor = &mut state.actors[id.0];
        (actor.doing, actor.thread) = (Doing::Retired, None);
        let (rank, time, fuel) = (actor.rank, actor.time, actor.fuel);
        state.retired_fuel[rank as usize] += fuel;
        state.latest = state.latest.max(time);
        state.holder.take_if(|holder| *holder == id.0);
        self.pass(&mut state);
    }

    pub fn is_in_call(&self) -> bool {
        lock(&self.state).me().depth > 0
    }

    /// The caller's clock, in nanoseconds.
    pub fn now(&self) -> u64 {
        lock(&self.state).me().time
    }

    /// When the last thread ended.
    pub fn latest(&self) -> Duration {
        Duration::from_nanos(lock(&self.state).latest)
    }

    /// The fuel of the calling thread, and of its whole rank.
    pub fn work(&self) -> (u64, u64) {
        let mut state = lock(&self.state);
        let Actor { rank, fuel, .. } = *state.me();
        let live =
            state.actors.iter().filter(|one| one.rank == rank && one.doing != Doing::Retired);
        (fuel, state.retired_fuel[rank as usize] + live.map(|actor| actor.fuel).sum::<u64>())
    }

    /// A span of the model's time as the guest reads it.
    pub fn shown(&self, nanos: u64) -> Duration {
        Duration::from_nanos(nanos.saturating_mul(self.clock_rate()))
    }

    /// The reverse, rounded up.
    pub fn modelled(&self, shown: Duration) -> u64 {
        u64::try_from(shown.as_nanos())
            .unwrap_or(u64::MAX)
            .min(END_OF_TIME)
            .div_ceil(self.clock_rate())
    }

    /// Fast enough to change even a time that is printed in whole seconds.
    fn clock_rate(&self) -> u64 {
        if self.exact.fast_clocks { 100_003 } else { 1 }
    }

    fn wake_where(&self, chosen: impl Fn(usize, &Actor) -> bool) {
        let mut state = lock(&self.state);
        let Some(now) = state.holder.map(|holder| state.actors[holder].time) else { return };
        for (index, actor) in state.actors.iter_mut().enumerate() {
            if actor.doing == Doing::Waiting && chosen(index, actor) {
                actor.bound = actor.bound.min(now).max(actor.time);
            }
        }
    }

    fn verdict(&self, state: &mut State) -> Result<(), Over> {
        let stop_at = state.stop_at;
        let me = state.me();
        let is_over = me.is_halted || stop_at.is_some_and(|stop_at| me.time > stop_at);
        if is_over || self.is_abandoned() { Err(Over) } else { Ok(()) }
    }

    fn await_turn<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        doing: Doing,
    ) -> MutexGuard<'a, State> {
        let me = ME.get();
        state.me().doing = doing;
        self.give_up(&mut state);
        if state.holder == Some(me) {
            return state;
        }
        let may_spin = state.actors.len() <= self.cpus && !self.are_serial;
        drop(state);
        let since = Instant::now();
        while self.holder.load(Acquire) != me && !self.is_abandoned() {
            match since.elapsed() {
                waited if may_spin && waited < BUSY_TIME => std::hint::spin_loop(),
                waited if may_spin && waited < SPIN_TIME => thread::yield_now(),
                _ => thread::park(),
            }
        }
        lock(&self.state)
    }

    fn give_up(&self, state: &mut State) {
        state.holder.take_if(|holder| *holder == ME.get());
        self.pass(state);
    }

    /// Hands the turn on, unless the earliest thread is still computing.
    fn pass(&self, state: &mut State) {
        if state.holder.is_some() {
            return;
        }
        self.holder.store(NOBODY, Relaxed);
        let last_call = state.stop_at.map_or(u64::MAX, |stop_at| stop_at + 1);
        let due = |actor: &Actor| actor.bound.min(last_call);
        let live =
            state.actors.iter_mut().enumerate().filter(|(_, one)| one.doing != Doing::Retired);
        let Some((index, next)) = live.min_by_key(|(_, actor)| (due(actor), actor.lot)) else {
            return;
        };
        match next.doing {
            Doing::Waiting if due(next) < u64::MAX => next.time = next.time.max(due(next)),
            Doing::Acting => {}
            _ => return,
        }
        next.doing = Doing::Acting;
        self.holder.store(index, Release);
        next.thread.iter().filter(|_| index != ME.get()).for_each(Thread::unpark);
        state.holder = Some(index);
    }
}

impl State {
    fn me(&mut self) -> &mut Actor {
        &mut self.actors[ME.get()]
    }

    fn add(&mut self, rank: u32, time: u64, is_shaken: bool, is_serial: bool) -> ActorId {
        let index = self.actors.iter().position(|actor| actor.doing == Doing::Retired);
        let index = index.unwrap_or(self.actors.len());
        let mut draw = |most| if is_shaken { self.chance.u64(..=most) } else { 0 };
        let time = time + draw(MOST_SKEW_NANOS);
        let actor = Actor {
            rank,
            doing: Doing::Computing,
            time,
            fuel: 0,
            pauses: 0,
            bound: time,
            depth: 0,
            pace: PACE_UNIT + draw(2 * PACE_UNIT),
            lot: draw(u32::MAX.into()) << 32 | index as u64,
            is_serial,
            is_halted: false,
            thread: None,
        };
        match self.actors.get_mut(index) {
            Some(slot) => *slot = actor,
            None => self.actors.push(actor),
        }
        ActorId(index)
    }
}
