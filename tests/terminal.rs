//! What changes when wasq is typed at a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::support::{Finished, Target, World, has_namespaces, needs, signal, until};

/// Starts wasq with a new terminal as its three streams, and returns the terminal's screen.
fn on_terminal(world: &World, line: &str) -> (Child, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = pty::openpt(flags).unwrap();
    pty::unlockpt(&screen).unwrap();
    tcsetwinsize(&screen, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    let stream = || pty::ioctl_tiocgptpeer(&screen, flags).unwrap();
    let mut command = world.command();
    command.args(line.split_whitespace()).env("TERM", "xterm");
    (command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap(), screen.into())
}

fn shown((mut child, mut screen): (Child, File)) -> String {
    let mut bytes = Vec::new();
    // A terminal whose far end has closed ends with an error.
    screen.read_to_end(&mut bytes).unwrap_err();
    assert!(child.wait().unwrap().success());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn waiting_on_an_array_draws_a_bar_only_on_a_terminal() {
    let world = World::new();
    world.add_example("hello.wat");
    let id = world.submit("--hold --array 1-40 hello.wat");
    let (child, mut screen) = on_terminal(&world, &format!("wait {id}"));
    let plain = world.spawn(&["wait", &id]);
    screen.read_exact(&mut [0]).unwrap();
    world.wasq(&["release", &id]).ok();
    assert!(shown((child, screen)).contains("[========================] 40/40 40 completed"));
    assert_eq!(Finished::from(plain.wait_with_output().unwrap()).exits(0).stderr, "");
}

#[test]
fn a_job_knows_that_it_is_at_a_terminal() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for target in [Target::Module, Target::Native] {
        let line = format!("run {} tty", world.guest("probe", target));
        assert_eq!(shown(on_terminal(&world, &line)), "true true\r\n");
        assert_eq!(world.line(&line).ok(), "false false\n");
    }
}

#[test]
fn suspending_and_interrupting_reach_the_job() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let probe = world.guest("probe", Target::Native);
    let run = world.spawn(&["run", &probe, "write", "started", "--then", "spin"]);
    world.await_file("started");
    let stopped = || {
        let status = |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        world.processes("spin").iter().filter(|pid| status(pid).contains("(stopped)")).count()
    };
    signal(run.id(), Signal::TSTP);
    until("wasq and its job have stopped", || stopped() == 2);
    signal(run.id(), Signal::CONT);
    until("both go on", || stopped() == 0);
    signal(run.id(), Signal::TERM);
    Finished::from(run.wait_with_output().unwrap()).exits(137).says("cancelled");
    world.assert_nothing_left();
}

#[test]
fn a_job_can_read_its_terminal_and_no_more() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("job.sh", "#!/bin/sh\nchmod 666 /dev/stdin 2>&-; stty -echo; (echo uncounted >&0) 2>&-; read line; echo $line\n");
    let (child, mut screen) = on_terminal(&world, "run job.sh");
    let terminal = pty::ioctl_tiocgptpeer(
        &screen,
        OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
    )
    .unwrap();
    let mode = rustix::fs::fstat(&terminal).unwrap().st_mode;
    let echoes = |screen: &File| tcgetattr(screen).unwrap().local_modes.contains(LocalModes::ECHO);
    until("the job has turned the echo off", || !echoes(&screen));
    assert_eq!(rustix::fs::fstat(terminal).unwrap().st_mode, mode);
    screen.write_all(b"typed\n").unwrap();
    assert_eq!(shown((child, screen.try_clone().unwrap())), "typed\r\n");
    assert!(echoes(&screen));
}

/// A read-only mount does not keep a device from being opened for writing; Landlock does.
#[test]
fn a_job_cannot_open_its_terminal_again_to_write() {
    let world = World::new();
    let checks = world.line("doctor --json").json();
    let has_landlock = checks
        .as_array()
        .unwrap()
        .iter()
        .any(|check| check["name"] == "landlock" && check["ok"] == true);
    needs!(has_namespaces() && has_landlock, "user namespaces and Landlock");
    world.write("job.sh", "#!/bin/sh\n(echo uncounted > /dev/stdin) 2>&- || echo refused\n");
    assert_eq!(shown(on_terminal(&world, "run job.sh")), "refused\r\n");
}
