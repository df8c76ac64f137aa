//! The store, on real sled, fed by the real scheduler.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use wasq_core::*;
use wasq_task::{Account, Launch, Outcome, Profile, Program, Topology, Verdict, codec};

use crate::key::{Key, Kind, PIECE};
use crate::pieces::Writes;
use crate::*;

fn request(array: Option<&str>) -> JobRequest {
    let array = array.map(|indices| indices.parse().unwrap());
    JobRequest { name: "n".repeat(JobSpec::MAX_NAME_BYTES), array, ..JobRequest::default() }
}

struct Queue {
    scheduler: Scheduler,
    store: SledStore,
    now: Timestamp,
}

impl Queue {
    fn open(folder: &Path) -> Self {
        let store = SledStore::open(folder).unwrap();
        let scheduler = Scheduler::restore(store.records().unwrap(), Arc::default());
        Self { scheduler, store, now: Timestamp(1 << 60) }
    }

    fn commit(&mut self, events: impl IntoIterator<Item = Event>) {
        let mut batch = Batch::default();
        for event in events {
            batch.changes.extend(self.scheduler.handle(event, self.now).unwrap().changes);
        }
        self.store.commit(&batch).unwrap();
    }

    fn statuses(&self) -> Vec<(Arc<Job>, Option<Status>)> {
        let jobs = self.scheduler.jobs_from(JobId(0));
        jobs.map(|job| (job.clone(), self.scheduler.job_status(job.id, self.now))).collect()
    }
}

fn ada() -> Submitter {
    let (account, profile) = (Account { uid: 1, gid: 1 }, Profile::Strict);
    Submitter { account, user: "ada".into(), groups: Vec::new(), is_administrator: false, profile }
}

fn join(nodes: u32) -> Event {
    let node = |node| NodeOffer::new(format!("{node:064}"), Topology::flat(1), 1 << 40);
    let nodes = (0..nodes).map(node).collect();
    Event::AgentJoined { agent: AgentId::LOCAL, journal: JournalId(1), nodes, leases: Vec::new() }
}

const LEAVE: Event = Event::AgentLeft { agent: AgentId::LOCAL };

fn submit(array: Option<&str>) -> Event {
    Event::submit(ada(), request(array))
}

fn control(id: u64, control: Control) -> Event {
    Event::Control { by: ada(), selector: JobId(id).into(), control, past: Vec::new() }
}

fn cancel(id: u64) -> Event {
    control(id, Control::Cancel)
}

fn report(lease: &Lease, outcome: Outcome) -> Event {
    let (task, at) = (lease.tasks.start, Timestamp(1 << 60));
    let ended = vec![TaskEnd { task, started_at: at, ended_at: at, outcome }];
    let report = LeaseReport { lease: lease.id, ended, returned_from: task + 1 };
    Event::Report { agent: lease.agent, report }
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
    queue.commit([join(1), submit(None), submit(Some("1-100")), submit(None), cancel(50)]);
    let lease = queue.store.records().unwrap().leases.remove(0);
    queue.commit([report(&lease, Outcome::exited(3)), cancel(102)]);
    queue.commit([LEAVE]);

    let image = crash_image(folder.path());
    std::fs::write(image.path().join("snap.FFFFFFFFFFFFFFFF.generating"), "half").unwrap();
    let mut after = Queue::open(image.path());
    assert_eq!(after.statuses(), queue.statuses());
    assert_eq!(after.statuses().len(), 1);
    assert_eq!(after.scheduler.usage(after.now), queue.scheduler.usage(after.now));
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
    queue.commit([join(20), submit(Some(&indices.join(",")))]);
    queue.commit((100..3000).step_by(2).map(cancel));
    let leases = queue.store.records().unwrap().leases;
    let wordy = Outcome { message: "x".repeat(5000), ..Outcome::exited(1) };
    queue.commit(leases.iter().map(|lease| report(lease, wordy.clone())));
    queue.commit([LEAVE]);

    assert!(queue.store.tree.iter().values().all(|value| value.unwrap().len() < MAX_VALUE_BYTES));
    assert_eq!(std::fs::read_dir(folder.path().join("blobs")).unwrap().count(), 0);
    assert_eq!(Queue::open(crash_image(folder.path()).path()).statuses(), queue.statuses());
}

