//! The shapes of communication that collectives are built from: trees, rings and doubling.
//!
//! A tree sends the fewest messages, which is what counts when ranks take turns on the processors.
//! Doubling takes the fewest rounds. A ring moves the fewest bytes.

use super::Plan;
use crate::datatype::Buffer;

/// From this many bytes for each rank on, an allgather or an allreduce goes round a ring.
pub(super) const RING_BLOCK_BYTES: usize = 16 << 10;

/// The powers of two below `limit`.
pub(super) fn powers(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().trailing_zeros()).map(|bit| 1 << bit)
}

/// A place in a binomial tree whose root is 0: its parent, and its children, nearest first.
pub(super) fn tree(
    place: usize,
    size: usize,
) -> (Option<usize>, impl DoubleEndedIterator<Item = usize>) {
    let reach = if place == 0 { size } else { 1 << place.trailing_zeros() };
    (place.checked_sub(reach), powers(reach.min(size - place)).map(move |step| place + step))
}

impl Plan {
    /// Down a binomial tree, over all members.
    pub fn broadcast(&mut self, buffer: &Buffer, root: usize) {
        if let Some(teams) = self.teams() {
            return teams.broadcast(self, buffer, root);
        }
        let (me, size) = self.seat();
        let (parent, children) = tree((me + size - root) % size, size);
        if let Some(parent) = parent {
            self.receive((parent + root) % size, buffer);
            self.wait();
        }
        children.rev().for_each(|child| self.send((child + root) % size, buffer));
    }

    pub(super) fn barrier(&mut self) {
        let ((me, size), nothing) = (self.seat(), Buffer::empty());
        self.synchronizes = true;
        if let Some(teams) = self.teams() {
            return teams.barrier(self);
        }
        if self.comm.is_crowded && size > 2 {
            // Each rank but the first sleeps only once.
            let others = if me == 0 { 1..size } else { 0..1 };
            others.clone().for_each(|other| self.receive(other, &nothing));
            if me == 0 {
                self.wait();
            }
            return others.for_each(|other| self.send(other, &nothing));
        }
        for distance in powers(size) {
            self.send((me + distance) % size, &nothing);
            self.receive((me + size - distance) % size, &nothing);
            self.wait();
        }
    }

    /// Each member has its own block, which is large, and ends with all of them.
    pub(super) fn gather_round_a_ring(&mut self, blocks: &[Buffer]) {
        match self.teams().map(|teams| teams.ring()) {
            Some(ring) => {
                let block = |place: usize| blocks[ring[place]].clone();
                self.among(&ring, |plan| plan.pass_round(plan.seat().0, block));
            }
            None => self.pass_round(self.comm.me(), |member| blocks[member].clone()),
        }
    }

    /// Each member has the block at `held` and ends with all of them.
    pub(super) fn pass_round(&mut self, held: usize, block: impl Fn(usize) -> Buffer) {
        let (me, size) = self.seat();
        for step in 0..size - 1 {
            self.send((me + 1) % size, &block((held + size - step) % size));
            self.receive((me + size - 1) % size, &block((held + size - step - 1) % size));
            self.wait();
        }
    }

    /// Each member has its own `items` of `whole`, which is small, and ends with all of it.
    pub(super) fn gather_everywhere(&mut self, whole: &Buffer, items: usize) {
        let (me, size) = self.seat();
        let blocks = |first: usize, count: usize| whole.items(first * items, count * items);
        self.synchronizes = true;
        let teams = self.teams();
        if size.is_power_of_two() && teams.is_none() && !(self.comm.is_crowded && size > 2) {
            for width in powers(size) {
                let mine = me - me % width;
                self.send(me ^ width, &blocks(mine, width));
                self.receive(me ^ width, &blocks(mine ^ width, width));
                self.wait();
            }
            return;
        }
        match teams {
            Some(teams) => teams.gather(self, blocks),
            None if me == 0 => (1..size).for_each(|other| self.receive(other, &blocks(other, 1))),
            None => self.send(0, &blocks(me, 1)),
        }
        self.wait();
        self.broadcast(whole, 0);
    }

    /// Sends each peer its block and receives one from each, all at once. Its own is left alone.
    pub(super) fn trade<'a>(&mut self, sent: impl Fn(usize) -> &'a Buffer, received: &[Buffer]) {
        let (me, peers) = (self.comm.me(), self.comm.peers());
        // Each starts with another peer, so that they do not all turn to the same one.
        let turns = (0..peers.len()).map(|turn| (me + turn) % peers.len());
        let others = turns.filter(|rank| peers.start + rank != me);
        others.clone().for_each(|rank| self.send(peers.start + rank, sent(rank)));
        others.rev().for_each(|rank| self.receive(peers.start + rank, &received[rank]));
        self.synchronizes = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_gives_each_place_but_the_root_one_parent() {
        for size in 1..70 {
            let mut parents = vec![None; size];
            for place in 0..size {
                for child in tree(place, size).1 {
                    assert_eq!(parents[child].replace(place), None);
                }
            }
            let said: Vec<_> = (0..size).map(|place| tree(place, size).0).collect();
            assert_eq!(said, parents);
            assert_eq!(parents.iter().flatten().count(), size - 1);
        }
    }
}
