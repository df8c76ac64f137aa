//! The short cuts that keep the cost of a start apart from the number of nodes.

use fastrand::Rng;
use wasq_task::Outcome;

use super::harness::*;
use crate::board::View;
use crate::fit::{Spot, Taste};
use crate::*;

#[test]
fn a_start_looks_at_as_many_nodes_among_hundreds_as_among_a_few() {
    let looks = |count: u32| {
        let mut h = Harness::new(&vec![1; count as usize]);
        let first = h.submit(cores(1).time(5));
        let when_idle = h.state.board.work.get();
        h.submit(cores(count - 1));
        (0..3).for_each(|_| _ = h.submit(cores(1).time(5)));
        // Not through the harness, whose audit looks at every node.
        let (lease, outcome) = (h.lease(first).id, Outcome::exited(0));
        let ended = vec![TaskEnd { task: 0, started_at: at(0), ended_at: at(1), outcome }];
        let report = LeaseReport { lease, ended, returned_from: 1 };
        h.state.handle(Event::Report { agent: AGENT, report }, at(1)).unwrap();
        assert_eq!((h.state.leases.len(), h.state.promises.len()), (2, 1));
        [when_idle, h.state.board.work.get()]
    };
    assert_eq!(looks(400), looks(20));
}

#[test]
fn the_shortlist_gives_the_place_that_a_look_at_every_node_gives() {
    let (mut random, mut compared, mut with_promises) = (Rng::with_seed(7), 0, 0);
    let mut offers = nodes(&(0..40).map(|_| random.u32(2..9)).collect::<Vec<_>>());
    offers.iter_mut().step_by(5).for_each(|offer| offer.add_gpus(2, "t4"));
    offers[3].traits.lifetime = Lifetime::Until(at(50));
    let mut h = Harness::with(policy([], |policy| policy.backfill.depth = 4), offers);
    for round in 0..150 {
        let count = random.u32(1..5);
        let request = match random.u8(..5) {
            0 => shaped(Shape::whole_nodes(1)),
            1 => cores(count).gib(random.u64(1..9)),
            2 => cores(count).group(|group| group.devices.push(gpus(1, Per::Node))),
            _ => cores(count),
        };
        let request = request.time(random.u64(1..90));
        let (job, _) = h.state.admitted(&user("ada"), request.clone(), h.now).unwrap();
        let (ask, board) = (h.state.ask_of_draft(&job).0, &h.state.board);
        let view = View { level: 0, ..ask.view(h.now, h.now, ask.walltime) };
        let choice = &ask.needs.choices[0];
        if let Some(quick) = board.place_on_one_node(&ask, choice, &view) {
            let likes = |spot: &Spot| board.plan.promised_cores(spot.node);
            let (all, taste) = (board.spots(0..40, &view), Taste { likes: &likes, ..Taste::NONE });
            assert_eq!(Some(&quick), board.fit(&ask, choice, &all, &view, taste).as_ref());
            compared += 1;
            with_promises += u32::from(board.plan.nodes().contains(quick.parts[0].node));
        }
        h.submit(if round == 10 { shaped(Shape::whole_nodes(36)).time(5) } else { request });
        let running: Vec<_> = h.state.leases.values().map(|lease| lease.job).collect();
        if running.len() > 15 {
            h.finish(running[random.usize(..running.len())]);
        }
    }
    assert!(compared > 50 && with_promises > 5, "{compared} {with_promises}");
}
