//! `wasq run` inside a job: the program becomes a step, under the job's own profile and limits.

use std::os::unix::process::CommandExt;
use std::process::Command;

use wasq_program::Found;
use wasq_supervisor::step::{ModuleFile, Step, Supervised};
use wasq_supervisor::{Ending, Streams};
use wasq_task::{Limits, OsText, Ranks};

use crate::failure::Failure;
use crate::job_folders::work_dir;
use crate::job_options::JobOptions;

pub fn run(
    job: Supervised,
    options: &JobOptions,
    wants_report: bool,
    streams: Streams,
) -> Result<Ending, Failure> {
    let terms = &job.terms;
    if options.asked_profile()?.is_some_and(|asked| asked != terms.profile) {
        let cause = format!("a step runs in its job's sandbox, which is {}", terms.profile);
        return Err(Failure::new(cause, "choose the sandbox when you submit the job"));
    }
    let own = options.ranks();
    let ranks = Ranks {
        cores_each: options.cores.unwrap_or(terms.ranks.cores_each),
        synchronous_sends: own.synchronous_sends || terms.ranks.synchronous_sends,
        ..own
    };
    let (asked, most) = (ranks.cores_each, terms.ranks.cores());
    if asked > most {
        let cause = format!("the step asks for {asked} cores, and its job has {most}");
        return Err(Failure::new(cause, "submit the job with more, using -c"));
    }
    let Found::Ready(captured) = wasq_program::find(&options.command[0])? else {
        let hint = "build it first and run the .wasm file, or submit the source itself";
        return Err(Failure::new("source cannot be built inside a job", hint));
    };
    options.check_ranks(captured.program)?;
    let env = options.environment(std::env::vars_os());
    let Some(module) = captured.wasm() else {
        let JobOptions { time, mem, fuel, disk, processes, .. } = options;
        if time.is_some()
            || mem.or(*fuel).or(*disk).is_some()
            || processes.is_some()
            || wants_report
        {
            let cause = "inside a job, a native program has no limits or report of its own";
            return Err(Failure::new(cause, "set the limits when you submit the job"));
        }
        // It is in the job's sandbox already.
        let error = Command::new(&captured.path)
            .arg0(&options.command[0])
            .args(&options.command[1..])
            .envs(env.iter().map(|(name, value)| (&**name, &**value)))
            .exec();
        return Err(Failure::plain(format_args!(
            "cannot start {}: {error}",
            OsText::from(captured.path)
        )));
    };

    let most = terms.limits;
    let limits = Limits {
        walltime: options.time.map_or(most.walltime, |own| own.min(most.walltime)),
        memory_bytes: options.mem.map_or(most.memory_bytes, |own| own.min(most.memory_bytes)),
        fuel: options.fuel.into_iter().chain(most.fuel).min(),
        // The job's own disk limit is held from outside, over all its steps.
        disk_bytes: options.disk,
        processes: most.processes,
    };
    let (command, grants) = (options.command(), options.grants.clone());
    let (module, places) = (ModuleFile::of(module)?, Vec::new());
    Ok(job.run(
        Step { module, command, env, work_dir: work_dir()?, grants, ranks, places, limits },
        streams,
    )?)
}
