//! The invariants of the whole state, checked the slow and obvious way.

use std::collections::BTreeSet;
use std::ops::Range;

use super::harness::Disk;
use crate::job::LiveJob;
use crate::*;

pub fn audit(state: &Scheduler, disk: &Disk) {
    audit_records(state, disk);
    audit_nodes(state);
    for (id, job) in &disk.jobs {
        let marks = state.jobs.get(id).map(|live| all_marks(live)).unwrap_or_default();
        let results = disk.results.get(id).map(Vec::as_slice).unwrap_or_default();
        let ended = results.iter().map(|result| result.tasks.clone());
        assert_eq!(count(ended.clone()), disk.progress[id].ended_tasks());
        assert!(results.iter().all(|result| !result.outcome.message.is_empty()));

        // Every task is marked or has a result, and none twice.
        let mut ranges: Vec<_> = marks.into_iter().map(|(tasks, _)| tasks).chain(ended).collect();
        ranges.sort_by_key(|tasks| tasks.start);
        let tile = |next, tasks: &Range<u32>| (tasks.start == next).then_some(tasks.end);
        assert_eq!(ranges.iter().try_fold(0, tile), Some(job.tasks()), "{ranges:?}");
    }
    state.jobs.values().for_each(|live| audit_job(state, live));
    audit_line(state);
}

fn all_marks(live: &LiveJob) -> Vec<(Range<u32>, Mark)> {
    live.marks.within(&(0..u32::MAX))
}

fn count(ranges: impl Iterator<Item = Range<u32>>) -> u32 {
    ranges.map(|tasks| tasks.end - tasks.start).sum()
}

fn audit_records(state: &Scheduler, disk: &Disk) {
    let job = |live: &LiveJob| JobRecords {
        job: live.job.clone(),
        progress: live.progress.clone(),
        marks: all_marks(live),
    };
    let in_memory = Records {
        counters: state.counters,
        nodes: state.nodes.iter().map(|(&id, node)| (id, node.offer.clone())).collect(),
        jobs: state.jobs.values().map(|live| job(live)).collect(),
        leases: state.leases.values().cloned().collect(),
    };
    assert_eq!(in_memory, disk.records());
}

fn audit_nodes(state: &Scheduler) {
    for (&id, node) in &state.nodes {
        let leases: Vec<_> = state.leases.values().filter(|lease| lease.node == id).collect();
        assert_eq!(node.leases, leases.iter().map(|lease| lease.id).collect());
        let (mut cores, mut memory) = (BTreeSet::new(), 0);
        for lease in leases {
            let job = &state.jobs[&lease.job].job;
            assert_eq!(lease.cores.count(), job.cores);
            assert!(lease.cores.iter().all(|core| cores.insert(core)), "a core is given twice");
            memory += job.limits.memory_bytes;
        }
        assert_eq!(node.used_cores, cores.into_iter().collect());
        assert_eq!(node.used_memory_bytes, memory);
    }
}

fn audit_job(state: &Scheduler, live: &LiveJob) {
    let marks = all_marks(live);
    let with = |test: fn(&Mark) -> bool| {
        count(marks.iter().filter(|(_, mark)| test(mark)).map(|(tasks, _)| tasks.clone()))
    };
    assert_eq!(live.marks.ready_tasks(), with(Mark::is_ready));
    assert_eq!(live.marks.held_tasks(), with(|mark| mark.held));
    assert_eq!(with(|mark| mark.cancelled_by.is_some() && !mark.leased), 0);

    let leases: Vec<_> = state.leases.values().filter(|lease| lease.job == live.job.id).collect();
    assert_eq!(live.leases, leases.iter().map(|lease| lease.id).collect());
    assert!(live.job.throttle().is_none_or(|most| leases.len() <= most as usize));
    let mut leased = BTreeSet::new();
    for task in leases.iter().flat_map(|lease| lease.tasks.clone()) {
        assert!(leased.insert(task) && live.marks.get(task).unwrap().leased);
    }
    assert_eq!(leased.len(), with(|mark| mark.leased) as usize);

    let status = state.job_status(live.job.id).unwrap();
    assert!(status.state == JobState::Running || status.waiting.is_some());
    assert!(status.tasks.is_none_or(|counts| counts.running as usize == leases.len()));
}

fn audit_line(state: &Scheduler) {
    let wanting = state.jobs.values().filter(|live| live.wants_cores());
    let wanting: BTreeSet<_> = wanting.map(|live| live.job.id).collect();
    assert!(state.line.waiting.is_disjoint(&state.line.set_aside));
    assert_eq!(wanting, &state.line.waiting | &state.line.set_aside);

    let up = || state.nodes.values().filter(|node| node.up);
    let mut in_order = wanting.iter().map(|id| &state.jobs[id].job);
    if let Some(first) = in_order.find(|job| up().any(|node| node.offer.could_hold(job))) {
        let fits = up().any(|node| node.has_cores_for(first) && node.has_memory_for(first));
        assert!(!fits || state.shutting_down, "job {} could run, and waits", first.id);
    }
}
