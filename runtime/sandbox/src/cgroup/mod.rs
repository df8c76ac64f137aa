//! Control groups: the kernel's limits on a sandbox's memory, processes and processors.
//!
//! A sandbox's cgroup is named after its supervisor's process id, so one that a killed supervisor
//! left behind can be told from a live one and swept away.

mod folders;
mod freezer;
mod pool;
mod sweep;
mod v1;
mod v2;

use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::Pid;

use crate::error::During;
use crate::machine::number_after;
use crate::{Resources, SandboxError};
use folders::Folders;
use freezer::Freezer;

pub(crate) use freezer::thaw;

const MOUNTS: &str = "/sys/fs/cgroup";
const PREFIX: &str = "wasq-";

/// Which of the kernel's two interfaces holds the memory controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CgroupVersion {
    /// A hierarchy for each controller.
    V1,
    /// One hierarchy.
    V2,
}

/// Where this account may make cgroups.
#[derive(Clone, Debug)]
pub struct Cgroups(Folders);

impl Cgroups {
    /// Looks for a place with the memory and pids controllers.
    pub fn discover() -> Option<Self> {
        let membership = Membership::of_this_process();
        v1::discover(&membership).or_else(|| v2::discover(&membership)).map(Self)
    }

    /// The interface in use.
    pub fn version(&self) -> CgroupVersion {
        self.0.version
    }

    /// Whether jobs are held to their processors by a cpuset.
    pub fn has_cpuset(&self) -> bool {
        self.0.cpuset.is_some()
    }

    /// Removes the cgroups of supervisors that were killed.
    pub fn sweep(&self) {
        sweep::below(&self.0);
    }

    /// Only a native program can change its affinity, so only it needs a cpuset.
    pub(crate) fn create(&self, most: Resources, is_native: bool) -> Result<Cgroup, SandboxError> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let name =
            format!("{PREFIX}{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let pool = most.pool.map(|pool| pool::folders(&self.0, &pool.name));
        let mut folders = pool.as_ref().unwrap_or(&self.0).child(&name);
        folders.cpuset.take_if(|_| !is_native || most.cpus.is_empty());
        folders.devices.take_if(|_| most.withheld_devices.is_empty());
        let memory_bytes = most.memory_bytes;
        let mut cgroup = Cgroup { folders, pool, memory_bytes, birthplace: None, freezer: None };
        cgroup.set_up(most).during(format_args!("make the cgroup {name}"))?;
        Ok(cgroup)
    }
}

/// Where the kernel has held a sandbox to its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusals {
    /// It killed a process for want of memory.
    pub memory: bool,
    /// That was for the pool's limit, and not the sandbox's own.
    pub pool: bool,
    /// It refused a new process or thread.
    pub processes: bool,
}

/// One sandbox's cgroup. Dropping it removes it, which works once its processes are gone.
pub(crate) struct Cgroup {
    folders: Folders,
    pool: Option<Folders>,
    memory_bytes: u64,
    birthplace: Option<OwnedFd>,
    freezer: Option<Freezer>,
}

impl Cgroup {
    fn set_up(&mut self, most: Resources) -> io::Result<()> {
        match self.pool.as_ref().zip(most.pool) {
            Some((folders, pool)) => pool::enter(folders, pool, || self.folders.make())?,
            None => self.folders.make()?,
        }
        match self.folders.version {
            CgroupVersion::V1 => v1::limit(&self.folders, most)?,
            CgroupVersion::V2 => self.birthplace = Some(v2::limit(&self.folders.memory, most)?),
        }
        // One more for the init.
        set(&self.folders.pids, "pids.max", u64::from(most.processes) + 1)?;
        if let Some(cpuset) = &self.folders.cpuset {
            let cpus: Vec<String> = most.cpus.iter().map(ToString::to_string).collect();
            set(cpuset, "cpuset.cpus", cpus.join(","))?;
        }
        Ok(())
    }

