//! Gives each rank its host and its cores there, as Open MPI would: first places, then numbers.

use std::collections::BTreeMap;

use super::hosts::Host;
use super::policy::{By, Level, Order, Policy};

/// More ranks than this are a slip of the keyboard.
pub const MOST_RANKS: u32 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    /// Its index among the hosts.
    pub host: usize,
    /// At least one.
    pub cores: Vec<u32>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MapError {
    #[error("{ranks} ranks are more than the {MOST_RANKS} that mpirun starts")]
    TooMany { ranks: u64 },
    #[error("{ranks} ranks are asked for, and {each} on each {level} make only {most}")]
    PatternIsFull { ranks: u32, each: u32, level: Level, most: usize },
    #[error("{ranks} ranks are asked for, and the hosts have room for {most}")]
    NoRoom { ranks: u32, most: usize },
    #[error("each rank is to have {cores} cores, and no host has that many for this job")]
    TooFewCores { cores: u32 },
}

/// The place of each rank, by its number.
pub fn map(hosts: &[Host], policy: &Policy) -> Result<Vec<Seat>, MapError> {
    let cores_each = policy.cores_each.unwrap_or(1);
    if hosts.iter().all(|host| host.cores.len() < cores_each as usize) {
        return Err(MapError::TooFewCores { cores: cores_each });
    }
    let level = match policy.map_by {
        By::Slot => Level::Node,
        By::Turns(level) | By::Span(level) | By::Each(_, level) => level,
    };
    let mut dealer = Dealer::new(hosts, level, policy);
    let room = |host: usize| match policy.map_by {
        By::Each(each, _) => u64::from(each) * dealer.parts[host].len() as u64,
        _ => dealer.slots[host].into(),
    };
    let wanted = policy.ranks.map_or_else(|| (0..hosts.len()).map(room).sum(), u64::from).max(1);
    let ranks = u32::try_from(wanted).ok().filter(|&ranks| ranks <= MOST_RANKS);
    let ranks = ranks.ok_or(MapError::TooMany { ranks: wanted })?;
    dealer.deal(policy, ranks)?;
    let mut seats = dealer.seats;
    if let Some(order) = policy.rank_by {
        renumber(&mut seats, hosts, order);
    }
    Ok(seats)
}

struct Dealer<'a> {
    hosts: &'a [Host],
    /// For each host, how many ranks its slots and cores have room for.
    slots: Vec<u32>,
    /// For each host, its parts: their cores, and how many ranks each has.
    parts: Vec<Vec<(&'a [u32], usize)>>,
    /// For each host, how many ranks it has.
    counts: Vec<u32>,
    cores_each: usize,
    seats: Vec<Seat>,
}

