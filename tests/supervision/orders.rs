//! Suspending, signalling and stopping a task, and changing its walltime.

use std::time::{Duration, Instant};

use rustix::process::Signal as Linux;
use wasq_task::supervision::{Job, Order};
use wasq_task::{Recipients, Signal, Verdict, Warning};

use super::agent::{AGES, Agent, UNTIL_GO, door, expect, pipes, script_job, spawn, wasm_job};
use crate::support::{Target, World, eventually, has_namespaces, needs, signal, until};

const SPIN: [&str; 4] = ["write", "started", "--then", "spin"];
const SHORT: Duration = Duration::from_secs(3);

fn with_walltime(mut job: Job, walltime: Duration) -> Job {
    job.limits.walltime = walltime;
    job
}

fn in_proc(pid: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// The processor time of this world's jobs, in clock ticks, if none of their threads can run.
fn ticks_at_rest(world: &World) -> Option<u64> {
    let is_confined = |&pid: &u32| {
        let status = in_proc(pid, "status");
        status.contains("CapEff:\t0000000000000000") && status.contains("NoNewPrivs:\t1")
    };
    let confined = world.processes("").into_iter().filter(is_confined);
    let threads = confined.flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/task"))).flatten();
    let lines =
        threads.flatten().flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
    let ticks = lines.map(|line| {
        let fields: Vec<_> = line.rsplit_once(") ")?.1.split(' ').collect();
        (fields[0] != "R").then(|| fields[11].parse::<u64>().unwrap())
    });
    ticks.sum()
}

/// Suspends a task that spins, and waits until it has stopped.
fn suspend(world: &World, agent: &Agent) -> u64 {
    world.await_file("started");
    agent.send(Order::Suspend);
    eventually("the task has stopped", || ticks_at_rest(world))
}

/// `job` spins until a limit of [`SHORT`] ends it. Returns what it printed.
fn outlasts_a_suspension(job: impl Fn(&World) -> Job + Sync, verdict: Verdict) -> Vec<String> {
    let check = |world: World| {
        // With the code compiled, all the time from the order on is the task's.
        Agent::start(&world, wasm_job(&world, &["echo"])).ends(Verdict::Completed);
        let job = job(&world);
        let ordered = Instant::now();
        let agent = Agent::start(&world, job);
        let ticks = suspend(&world, &agent);
        let stopped = Instant::now();
        // Past the limit, and past the second that a runner has to stop its guest.
        std::thread::sleep(SHORT + Duration::from_millis(1200));
        assert!(ticks_at_rest(&world).is_some_and(|now| (ticks..=ticks + 2).contains(&now)));
        let suspended = stopped.elapsed();
        agent.send(Order::Resume);
        let outcome = agent.ends(verdict);
        let running = ordered.elapsed() - suspended;
        assert!(running >= SHORT - Duration::from_millis(200), "it ran for only {running:?}");
        assert!(outcome.wall_seconds <= running.as_secs_f64(), "{outcome:?}");
        world.read("out")
    };
    std::thread::scope(|scope| {
        let all: Vec<_> =
            World::of_each_account().map(|world| scope.spawn(|| check(world))).collect();
        all.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn native_spinner(world: &World) -> Job {
    let probe = world.guest("probe", Target::Native);
    // It is out of the script's session, and not its child.
    script_job(world, &format!("(setsid {probe} {} &); sleep 600", SPIN.join(" ")))
}

#[test]
fn a_suspended_native_task_stands_still_with_its_clock() {
    needs!(has_namespaces(), "user namespaces");
    outlasts_a_suspension(|world| with_walltime(native_spinner(world), SHORT), Verdict::Timeout);
}

#[test]
fn a_suspended_guest_stands_still_with_its_deadline() {
    needs!(has_namespaces(), "user namespaces");
    let job = |world: &World| with_walltime(wasm_job(world, &SPIN), SHORT);
    for printed in outlasts_a_suspension(job, Verdict::Timeout) {
        assert!(printed.contains("spin"), "no backtrace in {printed}");
    }
}

#[test]
fn a_suspended_wasm_step_stands_still_with_its_own_limit() {
    needs!(has_namespaces(), "user namespaces");
    let job = |world: &World| {
        let probe = world.guest("probe", Target::Module);
        script_job(world, &format!("wasq run --time 3s {probe} {}", SPIN.join(" ")))
    };
    for printed in outlasts_a_suspension(job, Verdict::Failed) {
        assert!(printed.contains("ran past its limit of 3s"), "{printed}");
    }
}

#[test]
fn a_task_cannot_wake_itself_and_go_on() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let guest = world.guest("syscalls", Target::Native);
        let agent = Agent::start(&world, script_job(&world, &format!("exec {guest} stay-awake")));
        world.await_file("started");
        let pid = world.processes("stay-awake")[0];
        agent.send(Order::Suspend);
        let is_frozen = || {
            let in_freezer = |line: &str| {
                line.ends_with("/frozen") || (line.contains(":freezer:") && line.contains("wasq-"))
            };
            in_proc(pid, "cgroup").lines().any(in_freezer)
        };
        until("it is frozen or ended", || is_frozen() || world.processes("stay-awake").is_empty());
        if is_frozen() {
            until("it has stopped", || ticks_at_rest(&world).is_some());
            signal(pid, Linux::CONT);
            assert!(ticks_at_rest(&world).is_some());
        } else {
            assert!(agent.ends(Verdict::Failed).message.contains("while it was suspended"));
        }
    }
}

#[test]
fn a_suspended_task_can_be_stopped_and_dies_with_its_supervisor() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let cleans_up = "trap 'echo cleaned up; exit' TERM; touch started; while :; do :; done";
        for (job, printed) in
            [(script_job(&world, cleans_up), "cleaned up"), (wasm_job(&world, &SPIN), "")]
        {
            let job = Job { conduct: wasq_task::Conduct { grace: AGES, ..job.conduct }, ..job };
            let agent = Agent::start(&world, job.clone());
            suspend(&world, &agent);
            assert_eq!(agent.stop(Verdict::Preempted).verdict, Verdict::Preempted);
            assert!(world.read("out").starts_with(printed));
            drop(agent);
            std::fs::remove_file(world.work.join("started")).unwrap();

            let mut agent = Agent::start(&world, job);
            suspend(&world, &agent);
            agent.supervisor.kill().unwrap();
            until("the task is gone", || world.processes("").is_empty());
            std::fs::remove_file(world.work.join("started")).unwrap();
        }
        // This sweeps up their cgroups, as the agent would.
        world.line("run true").ok();
    }
}

