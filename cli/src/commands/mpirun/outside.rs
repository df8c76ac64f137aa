//! `mpirun` outside a job: `wasq run`, within what the site allows on its front end.
//!
//! Sandboxes hold one program. So for a native one that program is `mpirun` again, which then finds
//! itself in a job.

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use wasq_sandbox::machine;
use wasq_task::{OsText, Program};

use super::hosts::Host;
use super::options::{Readers, Wishes};
use super::{Map, Request};
use crate::commands::run;
use crate::failure::{Exit, Failure};
use crate::steps::{self, Labels};
use crate::{front_end, submission};

#[derive(Parser)]
#[command(name = "mpirun")]
struct AsRun {
    #[command(flatten)]
    options: run::Options,
}

pub fn run(mut request: Request, words: &[OsString]) -> Exit {
    let allowed = front_end::limits()?;
    let (here, cores) = (run::host_name().to_string(), machine::cpus().len());
    let slots = u32::try_from(cores).unwrap_or(1).min(allowed.cores.unwrap_or(u32::MAX));
    let map = request.map(vec![Host::flat(&here, slots, cores)], &here)?;
    let mut options = as_run(&request, &map)?;
    front_end::check(&allowed, &options.job)?;

    let name = OsText::from(&request.command[0]);
    let path = request.wishes.work_dir.as_ref().map(|folder| steps::locate(&name, folder));
    let captured =
        submission::find_with(path.as_deref().map_or(&name, Path::as_os_str), &options.job.grants)?;
    if !matches!(captured.program, Program::Wasm(_)) {
        // As with any other mpirun, it may use the account's files, variables and libraries.
        options.job.sandbox.get_or_insert(crate::job_options::SandboxChoice::Account);
        let wasq = submission::find_with(std::env::current_exe()?.as_os_str(), &[])?;
        let mut launch = options.job.launch_of(&wasq)?;
        let ranks = map.seats.len().to_string();
        let start = ["wasq", "mpirun", "--confined", "-np", &ranks].map(OsText::from);
        launch.command = start.into_iter().chain(words.iter().map(OsText::from)).collect();
        return run::unqueued(&options, &allowed, || Ok((launch, wasq)));
    }

    request.note_unused(false, false);
    for option in needing_a_job(&request.wishes) {
        request
            .notices
            .note(format_args!("{option} has no effect on a wasm program outside a job"));
    }
    request.announce(&map);
    if request.wishes.merges_errors {
        rustix::stdio::dup2_stderr(rustix::stdio::stdout()).map_err(std::io::Error::from)?;
    }
    request.wishes.work_dir.as_ref().map(std::env::set_current_dir).transpose()?;
    run::unqueued(&options, &allowed, || Ok((options.job.launch_of(&captured)?, captured)))
}

fn needing_a_job(wishes: &Wishes) -> impl Iterator<Item = &'static str> {
    let asked = [
        ("labelling the output", wishes.label != Labels::None),
        ("--output-filename", wishes.output_folder.is_some()),
        ("-stdin", wishes.readers != Readers::default()),
    ];
    asked.into_iter().filter_map(|(option, is_asked)| is_asked.then_some(option))
}

/// The same request, as `wasq run` would have been given it.
fn as_run(Request { wishes, command, .. }: &Request, map: &Map) -> Result<run::Options, Failure> {
    let mut words: Vec<OsString> = vec!["mpirun".into(), format!("-n{}", map.seats.len()).into()];
    words.extend(wishes.policy.cores_each.map(|cores| format!("-c{cores}").into()));
    words.extend(wishes.walltime.map(|time| format!("--time={}ms", time.as_millis()).into()));
    let variables = wishes.env.iter().map(|(name, value)| ["--env".as_ref(), &**name, &**value]);
    words.extend(variables.map(|parts| parts.join("=".as_ref())));
    words.extend(wishes.run_options.iter().cloned().chain(["--".into()]).chain(command.clone()));
    Ok(AsRun::try_parse_from(words)?.options)
}
