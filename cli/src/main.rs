//! The `wasq` command. It is the only part of wasq that prints.

/// A line on stderr. Unlike `eprintln!` it does not panic if that is closed or full, which would cost
/// the command its exit code.
macro_rules! say {
    ($($format:tt)*) => {{
        let _ = std::io::Write::write_all(&mut std::io::stderr(), (format!($($format)*) + "\n").as_bytes());
    }};
}

mod attend;
mod commands;
mod dialects;
mod doors;
mod failure;
mod front_end;
mod grading;
mod instance;
mod job_folders;
mod job_inputs;
mod job_options;
mod job_records;
mod json;
mod links;
mod moments;
mod places;
mod queue_options;
mod reference;
mod repeat_options;
mod report;
mod steps;
mod submission;
mod text;
mod unexpanded;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use wasq_supervisor::COMMAND_NAMES;

/// Runs WASI modules and native programs in a sandbox, now or through a queue.
#[derive(Parser)]
#[command(name = "wasq", version, max_term_width = 100, after_help = dialects::help())]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    ExitCode::from(run(command_line()).unwrap_or_else(|failure| failure.show()))
}

fn run(words: Vec<OsString>) -> failure::Exit {
    let name = words.get(1).and_then(|name| name.to_str()).unwrap_or_default();
    match dialects::driver(name) {
        Some(driver) => driver(name, words[2..].to_vec()),
        None => Arguments::try_parse_from(words)?.command.run(),
    }
}

/// The arguments, where being called as `mpirun` is the same as `wasq mpirun`.
fn command_line() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let called_as = words.first().and_then(|path| Path::new(path).file_name());
    if let Some(name) = COMMAND_NAMES.into_iter().find(|&name| called_as == Some(name.as_ref())) {
        words.splice(..1, ["wasq".into(), name.into()]);
    }
    words
}
