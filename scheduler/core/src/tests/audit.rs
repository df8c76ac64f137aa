//! The invariants of the whole state, checked the slow and obvious way.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::harness::Disk;
use crate::line::Class;
use crate::live::{LiveJob, Standing};
use crate::*;

pub fn audit(state: &Scheduler, disk: &Disk) {
    audit_records(state, disk);
    audit_nodes(state);
    for (id, job) in &disk.jobs {
        let marks = state.jobs.get(id).map(|live| all_marks(live)).unwrap_or_default();
        assert_eq!(marks.is_empty(), disk.ended.contains_key(id));
        let results = disk.results.get(id).map(Vec::as_slice).unwrap_or_default();
        let ended = results.iter().map(|result| result.tasks.clone());
        assert_eq!(count(ended.clone()), disk.progress[id].ended_tasks());

        // Every task is marked or has a result, and none twice.
        let mut ranges: Vec<_> = marks.into_iter().map(|(tasks, _)| tasks).chain(ended).collect();
        ranges.sort_by_key(|tasks| tasks.start);
        let tile = |next, tasks: &Range<u32>| (tasks.start == next).then_some(tasks.end);
        assert_eq!(ranges.iter().try_fold(0, tile), Some(job.tasks()), "{ranges:?}");
    }
    state.jobs.values().for_each(|live| audit_job(state, live));
    audit_counts(state);
}

fn all_marks(live: &LiveJob) -> Vec<(Range<u32>, Mark)> {
    live.marks.within(&(0..u32::MAX)).to_vec()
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
    let on_disk = disk.records();
    let in_memory = Records {
        counters: state.counters,
        agents: state.journals.clone().into_iter().collect(),
        nodes: state.node_records().iter().map(|node| (**node).clone()).collect(),
        usage: on_disk.usage.clone(),
        jobs: state.jobs.values().map(|live| job(live)).collect(),
        leases: state.leases.values().cloned().collect(),
    };
    assert_eq!(in_memory, on_disk);
}

fn audit_nodes(state: &Scheduler) {
    let (mut cores, mut devices) = (BTreeSet::new(), BTreeSet::new());
    let mut used = BTreeMap::<&str, (u32, u64)>::new();
    for lease in state.leases.values() {
        for share in lease.shares.iter() {
            let node =
                used.entry(&state.board.cluster.node(share.node).record.offer.name).or_default();
            node.1 += share.memory_bytes;
            for core in share.cores.iter().filter(|_| lease.suspension.is_none()) {
                assert!(cores.insert((share.node, core)), "a core is given twice");
                node.0 += 1;
            }
            for (kind, numbers) in &share.devices {
                let is_new = |number| devices.insert((share.node, kind, number));
                assert!(numbers.iter().all(is_new), "a device is given twice");
            }
        }
    }
    for node in state.nodes() {
        let expected = used.remove(node.name.as_str()).unwrap_or_default();
        assert_eq!((node.used_cores, node.used_memory_bytes), expected);
    }
    assert!(used.is_empty());
}

fn audit_job(state: &Scheduler, live: &LiveJob) {
    let (id, marks, counts) = (live.job.id, all_marks(live), live.marks.counts());
    let with = |test: fn(&Mark) -> bool| {
        count(marks.iter().filter(|(_, mark)| test(mark)).map(|(tasks, _)| tasks.clone()))
    };
    assert_eq!((counts.all, counts.ready), (with(|_| true), with(Mark::is_ready)));
    assert_eq!(counts.held, with(|mark| mark.held.is_some()));
    assert_eq!(with(|mark| mark.stop.is_some() && !mark.leased), 0);

    let leases: Vec<_> = state.leases.values().filter(|lease| lease.job == id).collect();
    assert_eq!(live.leases[..], leases.iter().map(|lease| lease.id).collect::<Vec<_>>());
    let mut leased = BTreeSet::new();
    for task in leases.iter().flat_map(|lease| lease.tasks.clone()) {
        assert!(leased.insert(task) && live.marks.get(task).unwrap().leased);
    }
    assert_eq!(leased.len(), counts.leased as usize);

    let status = state.job_status(id, state.now).unwrap();
    assert!(status.state == JobState::Running || status.waiting.is_some());
    let runs: Vec<_> = state.task_runs(id, 0, state.now).collect();
    let in_state = |wanted| {
        count(runs.iter().filter(|(_, one)| one.state == wanted).map(|(tasks, _)| tasks.clone()))
    };
    let states = [JobState::Pending, JobState::Held, JobState::Running, JobState::Suspended];
    assert_eq!(states.map(in_state).iter().sum::<u32>(), counts.all);
    if let Some(tasks) = status.tasks {
        assert_eq!(
            [tasks.pending, tasks.held, tasks.running, tasks.suspended],
            states.map(in_state)
        );
    }
}

fn audit_counts(state: &Scheduler) {
    let with = |wanted| state.jobs.values().filter(|live| live.state() == wanted).count() as u64;
    let running = state.leases.values().filter(|lease| lease.suspension.is_none());
    let expected = QueueCounts {
        pending: with(JobState::Pending),
        held: with(JobState::Held),
        running: with(JobState::Running),
        suspended: with(JobState::Suspended),
        cores: running.map(|lease| u64::from(lease.cores())).sum(),
    };
    assert_eq!(state.queue_counts(), expected);
    let users = state.usage(state.now).into_iter().filter(|usage| usage.holder == Holder::User);
    assert_eq!(users.map(|usage| u64::from(usage.running_cores)).sum::<u64>(), expected.cores);
    let in_line = state.jobs.values().filter(|live| matches!(live.standing, Standing::InLine(_)));
    assert_eq!(state.line.len(), in_line.count());
}

/// What has followed the nodes step by step is what a fresh look at them gives.
pub fn audit_classes(state: &Scheduler) {
    let cluster = &state.board.cluster;
    let classes: BTreeSet<_> = state.jobs.values().map(|live| live.class).collect();
    for class in classes.into_iter().map(|class| state.line.class(class)) {
        let (fresh, pool) = Class::new(&state.policy, cluster, class.key());
        let own = state.line.pool(class.pool);
        assert_eq!((&class.obstacle, &class.sizes), (&fresh.obstacle, &fresh.sizes));
        assert_eq!((&own.nodes, &own.awaited), (&pool.nodes, &pool.awaited));
    }
    for (id, node) in (0..).zip(&cluster.nodes) {
        let free = node.free(0, Timestamp(0), Timestamp(0));
        let filed = cluster.by_snugness.iter().filter(|(_, nodes)| nodes.contains(id));
        let due = (!free.cores.is_empty()).then(|| (free.devices.count(), free.cores.count()));
        assert_eq!(Vec::from_iter(filed.map(|(key, _)| *key)), Vec::from_iter(due));
    }
}
