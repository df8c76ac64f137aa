//! What the commands keep from a `strict` job, whether it asked to be one or its queue made it one.

use std::process::Stdio;

use rustix::process::Signal;

use crate::support::{World, eventually, has_namespaces, needs, signal};

const SITE: &str = "
[[queues]]
name = 'main'

[[queues]]
name = 'closed'
sandbox = 'strict'

[local_node]
cores = 1
memory = '4G'
";
const IDLE: &str = "touch started; sleep 600";

fn site() -> World {
    let world = World::new();
    world.write("site.toml", SITE);
    world.line("shims ..").ok();
    world.line("up --config site.toml").ok();
    world
}

#[test]
fn a_link_that_one_job_left_does_not_lead_the_next_out_of_the_folder() {
    needs!(has_namespaces(), "user namespaces");
    let world = site();
    world.folder("../outside");
    world.write("../outside/victim", "precious\n");
    world.run_script("", "ln -s ../outside logs; mkdir real; ln -s real inner").ok();
    world.write("job.sh", "#!/bin/sh\necho written\n");
    world.shell("chmod +x job.sh; ln -s outside ../linked").ok();
    let id = world.submit_script("", IDLE);
    world.await_file("started");

    let refused = |command: &str| {
        let finished = world.shell(command).says("leads out of the current").says("real path");
        assert_ne!(finished.code, Some(0), "{command}");
    };
    for options in ["-o logs/victim", "-i logs/victim", "-D logs"] {
        refused(&format!("srun --jobid {id} {options} cat"));
    }
    world.shell(&format!("srun --jobid {id} -o inner/step echo step")).ok();
    assert_eq!(world.read("real/step"), "step\n");
    world.wasq(&["cancel", &id]).ok();

    refused("wasq submit -o logs/victim job.sh");
    refused("wasq submit --error logs/new/%j job.sh");
    refused("wasq run --dir logs true");
    for (command, queue, rest) in [
        ("sbatch", "-p", "-o logs/victim job.sh"),
        ("sbatch", "-p", "-i logs/victim job.sh"),
        ("srun", "-p", "-D logs true"),
        ("qsub", "-q", "-d . -o logs/victim job.sh"),
        ("qsub", "-q", "-d logs job.sh"),
        ("oarsub", "-q", "-O logs/victim ./job.sh"),
        ("oarsub", "-q", "-d logs true"),
    ] {
        refused(&format!("WASQ_SANDBOX=strict {command} {rest}"));
        refused(&format!("{command} {queue} closed {rest}"));
    }
    assert_eq!(world.shell("ls ../outside; cat ../outside/victim").ok(), "victim\nprecious\n");

    world.submit("--wait -o inner/a job.sh");
    world.submit("--wait -o ../linked/b job.sh");
    world.shell("sbatch --wait -o logs/c job.sh").ok();
    for file in ["real/a", "../outside/b", "../outside/c"] {
        assert_eq!(world.read(file), "written\n");
    }
}

#[test]
fn a_strict_job_gets_only_the_variables_that_were_named() {
    needs!(has_namespaces(), "user namespaces");
    let world = site();
    world.write("job.sh", "#!/bin/sh\necho $SECRET/$NAMED/$OMP_STACKSIZE/$LC_PAPER > seen\n");
    world.shell("chmod +x job.sh").ok();
    let seen = |command: &str| {
        let set = "SECRET=tok NAMED=yes OMP_STACKSIZE=1M LC_PAPER=C";
        world.shell(&format!("rm -f seen; export {set}; {command}")).ok();
        let read = || std::fs::read_to_string(world.work.join("seen")).ok();
        eventually("the job has written", || read().filter(|text| text.ends_with('\n')))
    };
    assert_eq!(seen("srun ./job.sh"), "tok/yes/1M/C\n");
    for command in [
        "srun -p closed --export=ALL,NAMED ./job.sh",
        "sbatch -p closed --export=ALL,NAMED job.sh",
        "qsub -q closed -d . -V -v NAMED job.sh",
        "wasq submit --queue closed --sandbox account --env NAMED job.sh",
    ] {
        assert_eq!(seen(command), "/yes/1M/\n", "{command}");
    }
    assert!(seen("oarsub -q closed ./job.sh").ends_with("/\n"));

    let id = world.submit_script("", IDLE);
    world.await_file("started");
    assert_eq!(seen(&format!("srun --jobid {id} --export=ALL,NAMED ./job.sh")), "/yes/1M/\n");
    let node = world.show(&id)["nodes"][0].as_str().unwrap().to_owned();
    assert_eq!(seen(&format!("OAR_JOB_ID={id} oarsh {node} ./job.sh")), "///\n");
}

#[test]
fn a_step_can_be_interrupted_while_its_job_is_suspended() {
    needs!(has_namespaces(), "user namespaces");
    let world = site();
    let id = world.submit_script("", IDLE);
    world.await_file("started");
    let script = "trap '' INT; touch stepping; sleep 600";
    // Tests that a shell has put in the background start with SIGINT ignored.
    let mut step = world.program("env");
    step.args(["--default-signal=INT", "wasq"]);
    step.args(["srun", "--jobid", &id, "sh", "-c", script, "the-step"]).arg(&world.root);
    let mut step = step.stderr(Stdio::null()).spawn().unwrap();
    world.await_file("stepping");
    world.wasq(&["suspend", &id]).ok();
    // The order takes a moment to arrive, and until then the step ignores the signal.
    let status = eventually("srun has given up", || {
        signal(step.id(), Signal::INT);
        std::thread::sleep(std::time::Duration::from_millis(1500));
        step.try_wait().unwrap()
    });
    assert_eq!(status.code(), Some(130));
    world.wasq(&["resume", &id]).ok();
    crate::support::until("the step is gone", || world.processes("the-step").is_empty());
    assert_eq!(world.show(&id)["state"], "running");
}

#[test]
fn a_grace_cannot_stretch_the_walltime() {
    let world = site();
    world.line("submit --hold --grace 31s true").refused("grace must be at most 30s");
    world.submit("--hold --grace 30s true");
    world.shell("echo true | qsub -h -d . -K 300").exits(0).says("-K is cut to 30");
}

#[test]
fn qsub_says_which_folder_a_strict_job_can_use() {
    let world = site();
    let told = world.shell("echo true | WASQ_SANDBOX=strict qsub -h").exits(0);
    let told = told.says(&format!("it can use {}", world.work.display()));
    assert!(!told.stderr.contains("--dir"), "{told:?}");
}

#[test]
fn json_holds_no_raw_control_character() {
    let world = site();
    let odd = "a\u{7f}\u{9b}2J\u{a0}";
    let id = world.wasq(&["submit", "--hold", "echo", odd]).ok();
    let printed = world.wasq(&["show", "--json", id.trim()]).ok();
    assert!(printed.contains("a\\u007f\\u009b2J\u{a0}"), "{printed}");
    assert_eq!(world.show(id.trim())["command"][1], odd);
}
