//! A job on a host, and what it finds around it there.

mod folders;
mod nodes;
mod stage;
mod variables;

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Cgroups, Identity, Plan, Pool, Resources, View, machine};
use wasq_task::supervision::Job;
use wasq_task::{ContentHash, Home, Profile};

use crate::TaskError;

pub(crate) use folders::Inodes;
pub(crate) use variables::{keep_commands_on_path, rank_variables};

/// The folder of wasq's own commands inside a job.
pub(crate) const COMMANDS: &str = "/dev/wasq/bin";
/// The other names that the `wasq` binary answers to.
#[rustfmt::skip]
pub const COMMAND_NAMES: [&str; 34] = [
    "mpirun", "mpiexec", "mpicc", "mpicxx", "mpic++",
    "sbatch", "srun", "salloc", "squeue", "scancel", "sinfo", "sacct", "scontrol", "sprio", "sshare",
    "oarsub", "oarstat", "oardel", "oarhold", "oarresume", "oarnodes", "oarsh", "oarprint",
    "qsub", "qstat", "qdel", "qhold", "qrls", "qalter", "pbsnodes", "pbsdsh",
    "showq", "showstart", "checkjob",
];
pub(crate) const TMP: &str = "/tmp";

/// What a supervisor knows of its machine before it has a job.
#[derive(Clone, Debug)]
pub struct Host {
    /// The instance whose content store and compiled code are used.
    pub home: Home,
    /// Other instances, whose state is hidden from jobs as well.
    pub other_homes: Vec<Home>,
    /// The `wasq` binary, for job scripts to call.
    pub executable: PathBuf,
    /// A file that will be written once the job is dead. The job cannot move its folder away.
    pub report: Option<PathBuf>,
    /// Where cgroups can be made.
    pub cgroups: Option<Cgroups>,
}

/// A job on a host.
#[derive(Clone)]
pub(crate) struct Setting {
    pub host: Host,
    pub job: Job,
    pub identity: Identity,
    /// The processors that it can run on, pinned or not.
    pub cpus: Vec<usize>,
    pool: Option<Pool>,
    /// The machine's own name.
    machine_name: String,
}

impl Setting {
    pub(crate) fn new(host: Host, mut job: Job) -> Result<Self, TaskError> {
        if job.placement.as_ref().is_some_and(|placement| placement.is_virtual) {
            job.cpus.clear();
        }
        if let Some(stage) = &mut job.stage {
            *stage = stage.as_path().canonicalize()?.into();
            // An `account` job would see the machine's own files.
            job.launch.profile = Profile::Strict;
        }
        variables::forget_placement(&mut job);
        job.withheld_devices.retain(|device| !job.devices.contains(device));
        let pool = job.shared_memory_bytes.map(|memory_bytes| {
            let name = ContentHash::of(host.home.state.as_os_str().as_bytes()).to_string();
            Pool { name: format!("{name:.16}"), memory_bytes }
        });
        Ok(Self {
            identity: Identity::of(job.account)?,
            cpus: if job.cpus.is_empty() { machine::cpus() } else { job.cpus.clone() },
            machine_name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            host,
            job,
            pool,
        })
    }

    /// What the job's own processes may use, with no limit on the size of a file.
    pub(crate) fn resources(&self) -> Resources<'_> {
        Resources {
            cpus: &self.job.cpus,
            memory_bytes: self.job.limits.memory_bytes,
            processes: self.job.limits.processes,
            file_bytes: None,
            pool: self.pool.as_ref(),
            withheld_devices: &self.job.withheld_devices,
        }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.job.launch.profile == Profile::Strict
    }

    pub(crate) fn work_dir(&self) -> &Path {
        self.job.launch.work_dir.as_path()
    }

    pub(crate) fn cpu_count(&self) -> u32 {
        self.cpus.len().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn plan<'a>(&'a self, view: &'a View, resources: Resources<'a>) -> Plan<'a> {
        let (cgroups, host_name) = (self.host.cgroups.as_ref(), self.host_name());
        Plan { identity: &self.identity, view, resources, cgroups, host_name, namespaces: true }
    }
}

/// Makes a folder of the instance's that everyone can look into, whatever the job's umask.
pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    match std::fs::create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => {
            made.and_then(|()| std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)))
        }
    }
}
