//! One MPI job on several machines acts, and fails, as it does on one.

mod rooms;
mod runners;

use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use wasq_task::Verdict;

use self::runners::{Guest, Run, Tap};
use crate::support::{has_c_toolchain, needs};

static CASES: LazyLock<Guest> = LazyLock::new(|| Guest::build("mpi_nodes/cases.c"));

fn tapped(
    run: Run<'_>,
    tap: impl Fn(u32, u32, &mut [u8]) -> bool + Send + Sync + 'static,
) -> Run<'_> {
    run.with(|run| run.tap = Some(Arc::new(tap) as Tap))
}

/// These are the programs whose output on one machine is compared with Open MPI's.
#[test]
fn programs_print_the_same_however_their_ranks_are_divided() {
    needs!(has_c_toolchain(), "the C toolchain");
    let names =
        "collectives communicators datatypes files operations point_to_point topologies windows";
    for name in names.split(' ') {
        let guest = Guest::build(&format!("mpi/{name}.c"));
        for (machines, encrypts) in [("01", true), ("0011", false), ("0120112", true)] {
            // The ranks of a node are the one thing that a program may find different.
            let kept = |text: String| {
                text.lines().filter(|line| !line.contains(": node")).collect::<Vec<_>>().join("\n")
            };
            let expected = kept(guest.on(&"0".repeat(machines.len())).run("").ok());
            let printed = kept(guest.on(machines).with(|run| run.encrypts = encrypts).run("").ok());
            let unlike = printed.lines().zip(expected.lines()).find(|(ours, alone)| ours != alone);
            assert_eq!((unlike, printed.len()), (None, expected.len()), "{name} on {machines}");
        }
    }
}

#[test]
fn collectives_and_messages_keep_to_their_definitions() {
    needs!(has_c_toolchain(), "the C toolchain");
    for (name, rounds) in [("collectives", 120), ("messages", 4)] {
        let guest = Guest::build(&format!("mpi_properties/{name}.c"));
        for (seed, machines) in (0..).zip(["0123", "0001", "01021", "00011122"]) {
            let run = guest.on(machines).with(|run| {
                (run.cpus, run.encrypts) = (1 + seed % 2 * 3, seed == 1);
                run.synchronous_sends = seed == 2 && name == "collectives";
            });
            assert_eq!(run.run(&format!("{seed} {rounds}")).ok(), format!("{rounds} rounds\n"));
        }
    }
}

#[test]
fn wires_carry_messages_of_every_size_cancellations_and_windows() {
    needs!(has_c_toolchain(), "the C toolchain");
    for case in ["sizes", "cancel", "passive", "threads", "burst"] {
        CASES.on("01").run(case).ok();
        tapped(CASES.on("0012"), |_, _, _| true).with(|run| run.encrypts = true).run(case).ok();
    }
    CASES.on("01").run("no_reply").ok();
    let places =
        "rank 0 is one of 2 on pc0, global clock 0\nrank 1 is one of 1 on pc1, global clock 0";
    let printed = CASES.on("010").run("neighbours").ok();
    assert!(places.lines().all(|line| printed.contains(line)), "{printed}");
}

#[test]
fn a_collective_crosses_a_wire_once_in_each_direction_that_it_must() {
    needs!(has_c_toolchain(), "the C toolchain");
    for (case, megabytes) in [("broadcast", 1), ("reduce", 1), ("all_reduce", 2)] {
        let crossed = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&crossed);
        let count =
            move |_, _, bytes: &mut [u8]| counter.fetch_add(bytes.len(), SeqCst) < usize::MAX;
        tapped(CASES.on("01100110"), count).run(case).ok();
        assert_eq!(crossed.load(SeqCst) >> 20, megabytes, "{case}");
    }
}

#[test]
fn a_file_is_one_file_where_machines_share_none() {
    needs!(has_c_toolchain(), "the C toolchain");
    let apart = CASES.on("0121").with(|run| run.is_apart = true);
    let ran = apart.run("shared_file").ends(Verdict::Completed, &[]);
    assert_eq!(fs::read_to_string(ran.folder_of(0).join("out")).unwrap(), "abcd....");
    assert!(!ran.folder_of(1).join("out").exists());
    apart.run("large_file").ends(Verdict::OutOfDisk, &["(rank 3)"]);
}

