//! A mixed stream of jobs from several accounts, while daemons and runners are killed at random.
//!
//! `WASQ_SOAK_KILLS` and `WASQ_SOAK_SEED` make it longer, or another.

use std::collections::BTreeMap;
use std::fs;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{
    ALICE, BOB, Caller, World, cgroups_of, example, has_c_toolchain, has_namespaces, is_root,
    needs, until,
};

/// Each attempt leaves a file that no other attempt could have made.
const MARK: &str = "sleep 0.05; mktemp ran/$WASQ_JOB_ID-$WASQ_RESTARTS-XXXXXXXX";
/// Runners and sandboxes' inits have their supervisor's command line.
const VICTIMS: [&str; 4] =
    ["daemon controller", "daemon agent", "daemon supervisor", "daemon supervisor"];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

struct Task {
    is_native: bool,
    may_repeat: bool,
}

struct Soak {
    world: World,
    users: [Caller; 2],
    chance: fastrand::Rng,
    acknowledged: BTreeMap<u64, Task>,
    /// The first result that was seen of each.
    results: BTreeMap<u64, Value>,
    starts: Vec<Child>,
    killed: Vec<u32>,
}

impl Soak {
    fn submit(&mut self) {
        let (may_repeat, tasks) = (self.chance.bool(), [1, 1, 6][self.chance.usize(..3)]);
        let programs = [&["sh", "-c", MARK][..], &["hello.wat"], &["-n", "2", "../work/pi"]];
        let (kind, array) = (self.chance.usize(..programs.len()), format!("--array=1-{tasks}"));
        let mut words = vec!["submit", "--output", "/dev/null"];
        words.extend(may_repeat.then_some("--requeue"));
        words.extend((tasks > 1).then_some(array.as_str()));
        words.extend(programs[kind]);
        let finished = self.users[self.chance.usize(..2)].wasq(&words);
        if let Ok(first) = finished.stdout.trim().parse::<u64>() {
            for id in first..first + tasks {
                let task = Task { is_native: kind == 0, may_repeat };
                assert!(self.acknowledged.insert(id, task).is_none(), "{id} was given out twice");
            }
        }
    }

    fn kill(&mut self) {
        let kind = VICTIMS[self.chance.usize(..VICTIMS.len())];
        let Some(pid) = self.chance.choice(self.world.processes(kind)) else { return };
        self.killed.extend(self.world.processes("daemon supervisor"));
        // It may have ended by itself meanwhile.
        let _ = kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), Signal::KILL);
    }

    /// It is not waited for, so that the next kill may fall into its recovery.
    fn start_controller(&mut self) {
        self.starts.retain_mut(|start| start.try_wait().unwrap().is_none());
        if self.starts.is_empty() && self.world.processes("daemon controller").is_empty() {
            self.starts.push(self.world.spawn(&["up"]));
        }
    }

    /// No result that has been shown ever changes. Says whether any job is left.
    fn compare_results(&mut self) -> bool {
        let listing = self.world.line("jobs --all --json");
        let Ok(jobs) = serde_json::from_str::<Vec<Value>>(&listing.stdout) else { return true };
        for job in jobs.iter().filter(|job| job["state"] == "ended") {
            let first = self.results.entry(job["id"].as_u64().unwrap());
            assert_eq!(first.or_insert_with(|| job.clone()), job);
        }
        jobs.iter().any(|job| job["state"] != "ended")
    }

    /// Each task's attempts, by their numbers.
    fn marks(&self) -> BTreeMap<u64, Vec<u64>> {
        let mut marks = BTreeMap::<_, Vec<_>>::new();
        for file in self.users.iter().flat_map(|user| fs::read_dir(user.work.join("ran")).unwrap())
        {
            let name = file.unwrap().file_name().into_string().unwrap();
            let mut numbers = name.split('-').map(|part| part.parse().unwrap());
            marks.entry(numbers.next().unwrap()).or_default().push(numbers.next().unwrap());
        }
        marks
    }

    fn every_task(&self) -> BTreeMap<u64, Value> {
        let mut tasks = BTreeMap::new();
        for (&id, job) in &self.results {
            let rows = match job["tasks"].is_null() {
                true => vec![job.clone()],
                false => {
                    let rows = self.world.line(&format!("jobs --all --json --tasks {id}")).json();
                    serde_json::from_value(rows).unwrap()
                }
            };
            tasks.extend(rows.into_iter().map(|row| (row["id"].as_u64().unwrap(), row)));
        }
        tasks
    }

    fn open_files(&self, daemon: &str) -> usize {
        let pid = self.world.processes(daemon).first().copied().unwrap_or(0);
        fs::read_dir(format!("/proc/{pid}/fd")).map_or(usize::MAX, Iterator::count)
    }
}

