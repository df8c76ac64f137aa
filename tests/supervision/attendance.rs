//! Tasks whose program runs on their submitter's streams or terminal.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use wasq_supervisor::session::{Ended, Io, Spawned, WindowSize};
use wasq_task::Verdict;
use wasq_task::supervision::{Job, Order};

use super::agent::{AGES, Agent, Start, door, expect, of_each_mode, pipes, script_job, wasm_job};
use crate::support::{World, has_namespaces, needs};

const TERMINAL: Io = Io::Terminal(WindowSize { rows: 24, columns: 80 });

fn attended(mut job: Job) -> Job {
    job.conduct.attended = true;
    job.conduct.grace = AGES;
    job
}

fn attend(world: &World, start: Start, job: &Job, io: Io) -> (Agent, Spawned) {
    let agent = start(world, attended(job.clone()));
    (agent, door(world).attend(io).unwrap())
}

#[test]
fn an_attended_program_has_its_submitters_streams() {
    needs!(has_namespaces(), "user namespaces");
    for (world, start) in of_each_mode() {
        for job in
            [script_job(&world, "cat; exit 3"), wasm_job(&world, &["cat", "--then", "exit", "3"])]
        {
            let (io, mut feed, printed) = pipes();
            let (agent, mut program) = attend(&world, start, &job, io);
            feed.write_all(b"there and back\n").unwrap();
            expect(printed, "there and back\n");
            drop(feed);
            assert_eq!((program.wait(), program.notice()), (Ended::Code(3), ""));
            assert_eq!(agent.ends(Verdict::Failed).exit_code, Some(3));

            let (io, _feed, _printed) = pipes();
            let (agent, mut program) = attend(&world, start, &job, io);
            program.signal(15);
            assert_eq!(program.wait(), Ended::Signal(15));
            agent.ends(Verdict::Failed);
        }
        assert!(!world.work.join("out").exists());
    }
}

#[test]
fn on_a_terminal_it_takes_ctrl_c_and_ends_with_its_walltime_or_its_submitter() {
    needs!(has_namespaces(), "user namespaces");
    for (world, start) in of_each_mode() {
        // As a shell does, it ignores SIGTERM.
        let native = script_job(&world, "trap '' TERM; [ -t 0 ] && echo true true; exec sleep 600");
        for job in [native, wasm_job(&world, &["tty", "--then", "sleep"])] {
            let open = || {
                let (agent, mut program) = attend(&world, start, &job, TERMINAL);
                let terminal = File::from(program.terminal.take().unwrap());
                expect(&terminal, "true true\r\n");
                (agent, program, terminal)
            };
            let (agent, mut program, mut terminal) = open();
            terminal.write_all(b"\x03").unwrap();
            assert_eq!(program.wait(), Ended::Signal(2));
            agent.ends(Verdict::Failed);

            let (agent, mut program, _terminal) = open();
            agent.send(Order::Walltime(Duration::from_millis(1)));
            assert_eq!(program.wait(), Ended::JobEnded);
            assert!(program.notice().starts_with("wasq: timeout: "), "{program:?}");
            agent.ends(Verdict::Timeout);

            let (agent, program, terminal) = open();
            drop((terminal, program));
            agent.ends(Verdict::Cancelled);
        }
        world.assert_nothing_left();
    }
}

#[test]
fn a_program_that_cannot_start_is_explained_to_its_submitter() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let mut job = script_job(&world, "");
    job.launch.path = world.write("not-a-program", "").into();
    let (agent, mut program) = attend(&world, Agent::start, &job, pipes().0);
    assert_eq!(program.wait(), Ended::JobEnded);
    assert!(program.notice().contains("cannot start"), "{program:?}");
    agent.ends(Verdict::Failed);
}

#[test]
fn a_task_that_nobody_attends_is_cancelled_without_running() {
    let world = World::new();
    let outcome =
        Agent::start(&world, attended(script_job(&world, "touch ran"))).ends(Verdict::Cancelled);
    assert!(outcome.message.contains("did not attach"), "{outcome:?}");
    assert!(!world.work.join("ran").exists());
}