impl<'a> Dealer<'a> {
    fn new(hosts: &'a [Host], level: Level, policy: &Policy) -> Self {
        let slots = |host: &Host| {
            let cores = u32::try_from(host.cores.len()).unwrap_or(u32::MAX);
            policy.cores_each.map_or(host.slots, |each| host.slots.min(cores / each))
        };
        let parts = |host: &'a Host| {
            let part_of = |core| level.part_of(core, host.topology);
            host.cores.chunk_by(|&a, &b| part_of(a) == part_of(b)).map(|part| (part, 0)).collect()
        };
        Self {
            hosts,
            slots: hosts.iter().map(slots).collect(),
            parts: hosts.iter().map(parts).collect(),
            counts: vec![0; hosts.len()],
            cores_each: policy.cores_each.unwrap_or(1) as usize,
            seats: Vec::new(),
        }
    }

    fn deal(&mut self, policy: &Policy, ranks: u32) -> Result<(), MapError> {
        let strict = policy.oversubscribe == Some(false);
        let is_full = |dealer: &Self| dealer.seats.len() == ranks as usize;
        let most: Vec<u32> = (self.hosts.iter().zip(&self.slots))
            .map(|(host, &slots)| if strict { slots } else { host.max_slots.unwrap_or(u32::MAX) })
            .collect();
        if let By::Each(each, level) = policy.map_by {
            for (host, &most) in most.iter().enumerate() {
                for part in 0..self.parts[host].len() {
                    for _ in 0..each.min(ranks) {
                        if !is_full(self) && self.counts[host] < most {
                            self.seat(host, part);
                        }
                    }
                }
            }
            let full = MapError::PatternIsFull { ranks, each, level, most: self.seats.len() };
            return if is_full(self) { Ok(()) } else { Err(full) };
        }

        // First within the slots, and then evenly beyond them.
        for (bounds, is_beyond) in [(self.slots.clone(), false), (most, true)] {
            let mut dealt = None;
            while dealt != Some(self.seats.len()) {
                dealt = Some(self.seats.len());
                for (host, &bound) in bounds.iter().enumerate() {
                    let turn = match policy.map_by {
                        By::Span(_) => self.parts[host].len(),
                        By::Turns(Level::Node) => 1,
                        _ if is_beyond => 1,
                        _ => usize::MAX,
                    };
                    let room = bound.saturating_sub(self.counts[host]) as usize;
                    for _ in 0..turn.min(room).min(ranks as usize - self.seats.len()) {
                        self.seat(host, self.counts[host] as usize % self.parts[host].len());
                    }
                }
            }
        }
        if !matches!(policy.map_by, By::Span(_) | By::Turns(Level::Node)) {
            self.seats.sort_by_key(|seat| seat.host);
        }
        if is_full(self) { Ok(()) } else { Err(MapError::NoRoom { ranks, most: self.seats.len() }) }
    }

    fn seat(&mut self, host: usize, part: usize) {
        let (cores, taken) = &mut self.parts[host][part];
        let all = &self.hosts[host].cores;
        // A rank that is wider than its part takes the host's next cores.
        let (cores, turn) = if cores.len() < self.cores_each {
            (all.as_slice(), self.counts[host] as usize)
        } else {
            (*cores, *taken)
        };
        let own = cores.iter().cycle().skip(turn * self.cores_each % cores.len());
        let cores = own.take(self.cores_each.min(cores.len())).copied().collect();
        self.seats.push(Seat { host, cores });
        *taken += 1;
        self.counts[host] += 1;
    }
}

fn renumber(seats: &mut Vec<Seat>, hosts: &[Host], order: Order) {
    let level = match order {
        Order::Slot => Level::Node,
        Order::Turns(level) | Order::Span(level) | Order::Fill(level) => level,
    };
    let mut counts: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    let keyed = seats.drain(..).map(|seat| {
        let (host, part) =
            (seat.host, level.part_of(seat.cores[0], hosts[seat.host].topology) as usize);
        let round = *counts.entry((host, part)).and_modify(|count| *count += 1).or_default();
        let key = match order {
            Order::Span(_) | Order::Turns(Level::Node) => [round, host, part],
            Order::Turns(_) => [host, round, part],
            Order::Slot | Order::Fill(_) => [host, part, round],
        };
        (key, seat)
    });
    *seats = keyed.collect::<BTreeMap<_, _>>().into_values().collect();
}

#[cfg(test)]
mod tests {
    use wasq_task::Topology;

    use super::*;

    /// Hosts `a` and `b`, each with 2 sockets of 2 cores with 2 threads.
    fn hosts(slots: u32) -> Vec<Host> {
        let topology = Topology { sockets: 2, cores_per_socket: 2, threads_per_core: 2 };
        ["a", "b"].map(|name| Host { topology, ..Host::flat(name, slots, 8) }).into()
    }

