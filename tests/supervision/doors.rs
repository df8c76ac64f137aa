//! Further processes in a running task.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::termios::{Winsize, tcsetwinsize};
use wasq_sandbox::Channel;
use wasq_supervisor::session::{DoorError, Ended, Io, Spawn, WindowSize};
use wasq_task::supervision::Order;
use wasq_task::{Profile, Verdict};

use super::agent::{
    Agent, UNTIL_GO, door, door_path, expect, of_each_mode, pipes, script_job, spawn, text, visit,
    with_profile,
};
use crate::support::{BOB, Target, World, has_command, has_namespaces, is_root, needs, until};

/// All that confines the shell which runs this.
const CONFINEMENT: &str =
    "id; pwd; grep -E 'Cap[PE]|NoNewPrivs|Seccomp|Cpus_allowed:' /proc/self/status
    cat /proc/self/limits /proc/self/cgroup; ls /proc/$$/fd
    for kind in mnt pid net ipc user; do readlink /proc/self/ns/$kind; done";

#[test]
fn a_spawned_process_is_confined_like_the_script_and_ends_with_it() {
    needs!(has_namespaces(), "user namespaces");
    for profile in [Profile::Strict, Profile::Account] {
        for (world, start) in of_each_mode() {
            let mut job = script_job(&world, &format!("{CONFINEMENT}; echo $$ >pid; {UNTIL_GO}"));
            job.limits.disk_bytes = Some(1 << 20);
            job.launch.env.insert("OWN".into(), "kept".into());
            let agent = start(&world, with_profile(job, profile));
            world.await_file("started");
            let door = door(&world);
            assert_eq!(door.terms().slots, [("n1".into(), 1), ("n2".into(), 1)]);
            assert_eq!([(); 2].map(|()| door.next_step().unwrap()), [0, 1]);
            let (_, confinement) = visit(&door, Some("n2"), CONFINEMENT);
            let script = "uname -n; echo $WASQ_NODE $OWN $ADDED; kill -0 $(cat pid) && exit 3";
            assert_eq!(
                visit(&door, Some("n2"), script),
                (Ended::Code(3), "n2\nn2 kept yes\n".into())
            );
            assert_eq!(
                visit(&door, None, "uname -n; kill -9 $$"),
                (Ended::Signal(9), "n1\n".into())
            );

            let probe = world.guest("probe", Target::Native);
            let mut sleeper = spawn(&door, None, &[&probe, "sleep"], pipes().0).unwrap();
            world.write("go", "");
            assert_eq!(sleeper.wait(), Ended::JobEnded);
            agent.ends(Verdict::Completed);
            assert_eq!(confinement, world.read("out"));
            assert!(!door_path(&world).exists());
            drop(agent);
            world.assert_nothing_left();
        }
    }
}

#[test]
fn a_spawned_process_takes_signals_and_dies_with_its_caller() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let _agent = Agent::start(&world, script_job(&world, UNTIL_GO));
        let (door, probe) = (door(&world), world.guest("probe", Target::Native));
        let start = || {
            let (io, _feed, printed) = pipes();
            let script = format!("trap '' HUP; {probe} echo ready --then sleep & wait");
            let spawned = spawn(&door, None, &["sh", "-c", &script], io).unwrap();
            expect(printed, "ready");
            spawned
        };
        let group_is_gone = || until("its group is gone", || world.processes("ready").is_empty());
        let mut signalled = start();
        signalled.signal(15);
        assert_eq!(signalled.wait(), Ended::Signal(15));
        group_is_gone();
        drop(start());
        group_is_gone();
    }
}