#[test]
fn reports_name_the_ranks_and_lines_of_every_machine() {
    needs!(has_c_toolchain(), "the C toolchain");
    let cases: [(_, _, &[&str]); 10] = [
        (
            "cycle",
            Verdict::Deadlock,
            &["rank 1 waits in MPI_Recv at cases.c:10", "has sent one with tag 6"],
        ),
        (
            "locks",
            Verdict::Deadlock,
            &["rank 1 waits in MPI_Win_lock at cases.c:30 for rank 0 to unlock"],
        ),
        (
            "gone",
            Verdict::Deadlock,
            &["MPI_Probe at cases.c:40", "rank 1 has exited with code 0, before"],
        ),
        (
            "roots",
            Verdict::MpiError,
            &["rank 1 names root 0", "rank 1 called MPI_Bcast at cases.c:50"],
        ),
        (
            "truncated",
            Verdict::MpiError,
            &["MPI_Recv at cases.c:62", "0 called MPI_Send at cases.c:60"],
        ),
        (
            "unreceived",
            Verdict::Completed,
            &["rank 1 was never received", "MPI_Send at cases.c:70"],
        ),
        ("aborts", Verdict::Failed, &["rank 1 called MPI_Abort with code 9 at cases.c:80"]),
        ("traps", Verdict::Trapped, &["(rank 1)", "0: traps at"]),
        ("fails", Verdict::Failed, &["exited with code 3 (rank 1)"]),
        ("flood", Verdict::Deadlock, &["rank 1 waits in MPI_Send"]),
    ];
    for (case, verdict, words) in cases {
        let [alone, spread] = ["00", "01"].map(|machines| {
            let run = CASES.on(machines).with(|run| run.limits.memory_bytes = 64 << 20);
            let ending = run.run(case).ends(verdict, words).endings.remove(0);
            (ending.outcome.exit_code, ending.outcome.message, ending.backtrace, ending.note)
        });
        assert_eq!(spread, alone);
    }
    let both = ["rank 2 waits in MPI_Send at cases.c:20", "rank 3 waits in MPI_Recv at cases.c:10"];
    CASES.on("0112").run("cycle").ends(Verdict::Deadlock, &both);
    let small = CASES.on("01").with(|run| run.limits.memory_bytes = 48 << 20);
    small.run("starves").ends(Verdict::OutOfMemory, &["ranks of each machine"]);
    let brief = CASES.on("01").with(|run| run.limits.walltime = Duration::from_millis(300));
    brief.run("hangs").ends(Verdict::Timeout, &[]);
}

#[test]
fn a_message_on_a_slow_wire_is_no_deadlock() {
    needs!(has_c_toolchain(), "the C toolchain");
    let slow_between_followers = |from, to, _: &mut [u8]| {
        if from > 0 && to > 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        true
    };
    tapped(CASES.on("012"), slow_between_followers).run("in_flight").ok();
}

#[test]
fn a_wire_that_breaks_ends_the_job_on_every_machine() {
    needs!(has_c_toolchain(), "the C toolchain");
    let passed = AtomicUsize::new(0);
    let cut = move |from, to, _: &mut [u8]| (from, to) != (1, 2) || passed.fetch_add(1, SeqCst) < 5;
    for ending in tapped(CASES.on("012"), cut).run("endless").endings {
        assert_eq!(ending.outcome.verdict, Verdict::NodeLost, "{ending:?}");
        assert!(ending.outcome.message.starts_with("the connection from pc"), "{ending:?}");
    }
}

#[test]
fn keys_hide_what_is_sent_and_show_any_change() {
    needs!(has_c_toolchain(), "the C toolchain");
    for encrypts in [false, true] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let copy = Arc::clone(&seen);
        let record = move |_, _, bytes: &mut [u8]| {
            copy.lock().unwrap().extend_from_slice(bytes);
            true
        };
        tapped(CASES.on("01"), record).with(|run| run.encrypts = encrypts).run("chatter").ok();
        let seen = seen.lock().unwrap();
        assert_eq!(seen.windows(8).any(|bytes| bytes == b"a secret"), !encrypts);
    }
    // Within the data of the largest message, where nothing else would notice.
    let ran = changed(40_000, 1).with(|run| run.encrypts = true).run("chatter");
    let outcome = &ran.endings[0].outcome;
    assert_eq!(outcome.verdict, Verdict::NodeLost);
    assert_eq!(
        outcome.message,
        "the connection from pc0 to pc1 carried data that was changed on its way"
    );
}

/// Flips `bits` in the byte at `offset` of what the second machine sends.
fn changed(offset: usize, bits: u8) -> Run<'static> {
    let passed = AtomicUsize::new(0);
    tapped(CASES.on("01"), move |from, _, bytes| {
        if from == 1 {
            let at = offset.wrapping_sub(passed.fetch_add(bytes.len(), SeqCst));
            bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= bits);
        }
        true
    })
}

#[test]
fn nonsense_on_a_wire_crashes_no_runner() {
    needs!(has_c_toolchain(), "the C toolchain");
    let mut noticed = 0;
    for seed in 0..40 {
        let (random, writes) = (Mutex::new(fastrand::Rng::with_seed(seed)), AtomicUsize::new(0));
        let first = random.lock().unwrap().usize(..20);
        let garble = move |from, _, bytes: &mut [u8]| {
            if u64::from(from) == seed % 2 && writes.fetch_add(1, SeqCst) >= first {
                let mut random = random.lock().unwrap();
                bytes[random.usize(..bytes.len().min(100))] ^= 1 << random.u8(..8);
            }
            true
        };
        // A length that has grown leaves both ends waiting.
        let run = tapped(CASES.on("01"), garble)
            .with(|run| run.cut_after = Some(Duration::from_millis(150)));
        for ending in run.run("chatter").endings {
            assert!(!ending.outcome.message.contains("crashed"), "seed {seed}: {ending:?}");
            noticed += u32::from(ending.outcome.message.contains(" carried "));
        }
    }
    assert!(noticed > 0);
}
