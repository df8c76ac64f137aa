//! Slurm's commands, typed as their users type them.

mod campus;
mod clients;
mod faults;
mod jobs;
mod steps;

use crate::support::{Caller, World, until};

/// The practice site, with the shims on the PATH.
fn campus() -> World {
    started(World::new())
}

fn started(world: World) -> World {
    world.line("shims ..").ok();
    world.line("up --practice slurm-campus").ok();
    world
}

/// Submits with these arguments, which a shell reads, and returns the id.
#[track_caller]
fn sbatch(user: &Caller, arguments: &str) -> String {
    user.shell(&format!("sbatch --parsable {arguments}")).ok().trim().to_owned()
}

/// Runs `script` to a good end in a job with these options, and returns all that it wrote.
#[track_caller]
fn output(user: &Caller, options: &str, script: &str) -> String {
    user.write("script.sh", format!("#!/bin/bash\n{script}\n"));
    let finished = user.shell(&format!("sbatch --wait -o output {options} script.sh"));
    assert_eq!(
        finished.code,
        Some(0),
        "{finished:#?}{:?}",
        std::fs::read_to_string(user.work.join("output"))
    );
    user.read("output")
}

/// A job's fields, by the letters of `squeue`.
#[track_caller]
fn fields(user: &Caller, id: &str, format: &str) -> String {
    user.wasq(&["squeue", "-h", "-t", "all", "-j", id, "-o", format]).ok().trim_end().to_owned()
}

fn await_state(user: &Caller, id: &str, state: &str) {
    until(&format!("job {id} is {state}"), || fields(user, id, "%T") == state);
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