#[test]
fn long_records_are_kept_in_pieces_shrink_and_leave_nothing_when_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let mut queue = Queue::open(folder.path());
    let labels = |text: String| Labels::from([("comment".into(), text)]);
    let resources = Group::from(Shape::whole_nodes(300)).into();
    let wide = JobRequest { resources, labels: labels("c".repeat(9000)), ..request(None) };
    queue.commit([join(300), Event::submit(ada(), wide)]);
    let shorter = Amendment { labels: labels("d".repeat(3000)), ..Amendment::default() };
    queue.commit([control(1, Control::Amend(Box::new(shorter)))]);

    let image = crash_image(folder.path());
    let mut after = Queue::open(image.path());
    assert_eq!(after.statuses(), queue.statuses());
    let lease_pieces =
        |store: &SledStore| store.tree.scan_prefix([PIECE, Kind::Lease as u8]).count();
    assert!(lease_pieces(&after.store) > 1);
    after.commit([report(&after.store.records().unwrap().leases[0], Outcome::exited(0))]);
    assert_eq!(lease_pieces(&after.store), 0);
    assert_eq!(after.store.result(JobId(1), 0).unwrap().granted.unwrap().cores(), 300);
    assert!(after.store.tree.iter().values().all(|value| value.unwrap().len() < MAX_VALUE_BYTES));
}

