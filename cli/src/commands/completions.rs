use clap::{Args, Command, ValueEnum};
use clap_complete::{Generator, aot};

use crate::failure::Exit;
use crate::reference::{COMMANDS, public};

#[derive(Args)]
#[command(after_help = "To use it in bash, add this line to ~/.bashrc:\n  \
                        source <(wasq completions bash)")]
pub struct Options {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(options: &Options) -> Exit {
    let generator: &dyn Generator = match options.shell {
        Shell::Bash => &aot::Bash,
        Shell::Zsh => &aot::Zsh,
        Shell::Fish => &aot::Fish,
    };
    let mut commands =
        without_hidden(&COMMANDS).bin_name("wasq").version(env!("CARGO_PKG_VERSION"));
    commands.build();
    generator.try_generate(&commands, &mut std::io::stdout().lock())?;
    Ok(0)
}

/// The generators offer hidden commands and options like any others.
fn without_hidden(command: &'static Command) -> Command {
    Command::new(command.get_name())
        .about(command.get_about().cloned().unwrap_or_default())
        .visible_aliases(command.get_visible_aliases())
        // These two flags are among the arguments already.
        .disable_help_flag(true)
        .disable_version_flag(true)
        .disable_help_subcommand(true)
        .args(command.get_arguments().filter(|argument| !argument.is_hide_set()))
        .subcommands(public(command).map(without_hidden))
}