    /// In version 2 the init is born in its cgroup: moving it there would wait for every processor.
    pub(crate) fn birthplace(&self) -> Option<BorrowedFd<'_>> {
        self.birthplace.as_ref().map(AsFd::as_fd)
    }

    /// In version 1 the init moves itself, through `tasks`, which takes no machine-wide lock.
    pub(crate) fn join(&self) -> Result<(), SandboxError> {
        let mut to_join = self.folders.distinct().filter(|_| self.birthplace.is_none());
        to_join.try_for_each(|folder| set(folder, "tasks", 0)).during("join the job's cgroup")
    }

    pub(crate) fn has_cpuset(&self) -> bool {
        self.folders.cpuset.is_some()
    }

    /// Makes the freezer if there is none yet, and then returns the switch that [`thaw`] takes.
    pub(crate) fn add_freezer(&mut self) -> Option<File> {
        let folder = self.folders.freezer.as_ref().filter(|_| self.freezer.is_none())?;
        self.freezer.insert(Freezer::create(self.folders.version, folder).ok()?).switch().ok()
    }

    /// Freezes every process but `init`, and says whether that worked.
    pub(crate) fn freeze(&self, init: Pid) -> bool {
        self.freezer
            .as_ref()
            .is_some_and(|freezer| freezer.freeze(&self.folders.pids, init).is_ok())
    }

    pub(crate) fn thaw(&self) {
        self.freezer.iter().for_each(Freezer::thaw);
    }

    pub(crate) fn refusals(&self) -> Refusals {
        let memory_events = match self.folders.version {
            CgroupVersion::V1 => "memory.oom_control",
            CgroupVersion::V2 => "memory.events",
        };
        let events = get(&self.folders.memory, memory_events);
        let memory = number_after(&events, "oom_kill") > 0;
        let met_own_limit = || match self.folders.version {
            CgroupVersion::V1 => v1::has_met(&self.folders.memory, self.memory_bytes),
            CgroupVersion::V2 => number_after(&events, "oom") > 0,
        };
        Refusals {
            memory,
            pool: memory && self.pool.is_some() && !met_own_limit(),
            processes: number_after(&get(&self.folders.pids, "pids.events"), "max") > 0,
        }
    }

    /// Memory that the kernel cannot take back, so not the file cache.
    pub(crate) fn memory_bytes(&self) -> u64 {
        let statistics = get(&self.folders.memory, "memory.stat");
        ["rss", "anon", "shmem"].iter().map(|name| number_after(&statistics, name)).sum()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.folders.remove(self.freezer.is_some());
        self.pool.iter().for_each(pool::remove_if_empty);
    }
}

/// The lowest memory limit of the cgroups that this process is in.
pub(crate) fn own_memory_limit() -> Option<u64> {
    let membership = Membership::of_this_process();
    let (folder, file) = match membership.folder("memory") {
        Some(folder) => (folder, "memory.limit_in_bytes"),
        None => (membership.folder("")?, "memory.max"),
    };
    folder.ancestors().filter_map(|folder| get(folder, file).trim().parse().ok()).min()
}

struct Membership(String);

impl Membership {
    fn of_this_process() -> Self {
        Self(get(Path::new("/proc/self"), "cgroup"))
    }

    /// This process's folder for a version 1 controller, or for version 2 if `controller` is empty.
    fn folder(&self, controller: &str) -> Option<PathBuf> {
        self.0.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            (controllers == controller)
                .then(|| Path::new(MOUNTS).join(controller).join(path.trim_start_matches('/')))
        })
    }
}

fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

/// A file that cannot be read counts as empty: kernels differ in which ones they have.
fn get(folder: &Path, file: &str) -> String {
    std::fs::read_to_string(folder.join(file)).unwrap_or_default()
}

fn set(folder: &Path, file: &str, value: impl Display) -> io::Result<()> {
    OpenOptions::new().write(true).open(folder.join(file))?.write_all(value.to_string().as_bytes())
}

/// For the swap limits, which a kernel that does not count swap lacks.
fn set_if_present(folder: &Path, file: &str, value: impl Display) -> io::Result<()> {
    match set(folder, file, value) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
