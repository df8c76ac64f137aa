//! What a job finds around it: its files, and the variables that wasq sets.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Access, Cgroups, Identity, Plan, Pool, Resources, View, machine};
use wasq_task::supervision::Job;
use wasq_task::{ContentHash, Environment, Grant, Home, OsText, Profile, Ranks};
use wasq_wasm::Folder;

use crate::TaskError;
use crate::brief::{Brief, JobFiles};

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
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// A file that nobody can open, which lies on top of the devices that are not the job's.
const WITHHELD: &str = "/dev/wasq/withheld";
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

/// How a program learns its share of the job.
pub(crate) fn rank_variables(ranks: Ranks) -> [(OsText, OsText); 2] {
    [("WASQ_RANKS", ranks.count), ("WASQ_CORES", ranks.cores_each)]
        .map(|(name, count)| (name.into(), count.to_string().into()))
}

/// A job on a host.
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

    pub(crate) fn is_virtual(&self) -> bool {
        self.job.placement.as_ref().is_some_and(|placement| placement.is_virtual)
    }

    /// The name of the job's first node, unless that is the machine's own.
    pub(crate) fn host_name(&self) -> Option<&str> {
        let first = &self.job.placement.as_ref()?.allotments.first()?.node;
        (*first != self.machine_name).then_some(first)
    }

    /// Each of the job's nodes once, the first one first. There is at least one.
    pub(crate) fn cores_by_node(&self) -> Vec<(String, u32)> {
        let mut nodes: Vec<(String, u32)> = Vec::new();
        for allotment in self.job.placement.iter().flat_map(|placement| &placement.allotments) {
            let cores = allotment.cores.len().try_into().unwrap_or(u32::MAX);
            match nodes.iter_mut().find(|(name, _)| *name == allotment.node) {
                Some((_, sum)) => *sum = sum.saturating_add(cores),
                None => nodes.push((allotment.node.clone(), cores)),
            }
        }
        if nodes.is_empty() {
            nodes.push((self.machine_name.clone(), self.job.launch.ranks.cores()));
        }
        nodes
    }

    /// How many ranks go on each node.
    pub(crate) fn slots(&self, brief: &Brief) -> Vec<(String, u32)> {
        if !brief.slots.is_empty() {
            return brief.slots.clone();
        }
        let each = self.job.launch.ranks.cores_each.max(1);
        self.cores_by_node()
            .into_iter()
            .map(|(node, cores)| (node, (cores / each).max(1)))
            .collect()
    }

    pub(crate) fn check_work_dir(&self) -> Result<(), TaskError> {
        let is_gone = || self.work_dir().try_exists().is_ok_and(|exists| !exists);
        if !self.job.launch.hide_work_dir && self.identity.act(is_gone)? {
            return Err(TaskError::WorkDirGone { path: self.work_dir().into() });
        }
        Ok(())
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

    /// What a folder in memory may hold: it is both memory and something written.
    pub(crate) fn scratch_bytes(&self) -> u64 {
        let limits = &self.job.limits;
        limits.memory_bytes.min(limits.disk_bytes.unwrap_or(u64::MAX))
    }

    /// The host's folders that the job is given by name, the working folder first.
    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant> {
        let launch = &self.job.launch;
        let work_dir = Grant { path: launch.work_dir.clone(), writable: true };
        (!launch.hide_work_dir).then_some(work_dir).into_iter().chain(launch.grants.clone())
    }

    /// The folders of every instance that exist here, with links resolved.
    pub(crate) fn state_folders(&self) -> Vec<PathBuf> {
        let personal = self.identity.foreign_home().map(Home::personal);
        let homes = [&self.host.home].into_iter().chain(&self.host.other_homes).chain(&personal);
        let folders = homes.flat_map(|home| [&home.state, &home.run]);
        folders.filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    /// Adds the job's folders to `view`, and hides wasq's state in them.
    pub(crate) fn add_folders(&self, view: &mut View) {
        if self.is_strict() {
            view.scratch(Path::new(TMP), self.scratch_bytes());
        }
        if self.job.launch.hide_work_dir && self.work_dir().parent().is_some() {
            view.scratch(self.work_dir(), self.scratch_bytes());
        }
        for grant in self.grants() {
            let access = if grant.writable { Access::ReadWrite } else { Access::ReadOnly };
            if view.access_to(grant.path.as_path()) != Some(access) {
                view.show(grant.path.as_path(), access);
            }
        }
        for folder in self.state_folders() {
            view.hide(&folder);
        }
        for grant in self.grants().filter(|grant| !grant.writable) {
            view.pin_parents(grant.path.as_path());
        }
        self.host.report.iter().for_each(|report| view.pin_parents(report));
        // The next command, or the next controller, would run whatever the job put in its place.
        let wasq = &self.host.executable;
        if self.is_strict() && view.access_to(wasq) == Some(Access::ReadWrite) && wasq.is_file() {
            view.pin_parents(wasq);
            view.show(wasq, Access::ReadOnly);
        }
        if !self.is_strict() {
            if let Ok(sockets) = self.host.home.run.canonicalize() {
                view.show(&sockets, Access::ReadOnly);
            }
            // Through the session's service bus, a job could start what would outlive it.
            let session = PathBuf::from(format!("/run/user/{}", self.job.account.uid));
            if session.is_dir() && !self.work_dir().starts_with(&session) {
                view.scratch(&session, self.scratch_bytes());
            }
        }
        self.withhold_devices(view);
    }

    /// A job's `/dev` is its own, so only a device that is elsewhere, or that all jobs have, shows.
    fn withhold_devices(&self, view: &mut View) {
        if self.job.withheld_devices.is_empty() {
            return;
        }
        let devices = self.job.withheld_devices.iter().map(OsText::as_path);
        let reachable = || devices.flat_map(Path::canonicalize).collect::<Vec<_>>();
        view.file(Path::new(WITHHELD), Vec::new(), 0);
        for device in self.identity.act(reachable).unwrap_or_default() {
            if view.access_to(&device).is_some() {
                view.alias(&device, Path::new(WITHHELD));
            }
        }
    }

    /// The folders that a wasm guest can name by an absolute path. Of two, the later wins. That of
    /// `files` is the last.
    pub(crate) fn guest_folders(&self, files: &JobFiles) -> Vec<Folder> {
        let mut paths = vec![PathBuf::from(TMP)];
        if !self.is_strict() {
            let top = std::fs::read_dir("/").into_iter().flatten().flatten().map(|top| top.path());
            let open_to_account = |path: &PathBuf| std::fs::read_dir(path).is_ok();
            // Through /proc a guest could write to the runner's own memory.
            let top = top.filter(|path| path != Path::new("/proc")).filter(open_to_account);
            paths = self.identity.act(|| top.collect()).unwrap_or_default();
        }
        let in_place =
            |path: &Path, writable| Folder { host: path.into(), guest: path.into(), writable };
        let granted = self.grants().map(|grant| in_place(grant.path.as_path(), grant.writable));
        let files = files.folder().map(|folder| in_place(folder, false));
        paths.iter().map(|path| in_place(path, true)).chain(granted).chain(files).collect()
    }

    /// The job's variables: defaults, then the submitter's, then those that wasq vouches for.
    pub(crate) fn environment(&self, of_task: &Environment) -> Environment {
        let mut env = Environment::new();
        if self.is_strict() {
            for (name, value) in [("HOME", TMP), ("LANG", "C.UTF-8")] {
                env.insert(name.into(), value.into());
            }
        }
        env.extend(self.job.launch.env.clone());
        env.insert("PWD".into(), self.work_dir().into());
        env.extend(rank_variables(self.job.launch.ranks));
        env.extend(of_task.clone());
        put_commands_on_path(&mut env, 1);
        env
    }
}

/// For a process whose job has had its say on the order of its `PATH`.
pub(crate) fn keep_commands_on_path(env: &mut Environment) {
    put_commands_on_path(env, usize::MAX);
}

/// Puts wasq's commands first, unless they are among the first `places` already.
fn put_commands_on_path(env: &mut Environment, places: usize) {
    let path = env.entry("PATH".into()).or_insert_with(|| SYSTEM_PATH.into());
    if !std::env::split_paths(&**path).take(places).any(|folder| folder == Path::new(COMMANDS)) {
        *path = OsString::from_iter([COMMANDS.as_ref(), ":".as_ref(), &**path]).into();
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
