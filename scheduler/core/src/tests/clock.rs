//! A wall clock that is set.

use std::time::Duration;

use wasq_task::Verdict;

use super::harness::*;
use crate::*;

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Runs `test` with a clock that is set a year forward, and with one that is set a year back.
fn both_ways(test: impl Fn(&dyn Fn(&mut Harness))) {
    for to in [|now: Timestamp| now + YEAR, |now: Timestamp| now - YEAR] {
        test(&|h| {
            let from = h.now;
            h.now = to(from);
            h.handle(Event::ClockSet { from }).unwrap();
        });
    }
}

#[test]
fn run_times_use_and_ages_are_as_they_were_also_after_a_restart() {
    both_ways(|set_clock| {
        let mut h = Harness::new(&[2]);
        let [running, suspended] = [(); 2].map(|()| h.submit(cores(1)));
        let earlier = h.submit(cores(2));
        h.wait_until(at(3));
        h.control_as("root", suspended, Control::Suspend).unwrap();
        h.wait_until(at(5));
        let look = |h: &Harness| {
            let elapsed = [running, suspended].map(|job| h.status(job).elapsed);
            (elapsed, h.status(earlier).priority, h.state.usage(h.now))
        };
        let before = look(&h);
        assert_eq!(before.0, [minutes(5), minutes(3)]);
        set_clock(&mut h);
        assert_eq!(look(&h), before);
        h.restart_and_rejoin();
        assert_eq!(look(&h), before);

        let later = h.submit(cores(2));
        h.control_as("root", suspended, Control::Resume).unwrap();
        [running, suspended].into_iter().for_each(|job| h.finish(job));
        assert!(h.is_running(earlier) && !h.is_running(later));
    });
}

#[test]
fn a_node_that_is_away_has_the_rest_of_its_time_to_return() {
    both_ways(|set_clock| {
        let (mut h, agent) = (Harness::new(&[]), AgentId(1));
        h.attach(agent, pc(agent, 1), &[]);
        let job = h.submit(cores(1));
        h.handle(Event::AgentLeft { agent }).unwrap();
        let half = h.state.policy().lost_after / 2;
        h.wait_until(h.now + half);
        set_clock(&mut h);
        assert!(h.is_running(job));
        h.wait_until(h.now + half);
        assert_eq!(h.outcome(job).verdict, Verdict::NodeLost);
    });
}

#[test]
fn a_node_lives_as_long_as_it_said() {
    both_ways(|set_clock| {
        let (mut h, agent) = (Harness::new(&[]), AgentId(1));
        let mut node = pc(agent, 1);
        node.traits.lifetime = Lifetime::Until(at(600));
        h.attach(agent, node, &[]);
        set_clock(&mut h);
        let lifetime = h.state.node_records()[0].offer.traits.lifetime;
        assert_eq!(lifetime, Lifetime::Until(h.now + minutes(600)));
        let job = h.submit(cores(1));
        assert!(h.is_running(job));
    });
}
