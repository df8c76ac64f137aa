//! The cores, memory and devices that are promised to waiting jobs, as time slots on each node.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Placed;
use crate::cores::Bits;
use crate::fit::Room;
use crate::{CoreSet, JobId, Timestamp};

/// A value that changes at some times. Before the first it has its default.
#[derive(Clone, Debug, Default)]
pub(super) struct Steps<T>(pub Vec<(Timestamp, T)>);

impl<T: Clone + Default> Steps<T> {
    /// The steps that overlap `when`.
    pub fn during(&self, when: Range<Timestamp>) -> impl Iterator<Item = &(Timestamp, T)> {
        let first = self.0.partition_point(|(from, _)| *from <= when.start).saturating_sub(1);
        self.0[first..].iter().take_while(move |(from, _)| *from < when.end)
    }

    pub fn change(&mut self, when: Range<Timestamp>, change: impl Fn(&mut T)) {
        if when.start < when.end {
            let (first, after) = (self.split(when.start), self.split(when.end));
            self.0[first..after].iter_mut().for_each(|(_, value)| change(value));
        }
    }

    fn split(&mut self, at: Timestamp) -> usize {
        let place = self.0.partition_point(|(from, _)| *from < at);
        if self.0.get(place).is_none_or(|(from, _)| *from != at) {
            let before = place.checked_sub(1).map(|before| self.0[before].1.clone());
            self.0.insert(place, (at, before.unwrap_or_default()));
        }
        place
    }
}

/// No two promises hold the same core or device at the same time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    slots: Vec<Steps<Room>>,
    /// The nodes that have slots.
    written: Vec<u32>,
    /// When each promise is off each of its nodes.
    pub ends: BTreeSet<(Timestamp, u32, JobId)>,
    /// When the promises begin, in rising order.
    pub starts: Vec<Timestamp>,
    /// Nodes that a job waits for, where none may pass it.
    pub barred: Bits,
}

impl Plan {
    pub fn clear(&mut self) {
        self.written.drain(..).for_each(|node| self.slots[node as usize].0.clear());
        while self.ends.pop_last().is_some() {}
        self.starts.clear();
        self.barred = Bits::default();
    }

    pub fn add(&mut self, job: JobId, placed: &Placed) {
        for part in &placed.parts {
            let node = part.node as usize;
            if self.slots.len() <= node {
                self.slots.resize_with(node + 1, Steps::default);
            }
            if self.slots[node].0.is_empty() {
                self.written.push(part.node);
            }
            self.slots[node].change(placed.start..placed.end, |taken| taken.add(&part.room));
            self.ends.insert((placed.end, part.node, job));
        }
        self.starts.insert(self.starts.partition_point(|&at| at < placed.start), placed.start);
    }

    pub fn remove(&mut self, job: JobId, placed: &Placed) {
        for part in &placed.parts {
            let slots = &mut self.slots[part.node as usize];
            slots.change(placed.start..placed.end, |taken| taken.remove(&part.room));
            self.ends.remove(&(placed.end, part.node, job));
        }
        self.starts.remove(self.starts.partition_point(|&at| at < placed.start));
    }

    pub fn during(
        &self,
        node: u32,
        start: Timestamp,
        end: Timestamp,
    ) -> impl Iterator<Item = &(Timestamp, Room)> {
        self.slots.get(node as usize).into_iter().flat_map(move |slots| slots.during(start..end))
    }

    /// The cores of `node` that are promised for any time.
    pub fn promised_cores(&self, node: u32) -> CoreSet {
        let mut cores = CoreSet::default();
        let slots = self.during(node, Timestamp(0), Timestamp::NEVER);
        slots.for_each(|(_, taken)| cores.add(&taken.cores));
        cores
    }

    /// The nodes on which something is promised, and perhaps some where it was.
    pub fn nodes(&self) -> Bits {
        self.written.iter().copied().collect()
    }

    pub fn touches(&self, nodes: &Bits) -> bool {
        self.ends.iter().any(|&(_, node, _)| nodes.contains(node))
    }
}