    /// Each rank's host and first core.
    fn mapped(hosts: &[Host], ranks: Option<u32>, map_by: &str, rank_by: &str) -> String {
        let mut policy = Policy { ranks, ..Policy::default() };
        let rank_by =
            |policy: &mut Policy| if rank_by.is_empty() { Ok(()) } else { policy.rank_by(rank_by) };
        if let Err(error) = policy.map_by(map_by).and_then(|()| rank_by(&mut policy)) {
            return error.to_string();
        }
        let shown = |seat: &Seat| format!("{}{}", hosts[seat.host].name, seat.cores[0]);
        let all = |seats: Vec<Seat>| seats.iter().map(shown).collect::<Vec<_>>().join(" ");
        map(hosts, &policy).map_or_else(|error| error.to_string(), all)
    }

    #[test]
    fn ranks_are_dealt_and_numbered_as_asked() {
        for (slots, ranks, map_by, rank_by, expected) in [
            (2, None, "slot", "", "a0 a1 b0 b1"),
            (4, Some(5), "slot", "", "a0 a1 a2 a3 b0"),
            (4, Some(5), "node", "", "a0 b0 a1 b1 a2"),
            (4, Some(5), "node", "slot", "a0 a1 a2 b0 b1"),
            (4, Some(5), "slot", "node", "a0 b0 a1 a2 a3"),
            (8, Some(5), "core", "", "a0 a2 a4 a6 a1"),
            (4, Some(6), "SOCKET", "", "a0 a4 a1 a5 b0 b4"),
            (4, Some(6), "socket:span", "", "a0 a4 b0 b4 a1 a5"),
            (4, Some(4), "socket", "socket:fill", "a0 a1 a4 a5"),
            (8, None, "ppr:1:socket", "socket", "a0 a4 b0 b4"),
            (8, Some(3), "ppr:1:socket", "socket", "a0 a4 b0"),
            (8, Some(4), "ppr:2:socket", "", "a0 a1 a4 a5"),
            (8, Some(4), "ppr:2:socket", "socket", "a0 a4 a1 a5"),
            (8, None, "ppr:2:socket", "socket:span", "a0 a4 b0 b4 a1 a5 b1 b5"),
            (8, None, "ppr:2:node:PE=3", "", "a0 a3 b0 b3"),
            (8, None, "slot:PE=4", "", "a0 a4 b0 b4"),
            (8, None, "core:pe=4", "", "a0 a4 b0 b4"),
            (1, Some(5), "slot", "", "a0 a1 a2 b0 b1"),
        ] {
            let found = mapped(&hosts(slots), ranks, map_by, rank_by);
            assert_eq!(found, expected, "{slots} slots, {ranks:?} by {map_by} and {rank_by}");
        }
    }

    #[test]
    fn only_the_jobs_own_cores_and_sockets_count() {
        let mut hosts = hosts(2);
        (hosts[0].cores, hosts[1].cores) = (vec![5, 6], vec![3, 4]);
        assert_eq!(mapped(&hosts, None, "ppr:1:socket", ""), "a5 b3 b4");
        hosts[0].max_slots = Some(2);
        assert_eq!(mapped(&hosts, Some(6), "slot", ""), "a5 a6 b3 b4 b3 b4");
    }

    #[test]
    fn what_cannot_be_mapped_is_explained() {
        for (ranks, map_by, rank_by, said) in [
            (
                Some(5),
                "ppr:1:socket",
                "",
                "5 ranks are asked for, and 1 on each socket make only 4",
            ),
            (Some(5), "slot:NOOVERSUBSCRIBE", "", "the hosts have room for 4"),
            (None, "slot:PE=9", "", "to have 9 cores"),
            (None, "ppr:4000000000:hwthread", "", "more than the 4096"),
            (None, "ppr:1:soket", "", "'soket' is not hwthread"),
            (None, "ppr:0:node", "", "'0' is not a number"),
            (None, "socket:wide", "", "'wide' is not PE=N"),
            (None, "socket", "sockett", "'sockett' is not slot"),
        ] {
            let found = mapped(&hosts(2), ranks, map_by, rank_by);
            assert!(found.contains(said), "{found}");
        }
    }
}