#[test]
fn random_kills_lose_nothing_repeat_nothing_and_leak_nothing() {
    needs!(is_root() && has_namespaces() && has_c_toolchain(), "root and the C toolchain");
    let world = World::new();
    world.wasq(&["cc", "-O2", "-o", "pi", example("mpi/pi.c").to_str().unwrap()]).ok();
    world.write("site.toml", "[local_node]\ncores = 2\n");
    world.line("up --config site.toml").ok();
    let users = [ALICE, BOB].map(|uid| world.account(uid));
    for user in &users {
        user.add_example("hello.wat");
        user.folder("ran");
        user.submit("--wait --output /dev/null -n 2 ../work/pi");
    }
    let (acknowledged, results, starts, killed) = Default::default();
    let chance = fastrand::Rng::with_seed(setting("WASQ_SOAK_SEED", 1));
    let mut soak = Soak { world, users, chance, acknowledged, results, starts, killed };
    let at_first = [VICTIMS[0], VICTIMS[1]].map(|daemon| soak.open_files(daemon));

    for _ in 0..setting("WASQ_SOAK_KILLS", 30) {
        (0..soak.chance.usize(..4)).for_each(|_| soak.submit());
        std::thread::sleep(Duration::from_millis(soak.chance.u64(..150)));
        soak.kill();
        std::thread::sleep(Duration::from_millis(10));
        soak.start_controller();
        if soak.chance.bool() {
            soak.compare_results();
        }
    }
    until("the queue is empty", || {
        soak.start_controller();
        !soak.compare_results()
    });

    let (tasks, mut marks) = (soak.every_task(), soak.marks());
    assert!(!soak.acknowledged.is_empty());
    for (id, Task { is_native, may_repeat }) in &soak.acknowledged {
        let task = tasks.get(id).unwrap_or_else(|| panic!("task {id} is lost"));
        let (last, mut attempts) =
            (task["restarts"].as_u64().unwrap(), marks.remove(id).unwrap_or_default());
        attempts.sort_unstable();
        assert!(attempts.is_sorted_by(|one, next| one < next), "{attempts:?} of {task}");
        assert!((last == 0 || *may_repeat) && attempts.last() <= Some(&last), "{task}");
        if *is_native && task["outcome"]["verdict"] == "completed" {
            assert_eq!(attempts.last(), Some(&last), "{task}");
        }
    }

    soak.users[0].submit("--wait --output /dev/null -n 2 ../work/pi");
    until("the daemons hold no more than at first", || {
        let journals = fs::read_dir(soak.world.state().join("spool")).unwrap().count();
        let holds_little = |(daemon, files)| soak.open_files(daemon) <= files + 4;
        journals == 1 && VICTIMS.into_iter().zip(at_first).all(holds_little)
    });
    soak.starts.drain(..).for_each(|mut start| drop(start.wait()));
    soak.world.line("down").ok();
    until("all processes have ended", || soak.world.processes("").is_empty());
    soak.world.assert_nothing_left();
    soak.killed.sort_unstable();
    soak.killed.dedup();
    assert_eq!(soak.killed.into_iter().flat_map(cgroups_of).next(), None);
    assert_eq!(soak.world.shell("find ../state/run/jobs -type s ! -name '*.new'").stdout, "");
}
