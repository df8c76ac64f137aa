//! Start times, advance reservations and the site's reservations.

use wasq_task::Verdict;

use super::harness::*;
use crate::*;

fn booked(count: u32, minute: u64) -> JobRequest {
    JobRequest { start: Start::At(at(minute)), ..cores(count) }
}

#[test]
fn a_job_waits_for_its_start_time_and_blocks_nobody() {
    let mut h = Harness::new(&[1]);
    let timed = h.submit(JobRequest { start: Start::NotBefore(at(10)), ..cores(1) });
    let other = h.submit(cores(1));
    assert_eq!(h.reason(timed), WaitReason::StartTime);
    h.finish(other);
    h.restart_and_rejoin();
    h.wait_until(at(10));
    assert!(h.is_running(timed));
}

#[test]
fn an_advance_reservation_is_kept_free_through_a_restart_and_starts_on_time() {
    let mut h = Harness::new(&[2]);
    let id = h.submit(booked(2, 30));
    h.restart_and_rejoin();
    let [long, short] = [31, 30].map(|time| h.submit(cores(1).time(time)));
    assert_eq!(h.reason(long), WaitReason::Reservation { name: "job 1".into() });
    assert_eq!([id, long].map(|job| h.expected(job)), [Some(30), Some(90)]);
    h.finish_at(20, short);
    h.wait_until(at(30));
    assert_eq!(h.status(id).started_at, Some(at(30)));
}

#[test]
fn a_reservation_for_now_starts_now_and_kills_what_gives_way() {
    let mut h = Harness::with(policy([queue("best", -1, Preemption::Kill)], |_| {}), nodes(&[2]));
    assert!(h.refusal(booked(1, 9).to("best")).ends_with("so they reserve nothing"));
    let victim = h.submit(cores(1).to("best"));
    let [first, second] = [(); 2].map(|()| h.submit(booked(1, 0)));
    h.obey(victim);
    assert!(h.is_running(first) && h.is_running(second));
}

#[test]
fn a_reserved_node_that_has_grown_is_still_taken_whole() {
    let mut h = Harness::new(&[2]);
    let id = h.submit(JobRequest { start: Start::At(at(10)), ..shaped(Shape::whole_nodes(1)) });
    h.offers = nodes(&[4]);
    h.reload(Policy::default());
    h.wait_until(at(10));
    assert_eq!(h.place(id), "n1:0-3");
}

#[test]
fn reservations_back_to_back_both_start_though_the_first_is_a_little_late() {
    let mut h = Harness::new(&[1]);
    let [first, second] = [10, 70].map(|minute| h.submit(booked(1, minute)));
    h.now = at(10) + std::time::Duration::from_secs(2);
    h.handle(Event::Tick).unwrap();
    h.finish_at(71, first);
    assert!(h.is_running(second));
}

#[test]
fn a_reservation_that_cannot_be_promised_is_refused_and_a_missed_one_ends() {
    let mut h = Harness::new(&[2]);
    h.submit(cores(1));
    assert!(
        h.refusal(booked(2, 30))
            .starts_with("the cores cannot be promised for that time, but can for 30m")
    );
    let id = h.submit(booked(1, 30));
    assert!(h.refusal(booked(2, 80)).contains("cannot be promised"));
    h.control(id, Control::Hold).unwrap();
    h.wait_until(at(90));
    assert_eq!(h.outcome(id).verdict, Verdict::Cancelled);
    assert_eq!(h.refusal(booked(1, 80)), "the time of the reservation has passed");
}

#[test]
fn the_sites_reservation_runs_only_its_own_jobs_and_only_in_its_time() {
    let (nodes_held, access) = (named(&["n1"]), Access::default());
    let class = Reservation {
        name: "class".into(),
        nodes: nodes_held,
        access,
        start: at(30),
        end: at(150),
    };
    let mut h = Harness::with(policy([], |policy| policy.reservations.push(class)), nodes(&[2]));
    let inside = |time| JobRequest { reservation: Some("class".into()), ..cores(2).time(time) };
    let [pupil, too_late] = [60, 100].map(|time| h.submit(inside(time)));
    let [outsider, short] = [60, 30].map(|time| h.submit(cores(2).time(time)));
    h.finish(short);
    for job in [pupil, outsider] {
        assert_eq!(h.reason(job), WaitReason::Reservation { name: "class".into() });
    }
    assert_eq!([pupil, outsider].map(|job| h.expected(job)), [Some(30), Some(150)]);
    h.finish_at(90, pupil);
    assert!(matches!(h.reason(too_late), WaitReason::Impossible { .. }) && !h.is_running(outsider));
    h.wait_until(at(150));
    assert!(h.is_running(outsider));
}

#[test]
fn only_an_administrators_reservation_delays_a_promised_job() {
    let mut h = Harness::new(&[2]);
    let [_, wide] = [1, 2].map(|count| h.submit(cores(count)));
    assert!(
        h.refusal(booked(1, 1)).contains("cannot be promised for that time, but can for 1h59m")
    );
    let in_the_gap = h.submit(booked(1, 1).time(9));
    h.finish_at(10, in_the_gap);
    assert_eq!(h.expected(wide), Some(60));
    h.submit_as("root", booked(1, 11));
    assert_eq!(h.expected(wide), Some(71));
}

#[test]
fn a_reservation_that_was_held_past_its_time_delays_no_promised_job() {
    let mut h = Harness::new(&[2]);
    let [_, wide] = [1, 2].map(|count| h.submit(cores(count)));
    let held = h.submit(JobRequest { held: true, ..booked(1, 1).time(50) });
    h.wait_until(at(40));
    h.control(held, Control::Release).unwrap();
    assert_eq!((h.is_running(held), h.expected(wide)), (false, Some(60)));
}
