//! The whole command line, for the man pages and the completions.

use std::sync::LazyLock;

use clap::{Arg, Command, CommandFactory, ValueHint};

use crate::{Arguments, dialects};

/// Every command with all its options, and the dialects' commands by name alone.
pub static COMMANDS: LazyLock<Command> = LazyLock::new(|| {
    let borrowed = dialects::names().map(|(system, name)| {
        Command::new(name)
            .about(format!("Does what {name} does in {system}"))
            .disable_help_flag(true)
            .arg(Arg::new("words").num_args(0..).value_hint(ValueHint::AnyPath))
    });
    let mut all = Arguments::command().subcommands(borrowed).disable_help_subcommand(true);
    all.build();
    all
});

/// The commands beneath `command` that are meant for people.
pub fn public(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|inner| !inner.is_hide_set())
}
