//! What every start must satisfy, judged from the request and the policy alone, and that no start is
//! missed.

use std::collections::{BTreeMap, BTreeSet};

use crate::board::View;
use crate::fit::{Taste, cores_of};
use crate::live::Standing;
use crate::*;

pub fn audit_starts(state: &Scheduler, orders: &[(AgentId, Order)]) {
    for (_, order) in orders {
        if let Order::Start(lease) = order {
            let job = &state.jobs[&lease.job].job;
            if lease.is_lookup() {
                assert!(job.resources.platform.cached && lease.agent == AgentId::LOCAL);
                continue;
            }
            audit_nodes(state, job, lease);
            audit_shape(state, job, lease);
            audit_sums(state, job);
            audit_promises(state, job, lease);
        }
    }
    audit_nothing_is_hidden(state);
}

fn audit_nodes(state: &Scheduler, job: &Job, lease: &Lease) {
    let (policy, now) = (state.policy(), state.now);
    if let Start::NotBefore(start) | Start::At(start) = job.start {
        assert!(start <= now, "job {} starts early", job.id);
    }
    let mut names = BTreeSet::new();
    for share in lease.shares.iter() {
        let node = state.board.cluster.node(share.node);
        let offer = &node.record.offer;
        names.insert(&offer.name);
        assert!(node.up && !node.record.retired && node.record.drained.is_none());
        assert!(node.is_in(&policy.queue(&job.queue).unwrap().nodes));
        assert!(job.resources.filter.iter().all(|filter| filter.matches(&node.properties)));
        assert!(share.cores.iter().all(|core| core < offer.topology.cores()));
        for (kind, numbers) in &share.devices {
            assert!(numbers.iter().all(|&number| number < offer.devices[kind].count));
        }
        let all = state.leases.values().flat_map(|lease| lease.shares.iter());
        let used: u64 = all.filter(|one| one.node == share.node).map(|one| one.memory_bytes).sum();
        assert!(used <= offer.memory_bytes, "a byte is given twice");
        for held in &policy.reservations {
            let end = now + lease.walltime;
            if job.reservation.as_deref() == Some(&held.name) {
                assert!(
                    node.is_in(&held.nodes)
                        && held.start <= now
                        && end <= held.end + crate::booking::LEEWAY
                );
            } else if !matches!(job.start, Start::At(_)) {
                assert!(!node.is_in(&held.nodes) || end <= held.start || held.end <= now.next());
            }
        }
    }
    assert!(job.resources.required_nodes.iter().all(|name| names.contains(name)));
    assert!(!job.resources.excluded_nodes.iter().any(|name| names.contains(name)));
}

fn audit_shape(state: &Scheduler, job: &Job, lease: &Lease) {
    let alternative = &job.resources.alternatives[lease.alternative as usize];
    assert_eq!(Some(lease.walltime), alternative.walltime);
    let nodes: BTreeSet<_> = lease.shares.iter().map(|share| share.node).collect();
    assert!(!alternative.apart || nodes.len() == lease.shares.len());
    for (number, group) in (0..).zip(&alternative.groups) {
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for share in lease.shares.iter().filter(|share| share.group == number) {
            let node = state.board.cluster.node(share.node);
            assert!(group.filter.iter().all(|filter| filter.matches(&node.properties)));
            audit_share(group, share, &node.record.offer);
            let value = group.within.as_ref().map(|within| &node.properties[&within.property]);
            domains.entry(value).or_default().push(share.pieces);
        }
        assert_eq!(domains.len(), group.within.as_ref().map_or(1, |within| within.count as usize));
        for pieces in domains.values() {
            let nodes = u32::try_from(pieces.len()).unwrap();
            match group.shape {
                Shape::Nodes { count, .. } => assert!(count.is_none_or(|count| count == nodes)),
                Shape::Chunks { count, spread, .. } => {
                    assert_eq!(pieces.iter().sum::<u32>(), count);
                    assert!(spread.min_nodes.unwrap_or(1) <= nodes);
                    assert!(nodes <= spread.max_nodes.unwrap_or(nodes));
                    assert!(
                        pieces.iter().all(|n| (1..=spread.max_per_node.unwrap_or(*n)).contains(n))
                    );
                }
            }
        }
    }
}

fn audit_share(group: &Group, share: &Share, offer: &NodeOffer) {
    let (layout, cores, pieces) = (offer.topology, share.cores.count(), share.pieces);
    let chunk = match group.shape {
        Shape::Chunks { each, .. } => Some(each),
        Shape::Nodes { each: NodePart::Whole, .. } => None,
        Shape::Nodes { each: NodePart::Chunks { count, each }, .. } => {
            assert_eq!(pieces, count);
            Some(each)
        }
    };
    let distinct = |of: &dyn Fn(u32) -> u32| {
        u32::try_from(share.cores.iter().map(of).collect::<BTreeSet<_>>().len()).unwrap()
    };
    let physical = distinct(&|core| layout.physical_core_of(core));
    let whole = |each: u32| (pieces * each, pieces * each * layout.threads_per_core);
    match chunk.filter(|_| !group.exclusive) {
        None => assert_eq!(cores, layout.cores()),
        Some(Chunk::Cores(each)) => assert_eq!(cores, pieces * each),
        Some(Chunk::PhysicalCores(each)) => assert_eq!((physical, cores), whole(each)),
        Some(Chunk::Socket(each)) => {
            assert_eq!((physical, cores), whole(each.unwrap_or(layout.cores_per_socket)));
            assert_eq!(distinct(&|core| layout.socket_of(core)), pieces);
        }
    }
    match group.memory.unwrap() {
        Memory::PerCore(bytes) => assert_eq!(share.memory_bytes, bytes * u64::from(cores)),
        Memory::PerChunk(bytes) => assert_eq!(share.memory_bytes, bytes * u64::from(pieces)),
        Memory::PerNode(bytes) => assert_eq!(share.memory_bytes, bytes),
        Memory::All => assert_eq!(share.memory_bytes, offer.memory_bytes),
        Memory::UpToPerCore(_) | Memory::Total(_) => assert!(share.memory_bytes > 0),
    }
    for wanted in &group.devices {
        let count = wanted.count * if wanted.per == Per::Chunk { pieces } else { 1 };
        assert_eq!(share.devices[&wanted.kind].len(), count as usize);
    }
    assert_eq!(share.devices.len(), group.devices.len());
}

