//! No sequence of calls makes the host panic, hang or grow, and whatever it held is given back.

use std::collections::BTreeSet;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::Trap;
use wasq_fuzz::{Notes, assert_plain};
use wasq_mpi::{Host, Options, Spread, Stopped, World};
use wasq_task::Wire;

use crate::arguments::Arguments;
use crate::program::Program;
use crate::puppet::Puppet;
use crate::services::{Services, options};

/// Several times what all tests of this process hold together, and far less than a wild count asks for.
const MAX_RESIDENT_KIB: u64 = 600 << 10;
/// An allocation past this ends the process, before it harms the machine.
const MAX_DATA_BYTES: u64 = 3 << 30;

type Names = BTreeSet<&'static str>;

#[test]
fn one_rank_survives_any_calls() {
    let never = fuzz(200, &[&[0]]);
    assert!(never.len() <= 15, "these never succeeded: {never:?}");
}

#[test]
fn ranks_survive_any_calls() {
    let never = fuzz(100, &[&[0, 0], &[0, 0, 0]]);
    assert!(never.len() <= half_of_all(), "these never succeeded: {never:?}");
}

#[test]
fn ranks_on_two_machines_survive_any_calls() {
    let never = fuzz(60, &[&[0, 1], &[0, 1, 0], &[0, 1, 1]]);
    assert!(never.len() <= half_of_all(), "these never succeeded: {never:?}");
}

/// Ranks race, so the seed does not fix how many calls succeed. This only shows that they get far.
fn half_of_all() -> usize {
    wasq_mpi::import_names().count() / 2
}

/// Runs jobs with these machines for their ranks, and gives the functions that never succeeded.
fn fuzz(jobs: u64, layouts: &[&[u32]]) -> Names {
    let maximum = getrlimit(Resource::Data).maximum;
    let current = Some(MAX_DATA_BYTES.min(maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Data, Rlimit { current, maximum }).unwrap();
    let mut never: Names = wasq_mpi::import_names().collect();
    wasq_fuzz::rounds(jobs, |random, notes| {
        let before = peak_resident_kib();
        let machine_of = *random.choice(layouts).unwrap();
        never = &never - &Job::new(machine_of, random, notes).run(random.bool());
        let peak = peak_resident_kib();
        assert!(peak <= before.max(MAX_RESIDENT_KIB), "the process grew to {peak} KiB");
    });
    never
}

struct Job<'a> {
    machine_of: &'a [u32],
    options: Options,
    script: Rng,
    wildness: u32,
    services: Arc<Services>,
    notes: &'a Notes,
}

impl<'a> Job<'a> {
    fn new(machine_of: &'a [u32], random: &mut Rng, notes: &'a Notes) -> Self {
        let ranks = machine_of.len().try_into().unwrap();
        let options = Options {
            synchronous_sends: random.u8(..4) == 0,
            is_traced: random.bool(),
            ..options(ranks, random.u32(1..=ranks))
        };
        let wildness = random.choice([0, 10, 40, 100, 250]).unwrap();
        let (script, services) = (random.fork(), Services::new());
        Self { machine_of, options, script, wildness, services, notes }
    }

    fn run(&self, shares_files: bool) -> Names {
        let (options, host) = (|| self.options.clone(), || self.services.clone());
        let worlds = if self.machine_of.contains(&1) {
            let spread = |(socket, here): (UnixStream, u32)| {
                let wires = vec![Wire { socket: socket.into(), keys: None }];
                let spread =
                    Spread { machine_of: self.machine_of.into(), here, wires, shares_files };
                World::spread(options(), host(), spread).unwrap()
            };
            <[_; 2]>::from(UnixStream::pair().unwrap()).into_iter().zip(0..).map(spread).collect()
        } else {
            vec![World::new(options(), host())]
        };
        let succeeded = on_threads((0..).zip(worlds), |(here, world)| self.machine(here, &world));
        assert_eq!(self.services.held.load(SeqCst), 0, "memory was not given back");
        succeeded
    }

    fn machine(&self, here: u32, world: &World) -> Names {
        let ranks = (0..).zip(self.machine_of).filter(|&(_, &machine)| machine == here);
        let succeeded = panic::catch_unwind(AssertUnwindSafe(|| {
            on_threads(ranks, |(rank, _)| self.rank(rank, world))
        }));
        while !world.all_have_ended(Duration::from_secs(1)) {}
        let timeline = world.take_timeline(self.services.elapsed());
        world.part(Vec::new());
        let succeeded = succeeded.unwrap_or_else(|payload| panic::resume_unwind(payload));
        assert_eq!(world.lost(), None);
        assert!(timeline.is_none_or(|timeline| timeline.is_sound()), "the timeline is unsound");
        if here == 0 {
            let conclusion = world.conclude();
            let failure = conclusion.failure.iter().flat_map(|it| [&it.message, &it.report]);
            failure.chain(&conclusion.warnings).for_each(|text| assert_plain(text));
        }
        succeeded
    }

    fn rank(&self, rank: u32, world: &World) -> Names {
        let ran = panic::catch_unwind(AssertUnwindSafe(|| {
            let arguments = Arguments {
                rank: rank.cast_signed(),
                ranks: self.options.ranks.cast_signed(),
                wildness: self.wildness,
                own: Rng::with_seed(self.script.get_seed() ^ u64::from(rank + 1)),
                live: Vec::new(),
                stale: Vec::new(),
            };
            let (puppet, notes) = (Puppet::new(world, rank), self.notes.clone());
            let mut program = Program { puppet, arguments, notes, succeeded: Names::new() };
            match program.run(&mut self.script.clone()) {
                Ok(()) => {}
                Err(error) if error.is::<Stopped>() => assert!(world.is_stopped()),
                // A wild function pointer can lead to a callback that traps.
                Err(error) if error.is::<Trap>() => world.stop(),
                Err(error) => panic!("a call failed in no way that MPI knows: {error:?}"),
            }
            program.succeeded
        }));
        if ran.is_err() {
            world.stop();
        }
        world.exited(rank, 0);
        ran.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

/// Passes on the first panic as it is, once all have ended.
fn on_threads<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) -> Names + Sync) -> Names {
    let results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join()).collect()
    });
    results.into_iter().flat_map(|it| it.unwrap_or_else(|it| panic::resume_unwind(it))).collect()
}

fn peak_resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}
