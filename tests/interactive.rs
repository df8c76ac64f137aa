//! Jobs that somebody attends, on a real pseudo-terminal and on plain streams.

use rustix::process::Signal;

use crate::support::{Finished, Target, Terminal, World, has_namespaces, needs, signal, until};

/// `wasq submit -I` with these further words, typed at a terminal.
fn attend(world: &World, line: &str) -> Terminal {
    Terminal::start(world.command().args(["submit", "-I"]).args(line.split_whitespace()))
}

/// A session whose shell answers, and its job's id.
fn session(world: &World, options: &str) -> (Terminal, String) {
    let mut terminal = attend(world, options);
    terminal.type_in("echo \"<$WASQ_JOB_ID>\" $((6*7))\n");
    let shown = terminal.expect("> 42\n");
    let id = shown.rsplit('<').next().unwrap().trim_end_matches("> 42\n").to_owned();
    (terminal, id)
}

fn verdict(world: &World, id: &str) -> String {
    world.outcome(id)["verdict"].as_str().unwrap().to_owned()
}

#[test]
fn a_session_has_a_terminal_of_its_own_with_its_size_keys_and_job_control() {
    needs!(has_namespaces(), "user namespaces");
    for (world, sandbox) in World::of_each_account().zip(["strict", "account"]) {
        let probe = world.guest("probe", Target::Native);
        let (mut terminal, id) = session(&world, &format!("--sandbox {sandbox}"));
        assert!(terminal.is_raw());
        terminal.type_in("stty size; echo $TERM\n");
        terminal.expect("24 80\ndumb\n");
        terminal.type_in(
            "sh -c 'trap \"stty size; exit\" WINCH; : > armed; while sleep 0.1; do :; done'\n",
        );
        world.await_file("armed");
        terminal.resize(50, 132);
        terminal.expect("50 132\n");

        terminal.type_in(&format!("{probe} write first --then sleep\n"));
        world.await_file("first");
        terminal.type_in("\x1a");
        terminal.expect("Stopped");
        terminal.type_in("bg; echo sent $?\n");
        terminal.expect("sent 0\n");
        terminal.type_in(&format!("{probe} write second --then sleep\n"));
        world.await_file("second");
        terminal.type_in("\x03");
        until("only the one in front has ended", || world.processes("write second").is_empty());
        assert_eq!(world.processes("write first").len(), 1);

        terminal.type_in("echo status $?; (exit 4)\n");
        terminal.expect("status 130\n");
        terminal.log_out().exits(4);
        assert!(!terminal.is_raw());
        assert_eq!(world.show(&id)["state"], "ended");
        assert_eq!(world.processes("write first"), [0; 0]);
    }
}

#[test]
fn the_walltime_or_a_cancel_ends_a_session_with_a_line_and_loses_no_output() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let mut timed = attend(&world, "--time 1s");
    timed.expect("\nwasq: timeout: ran past its limit of 1s\n");
    timed.finish().exits(124);
    assert!(!timed.is_raw());

    // Nothing reads the screen meanwhile, so the last lines are still on their way at the end.
    let (mut cancelled, id) = session(&world, "");
    cancelled.type_in("seq 1500; : > printed\n");
    world.await_file("printed");
    world.wasq(&["cancel", &id]).ok();
    world.outcome(&id);
    cancelled.expect("\n1499\n1500\n");
    cancelled.expect("\nwasq: cancelled: ");
    cancelled.finish().exits(137);
    assert!(!cancelled.is_raw());
}

#[test]
fn leaving_in_any_way_frees_the_job_whether_it_waits_or_runs() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let ways: [fn(&mut Terminal); 4] = [
        |terminal| terminal.type_in("\x03"),
        Terminal::hang_up,
        |terminal| signal(terminal.pid(), Signal::TERM),
        |terminal| signal(terminal.pid(), Signal::KILL),
    ];
    for leave in ways {
        let mut terminal = attend(&world, "--begin +1h");
        let shown = terminal.expect(" waits");
        leave(&mut terminal);
        assert_eq!(verdict(&world, shown.rsplit(' ').nth(1).unwrap()), "cancelled");
        assert_ne!(terminal.finish().code, Some(0));
    }
    for (way, leave) in ways.into_iter().enumerate().skip(1) {
        let (mut terminal, id) = session(&world, "");
        leave(&mut terminal);
        assert_ne!(verdict(&world, &id), "completed");
        terminal.finish();
        assert!(way != 2 || !terminal.is_raw());
    }
}

#[test]
fn a_session_outlives_its_controller() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let (mut terminal, id) = session(&world, "");
    world.crash_controller();
    terminal.type_in("echo $((7*8)); exit 3\n");
    terminal.expect("56\n");
    terminal.finish().exits(3);
    assert_eq!(world.outcome(&id)["exit_code"], 3);
}

#[test]
fn without_a_terminal_streams_and_signals_pass_through() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    for sandbox in ["strict", "account"] {
        let submit = format!("SHELL=/bin/sh wasq submit -I --sandbox {sandbox}");
        let piped = world.shell(&format!("echo 'echo out; echo err >&2; exit 5' | {submit}"));
        assert_eq!(piped.exits(5).says("\nerr\n").stdout, "out\n");
        let files = format!("seq 200000 > in; {submit} cat < in > out && cmp in out");
        world.shell(&files).ok();
        assert_eq!(world.shell(&format!("{submit} yes | head -1")).ok(), "y\n");
        assert_eq!(world.shell(&format!("echo wasm | {submit} {probe} cat")).ok(), "wasm\n");

        let script = "trap 'echo USR1; : > got$0' USR1; trap 'echo TERM; exit 6' TERM
                      : > armed$0; while :; do sleep 0.1; done 2> /dev/null";
        let job = world.spawn(&["submit", "-I", "--sandbox", sandbox, "sh", "-c", script, sandbox]);
        world.await_file(&format!("armed{sandbox}"));
        signal(job.id(), Signal::USR1);
        world.await_file(&format!("got{sandbox}"));
        signal(job.id(), Signal::TERM);
        assert_eq!(Finished::from(job.wait_with_output().unwrap()).exits(6).stdout, "USR1\nTERM\n");
    }
}

#[test]
fn a_job_never_holds_the_users_terminal_nor_a_strict_one_its_files() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let kinds = "sh -c 'stat -L -c %F /dev/stdin /dev/stdout /dev/stderr'";
    let line = format!("wasq submit -I --sandbox account {kinds} < /dev/null");
    let shown = Terminal::start(world.program("sh").args(["-c", &line])).finish().ok();
    assert!(shown.ends_with("character special file\nfifo\nfifo\n"), "{shown}");
    world.shell(&format!(": > in; wasq submit -I {kinds} < in > out 2> err")).ok();
    assert_eq!(world.read("out"), "fifo\n".repeat(3));
}

#[test]
fn a_step_reads_the_sessions_keyboard_and_hears_its_interrupt() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let (mut terminal, _) = session(&world, "");
    terminal.type_in(
        "mpirun -np 2 sh -c 'read n && echo got $((n+1)); : > up$WASQ_RANK; exec sleep 999'\n",
    );
    terminal.type_in("20\n");
    terminal.expect("got 21\n");
    ["up0", "up1"].into_iter().for_each(|file| world.await_file(file));
    terminal.type_in("\x03");
    terminal.type_in("exit\n");
    terminal.finish().exits(130);
}