fn audit_sums(state: &Scheduler, job: &Job) {
    let held = |counts: &dyn Fn(&Job) -> bool| {
        let leases = state
            .leases
            .values()
            .filter(|lease| !lease.is_lookup() && counts(&state.jobs[&lease.job].job));
        leases.fold((0, 0, 0), |(jobs, cores, seconds), lease| {
            let core_seconds = u64::from(lease.cores()) * lease.walltime.as_secs();
            (jobs + 1, cores + lease.cores(), seconds + core_seconds)
        })
    };
    let within =
        |held: u32, most: Option<u32>| assert!(held <= most.unwrap_or(held), "a sum is passed");
    let limits = state.policy().queue(&job.queue).unwrap().limits;
    within(held(&|other| other.queue == job.queue).1, limits.cores);
    within(
        held(&|other| other.queue == job.queue && other.user == job.user).1,
        limits.cores_per_user,
    );
    within(held(&|other| other.id == job.id).0, job.throttle());
    for quota in &state.policy().quotas {
        let holder = |job: &Job| {
            let name = if quota.per == Holder::User {
                Some(job.user.clone())
            } else {
                job.project.clone()
            };
            let lists =
                |names: &[String], name: &str| names.is_empty() || names.iter().any(|n| n == name);
            name.filter(|name| lists(&quota.names, name) && lists(&quota.queues, &job.queue))
        };
        let (jobs, cores, seconds) =
            held(&|other| holder(job).is_some() && holder(other) == holder(job));
        within(jobs, quota.jobs);
        within(cores, quota.cores);
        assert!(quota.core_hours.is_none_or(|hours| seconds <= hours * 3600), "a sum is passed");
    }
}

/// A task that starts ends before any promise needs what it has, unless it would give way to that.
fn audit_promises(state: &Scheduler, job: &Job, lease: &Lease) {
    let queue = |job: &Job| state.policy().queue(&job.queue);
    let booked = state.booked.iter().filter_map(|id| {
        let booking =
            state.jobs[id].progress.booking.as_ref().filter(|one| one.start > state.now)?;
        Some((*id, booking.placed(&state.board)))
    });
    let promised = state.promises.iter().map(|promise| (promise.job, promise.placed.clone()));
    let slack =
        if matches!(job.start, Start::At(_)) { crate::booking::LEEWAY } else { Default::default() };
    for (other, placed) in promised.chain(booked) {
        let (own, theirs) = (queue(job).unwrap(), queue(&state.jobs[&other].job));
        let gives_way = own.preemption != Preemption::Never
            && theirs.is_none_or(|theirs| own.priority < theirs.priority);
        if gives_way || state.now + lease.walltime - slack <= placed.start {
            continue;
        }
        for (share, part) in
            lease.shares.iter().flat_map(|one| placed.parts.iter().map(move |p| (one, p)))
        {
            let room = state.board.cluster.part_of(share).room;
            let clashes =
                room.cores.meets(&part.room.cores) || room.devices.meets(&part.room.devices);
            assert!(
                share.node.0 != part.node || !clashes,
                "{lease:?} of {job:?} delays job {other}: {placed:?} in {theirs:?}"
            );
        }
    }
}

/// Tries every waiting job by itself, with none of the line's short cuts.
fn audit_nothing_is_hidden(state: &Scheduler) {
    let (board, now) = (&state.board, state.now);
    let in_line = state.jobs.values().filter(|live| matches!(live.standing, Standing::InLine(_)));
    for live in in_line.filter(|_| !state.shutting_down) {
        let ask = state.ask_of(live);
        let nodes = if ask.needs.intrudes { Default::default() } else { board.plan.barred.clone() };
        let nodes = board.cluster.usable.without(&nodes);
        for choice in &ask.needs.choices {
            let view = View { level: 0, ..ask.view(now, now, ask.walltime_of(choice)) };
            let placed =
                board.fit(&ask, choice, &board.spots(nodes.iter(), &view), &view, Taste::NONE);
            let could_start = placed.is_some_and(|placed| {
                board.allows(&ask, &placed) && cores_of(&placed.parts) == choice.nominal.cores
            });
            let is_stuck = state.line.class(live.class).obstacle.is_some();
            assert!(
                !could_start || is_stuck || !ask.needs.is_in_time(&view),
                "job {} could run",
                ask.job
            );
        }
    }
}
