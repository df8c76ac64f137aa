//! Unlike machines: which take a job, until when, and those that pilots may bring.

use std::time::Duration;

use super::harness::*;
use crate::*;

fn join(h: &mut Harness, number: u32, cores: u32, change: impl FnOnce(&mut NodeOffer)) {
    let mut offer = pc(AgentId(number), cores);
    change(&mut offer);
    h.attach(AgentId(number), offer, &[]);
}

fn until(minute: u64) -> impl FnOnce(&mut NodeOffer) {
    move |offer| {
        offer.traits.lifetime = Lifetime::Until(at(minute));
        offer.properties.insert(Prospect::PROPERTY.into(), "grid".into());
    }
}

fn needing(mut request: JobRequest, change: impl FnOnce(&mut Platform)) -> JobRequest {
    change(&mut request.resources.platform);
    request
}

fn built_for(architecture: &str) -> JobRequest {
    needing(cores(1), |it| (it.native, it.architecture) = (true, Some(architecture.into())))
}

/// No nodes, and up to five pilots of four cores that give jobs 99 minutes.
fn expecting(policy: Policy) -> Harness {
    let (mut h, offer) = (Harness::with(policy, Vec::new()), pc(AGENT, 4));
    let prospect = Prospect { name: "grid".into(), offer, count: 5, lifetime: minutes(100) };
    h.handle(Event::Expect(vec![prospect])).unwrap();
    h
}

#[test]
fn a_program_goes_only_where_it_can_run_however_its_job_is_changed() {
    let mut h = Harness::new(&[]);
    join(&mut h, 1, 1, |offer| offer.traits.wasm_only = true);
    assert!(h.refusal(built_for("x86_64")).contains("queue default run only wasm"));
    join(&mut h, 2, 2, |offer| offer.traits.architecture = Some("aarch64".into()));
    assert!(h.refusal(built_for("x86_64")).contains("a program that was built for x86_64"));
    join(&mut h, 3, 3, |offer| offer.traits.architecture = Some("x86_64".into()));
    let too_wide = JobRequest { resources: cores(4).resources, ..cores(1) };
    let too_wide = needing(too_wide, |it| *it = built_for("x86_64").resources.platform);
    assert!(h.refusal(too_wide).contains("3 cores; that leaves out the nodes that run only wasm"));

    let id = h.submit(JobRequest { held: true, ..built_for("x86_64") });
    let resources = Some(cores(2).resources);
    let change = Amendment { resources, queue: Some("default".into()), ..Amendment::default() };
    h.amend("ada", id, change).unwrap();
    h.control(id, Control::Release).unwrap();
    assert_eq!(h.place(id), "pc3:0-1");
    assert_eq!(h.submit_and_place(built_for("aarch64")), "pc2:0");
    assert_eq!(h.submit_and_place(cores(1).on("arch = 'x86_64'")), "pc3:2");
}

#[test]
fn a_node_of_one_account_serves_its_waiting_jobs_and_no_others() {
    let mut h = Harness::new(&[1]);
    let [_, others, own] = ["bo", "bo", "ada"].map(|by| h.submit_as(by, cores(1)));
    join(&mut h, 1, 4, |offer| offer.traits.only_for = Some(user("ada").account.uid));
    assert!(h.is_running(own) && !h.is_running(others));
    let refusal = h.try_submit("bo", cores(2)).unwrap_err().to_string();
    assert!(refusal.contains("run only the jobs of the account that started them"), "{refusal}");
}

#[test]
fn a_job_for_one_machine_waits_for_one() {
    let mut h = Harness::new(&[3, 3]);
    let whole = |request| needing(request, |it| it.one_machine = true);
    for request in [cores(4), shaped(Shape::nodes_with(2, 1))] {
        assert!(h.refusal(whole(request)).ends_with("must fit on one node"));
    }
    let [first, _, last] = [2, 2, 2].map(|count| h.submit(whole(cores(count))));
    assert!(!h.is_running(last));
    h.finish(first);
    assert_eq!(h.place(last), "n1:0-1");
}

#[test]
fn nothing_is_started_promised_or_forecast_on_a_node_that_ends_before_it() {
    let mut h = Harness::new(&[1]);
    h.submit(cores(1).time(200));
    join(&mut h, 1, 1, until(90));
    let [long, fitting, late, short] = [91, 60, 31, 30].map(|time| h.submit(cores(1).time(time)));
    assert_eq!(h.place(fitting), "pc1:0");
    assert_eq!([long, late, short].map(|id| h.expected(id)), [200, 291, 60].map(Some));
    h.finish_at(60, fitting);
    assert_eq!(h.place(short), "pc1:0");
}

#[test]
fn a_job_that_outlasts_its_nodes_says_so_and_holds_nobody_up() {
    let mut h = Harness::new(&[]);
    join(&mut h, 1, 1, until(30));
    join(&mut h, 2, 1, until(90));
    let wide = h.submit(cores(2));
    assert_eq!(h.reason(wide), WaitReason::NodeLifetime { longest: minutes(30) });
    assert!(h.messages.concat().contains("at most 30m"), "{:?}", h.messages);
    assert_eq!(h.submit_and_place(cores(1)), "pc2:0");
    join(&mut h, 3, 2, until(60));
    assert_eq!(h.place(wide), "pc3:0-1");
}

#[test]
fn a_job_that_only_pilots_could_serve_waits_for_them_also_after_a_restart() {
    let mut h = expecting(Policy::default());
    h.restart_and_rejoin();
    assert!(h.refusal(cores(21)).contains("20 cores in all"));
    let [long, wide] = [cores(1).time(100), cores(12)].map(|request| h.submit(request));
    assert_eq!(h.reason(long), WaitReason::NodeLifetime { longest: minutes(99) });
    assert_eq!((h.reason(wide), h.state.nodes().count()), (WaitReason::NodeExpected, 0));
    assert_eq!((h.state.demand("grid", h.now), h.state.demand("other", h.now)), (3, 0));
    join(&mut h, 1, 4, until(59));
    assert_eq!(h.state.demand("grid", h.now), 3, "one that ends too soon is of no use");
    join(&mut h, 2, 4, until(99));
    join(&mut h, 3, 4, until(99));
    assert_eq!((h.reason(wide), h.state.demand("grid", h.now)), (WaitReason::NodeExpected, 1));
    join(&mut h, 4, 4, until(99));
    assert!(h.is_running(wide) && h.state.demand("grid", h.now) == 0);
}

#[test]
fn demand_counts_only_tasks_that_wait_for_room() {
    let quota = Quota { jobs: Some(5), names: vec!["bo".into()], ..Quota::default() };
    let mut h = expecting(policy([], |policy| policy.quotas.push(quota)));
    let held = h.submit(JobRequest { held: true, ..cores(8) });
    h.submit(cores(8).after([Condition::Ok(held.into())]));
    h.submit(JobRequest { start: Start::NotBefore(h.now + Duration::from_secs(5)), ..cores(8) });
    assert_eq!(h.state.demand("grid", h.now), 0);
    h.submit(array("1-100%4"));
    assert_eq!(h.state.demand("grid", h.now), 1);
    h.submit_as("bo", array("1-100"));
    assert_eq!(h.state.demand("grid", h.now), 3);
    h.submit(cores(1).gib(8));
    assert_eq!(h.state.demand("grid", h.now), 4);
    h.submit(array("1-1000000"));
    assert_eq!(h.state.demand("grid", h.now), 5);
}
