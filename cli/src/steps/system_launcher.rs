//! Native MPI programs, whose ranks only their own library's launcher can join up.
//!
//! That launcher is asked for so many local ranks, unless they are on [several machines](open_mpi). It
//! is not shown the variables that would send it looking for a real Slurm or PBS. What it starts is
//! `wasq step rank`, which gives each rank its task's node, variables and streams.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};
use wasq_supervisor::session::Door;
use wasq_task::{Environment, OsText, codec};

use super::{Input, Labels, NativeMpi, StepPlan, StepTask, WASQ, handover, launch, open_mpi};
use crate::failure::{Exit, Failure};

/// Names the file that holds the [`Orders`].
pub(super) const ORDERS: &str = "WASQ_STEP_ORDERS";
const SCHEDULERS_PREFIXES: [&str; 2] = ["SLURM_", "PBS_"];
/// Where launchers tell a process its rank.
const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"];
/// MPICH's ranks reach their launcher through a descriptor, which only an `exec` keeps.
const MPICH_SOCKET: &str = "PMI_FD";
/// For Open MPI 4 and 5, unless the user has set them. The job's sandbox is what holds the ranks to
/// their cores, and its owner may be root.
const DEFAULTS: [(&str, &str); 7] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_plm_rsh_agent", "false"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
];

#[derive(Serialize, Deserialize)]
pub(super) struct Rank {
    task: StepTask,
    labels: [String; 2],
    /// It needs more than variables, so the supervisor starts it.
    is_apart: bool,
}

#[derive(Serialize, Deserialize)]
struct Orders {
    /// The variables that the launcher was not shown.
    hidden: Environment,
    ranks: Vec<Rank>,
}

impl Rank {
    pub(super) fn new(mut task: StepTask, labels: [String; 2], door: &Door) -> io::Result<Self> {
        // The rank may start in another folder.
        let input = if let Input::File(path) = &mut task.input { Some(path) } else { None };
        let files: Vec<&mut PathBuf> =
            [input, task.output.as_mut(), task.errors.as_mut()].into_iter().flatten().collect();
        let has_files = !files.is_empty();
        for path in files {
            *path = std::path::absolute(&path)?;
        }
        // A real node's ranks are started there. A virtual one is only a host name.
        let first = door.terms().slots.first().map(|(node, _)| node);
        let is_elsewhere = door.terms().part.is_none()
            && task.node.as_ref().is_some_and(|node| Some(node) != first);
        let is_apart = has_files || is_elsewhere || !labels[0].is_empty();
        Ok(Self { task, labels, is_apart })
    }
}

/// `wasq step launcher`: becomes the system's `mpirun`, with these options.
pub fn become_launcher(options: &[OsString]) -> Exit {
    let (machine_of, ranks): (Option<Vec<String>>, Vec<Rank>) = handover::receive_each()?;
    let launcher = ["mpirun", "mpiexec"].into_iter().find_map(wasq_toolchain::system_command);
    let launcher = launcher.ok_or_else(|| {
        let hint = "load the MPI module that it was built with, or build it with `wasq cc`";
        Failure::new("a native MPI program needs the system's mpirun, and the PATH has none", hint)
    })?;
    let is_hidden = |name: &OsStr| {
        SCHEDULERS_PREFIXES.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
    };
    let hidden = std::env::vars_os().filter(|(name, _)| is_hidden(name));
    let orders =
        Orders { hidden: hidden.map(|(name, value)| (name.into(), value.into())).collect(), ranks };
    let file = handover::inherited_file(&codec::encode(&orders))?;

    let mut command = Command::new(&launcher);
    command.envs(DEFAULTS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    let across = |nodes: Vec<String>| open_mpi::spread(&launcher, &nodes, &mut command);
    let _hosts = machine_of.map(across).transpose()?;
    command.args(options).args(["-n", &orders.ranks.len().to_string(), WASQ, "step", "rank"]);
    command.env(ORDERS, handover::path_of(&file));
    for name in orders.hidden.keys() {
        command.env_remove(&**name);
    }
    Err(not_started(&launcher.into(), &command.exec()))
}

/// `wasq step rank`: runs the task that the system's launcher has started this process for.
pub fn become_rank() -> Exit {
    let number = RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    let (Some(number), Some(path)) = (number, std::env::var_os(ORDERS)) else {
        return Err(Failure::plain("the system's mpirun did not say which rank this is"));
    };
    let Orders { hidden, ranks } = codec::decode(&std::fs::read(path)?).map_err(Failure::plain)?;
    let Rank { mut task, labels, is_apart } =
        ranks.into_iter().nth(number).ok_or_else(|| Failure::plain("there is no such rank"))?;
    task.env = hidden.into_iter().chain(task.env).collect();

    let must_exec = std::env::var_os(MPICH_SOCKET).is_some();
    if is_apart
        && !must_exec
        && let Some(door) = Door::inside()?
    {
        let (label, native_mpi) = (Labels::Fixed(labels), NativeMpi::Never);
        let plan =
            StepPlan { tasks: vec![task], label, native_mpi, append: true, ..StepPlan::default() };
        return Ok(launch(&door, plan)?.exit_code());
    }
    if number == 0 && !labels[0].is_empty() {
        say!("wasq: note: the lines of an MPICH program cannot be labelled");
    }
    let words = task.command.unwrap_or_default();
    let (name, arguments) =
        words.split_first().ok_or(io::Error::from(io::ErrorKind::InvalidData))?;
    let mut command = Command::new(&**name);
    command.args(arguments.iter().map(|word| &**word));
    command.envs(task.env.iter().map(|(name, value)| (&**name, &**value)));
    if let Input::File(path) = task.input {
        command.stdin(File::open(path)?);
    }
    if let Some(path) = task.output {
        command.stdout(File::options().append(true).open(path)?);
    }
    if let Some(path) = task.errors {
        command.stderr(File::options().append(true).open(path)?);
    }
    Err(not_started(name, &command.exec()))
}

pub(super) fn not_started(program: &OsText, error: &io::Error) -> Failure {
    Failure::plain(format_args!("cannot start {program}: {error}"))
}
