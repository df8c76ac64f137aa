//! The `wasq` command. It is the only part of wasq that prints.

#![allow(clippy::print_stderr, reason = "this crate is where wasq talks to people")]

mod commands;
mod failure;
mod instance;
mod job_options;
mod json;
mod places;
mod report;
mod text;

use std::process::ExitCode;

use clap::Parser;

use failure::REFUSED;

/// Runs WASI modules and native programs in a sandbox, now or through a queue.
#[derive(Parser)]
#[command(name = "wasq", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(message) => {
            // With nowhere to print, the exit code is all that is left to give.
            let _ = message.print();
            return ExitCode::from(if message.use_stderr() { REFUSED } else { 0 });
        }
    };
    ExitCode::from(arguments.command.run().unwrap_or_else(|failure| failure.show()))
}
