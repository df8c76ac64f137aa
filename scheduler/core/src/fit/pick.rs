//! Which of a node's cores and devices a group gets.

use std::cmp::Reverse;

use super::Room;
use super::demand::Need;
use crate::board::Node;
use crate::{Chunk, CoreSet, Per};

/// Takes `chunks` chunks out of `free`, which has the capacity.
pub(super) fn room(need: &Need, node: &Node, free: &Room, liked: &CoreSet, chunks: u32) -> Room {
    let mut room = Room { memory: need.memory_on(node, chunks), ..Room::default() };
    for wanted in &need.devices {
        let sets = if wanted.per == Per::Chunk { chunks } else { 1 };
        room.devices.add(&node.devices_like(wanted, free).lowest(wanted.count * sets));
    }
    let (size, threads) = (need.chunk_size(node), node.layout.threads_per_core);
    let whole = || free.cores.whole_cores(threads);
    room.cores = match need.chunk.filter(|_| !need.exclusive) {
        None => free.cores.clone(),
        Some(Chunk::Cores(_)) => close_together(node, &free.cores, liked, chunks, size),
        Some(Chunk::PhysicalCores(_)) => close_together(node, &whole(), liked, chunks, size),
        Some(Chunk::Socket(_)) => {
            let mut sockets: Vec<_> = node.sockets(&whole()).collect();
            sockets.retain(|socket| socket.count() >= size);
            sockets.sort_by_key(|socket| snugness(socket, liked, size));
            let mut cores = CoreSet::default();
            for socket in sockets.iter().take(chunks as usize) {
                cores.add(&siblings_first(socket, liked, size, threads));
            }
            cores
        }
    };
    room
}

fn snugness(socket: &CoreSet, liked: &CoreSet, wanted: u32) -> (Reverse<u32>, u32) {
    (Reverse(socket.and(liked).count().min(wanted)), socket.count())
}

/// As few sockets as will do, with no chunk across two unless it must be.
fn close_together(node: &Node, free: &CoreSet, liked: &CoreSet, chunks: u32, size: u32) -> CoreSet {
    let (mut missing, threads) = (chunks * size, node.layout.threads_per_core);
    if node.layout.sockets == 1 {
        return siblings_first(free, liked, missing, threads);
    }
    let mut sockets: Vec<_> = node.sockets(free).collect();
    let mut cores = CoreSet::default();
    while missing > 0 {
        let enough = sockets.iter().enumerate().filter(|(_, socket)| socket.count() >= missing);
        let snuggest = enough.min_by_key(|(_, socket)| snugness(socket, liked, missing));
        let roomiest = || sockets.iter().enumerate().min_by_key(|(_, one)| Reverse(one.count()));
        let Some((place, socket)) = snuggest.or_else(roomiest) else { break };
        let room = socket.count().min(missing);
        let count = if room >= size { room - room % size } else { room };
        let taken = siblings_first(socket, liked, count, threads);
        sockets[place].remove(&taken);
        cores.add(&taken);
        missing -= count;
    }
    cores
}

/// Whole physical cores, and for what is left over, threads whose siblings are in use.
fn siblings_first(free: &CoreSet, liked: &CoreSet, count: u32, threads: u32) -> CoreSet {
    let mut cores = CoreSet::default();
    let mut fill = |from: &CoreSet, up_to: u32| {
        let missing = up_to.saturating_sub(cores.count());
        if missing > 0 {
            cores.add(&from.without(&cores).lowest(missing));
        }
    };
    let liked = free.and(liked);
    if threads > 1 {
        let (whole, in_whole_cores) = (free.whole_cores(threads), count - count % threads);
        fill(&liked.whole_cores(threads), in_whole_cores);
        fill(&whole, in_whole_cores);
        fill(&liked.without(&whole), count);
        fill(&free.without(&whole), count);
    }
    fill(&liked, count);
    fill(free, count);
    cores
}
