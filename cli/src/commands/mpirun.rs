//! `mpirun` and `mpiexec`: `wasq run`, in the spelling that MPI courses teach.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use clap::{Args, CommandFactory, Parser};
use wasq_program::{Captured, Found};
use wasq_sandbox::machine;
use wasq_supervisor::step::Supervised;
use wasq_task::{OsText, Program};

use super::run;
use crate::failure::{Exit, Failure};
use crate::places;

/// Open MPI's options, which take one dash or two.
const OPEN_MPI: [(&str, Meaning); 14] = [
    ("n", Meaning::Ours("-n")),
    ("np", Meaning::Ours("-n")),
    ("x", Meaning::Ours("--env")),
    ("oversubscribe", Meaning::Holds),
    ("allow-run-as-root", Meaning::Holds),
    ("use-hwthread-cpus", Meaning::Holds),
    ("bind-to", Meaning::NoEffect { values: 1 }),
    ("map-by", Meaning::NoEffect { values: 1 }),
    ("rank-by", Meaning::NoEffect { values: 1 }),
    ("mca", Meaning::NoEffect { values: 2 }),
    ("H", Meaning::Hosts),
    ("host", Meaning::Hosts),
    ("hostfile", Meaning::Hosts),
    ("machinefile", Meaning::Hosts),
];

#[derive(Clone, Copy)]
enum Meaning {
    /// What `wasq run` calls it.
    Ours(&'static str),
    /// It asks for what is always so here.
    Holds,
    /// It tunes what wasm ranks do not have.
    NoEffect { values: usize },
    /// It names machines.
    Hosts,
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// Runs an MPI program now. Without -n or -np it gets its job's ranks or, outside a job, one for
/// each core
#[derive(Parser)]
#[command(name = "mpirun", version, max_term_width = 100)]
struct Translated {
    #[command(flatten)]
    run: run::Options,
}

pub fn run(options: &Options) -> Exit {
    let (words, without_effect) = translate(&options.words)?;
    let mut translated = Translated::try_parse_from(words)?.run;
    let job = Supervised::find()?.map(|job| job.terms.ranks);
    let cores = || u32::try_from(machine::cpus().len()).unwrap_or(1);
    let by_default =
        job.map_or_else(|| cores() / translated.job.ranks().cores_each, |job| job.count);
    let ranks = *translated.job.ranks.get_or_insert(by_default.max(1));
    match wasq_program::find(&translated.job.command[0])? {
        Found::Ready(Captured { program: Program::Binary | Program::Script(_), .. }) => {
            Err(hand_over(&options.words, ranks, job.is_some()))
        }
        _ => {
            for option in without_effect {
                say!("wasq: note: {option} has no effect: wasm ranks share their job's cores");
            }
            run::run(&translated)
        }
    }
}

/// Respells the options, and leaves the program and its arguments as they are. Also returns the
/// options that have no effect.
fn translate(words: &[OsString]) -> Result<(Vec<OsString>, Vec<&str>), Failure> {
    let command = Translated::command();
    let takes_value = |option: &str| {
        let named = |known: &&clap::Arg| match option.strip_prefix("--") {
            Some(long) => known.get_long() == Some(long),
            None => known.get_short().is_some_and(|short| option == format!("-{short}")),
        };
        command.get_arguments().find(named).is_some_and(|known| known.get_action().takes_values())
    };
    let mut translated = vec![OsString::from("mpirun")];
    let mut without_effect = Vec::new();
    let mut rest = words.iter();
    while let Some(typed) = rest.as_slice().first().and_then(|word| word.to_str()) {
        if !typed.starts_with('-') || typed == "--" {
            break;
        }
        rest.next();
        let known = OPEN_MPI.iter().find(|(name, _)| *name == typed.trim_start_matches('-'));
        let option = match known.map(|&(_, meaning)| meaning) {
            None => typed,
            Some(Meaning::Ours(option)) => option,
            Some(Meaning::Holds) => continue,
            Some(Meaning::Hosts) => {
                let cause = format!("{typed} names machines, and a job's ranks all run on one");
                return Err(Failure::new(cause, "leave it out, and give the ranks with -np"));
            }
            Some(Meaning::NoEffect { values }) => {
                without_effect.push(typed);
                rest.nth(values - 1);
                continue;
            }
        };
        translated.push(option.into());
        translated.extend(takes_value(option).then(|| rest.next().cloned()).flatten());
    }
    if rest.as_slice().iter().any(|word| word == ":") {
        let hint = "run one program, and choose what each rank does by its number";
        return Err(Failure::new("mpirun starts one program, and ':' names another", hint));
    }
    translated.extend(rest.cloned());
    Ok((translated, without_effect))
}

/// Gives a native program to the system's own launcher, which only a job's sandbox would confine.
fn hand_over(words: &[OsString], ranks: u32, is_in_job: bool) -> Failure {
    let build_it = "build the program with `wasq cc`";
    if !is_in_job {
        let hint =
            format!("{build_it}, or call mpirun from a script given to `wasq run -n {ranks}`");
        return Failure::new("outside a job, this mpirun starts wasm programs only", hint);
    }
    let Some(launcher) = places::system_command("mpirun") else {
        return Failure::new(
            "a native program needs the system's mpirun, and there is none",
            build_it,
        );
    };
    let names_ranks =
        words.iter().any(|word| ["-n", "--n", "-np", "--np"].iter().any(|flag| word == flag));
    let own_ranks = (!names_ranks).then(|| ["-n".to_owned(), ranks.to_string()]);
    let error = std::process::Command::new(&launcher)
        .args(own_ranks.into_iter().flatten())
        .args(words)
        .exec();
    Failure::plain(format_args!("cannot start {}: {error}", OsText::from(launcher)))
}
