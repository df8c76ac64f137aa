//! The network of a reproducible run, in which a packet takes modelled time to arrive.
//!
//! Each rank has one link, which sends a byte in a nanosecond and one message at a time. A packet
//! arrives a latency after it has left, and no earlier than those that were sent to that rank before it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::Pace;
use crate::sync::lock;

const LATENCY_NANOS: u64 = 5000;
/// With a seed, a packet is up to this much later.
const MOST_DELAY_NANOS: u64 = 4 * LATENCY_NANOS;
/// What a test or probe that finds nothing takes, so that a loop of them is soon over.
const MISS_NANOS: u64 = 1000;

pub(crate) struct Network {
    pub pace: Arc<dyn Pace>,
    links: Mutex<Box<[Link]>>,
}

#[derive(Clone, Default)]
struct Link {
    busy_until: u64,
    /// When each packet in the rank's inbox arrives.
    arrivals: VecDeque<u64>,
}

impl Network {
    pub fn new(pace: Arc<dyn Pace>, ranks: usize) -> Self {
        Self { pace, links: Mutex::new(vec![Link::default(); ranks].into()) }
    }

    /// A packet with `bytes` of data has been put in the inbox of `to`.
    pub fn sent(&self, from: u16, to: u16, bytes: usize) {
        let left = if bytes == 0 { self.pace.now() } else { self.occupy(from, bytes) };
        let flight =
            if from == to { 0 } else { LATENCY_NANOS + self.pace.jitter(MOST_DELAY_NANOS) };
        lock(&self.links)[usize::from(to)].arrivals.push_back(left + flight);
        self.pace.wake(to);
    }

    /// The caller copies `bytes` over the link of `rank`, and waits for that.
    pub fn copied(&self, rank: u16, bytes: usize) {
        self.pace.spend(self.occupy(rank, bytes) - self.pace.now());
    }

    /// The same through a window, which is asked and answers.
    pub fn reached(&self, rank: u16, bytes: usize) {
        self.pace.spend(2 * LATENCY_NANOS);
        self.copied(rank, bytes);
    }

    pub fn missed(&self) {
        self.pace.spend(MISS_NANOS);
    }

    /// Lets time pass until the next packet for `rank` has arrived. `false` if none is on its way.
    ///
    /// Nothing can overtake that packet, so the rank keeps its turn. To ask for another it would have
    /// to wait until the sender's next call, and the two would never compute side by side.
    pub fn await_arrival(&self, rank: u16) -> bool {
        let arrival = lock(&self.links)[usize::from(rank)].arrivals.front().copied();
        arrival.map(|time| self.pace.spend(time.saturating_sub(self.pace.now()))).is_some()
    }

    /// Whether a packet for `rank` has arrived, which must then be read.
    pub fn take_arrival(&self, rank: u16) -> bool {
        let now = self.pace.now();
        lock(&self.links)[usize::from(rank)].arrivals.pop_front_if(|time| *time <= now).is_some()
    }

    fn occupy(&self, rank: u16, bytes: usize) -> u64 {
        let now = self.pace.now();
        let link = &mut lock(&self.links)[usize::from(rank)];
        link.busy_until = link.busy_until.max(now) + bytes as u64;
        link.busy_until
    }
}
