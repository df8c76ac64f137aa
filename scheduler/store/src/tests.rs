//! The store, on real sled, fed by the real scheduler.

use std::path::Path;

use wasq_core::*;
use wasq_task::{Account, Launch, Outcome, Program, Verdict, codec};

use crate::key::Key;
use crate::*;

fn spec(array: Option<&str>) -> JobSpec {
    let mut launch = Launch::new(Program::Binary, "/bin/true", "/home/ada");
    launch.env.insert("A".into(), "b".into());
    JobSpec {
        array: array.map(|indices| indices.parse().unwrap()),
        output: Some(OutputPattern::default_in(Path::new("/home/ada"), array.is_some())),
        ..JobSpec::new("n".repeat(JobSpec::MAX_NAME_BYTES), launch)
    }
}

struct Queue {
    scheduler: Scheduler,
    store: SledStore,
}

impl Queue {
    fn open(folder: &Path) -> Self {
        let store = SledStore::open(folder).unwrap();
        Self { scheduler: Scheduler::restore(store.records().unwrap()), store }
    }

    fn commit(&mut self, events: impl IntoIterator<Item = Event>) {
        let mut batch = Batch::default();
        for event in events {
            batch.changes.extend(self.scheduler.handle(event, Timestamp(1 << 60)).unwrap().changes);
        }
        self.store.commit(&batch).unwrap();
    }

    fn statuses(&self) -> Vec<(Job, Status)> {
        self.scheduler.jobs_from(JobId(0)).map(|(job, status)| (job.clone(), status)).collect()
    }
}

fn join(node: u32, cores: u32) -> Event {
    let name = format!("{node:064}");
    let offer = NodeOffer { name, cores, memory_bytes: 1 << 40, journal: JournalId(1) };
    Event::NodeJoined { node: NodeId(node), offer, leases: Vec::new() }
}

fn submit(array: Option<&str>) -> Event {
    Event::Submit { owner: Account { uid: 1, gid: 1 }, request: spec(array).split().unwrap().0 }
}

fn cancel(id: u64) -> Event {
    Event::Control { selector: JobId(id).into(), control: Control::Cancel { by: "ada".into() } }
}

fn report(lease: &Lease, outcome: Outcome) -> Event {
    let (task, at) = (lease.tasks.start, Timestamp(1 << 60));
    let ended = vec![TaskEnd { task, started_at: at, ended_at: at, outcome }];
    let report = LeaseReport { lease: lease.id, ended, returned_from: task + 1 };
    Event::Report { node: lease.node, report }
}

/// A copy of the files as they are, which is what a killed process leaves.
fn crash_image(folder: &Path) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if file.path().is_file() {
            std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
    }
    copy
}

#[test]
fn what_was_committed_is_there_after_a_crash_and_ended_jobs_are_only_history() {
    let folder = tempfile::tempdir().unwrap();
    let mut queue = Queue::open(folder.path());
    queue.commit([join(0, 1), submit(None), submit(Some("1-100")), submit(None), cancel(50)]);
    let lease = queue.store.records().unwrap().leases.remove(0);
    queue.commit([report(&lease, Outcome::exited(3)), cancel(102)]);
    queue.commit([Event::NodeLeft { node: NodeId(0) }]);

    let image = crash_image(folder.path());
    std::fs::write(image.path().join("snap.FFFFFFFFFFFFFFFF.generating"), "half").unwrap();
    let mut after = Queue::open(image.path());
    assert_eq!(after.statuses(), queue.statuses());
    assert_eq!(after.statuses().len(), 1);
    assert_eq!(after.store.result(JobId(1), 0).unwrap().outcome, Outcome::exited(3));
    assert_eq!(after.store.result(JobId(2), 48).unwrap().outcome.verdict, Verdict::Cancelled);
    assert!(matches!(after.store.result(JobId(2), 47), Err(StoreError::Damaged { .. })));

    after.commit([submit(None)]);
    let ids = |from, most| -> Vec<_> {
        after.store.jobs(JobId(from), most).unwrap().iter().map(|job| job.id.0).collect()
    };
    assert_eq!(ids(0, 9), [1, 2, 102, 103]);
    assert_eq!((ids(101, 2), ids(104, 1)), (vec![2, 102], vec![]));
}

#[test]
fn every_value_stays_small_however_scattered_the_array() {
    let folder = tempfile::tempdir().unwrap();
    let mut queue = Queue::open(folder.path());
    let indices: Vec<_> = (0..3000).map(|n| (n * 1000).to_string()).collect();
    queue.commit((0..20).map(|node| join(node, 1)).chain([submit(Some(&indices.join(",")))]));
    queue.commit((100..3000).step_by(2).map(cancel));
    let leases = queue.store.records().unwrap().leases;
    let wordy = Outcome { message: "x".repeat(5000), ..Outcome::exited(1) };
    queue.commit(leases.iter().map(|lease| report(lease, wordy.clone())));
    queue.commit((0..20).map(|node| Event::NodeLeft { node: NodeId(node) }));

    assert!(queue.store.tree.iter().values().all(|value| value.unwrap().len() < MAX_VALUE_BYTES));
    assert_eq!(std::fs::read_dir(folder.path().join("blobs")).unwrap().count(), 0);
    assert_eq!(Queue::open(crash_image(folder.path()).path()).statuses(), queue.statuses());
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let store = SledStore::open(folder.path()).unwrap();
    store.tree.insert(Key::VERSION.bytes(), codec::encode(&(FORMAT_VERSION + 1))).unwrap();
    store.tree.flush().unwrap();
    let refusal = SledStore::open(crash_image(folder.path()).path()).unwrap_err();
    assert!(
        matches!(refusal, StoreError::NewerFormat { found, .. } if found == FORMAT_VERSION + 1)
    );
}

#[test]
fn a_large_environment_is_stored_once_for_all_its_jobs() {
    let root = tempfile::tempdir().unwrap();
    let entries = || std::fs::read_dir(root.path().join("1")).unwrap().count();
    let mut payload = spec(None).split().unwrap().1;
    assert_eq!(PackedPayload::inline(&payload).unwrap().unpack(root.path(), 1).unwrap(), payload);

    payload.launch.env.insert("BIG".into(), "x".repeat(4000).into());
    for (argument, expected_entries) in [("a".into(), 1), ("b".into(), 1), ("c".repeat(4000), 2)] {
        payload.launch.command.push(argument.into());
        assert_eq!(PackedPayload::inline(&payload), None);
        let packed = PackedPayload::spill(payload.clone(), root.path(), 1).unwrap();
        assert!(codec::encode(&packed).len() < MAX_VALUE_BYTES);
        assert_eq!(packed.unpack(root.path(), 1).unwrap(), payload);
        assert_eq!(entries(), expected_entries);
    }
}
