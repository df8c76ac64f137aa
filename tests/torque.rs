//! The commands of Torque and Maui, typed as their users type them.

mod clients;
mod faults;
mod grid;
mod jobs;
mod pro;

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Caller, Finished, World, until};

/// An account with a home folder that is not its working folder.
struct User {
    caller: Caller,
    home: PathBuf,
}

impl Deref for User {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl User {
    fn new(caller: &Caller) -> Self {
        Self { home: caller.folder("home"), caller: caller.clone() }
    }

    fn typed(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.program(program);
        command.env("HOME", &self.home).env("SHELL", "/bin/sh");
        command
    }

    fn sh(&self, line: &str) -> Finished {
        self.typed("sh").args(["-c", line]).output().unwrap().into()
    }

    /// Submits `script` on stdin, and returns the id that is printed.
    #[track_caller]
    fn qsub(&self, options: &str, script: &str) -> String {
        self.write("stdin", script);
        self.sh(&format!("qsub {options} < stdin")).ok().trim().to_owned()
    }

    /// Runs `script` to its end, and returns what it wrote on both streams.
    #[track_caller]
    fn output(&self, options: &str, script: &str) -> String {
        let id = self.qsub(&format!("-j oe -o output {options}"), script);
        self.await_end(&id);
        self.read("output")
    }

    fn await_end(&self, id: &str) {
        self.wasq(&["wait", number(id)]);
    }

    #[track_caller]
    fn attribute(&self, id: &str, name: &str) -> String {
        let full = self.sh(&format!("qstat -f -1 '{id}'")).ok();
        let value = full.lines().find_map(|line| line.strip_prefix(&format!("    {name} = ")));
        value.unwrap_or_else(|| panic!("no {name} in {full}")).to_owned()
    }

    fn await_state(&self, id: &str, letter: &str) {
        until(&format!("{id} is in state {letter}"), || self.attribute(id, "job_state") == letter);
    }

    /// The numbers of the jobs that wait for their turn, in the order that `showq` gives.
    fn idle_order(&self) -> Vec<String> {
        let listing = self.sh("showq -i").ok();
        let rows = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| row.len() > 4 && row[2] == "Idle").map(|row| row[0].to_owned()).collect()
    }
}

/// The number that an id starts with.
fn number(id: &str) -> &str {
    id.split(['.', '[']).next().unwrap()
}

/// An instance that is up with these options, and its administrator, who has the shims on the PATH.
fn started(world: World, options: &str) -> (World, User) {
    world.line("shims ..").ok();
    world.line(&format!("up {options}")).ok();
    let user = User::new(&world);
    (world, user)
}

fn grid() -> (World, User) {
    started(World::new(), "--practice torque-grid")
}
