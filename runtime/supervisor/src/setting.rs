//! What a job finds around it: its files, and the variables that wasq sets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Access, Cgroups, Identity, Plan, Resources, View};
use wasq_task::supervision::Job;
use wasq_task::{Environment, Grant, Home, OsText, Profile, Ranks};
use wasq_wasm::Folder;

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
}

impl Setting {
    pub(crate) fn is_strict(&self) -> bool {
        self.job.launch.profile == Profile::Strict
    }

    pub(crate) fn work_dir(&self) -> &Path {
        self.job.launch.work_dir.as_path()
    }

    pub(crate) fn cpu_count(&self) -> u32 {
        self.job.cpus.len().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn plan<'a>(&'a self, view: &'a View, resources: Resources<'a>) -> Plan<'a> {
        let cgroups = self.host.cgroups.as_ref();
        Plan { identity: &self.identity, view, resources, cgroups, namespaces: true }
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
    }

    /// The folders that a wasm guest can name by an absolute path. Of two, the later wins.
    pub(crate) fn guest_folders(&self) -> Vec<Folder> {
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
        paths.iter().map(|path| in_place(path, true)).chain(granted).collect()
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
        let mut path = OsString::from(format!("{COMMANDS}:"));
        path.push(env.get(&"PATH".into()).map_or(SYSTEM_PATH.as_ref(), |path| &**path));
        env.insert("PATH".into(), path.into());
        env.insert("PWD".into(), self.work_dir().into());
        env.extend(rank_variables(self.job.launch.ranks));
        env.extend(of_task.clone());
        env
    }
}