#[test]
fn what_cannot_be_spawned_is_refused_with_the_reason() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let mut job = script_job(&world, "exec sleep 600");
        job.limits.processes = 8;
        let _agent = Agent::start(&world, job);
        let door = door(&world);
        let refusal = |node, command: &[&str]| spawn(&door, node, command, pipes().0).unwrap_err();
        assert_eq!(refusal(Some("n3"), &["true"]).to_string(), "n3 is not one of the job's nodes");
        assert!(matches!(
            refusal(None, &["absent"]),
            DoorError::NotStarted { is_missing: true, .. }
        ));
        assert!(matches!(
            refusal(None, &["/usr"]),
            DoorError::NotStarted { is_missing: false, .. }
        ));
        assert!(refusal(None, &[]).to_string().contains("empty"));
        assert!(door.attend(pipes().0).unwrap_err().to_string().contains("not waiting"));

        // More than one packet holds, and then more than any program can be given.
        let with_variables = |count| {
            let env =
                (0..count).map(|n| (format!("V{n}").into(), "x".repeat(1000).into())).collect();
            let command = text(&["sh", "-c", "exit ${#V199}"]);
            door.spawn(Spawn { node: None, command, env, work_dir: None, io: pipes().0 })
        };
        assert_eq!(with_variables(200).unwrap().wait(), Ended::Code(1000 % 256));
        assert!(with_variables(5000).is_err());

        // The script is the eighth.
        let _sleepers = [(); 7].map(|()| spawn(&door, None, &["sleep", "600"], pipes().0).unwrap());
        assert!(refusal(None, &["true"]).to_string().contains("no room for more"));
    }
}

#[test]
fn only_the_owner_is_let_in_and_not_from_a_strict_job() {
    needs!(is_root() && has_command("prlimit"), "root and prlimit");
    let world = World::new();
    let _agent = Agent::start(&world, script_job(&world, UNTIL_GO));
    drop(door(&world));
    let guest = world.guest("syscalls", Target::Native);
    let knock = format!("{guest} knock {}", door_path(&world).display());
    let bob = world.account(BOB);
    assert!(world.shell(&knock).ok().contains("Ok"));
    assert_eq!(bob.shell(&knock).ok(), "13\n");
    // The mark of a strict job, whose sandbox would hide the socket too.
    assert!(
        world.shell(&format!("prlimit --locks=0 {knock}")).ok().contains("a strict job may not")
    );
    world.shell(&format!("chmod 666 {}", door_path(&world).display())).ok();
    assert!(bob.shell(&knock).ok().contains("only its owner"));
}

#[test]
fn callers_that_stall_or_talk_nonsense_do_not_hold_up_the_walltime() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let agent = Agent::start(&world, with_profile(script_job(&world, UNTIL_GO), Profile::Account));
    let door = door(&world);
    let (io, _feed, _unread) = pipes();
    let _blocked = spawn(&door, None, &["yes"], io).unwrap();
    let [_silent, garbled, deaf] = [(); 3].map(|()| Channel::connect(&door_path(&world)).unwrap());
    rustix::io::write(garbled.as_fd(), b"\xc1").unwrap();
    // It asks until the supervisor has no room left for answers, and hangs up.
    while deaf.send(&"Describe", &[]).is_ok() {}
    assert_eq!(visit(&door, None, "echo served").1, "served\n");
    agent.send(Order::Walltime(Duration::from_secs(1)));
    agent.ends(Verdict::Timeout);
}

#[test]
fn a_terminal_is_the_sandboxs_own_with_job_control_and_a_size() {
    needs!(has_namespaces() && has_command("bash"), "user namespaces and bash");
    for (world, start) in of_each_mode() {
        let _agent = start(&world, script_job(&world, UNTIL_GO));
        let io = Io::Terminal(WindowSize { rows: 30, columns: 100 });
        let command = ["env", "PS1=ready>", "bash", "--norc", "--noediting"];
        let mut shell = spawn(&door(&world), Some("n2"), &command, io).unwrap();
        let terminal = File::from(shell.terminal.take().unwrap());
        let answer = |keys: &str, text| {
            (&terminal).write_all(keys.as_bytes()).unwrap();
            expect(&terminal, text)
        };
        answer("", "ready>");
        let shown = answer("tty; stty size; echo own >/dev/tty\n", "ready>");
        assert!(shown.contains("\n/dev/pts/0\r\n30 100\r\nown\r\n"), "{shown}");
        let size = Winsize { ws_row: 40, ws_col: 90, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&terminal, size).unwrap();
        assert!(answer("stty size\n", "ready>").contains("40 90"));
        answer("sh -c 'echo $((6*7)); exec cat'\n", "42\r\n");
        assert!(answer("\x1a", "ready>").contains("Stopped"));
        // The terminal echoes the line, and then `cat` does.
        answer("fg\nagain\n", "again\r\n");
        answer("", "again\r\n");
        answer("\x03", "ready>");
        answer("exit 5\n", "");
        assert_eq!(shell.wait(), Ended::Code(5));
    }
}
