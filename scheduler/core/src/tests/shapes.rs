//! Where jobs of each shape are put, and how those that never fit are refused.

use wasq_task::Topology;

use super::harness::*;
use crate::*;

fn spread(count: u32, spread: Spread) -> JobRequest {
    shaped(Shape::Chunks { count, each: Chunk::Cores(1), spread })
}

/// One node of two sockets, each with four cores of two threads.
fn threaded() -> Harness {
    let layout = Topology { sockets: 2, cores_per_socket: 4, threads_per_core: 2 };
    Harness::with(Policy::default(), vec![NodeOffer::new("n1", layout, 64 * GIB)])
}

#[test]
fn a_job_gets_the_fewest_nodes_and_the_fullest_that_serve() {
    let mut h = Harness::new(&[8, 4, 8, 2]);
    assert_eq!(h.submit_and_place(cores(3)), "n2:0-2");
    assert_eq!(h.submit_and_place(cores(10)), "n1:0-7 n4:0-1");
    assert_eq!(h.submit_and_place(cores(1)), "n2:3");
}

#[test]
fn distinct_nodes_are_not_found_on_fewer_large_ones() {
    let mut h = Harness::new(&[8; 20]);
    h.submit(shaped(Shape::whole_nodes(10)));
    let distinct = h.submit(shaped(Shape::nodes_with(20, 2)));
    assert_eq!(h.reason(distinct), WaitReason::Cores);
    assert_eq!(h.submit_and_place(cores(8).time(30)), "n11:0-7");
    assert_eq!(
        h.refusal(shaped(Shape::nodes_with(21, 2))),
        "the job asks for 21 nodes with 2 cores each, and it may use only 20 nodes in queue default"
    );
}

#[test]
fn bounds_on_the_spread_hold() {
    let mut h = Harness::new(&[4, 4, 4]);
    let two = Spread { min_nodes: Some(2), ..Spread::default() };
    assert_eq!(h.submit_and_place(spread(3, two)), "n1:0-1 n2:0");
    let one_each = Spread { max_per_node: Some(1), ..Spread::default() };
    assert_eq!(h.submit_and_place(spread(3, one_each)), "n1:2 n2:1 n3:0");
    let together = h.submit(spread(4, Spread { max_nodes: Some(1), ..Spread::default() }));
    assert_eq!(h.reason(together), WaitReason::Cores);
}

#[test]
fn threads_stay_with_their_siblings_and_in_one_socket() {
    let mut h = threaded();
    assert_eq!(h.submit_and_place(cores(3)), "n1:0-2");
    assert_eq!(h.submit_and_place(cores(2)), "n1:4-5");
    assert_eq!(h.submit_and_place(cores(4)), "n1:8-11");
    assert_eq!(h.submit_and_place(cores(1)), "n1:3");
}

#[test]
fn sockets_and_physical_cores_are_taken_whole() {
    let chunks = |count, each| shaped(Shape::Chunks { count, each, spread: Spread::default() });
    let mut h = threaded();
    let first = h.submit(cores(1));
    assert_eq!(h.submit_and_place(chunks(1, Chunk::PhysicalCores(1))), "n1:2-3");
    let across = h.submit(chunks(2, Chunk::Socket(Some(1))));
    assert_eq!(h.place(across), "n1:4-5,8-9");
    let socket = h.submit(chunks(1, Chunk::Socket(None)));
    h.finish(first);
    assert!(!h.is_running(socket));
    h.finish(across);
    assert_eq!(h.place(socket), "n1:8-15");
}

