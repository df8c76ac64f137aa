//! One node, and when what runs on it will have ended.

use std::ops::Range;
use std::sync::Arc;

use wasq_task::{Properties, Topology};

use super::View;
use crate::cores::Bits;
use crate::fit::Room;
use crate::{
    CoreSet, Devices, JobId, LeaseId, NodeOffer, NodeRecord, NodeSet, Preemption, Timestamp,
};

const MIB: u64 = 1 << 20;

/// What a lease does with its cores. It keeps its memory and devices in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Running,
    /// It is suspended, and only jobs that could suspend it may take them.
    Resuming,
    /// It is suspended, and anyone may.
    Parked,
}

/// What a lease has on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub lease: LeaseId,
    pub job: JobId,
    pub end: Timestamp,
    pub room: Room,
    pub claim: Claim,
    /// The lowest level that it gives way to, and how.
    pub yields: Option<(u8, Preemption)>,
    pub stopping: bool,
}

impl Hold {
    pub fn yields_to(&self, level: u8) -> Preemption {
        self.yields.filter(|(least, _)| level >= *least).map_or(Preemption::Never, |(_, how)| how)
    }
}

/// A node that has come back smaller may hold more than it offers, until those leases end.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub record: Arc<NodeRecord>,
    pub properties: Arc<Properties>,
    pub up: bool,
    /// When its jobs must have ended.
    pub until: Timestamp,
    /// Its free devices and cores, as the cluster has filed them.
    pub(super) snugness: (u32, u32),
    pub layout: Topology,
    pub cores: u32,
    pub whole: Room,
    /// Its memory divided by its cores, in whole MiB.
    pub memory_per_core: u64,
    /// In order of their ends.
    pub holds: Vec<Hold>,
    /// The site's reservations that it is in, by number.
    pub reserved: Vec<(Range<Timestamp>, usize)>,
    /// For each level, what is free from each time on, latest first. The last is the present.
    slots: Vec<Vec<(Timestamp, Room)>>,
}

impl Node {
    pub fn new(record: Arc<NodeRecord>, up: bool, levels: u8) -> Self {
        let offer = &record.offer;
        let layout = offer.topology;
        let cores = layout.cores().min(NodeOffer::MAX_CORES);
        let devices = Bits::span(0..offer.device_rows().last().map_or(0, |(_, _, row)| row.end));
        let whole = Room { cores: CoreSet::span(0..cores), memory: offer.memory_bytes, devices };
        let share = offer.memory_bytes / u64::from(cores.max(1));
        Self {
            properties: Arc::new(offer.all_properties()),
            up,
            until: offer.traits.lifetime.end(),
            snugness: (0, 0),
            layout,
            cores,
            memory_per_core: if share >= MIB { share - share % MIB } else { share },
            holds: Vec::new(),
            reserved: Vec::new(),
            slots: vec![vec![(Timestamp(0), whole.clone())]; usize::from(levels) + 1],
            whole,
            record,
        }
    }

    pub fn is_in(&self, set: &NodeSet) -> bool {
        set.names.as_ref().is_none_or(|names| names.contains(&self.record.offer.name))
            && set.filter.as_ref().is_none_or(|filter| filter.matches(&self.properties))
    }

    /// The part of `cores` in each socket.
    pub fn sockets(&self, cores: &CoreSet) -> impl Iterator<Item = CoreSet> + use<> {
        let (size, cores) = (self.layout.socket_size(), cores.clone());
        (0..self.layout.sockets).map(move |n| cores.and(&CoreSet::span(n * size..(n + 1) * size)))
    }

    /// The devices in `room` that are of the kind and model wanted.
    pub fn devices_like(&self, wanted: &Devices, room: &Room) -> Bits {
        let is_model = |model: &Option<String>| match (&wanted.model, model) {
            (Some(wanted), Some(model)) => wanted.eq_ignore_ascii_case(model),
            (wanted, _) => wanted.is_none(),
        };
        let found = (self.record.offer.device_rows()).find(|(kind, devices, _)| {
            kind.eq_ignore_ascii_case(&wanted.kind) && is_model(&devices.model)
        });
        found.map(|(_, _, row)| room.devices.and(&Bits::span(row))).unwrap_or_default()
    }

    /// What no lease holds at `at`, for jobs of `level`.
    pub fn free(&self, level: u8, at: Timestamp, now: Timestamp) -> &Room {
        let slots = &self.slots[usize::from(level)];
        let present = slots.len() - 1;
        let place = if at <= now { present } else { slots.partition_point(|(from, _)| *from > at) };
        &slots[place].1
    }

    /// The cores on which nothing runs that is not about to end.
    pub fn idle_cores(&self) -> CoreSet {
        let mut cores = self.whole.cores.clone();
        let staying =
            self.holds.iter().filter(|hold| hold.claim == Claim::Running && !hold.stopping);
        staying.for_each(|hold| cores.remove(&hold.room.cores));
        cores
    }

    /// A reservation of the site's, other than the viewer's, that has this node during `view`.
    pub fn reserved_during(&self, view: &View) -> Option<usize> {
        let mut others = self.reserved.iter().filter(|(_, which)| Some(*which) != view.reservation);
        let found = others.find(|(when, _)| when.start < view.end && view.start < when.end);
        found.map(|(_, which)| *which)
    }

    /// Works out the slots again, after the holds have changed.
    pub(super) fn lay_out(&mut self) {
        for (level, slots) in (0..).zip(&mut self.slots) {
            slots.clear();
            let mut free = self.whole.clone();
            for hold in self.holds.iter().rev() {
                let how = hold.yields_to(level);
                if how == Preemption::Kill {
                    continue;
                }
                if hold.end != Timestamp::NEVER {
                    slots.push((hold.end, free.clone()));
                }
                free.memory = free.memory.saturating_sub(hold.room.memory);
                free.devices.remove(&hold.room.devices);
                if how == Preemption::Never && hold.claim != Claim::Parked {
                    free.cores.remove(&hold.room.cores);
                }
            }
            slots.push((Timestamp(0), free));
        }
    }
}