#[test]
fn a_signal_reaches_only_its_recipients() {
    needs!(has_namespaces(), "user namespaces");
    // Each notes the signals that it gets, and a shell runs its traps in the order of their numbers.
    let listen = |name: &str| {
        format!(
            "for s in 10 12 14; do trap \"echo {name} $s >> heard\" $s; done; touch {name}; echo ready; while :; do sleep 0.02 & wait; done"
        )
    };
    for world in World::of_each_account() {
        world.write("child.sh", listen("child"));
        let script = format!("sh child.sh & {}", listen("script").replace("& wait", "& wait $!"));
        let agent = Agent::start(&world, script_job(&world, &script));
        let (io, _feed, printed) = pipes();
        let _step = spawn(&door(&world), None, &["sh", "-c", &listen("step")], io).unwrap();
        expect(&printed, "ready");
        world.await_file("script");
        world.await_file("child");
        world.write("heard", "");
        let orders =
            [(10, Recipients::Script, 1), (12, Recipients::Steps, 2), (14, Recipients::All, 5)];
        for (number, to, lines) in orders {
            agent.send(Order::Signal(Signal { number, to }));
            until("it is heard", || world.read("heard").lines().count() >= lines);
        }
        let mut heard: Vec<_> = world.read("heard").lines().map(String::from).collect();
        heard.sort();
        assert_eq!(heard, ["child 14", "script 10", "script 14", "step 12", "step 14"]);
        // A real-time signal, which has no name.
        agent.send(Order::Signal(Signal { number: 41, to: Recipients::Script }));
        assert_eq!(agent.ends(Verdict::Failed).signal, Some(41));
    }
}

#[test]
fn a_guest_gets_no_signal_but_the_one_that_kills() {
    let world = World::new();
    let agent = Agent::start(&world, wasm_job(&world, &["write", "started", "--then", "sleep"]));
    world.await_file("started");
    for number in [Linux::TERM, Linux::KILL].map(Linux::as_raw) {
        agent.send(Order::Signal(Signal { number, to: Recipients::All }));
    }
    assert_eq!(agent.ends(Verdict::Failed).signal, Some(Linux::KILL.as_raw()));
}

#[test]
fn the_warning_follows_the_walltime_and_stops_with_it() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let mut job = script_job(&world, &format!("trap 'echo warned; touch go' USR1; {UNTIL_GO}"));
    let signal = Signal { number: Linux::USR1.as_raw(), to: Recipients::Script };
    job.conduct.warning = Some(Warning { signal, before: AGES / 2 });
    let agent = Agent::start(&world, job);
    world.await_file("started");
    agent.send(Order::Walltime(AGES / 2 + SHORT));
    agent.send(Order::Suspend);
    std::thread::sleep(SHORT);
    agent.send(Order::Resume);
    assert!(agent.ends(Verdict::Completed).wall_seconds >= SHORT.as_secs_f64());
    assert_eq!(world.read("out"), "warned\n");
}

#[test]
fn a_running_task_takes_a_shorter_or_a_longer_walltime() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for job in [script_job(&world, "sleep 600"), wasm_job(&world, &["sleep"])] {
        for (first, then) in [(AGES, "1s"), (Duration::from_secs(1), "2s")] {
            let agent = Agent::start(&world, with_walltime(job.clone(), first));
            let then_time = wasq_task::units::parse_time(then).unwrap();
            agent.send(Order::Walltime(then_time));
            let outcome = agent.ends(Verdict::Timeout);
            assert_eq!(outcome.message, format!("ran past its limit of {then}"));
            assert!(outcome.wall_seconds > then_time.as_secs_f64() - 0.1, "{outcome:?}");
        }
    }
}

#[test]
fn the_grace_lasts_while_any_process_needs_it_and_no_longer() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let stopped = |grace, on_term: &str| {
            let child = format!("trap '{on_term}' TERM; {UNTIL_GO}");
            let mut job = script_job(&world, &format!("({child}) 2>/dev/null & wait"));
            job.conduct.grace = grace;
            let agent = Agent::start(&world, job);
            world.await_file("started");
            std::fs::remove_file(world.work.join("started")).unwrap();
            let outcome = agent.stop(Verdict::Cancelled);
            assert_eq!((outcome.verdict, outcome.exit_code), (Verdict::Cancelled, None));
            (outcome.signal.unwrap(), world.read("out").contains("saved"))
        };
        // The script dies at once, and its child takes its time.
        assert_eq!(stopped(AGES, "sleep 0.3; echo saved; exit"), (15, true));
        assert_eq!(stopped(Duration::from_millis(300), ""), (15, false));
        // No more than the longest grace is given. Once is enough, since that takes its time.
        if world.uid.is_none() {
            assert_eq!(stopped(AGES, ""), (15, false));
        }
        assert_eq!(stopped(Duration::ZERO, "echo saved"), (9, false));
        world.assert_nothing_left();
    }
}
