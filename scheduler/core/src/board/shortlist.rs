//! A place on one node, found without a look at every vacant one.

use super::{Ask, Board, Choice, Placed, View};
use crate::fit::{Spot, Taste};

/// With fewer vacant nodes than this, a look at each is as quick.
const WORTHWHILE: u32 = 16;

impl Board {
    /// What a fit on all that is free in `view` would give, if that is one node. The view begins now,
    /// and sees through nothing.
    ///
    /// The snuggest node wins. Promises make a node snugger than it is filed as, so those that have
    /// any are all looked at, and of the others only the first that is large enough.
    pub fn place_on_one_node(&self, ask: &Ask, choice: &Choice, view: &View) -> Option<Placed> {
        let (cluster, demand) = (&self.cluster, &choice.demand);
        if cluster.vacant.count() < WORTHWHILE || !demand.may_take_one_node() {
            return None;
        }
        let mut open = demand.nodes.and(&cluster.usable).and(&cluster.vacant);
        if !view.intrudes {
            open.remove(&self.plan.barred);
        }
        let promised = open.and(&self.plan.nodes());
        open.remove(&promised);
        let takes_it = |node: u32| {
            self.work.set(self.work.get() + 1);
            let room = self.room(node, view)?;
            demand.fits_on(&cluster.nodes[node as usize], &room).then_some(Spot { node, room })
        };
        let mut alike = cluster.by_snugness.values();
        let snuggest = alike.find_map(|nodes| nodes.and(&open).iter().find_map(takes_it));
        let mut spots: Vec<_> = promised.iter().filter_map(takes_it).chain(snuggest).collect();
        spots.sort_unstable_by_key(|spot| spot.node);
        let likes = |spot: &Spot| self.plan.promised_cores(spot.node);
        self.fit(ask, choice, &spots, view, Taste { likes: &likes, ..Taste::NONE })
    }
}