#[test]
fn history_is_found_by_time_and_answers_later_dependencies() {
    let folder = tempfile::tempdir().unwrap();
    let mut queue = Queue::open(folder.path());
    queue.commit([join(2), submit(Some("1-3")), submit(None), submit(None), cancel(5), cancel(3)]);
    let leases = queue.store.records().unwrap().leases;
    queue.now.0 += 10;
    queue.commit([cancel(4), report(&leases[0], Outcome::exited(0))]);
    queue.commit([report(&leases[1], Outcome::exited(1))]);
    assert_eq!(queue.store.ended_since(queue.now).unwrap(), [JobId(4)]);
    assert_eq!(queue.store.ended_since(Timestamp(1)).unwrap(), [1, 4, 5].map(JobId));
    let from_second = queue.store.results(JobId(1), 1, 9).unwrap();
    assert_eq!(from_second.into_iter().map(|one| one.tasks).collect::<Vec<_>>(), [1..2, 2..3]);

    let mut dependent = request(Some("1-3"));
    let conditions = ["1_2", "4"].map(|on| Condition::NotOk(on.parse().unwrap()));
    dependent.dependencies.conditions = conditions.to_vec();
    dependent.dependencies.conditions.push(Condition::Corresponding(JobId(1).into()));
    let past = queue.store.past(&dependent.dependencies).unwrap();
    queue.commit([Event::Submit(Box::new(Submission { by: ada(), request: dependent, past }))]);
    let runs = queue.scheduler.task_runs(JobId(6), 0, queue.now);
    let runs: Vec<_> = runs.map(|(tasks, status)| (tasks, status.state)).collect();
    assert_eq!(runs, [(0..1, JobState::Running), (1..3, JobState::Pending)]);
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
    let mut payload = Payload::new(Launch::new(Program::Binary, "/bin/true", "/home/ada"));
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

#[test]
fn a_forgotten_job_leaves_no_record_even_if_the_store_is_closed_half_way() {
    let folder = tempfile::tempdir().unwrap();
    let mut queue = Queue::open(folder.path());
    queue.commit([join(1), LEAVE, submit(None), cancel(1)]);
    let names = |store: &SledStore| -> Vec<_> { store.tree.iter().keys().flatten().collect() };
    let before = names(&queue.store);
    queue.commit([submit(Some("1-3000"))]);
    queue.commit((3..=3001).step_by(2).map(cancel).chain([cancel(2)]));
    assert!(queue.store.results(JobId(2), 0, usize::MAX).unwrap().len() > 2048);

    assert!(queue.store.forget(&[JobId(2)]).unwrap());
    assert_eq!(queue.store.jobs(JobId(2), 1).unwrap(), []);
    let image = crash_image(folder.path());
    let mut store = SledStore::open(image.path()).unwrap();
    assert!(!store.forget(&[]).unwrap());
    assert_eq!(names(&store), before);
}

/// Fills the store with 18 MB, and deletes all but every tenth record.
fn wasteful_store(folder: &Path) -> SledStore {
    let mut store = SledStore::open(folder).unwrap();
    let key = |number| Kind::Payload.key(number, 0);
    for first in (0..12_000).step_by(500) {
        let put = |writes: &mut Writes, number| writes.put(key(number), &"x".repeat(1500));
        store.write(|writes| (first..first + 500).for_each(|number| put(writes, number))).unwrap();
    }
    let doomed = (0..12_000).filter(|number| number % 10 != 0);
    store.write(|writes| doomed.for_each(|number| writes.delete(key(number)))).unwrap();
    store
}

fn contents(store: &SledStore) -> Vec<(sled::IVec, sled::IVec)> {
    store.tree.iter().map(Result::unwrap).collect()
}

#[test]
fn compaction_shrinks_the_log_and_keeps_what_is_committed_meanwhile_and_afterwards() {
    let first_life = tempfile::tempdir().unwrap();
    // Opened anew, it has a snapshot that does not fit the new log.
    let folder = crash_image(wasteful_store(first_life.path()).folder.as_path());
    let mut store = SledStore::open(folder.path()).unwrap();
    let log = || folder.path().join("db").metadata().unwrap();
    let (before, mut expected) = (log().len(), BTreeMap::from_iter(contents(&store)));
    let mut steps_with_a_draft = 0;
    for step in 0.. {
        let has_more = store.compact().unwrap();
        steps_with_a_draft += u32::from(folder.path().join("draft").exists());
        // Behind the copy, and ahead of it.
        for number in [step * 20, 11_980 - step * 20] {
            let [changed, deleted] = [number, number + 10].map(|it| Kind::Payload.key(it, 0));
            store.write(|writes| writes.put(changed, &step)).unwrap();
            store.write(|writes| writes.delete(deleted)).unwrap();
            expected.insert((&changed.bytes()).into(), codec::encode(&step).into());
            expected.remove(&deleted.bytes()[..]);
        }
        let commits = store.tree.get(Key::COMMITS.bytes()).unwrap().unwrap();
        expected.insert((&Key::COMMITS.bytes()).into(), commits);
        if !has_more {
            break;
        }
    }
    assert!(steps_with_a_draft >= 3 && !folder.path().join("draft").exists());
    assert!(log().len() < before / 3, "{} of {before}", log().len());
    let image = crash_image(folder.path());
    let reopened = SledStore::open(image.path()).unwrap();
    assert!(contents(&reopened) == Vec::from_iter(expected));

    let inode = log().ino();
    while store.compact().unwrap() {}
    assert_eq!(log().ino(), inode, "a compact log is left alone");
}

#[test]
fn a_crash_during_compaction_loses_nothing_and_leaves_no_draft() {
    let first_life = tempfile::tempdir().unwrap();
    let folder = crash_image(wasteful_store(first_life.path()).folder.as_path());
    let mut store = SledStore::open(folder.path()).unwrap();
    while !folder.path().join("draft/db").exists() {
        assert!(store.compact().unwrap());
    }
    assert!(store.compact().unwrap());
    store.write(|writes| writes.put(Key::COUNTERS, &7)).unwrap();
    let expected = contents(&store);
    let [copying, swapping, without_snapshot] = [(); 3].map(|()| crash_image(folder.path()));
    let draft = crash_image(&folder.path().join("draft"));
    std::fs::rename(draft.keep(), copying.path().join("draft")).unwrap();

    while store.compact().unwrap() {}
    for image in [&swapping, &without_snapshot] {
        std::fs::copy(folder.path().join("db"), image.path().join("compacted")).unwrap();
    }
    let files = std::fs::read_dir(without_snapshot.path()).unwrap().map(|it| it.unwrap().path());
    let snapshots = files.filter(|path| path.file_stem().is_some_and(|stem| stem == "snap"));
    assert!(snapshots.map(|path| std::fs::remove_file(path).unwrap()).count() > 0);

    for (image, is_compact) in [(copying, false), (swapping, true), (without_snapshot, true)] {
        assert!(contents(&SledStore::open(image.path()).unwrap()) == expected);
        assert!(["draft", "compacted"].iter().all(|name| !image.path().join(name).exists()));
        assert_eq!(image.path().join("db").metadata().unwrap().len() < 10 << 20, is_compact);
    }
}
