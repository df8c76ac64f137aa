//! A door behind a bridge, as a caller on another machine has it. The stream is a socket pair.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use wasq_supervisor::session::{Door, DoorError, Ended, Io, WindowSize};
use wasq_task::supervision::Order;
use wasq_task::{Account, Profile, Verdict};

use super::agent::{
    Agent, ID, UNTIL_GO, account, expect, home, of_each_mode, pipes, script_job, spawn, visit,
    with_profile,
};
use crate::support::{Caller, Target, World, has_namespaces, needs, until};

/// Starts a bridge with this process's rights, as an agent does.
fn bridge(world: &World) -> (Child, UnixStream) {
    let ((near, far), Account { uid, gid }) = (UnixStream::pair().unwrap(), account(world));
    let mut command = Caller { uid: None, ..Caller::clone(world) }.command();
    command.args(["step", "bridge"]).arg(world.state()).arg(home(world).run);
    command.args([ID, uid.into(), gid.into()].map(|number| number.to_string()));
    (command.stdin(OwnedFd::from(far)).spawn().unwrap(), near)
}

fn bridged_door(world: &World) -> (Child, Door) {
    let (bridge, stream) = bridge(world);
    (bridge, Door::open_over(stream, Profile::Strict, Door::PATIENCE).unwrap())
}

#[test]
fn streams_signals_and_statuses_cross_and_no_stream_holds_up_another() {
    needs!(has_namespaces(), "user namespaces");
    let (world, start) = of_each_mode().last().unwrap();
    let _agent = start(&world, with_profile(script_job(&world, UNTIL_GO), Profile::Account));
    world.await_file("started");
    // As on a node whose jobs have throwaway ids.
    std::fs::set_permissions(world.state(), PermissionsExt::from_mode(0o700)).unwrap();
    let (mut bridge, door) = bridged_door(&world);
    assert_eq!(door.terms().profile, Profile::Strict);
    assert_eq!([(); 2].map(|()| door.next_step().unwrap()), [0, 1]);
    let status = std::fs::read_to_string(format!("/proc/{}/status", bridge.id())).unwrap();
    assert!(status.contains(&format!("Uid:\t{0}\t{0}\t{0}\t{0}\n", account(&world).uid)));

    let (io, _feed, unread) = pipes();
    let mut stalled = spawn(&door, None, &["yes"], io).unwrap();
    until("its pipe is full", || rustix::io::ioctl_fionread(&unread).unwrap() > 32 << 10);

    let (io, mut feed, mut printed) = pipes();
    let mut copier = spawn(&door, Some("n2"), &["cat"], io).unwrap();
    let sent: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    let mut back = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| feed.write_all(&sent).map(|()| drop(feed)).unwrap());
        printed.read_to_end(&mut back).unwrap();
    });
    assert!(back == sent);
    assert_eq!(copier.wait(), Ended::Code(0));

    // What is left behind holds the pipe, and the last lines are still in it.
    let (ended, printed) = visit(&door, Some("n2"), "sleep 600 & uname -n >&2; seq 30000; exit 3");
    assert_eq!(ended, Ended::Code(3));
    assert!(printed.starts_with("n2\n1\n") && printed.ends_with("\n30000\n"));

    stalled.signal(15);
    assert_eq!(stalled.wait(), Ended::Signal(15));
    let mut unwanted = spawn(&door, None, &["yes"], pipes().0).unwrap();
    assert_eq!(unwanted.wait(), Ended::Signal(13));

    let refusal = |node, command: &[&str]| spawn(&door, node, command, pipes().0).unwrap_err();
    assert_eq!(refusal(Some("n3"), &["true"]).to_string(), "n3 is not one of the job's nodes");
    assert!(matches!(refusal(None, &["absent"]), DoorError::NotStarted { is_missing: true, .. }));
    drop((stalled, copier, unwanted, door));
    assert!(bridge.wait().unwrap().success());
}

#[test]
fn a_process_dies_with_its_handle_or_its_bridge_and_the_caller_is_told() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let _agent = Agent::start(&world, script_job(&world, UNTIL_GO));
    world.await_file("started");
    let ((mut bridge, door), probe) = (bridged_door(&world), world.guest("probe", Target::Native));
    let start = || {
        let (io, _feed, printed) = pipes();
        let spawned = spawn(&door, None, &[&probe, "echo", "ready", "--then", "sleep"], io);
        expect(printed, "ready\n");
        spawned.unwrap()
    };
    let is_gone = || until("it is gone", || world.processes("ready").is_empty());
    drop(start());
    is_gone();

    let mut orphan = start();
    bridge.kill().unwrap();
    bridge.wait().unwrap();
    assert_eq!(orphan.wait(), Ended::JobEnded);
    assert_eq!(orphan.notice(), "wasq: the connection to the job's node was lost\n");
    assert!(matches!(door.next_step(), Err(DoorError::Lost { .. })));
    is_gone();
}

#[test]
fn an_attended_job_gets_a_terminal_and_is_cancelled_even_while_suspended() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    std::fs::create_dir_all(home(&world).run).unwrap();
    let (mut early, stream) = bridge(&world);
    let absent = Door::open_over(stream, Profile::Strict, Duration::ZERO);
    assert!(matches!(absent, Err(DoorError::Absent { .. })));
    early.wait().unwrap();

    let mut job = script_job(&world, "while read word; do echo $word: $(stty size); done");
    job.conduct.attended = true;
    let agent = Agent::start(&world, job);
    let (mut bridge, door) = bridged_door(&world);
    let mut program = door.attend(Io::Terminal(WindowSize { rows: 24, columns: 80 })).unwrap();
    let mut terminal = File::from(program.terminal.take().unwrap());
    terminal.write_all(b"first\r").unwrap();
    expect(&terminal, "first: 24 80\r\n");
    program.resize(terminal.as_fd(), WindowSize { rows: 50, columns: 132 });
    terminal.write_all(b"second\r").unwrap();
    expect(&terminal, "second: 50 132\r\n");

    agent.send(Order::Suspend);
    drop((program, door));
    agent.ends(Verdict::Cancelled);
    bridge.wait().unwrap();
}
