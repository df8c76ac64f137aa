//! Which nodes a group gets, and how many chunks on each.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::demand::Need;
use super::{Spot, Taste};
use crate::board::Node;
use crate::cores::Bits;

/// Places among the spots, each with its number of chunks.
type Chosen = SmallVec<[(usize, u32); 4]>;

/// A node that can take some chunks.
#[derive(Clone, Copy)]
struct Offer {
    place: usize,
    domain: usize,
    capacity: u32,
    /// The chunks that its liked cores would take.
    liked: u32,
    /// Those that would not be liked, if it took all that it can.
    disliked_cores: u32,
    required: bool,
    free_devices: u32,
    free_cores: u32,
}

impl Offer {
    /// The least is taken first. Nodes with free devices are kept for the jobs that need them.
    fn snugness(&self) -> (u32, u32, u32, usize) {
        (self.disliked_cores, self.free_devices, self.free_cores, self.place)
    }
}

pub(super) fn nodes(
    need: &Need,
    nodes: &[Node],
    spots: &[Spot],
    required: &Bits,
    taste: Taste<'_>,
) -> Option<Chosen> {
    let offer = |(place, spot): (usize, &Spot)| {
        let node = need.nodes.contains(spot.node).then(|| &nodes[spot.node as usize])?;
        let capacity = Some(need.capacity(node, &spot.room)).filter(|&chunks| chunks > 0)?;
        let (mut liked, mut disliked_cores) = (0, 0);
        if taste.picks_nodes {
            let cores = (taste.likes)(spot).count();
            disliked_cores = need.cores_on(node, capacity).saturating_sub(cores);
            let partly = if need.exclusive { 0 } else { cores / need.chunk_size(node) };
            liked = if disliked_cores == 0 { capacity } else { partly };
        }
        Some(Offer {
            place,
            domain: need.domain_of(spot.node),
            capacity,
            liked,
            disliked_cores,
            required: required.contains(spot.node),
            free_devices: if taste.spares_devices { spot.room.devices.count() } else { 0 },
            free_cores: spot.room.cores.count(),
        })
    };
    let mut offers: SmallVec<[Offer; 4]> = spots.iter().enumerate().filter_map(offer).collect();
    if need.domains.is_empty() {
        return within_domain(need, &mut offers, need.chunks[0], taste);
    }

    offers.sort_unstable_by_key(|offer| offer.domain);
    let mut domains = Vec::new();
    for offers in offers.chunk_by_mut(|one, other| one.domain == other.domain) {
        let required = offers.iter().filter(|offer| offer.required).count();
        let spare: u64 = offers.iter().map(|offer| u64::from(offer.capacity)).sum();
        if let Some(chosen) = within_domain(need, offers, need.chunks[offers[0].domain], taste) {
            domains.push(((Reverse(required), chosen.len(), spare), chosen));
        }
    }
    domains.sort_by_key(|(order, _)| *order);
    let taken = domains.get(..need.repeat as usize)?;
    Some(taken.iter().flat_map(|(_, chosen)| chosen.iter().copied()).collect())
}

fn within_domain(
    need: &Need,
    offers: &mut [Offer],
    total: u32,
    taste: Taste<'_>,
) -> Option<Chosen> {
    let capacity: u64 = offers.iter().map(|offer| u64::from(offer.capacity)).sum();
    if total == 0 || capacity < total.into() || need.least_nodes > total {
        return None;
    }
    if need.least_each == need.most_each {
        return alike(need, offers, total / need.most_each);
    }
    let is_bound = need.least_nodes > 1 || offers.iter().any(|offer| offer.required);
    if !is_bound && taste.picks_nodes {
        let chosen = liked_first(offers, total);
        if chosen.len() <= need.most_nodes as usize {
            return Some(chosen);
        }
    }
    let single = offers.iter().filter(|offer| !is_bound && offer.capacity >= total);
    match single.min_by_key(|offer| offer.snugness()) {
        Some(offer) => Some(std::iter::once((offer.place, total)).collect()),
        None => fewest(need, offers, total, is_bound),
    }
}

/// `count` nodes that each get the same.
fn alike(need: &Need, offers: &mut [Offer], count: u32) -> Option<Chosen> {
    if !(need.least_nodes..=need.most_nodes).contains(&count) {
        return None;
    }
    let last = count as usize - 1;
    offers.select_nth_unstable_by_key(last, |offer| (!offer.required, offer.snugness()));
    Some(offers[..=last].iter().map(|offer| (offer.place, need.most_each)).collect())
}

/// As many chunks as can be on liked cores, and the rest on the same nodes if possible.
fn liked_first(offers: &mut [Offer], total: u32) -> Chosen {
    offers.sort_unstable_by_key(|o| (Reverse(o.liked), Reverse(o.capacity), o.snugness()));
    let mut chosen: Chosen = offers.iter().map(|offer| (offer.place, 0)).collect();
    let mut missing = total;
    for bound in [|offer: &Offer| offer.liked, |offer: &Offer| offer.capacity] {
        for (offer, (_, chunks)) in offers.iter().zip(&mut chosen) {
            let more = missing.min(bound(offer) - *chunks);
            *chunks += more;
            missing -= more;
        }
    }
    chosen.retain(|(_, chunks)| *chunks > 0);
    chosen
}

/// The roomiest nodes until the rest is in reach, and then the snuggest that take it.
fn fewest(need: &Need, offers: &mut [Offer], total: u32, evenly: bool) -> Option<Chosen> {
    offers.sort_unstable_by_key(|o| (!o.required, Reverse(o.capacity), o.snugness()));
    let most = need.most_nodes.min(total) as usize;
    let mut taken = offers.iter().take_while(|offer| offer.required).count().min(most);
    let held = |missing: u32, offer: &Offer| missing.saturating_sub(offer.capacity);
    let mut missing = offers[..taken].iter().fold(total, held);
    while missing > 0 || taken < need.least_nodes as usize {
        let rest = offers.get_mut(taken..).filter(|rest| !rest.is_empty() && taken < most)?;
        let to_come = need.least_nodes.saturating_sub(u32::try_from(taken).ok()?).max(1);
        let enough = rest.iter().take_while(|offer| offer.capacity >= missing.div_ceil(to_come));
        if let Some((best, _)) = enough.enumerate().min_by_key(|(_, offer)| offer.snugness()) {
            rest[..=best].rotate_right(1);
        }
        missing = held(missing, &rest[0]);
        taken += 1;
    }

    let offers = &mut offers[..taken];
    if evenly {
        offers.sort_unstable_by_key(|offer| (offer.capacity, offer.place));
    }
    let (mut left, mut nodes_left) = (total, u32::try_from(taken).ok()?);
    let share = |offer: &Offer| {
        let chunks = offer.capacity.min(if evenly { left.div_ceil(nodes_left) } else { left });
        (left, nodes_left) = (left - chunks, nodes_left - 1);
        (offer.place, chunks)
    };
    Some(offers.iter().map(share).collect())
}
