use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Command};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use wasq_task::OsText;

use crate::dialects;
use crate::failure::{Exit, Failure};
use crate::reference::{COMMANDS, public};

/// The sections that only wasq(1) has: a heading, and terms with their meanings.
#[rustfmt::skip]
const GLOSSARIES: [(&str, &[(&str, &str)]); 3] = [
    ("EXIT STATUS", &[
        ("0", "Success. run, wait and submit --wait exit with the job's own code if it has one."),
        ("124", "The job ran out of time."),
        ("125", "wasq's own error, or a refusal."),
        ("137", "The job had any other verdict."),
    ]),
    ("ENVIRONMENT", &[
        ("WASQ_HOME", "The state folder of the instance to use."),
        ("WASQ_SANDBOX", "Set to strict, it gives every job that profile."),
        ("WASQ_TOOLCHAIN", "The folder of the C and C++ toolchain."),
        ("WASQ_LOG", "Set to debug when the daemons start, it makes them say more in wasq.log."),
    ]),
    ("FILES", &[
        ("~/.local/state/wasq", "The state of a personal instance."),
        ("~/.local/share/wasq/toolchain", "An account's C and C++ toolchain."),
        ("/var/lib/wasq", "The state of the system instance."),
        ("/etc/wasq/site.toml", "The system instance's nodes, queues and policy."),
    ]),
];

#[derive(Args)]
pub struct Options {
    /// The folder to fill, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn run(options: &Options) -> Exit {
    let folder = &options.folder;
    std::fs::create_dir_all(folder).and_then(|()| write_pages(&COMMANDS, folder)).map_err(
        |error| {
            let cause = format!("cannot fill {}: {error}", OsText::from(folder));
            Failure::new(
                cause,
                "name a folder that you may write to, such as ~/.local/share/man/man1",
            )
        },
    )?;
    Ok(0)
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    // The usage line of `--help` is shorter than the generator's own, which names every option.
    let usage = command.clone().render_usage().to_string().replacen("Usage:", "", 1);
    let name = command.get_display_name().unwrap_or(command.get_name());
    let man = Man::new(command.clone().override_usage(usage))
        .title(name.to_uppercase())
        // An empty date is left out, and the later fields would move up.
        .date("\"\"")
        .source(concat!("wasq ", env!("CARGO_PKG_VERSION")))
        .manual("wasq Manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    if let Some(help) = own_help(command)? {
        verbatim("DESCRIPTION", &help).to_writer(&mut page)?;
    } else {
        man.render_synopsis_section(&mut page)?;
        man.render_description_section(&mut page)?;
        man.render_options_section(&mut page)?;
    }
    if public(command).next().is_some() {
        man.render_subcommands_section(&mut page)?;
    }
    if let Some(notes) = command.get_after_help() {
        verbatim("NOTES", &notes.to_string()).to_writer(&mut page)?;
    }
    ending(name).to_writer(&mut page)?;
    std::fs::write(folder.join(man.get_filename()), page)?;
    public(command).try_for_each(|inner| write_pages(inner, folder))
}

/// The help of a command that reads its options as another system does, and not through clap.
fn own_help(command: &Command) -> io::Result<Option<String>> {
    let name = command.get_name();
    if name != "mpirun" && dialects::driver(name).is_none() {
        return Ok(None);
    }
    let help =
        std::process::Command::new(std::env::current_exe()?).args([name, "--help"]).output()?;
    if !help.status.success() {
        return Err(io::Error::other(format!("`wasq {name} --help` failed")));
    }
    Ok(Some(String::from_utf8_lossy(&help.stdout).into_owned()))
}

fn verbatim(heading: &str, text: &str) -> Roff {
    let mut section = Roff::new();
    section.control("SH", [heading]).control("nf", []);
    section.extend(text.lines().map(roman));
    section.control("fi", []);
    section
}

fn ending(page: &str) -> Roff {
    let mut ending = Roff::new();
    if page != "wasq" {
        ending.control("SH", ["SEE ALSO"]).text([bold("wasq"), roman("(1)")]);
        return ending;
    }
    for (heading, terms) in GLOSSARIES {
        ending.control("SH", [heading]);
        for &(term, meaning) in terms {
            ending.control("TP", []).text([bold(term)]).text([roman(meaning)]);
        }
    }
    let manual = "The whole manual, which the packages put in share/doc/wasq.";
    ending.control("SH", ["SEE ALSO"]).text([roman(manual)]);
    ending
}