#[test]
fn a_group_leaves_the_nodes_that_only_another_can_use() {
    let mut offers = nodes(&[4, 4]);
    offers[0].properties.insert("fast".into(), "YES".into());
    let mut h = Harness::with(Policy::default(), offers);
    let any = Group::from(Shape::whole_nodes(1));
    let fast = Group { filter: Some(Filter::has("fast")), ..Group::from(Shape::anywhere(2, 1)) };
    let both = Alternative { groups: vec![any, fast], ..Alternative::default() };
    let id = h.submit(asking(Resources { alternatives: vec![both], ..Resources::default() }));
    assert_eq!(h.place(id), "n2:0-3 n1:0-1");
    let placement = h.state.placement(&h.lease(id));
    assert_eq!(placement.allotments.iter().map(|one| one.pieces).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_shape_is_repeated_within_the_values_of_a_property() {
    let mut offers = nodes(&[2; 5]);
    for (node, switch) in offers.iter_mut().zip(["a", "b", "a", "b", "a"]) {
        node.properties.insert("switch".into(), switch.into());
    }
    let mut h = Harness::with(Policy::default(), offers);
    let under = |count, shape| {
        shaped(shape)
            .group(|group| group.within = Some(Within { property: "switch".into(), count }))
    };
    assert!(h.refusal(under(2, Shape::whole_nodes(3))).ends_with("are not grouped that way"));
    assert_eq!(h.submit_and_place(under(1, Shape::whole_nodes(2))), "n2:0-1 n4:0-1");
    let all = Shape::Nodes { count: None, each: NodePart::Whole };
    assert_eq!(h.submit_and_place(under(1, all)), "n1:0-1 n3:0-1 n5:0-1");
}

#[test]
fn named_nodes_are_taken_or_avoided() {
    let mut h = Harness::new(&[2, 4, 8]);
    let mut request = cores(3);
    request.resources.required_nodes = vec!["n1".into()];
    request.resources.excluded_nodes = vec!["n2".into()];
    assert_eq!(h.submit_and_place(request.clone()), "n1:0-1 n3:0");
    request.resources.required_nodes = vec!["n9".into()];
    assert_eq!(h.refusal(request), "there is no node named 'n9'");
}

#[test]
fn the_alternative_that_starts_first_is_taken_with_its_own_walltime() {
    let mut h = Harness::new(&[4, 2]);
    let large = h.submit(shaped(Shape::nodes_with(1, 4)).time(60));
    let small = h.submit(shaped(Shape::nodes_with(1, 2)).time(30));
    let either = |(cores, time)| Alternative {
        groups: vec![Shape::nodes_with(1, cores).into()],
        walltime: Some(minutes(time)),
        apart: false,
    };
    let alternatives = [(9, 1), (4, 10), (2, 20)].map(either).to_vec();
    let id = h.submit(asking(Resources { alternatives, ..Resources::default() }));
    assert_eq!(h.expected(id), Some(30));
    h.finish_at(30, small);
    let granted = h.status(id).granted.unwrap();
    assert_eq!((granted.alternative, granted.walltime), (2, minutes(20)));
    assert!(h.is_running(large));
}

#[test]
fn devices_are_counted_and_their_nodes_kept_for_those_that_need_them() {
    let mut offers = nodes(&[4, 4]);
    offers[0].add_gpus(2, "A100");
    let mut h = Harness::with(Policy::default(), offers);
    assert_eq!(h.submit_and_place(cores(1)), "n2:0");
    let with = |wanted: Devices| cores(1).group(|group| group.devices = vec![wanted]);
    let model = |model: &str| Devices { model: Some(model.into()), ..gpus(1, Per::Node) };
    let jobs = [(); 3].map(|()| h.submit(with(model("a100"))));
    assert_eq!(h.status(jobs[1]).granted.unwrap().nodes[0].devices["gpu"], [1]);
    assert_eq!(h.reason(jobs[2]), WaitReason::Devices { kind: "gpu".into() });
    assert_eq!(h.state.nodes().next().unwrap().devices["gpu"].used, 2);
    assert!(h.refusal(with(model("t4"))).ends_with("have no t4 gpu"));
    assert!(h.refusal(with(gpus(3, Per::Node))).ends_with("2 gpus in all, and at most 2 each"));
}

#[test]
fn memory_is_allotted_like_cores() {
    let mut h = Harness::new(&[4]);
    let [first, second] = [6, 4].map(|gib| h.submit(cores(1).gib(gib)));
    assert_eq!(h.reason(second), WaitReason::Memory);
    h.finish(first);
    assert_eq!(h.lease(second).limits(&h.disk.jobs[&second]).memory_bytes, 4 * GIB);
}

#[test]
fn the_default_memory_lets_every_core_be_used() {
    for (node_memory, for_two_cores) in [(64 * GIB, 2 * GIB), (GIB, GIB / 2)] {
        let offers = vec![NodeOffer::new("n1", Topology::flat(4), node_memory)];
        let mut h = Harness::with(Policy::default(), offers);
        let jobs = [2, 2].map(|count| h.submit(cores(count)));
        assert!(jobs.iter().all(|&job| h.is_running(job)));
        assert_eq!(h.disk.jobs[&jobs[0]].limits.memory_bytes, for_two_cores);
    }
}

#[test]
fn what_no_nodes_can_meet_is_refused_even_while_they_are_down() {
    let mut h = Harness::new(&[2, 8]);
    h.restart();
    let those = "the nodes of queue default";
    for (request, ending) in [
        (cores(11), format!("11 cores, and {those} have 10 cores in all, and at most 8 each")),
        (
            shaped(Shape::anywhere(1, 9)),
            format!("one node, and the largest of {those} has 8 cores"),
        ),
        (
            cores(1).gib(17),
            format!("{those} have 20 GiB of memory in all, and at most 16 GiB each"),
        ),
        (cores(1).on("cores > 8"), "no node of queue default satisfies cores > 8".into()),
    ] {
        let refusal = h.refusal(request);
        assert!(refusal.ends_with(&ending), "{refusal}");
    }
    assert!(
        h.refusal(cores(1).on("colour = 'red'")).starts_with("no node has a property 'colour'")
    );
    let accepted = h.submit(cores(10).on("NOT broken"));
    assert_eq!((accepted, h.reason(accepted)), (JobId(1), WaitReason::NodeDown));
}
