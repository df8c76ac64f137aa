//! `wasq run` inside a job, where the program becomes a step under the job's own profile and limits,
//! and the helper processes that start the steps of `srun` and `mpirun`.

use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use clap::Subcommand;
use wasq_program::{Captured, Found};
use wasq_supervisor::step::{Machines, ModuleFile, Step, Supervised, Terms};
use wasq_task::{Account, Home, Limits, OsText, Ranks};
use wasq_wasm::Place;

use super::run;
use crate::failure::{Exit, Failure};
use crate::job_folders::work_dir;
use crate::job_options::JobOptions;
use crate::job_records;
use crate::steps::{self, handover, open_mpi, system_launcher};

#[derive(Subcommand)]
pub enum Helper {
    /// Runs the module and the ranks that are handed over on stdin
    Wasm(Box<run::Options>),
    /// Becomes the system's MPI launcher, for the ranks that are handed over on stdin
    Launcher {
        #[arg(last = true)]
        options: Vec<OsString>,
    },
    /// Becomes one of those ranks
    Rank,
    /// Stands in for ssh, with which Open MPI starts its daemon on another node
    Shell {
        node: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Becomes that daemon, for the ranks that are described on stdin
    Daemon {
        #[arg(last = true)]
        words: Vec<OsString>,
    },
    /// Joins the caller on stdin, who is on another machine, to the door of a task
    Bridge { state: PathBuf, run: PathBuf, task: u64, uid: u32, gid: u32 },
}

impl Helper {
    pub fn run(self) -> Exit {
        match self {
            Self::Wasm(mut options) => {
                let job = Supervised::find()?.ok_or_else(|| Failure::plain("this is no job"))?;
                let (module, places, machines) = handover::receive_wasm()?;
                options.job.ranks = u32::try_from(places.len()).ok();
                run_wasm(job, &options, module, places, machines)
            }
            Self::Launcher { options } => system_launcher::become_launcher(&options),
            Self::Rank => system_launcher::become_rank(),
            Self::Shell { node, words } => open_mpi::start_daemon(node, &words),
            Self::Daemon { words } => open_mpi::become_daemon(&words),
            Self::Bridge { state, run, task, uid, gid } => {
                let stream = UnixStream::from(rustix::stdio::stdin().try_clone_to_owned()?);
                let (home, account) = (Home { state, run }, Account { uid, gid });
                wasq_supervisor::session::bridge(&home, task, account, stream)?;
                Ok(0)
            }
        }
    }
}

pub fn run(job: Supervised, options: &run::Options) -> Exit {
    let Found::Ready(captured) = wasq_program::find(&options.job.command[0])? else {
        return Err(steps::source_in_job());
    };
    options.job.check_ranks(captured.program)?;
    let Some(module) = captured.wasm() else { return run_native(&job.terms, options, &captured) };
    let module = ModuleFile::of(module)?;
    let is_second_task = std::env::var_os("WASQ_RANK").is_some_and(|rank| rank == "1");
    if is_second_task && options.job.ranks.is_none() && steps::imports_mpi(&module)? {
        say!(
            "wasq: note: each task runs {} as an MPI world of its own; \
             name it to mpirun or srun directly to join them",
            OsText::from(&options.job.command[0])
        );
    }
    run_wasm(job, options, module, Vec::new(), None)
}

fn ranks_within(terms: &Terms, options: &JobOptions) -> Result<Ranks, Failure> {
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
    let allotted = terms.placement.iter().flat_map(|placement| &placement.allotments);
    let most = allotted.map(|it| it.cores.len()).sum::<usize>().max(terms.ranks.cores() as usize);
    if ranks.cores_each as usize > most {
        let cause = format!("the step asks for {} cores, and its job has {most}", ranks.cores_each);
        return Err(Failure::new(cause, "submit the job with more, using -c"));
    }
    Ok(ranks)
}

fn run_wasm(
    job: Supervised,
    all: &run::Options,
    module: ModuleFile,
    places: Vec<Place>,
    machines: Option<Machines>,
) -> Exit {
    let (options, (report, streams)) = (&all.job, all.prepare()?);
    let report = report.filter(|_| machines.as_ref().is_none_or(|all| all.here == 0));
    let memory_bytes = options.mem.map(|all| machines.as_ref().map_or(all, |it| it.share_of(all)));
    let most = job.terms.limits;
    let trace = match (&options.trace, &job.terms.trace) {
        (Some(own), _) => Some(own.into()),
        (None, Some(of_job)) if steps::imports_mpi(&module)? => Some(of_job.clone()),
        (None, _) => None,
    };
    let step = Step {
        module,
        command: options.command(),
        env: options.environment(std::env::vars_os()),
        work_dir: work_dir()?,
        grants: options.grants.clone(),
        ranks: ranks_within(&job.terms, options)?,
        places,
        machines,
        trace,
        limits: Limits {
            walltime: options.time.map_or(most.walltime, |own| own.min(most.walltime)),
            memory_bytes: memory_bytes.map_or(most.memory_bytes, |own| own.min(most.memory_bytes)),
            fuel: options.fuel.into_iter().chain(most.fuel).min(),
            // The job's own disk limit is held from outside, over all its steps.
            disk_bytes: options.disk,
            processes: most.processes,
        },
    };
    run::conclude(&job.run(step, streams)?, report)
}

/// This process is in the job's sandbox already, and becomes the program.
fn run_native(terms: &Terms, all: &run::Options, captured: &Captured) -> Exit {
    let (options, (report, _)) = (&all.job, all.prepare()?);
    ranks_within(terms, options)?;
    if options.trace.is_some() {
        return Err(job_records::native_trace());
    }
    let JobOptions { time, mem, fuel, disk, processes, .. } = options;
    if time.is_some()
        || mem.or(*fuel).or(*disk).is_some()
        || processes.is_some()
        || report.is_some()
    {
        let cause = "inside a job, a native program has no limits or report of its own";
        return Err(Failure::new(cause, "set the limits when you submit the job"));
    }
    let copy =
        steps::cleaned(captured).map(|script| handover::inherited_file(&script)).transpose()?;
    let path = copy.as_ref().map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()).into());
    let env = options.environment(std::env::vars_os());
    let error = Command::new(path.as_ref().unwrap_or(&captured.path))
        .arg0(&options.command[0])
        .args(&options.command[1..])
        .envs(env.iter().map(|(name, value)| (&**name, &**value)))
        .exec();
    Err(Failure::plain(format_args!("cannot start {}: {error}", OsText::from(&captured.path))))
}
