//! With no faults and jobs ranked by arrival, nothing may make a promise later. This judges only by
//! what users are shown.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::random::{self, USERS};
use crate::tests::harness::*;
use crate::*;

#[test]
fn no_job_starts_later_than_it_was_promised() {
    let (mut promises, mut overtakers) = (0, 0);
    for seed in super::seeds(25) {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let policy = policy([], |policy| {
            policy.backfill.depth = [1, 3, u32::MAX][random.usize(..3)];
            policy.backfill.shortest_first = random.bool();
        });
        // Below the full depth, a job that suits other nodes could take a promise before an older one.
        let takes_any_shape = policy.backfill.depth == u32::MAX;
        let mut offers =
            [AGENT, AgentId(1)].map(|agent| random::offers(random, agent, true)).concat();
        if !takes_any_shape {
            let like_first =
                |one: &NodeOffer| NodeOffer { name: one.name.clone(), ..offers[0].clone() };
            offers = offers.iter().map(like_first).collect();
        }
        let mut h = Harness::with(policy, offers);
        let (mut promised, mut ends) = (BTreeMap::new(), BTreeMap::new());
        for step in 0.. {
            let arrival = (step < 120).then(|| h.now + Duration::from_secs(random.u64(..300)));
            let end = ends.first_key_value().map(|(&(end, _), _)| end);
            let Some(next) = [arrival, end, h.state.next_wake()].into_iter().flatten().min() else {
                break;
            };
            h.now = next;
            if end == Some(next) {
                h.finish(ends.pop_first().unwrap().1);
            } else if arrival == Some(next) {
                let mut resources = random::resources(random);
                // A job is out of the line while it is looked up, and gets its promise anew.
                resources.platform.cached = false;
                if !takes_any_shape {
                    (resources.filter, resources.excluded_nodes) = Default::default();
                    resources.required_nodes.clear();
                    let groups = resources.alternatives.iter_mut().flat_map(|one| &mut one.groups);
                    groups.for_each(|group| group.filter = None);
                }
                _ = h.try_submit(
                    USERS[random.usize(..3)],
                    asking(resources).time(random.u64(1..60)),
                );
            } else {
                h.handle(Event::Tick).unwrap();
            }
            for (_, order) in &h.orders {
                let Order::Start(lease) = order else { continue };
                let ran = lease.walltime / if random.bool() { 1 } else { random.u32(1..5) };
                ends.insert((h.now + ran, lease.id), lease.job);
                overtakers += usize::from(promised.keys().any(|&older| older < lease.job));
                let promise = promised.remove(&lease.job).unwrap_or(h.now);
                assert!(h.now <= promise, "job {} starts late", lease.job);
            }
            for &id in h.state.jobs.keys() {
                let estimate = h.status(id).estimate.filter(|estimate| estimate.reserved);
                let start = estimate.map(|estimate| estimate.start);
                if let Some(&before) = promised.get(&id) {
                    let limit = Timestamp::max(before, h.now).next();
                    assert!(start.is_some_and(|start| start <= limit), "job {id} is delayed");
                } else {
                    promises += usize::from(start.is_some());
                }
                promised.extend(start.map(|start| (id, start)));
            }
        }
        assert!(h.state.jobs.is_empty());
    }
    assert!(promises > 100 && overtakers > 100, "{promises} promises, {overtakers} overtakers");
}
