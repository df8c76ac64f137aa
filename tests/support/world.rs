//! One test's own folders, instance and name for the binary.

use std::ffi::OsStr;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{ALICE, Finished, Target, guests, is_root, until};

/// It acts as its first [`Caller`]. Dropping it stops the instance and removes everything.
pub struct World {
    caller: Caller,
    _folder: TempDir,
}

/// An account that types commands in a folder.
#[derive(Clone)]
pub struct Caller {
    /// Holds the binary, `state` and the working folders.
    pub root: PathBuf,
    pub work: PathBuf,
    /// `None` is whoever runs the tests.
    pub uid: Option<u32>,
    /// A command that each call of wasq goes through.
    pub wrapper: Vec<String>,
}

impl World {
    pub fn new() -> Self {
        Self::of(None)
    }

    /// A world whose caller is not root.
    pub fn ordinary() -> Self {
        Self::of(is_root().then_some(ALICE))
    }

    /// Root's sandbox and an ordinary user's are built differently, so both where that can be had.
    pub fn of_each_account() -> impl Iterator<Item = Self> {
        [Some(None), is_root().then_some(Some(ALICE))].into_iter().flatten().map(Self::of)
    }

    fn of(uid: Option<u32>) -> Self {
        // Not `/tmp`, which a job has its own of, and which may be held in memory.
        let folder = tempfile::Builder::new().prefix("wasq-test-").tempdir_in("/var/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        std::os::unix::fs::chown(&root, uid, uid).unwrap();
        // Other accounts can reach it here, and its path marks this world's processes.
        link_or_copy(Path::new(env!("CARGO_BIN_EXE_wasq")), &root.join("wasq"));
        let caller = Caller { work: root.join("work"), root, uid, wrapper: Vec::new() };
        caller.folder(".");
        Self { caller, _folder: folder }
    }

    /// Another account, with a working folder of its own.
    pub fn account(&self, uid: u32) -> Caller {
        let caller =
            Caller { work: self.root.join(uid.to_string()), uid: Some(uid), ..self.caller.clone() };
        caller.folder(".");
        caller
    }

    /// The ids of this world's processes whose command line holds `words`.
    pub fn processes(&self, words: &str) -> Vec<u32> {
        let all = fs::read_dir("/proc").unwrap().flatten();
        let matching = all.filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let line = fs::read(entry.path().join("cmdline")).ok()?;
            let line = String::from_utf8_lossy(&line).replace('\0', " ");
            (line.contains(self.root.to_str()?) && line.contains(words)).then_some(pid)
        });
        matching.collect()
    }

    /// Nothing of this world runs or is mounted. A job is known by this world's path in its command.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(self.processes(""), [0; 0], "processes are left");
        let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
        assert!(!mounts.contains(self.root.to_str().unwrap()), "mounts are left");
    }

    /// Kills the controller with no warning, and waits until it is dead.
    pub fn crash_controller(&self) {
        let pid = self.wasq(&["info", "--json"]).json()["controller_pid"].as_u64().unwrap();
        self.crash(pid.try_into().unwrap());
    }

    pub fn crash(&self, pid: u32) {
        super::signal(pid, rustix::process::Signal::KILL);
        // The last thread to go closes the descriptors, and with them the locks and sockets.
        until("the process is dead", || {
            fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count) <= 1
                && !self.processes("").contains(&pid)
                && fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count) == 0
        });
    }
}

impl Deref for World {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.state().join("run").exists() {
            self.command().current_dir("/").arg("down").output().unwrap();
        }
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.state().join("wasq.log")).unwrap_or_default());
        }
    }
}

impl Caller {
    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    /// `program`, as this account in its working folder, with this world's wasq first on the PATH.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", self.root.display(), std::env::var("PATH").unwrap());
        command.current_dir(&self.work).env("WASQ_HOME", self.state()).env("PATH", path);
        command.env_remove("WASQ_SANDBOX").stdin(Stdio::null());
        if let Some(uid) = self.uid {
            command.uid(uid).gid(uid).env("HOME", self.root.join(format!("home-{uid}")));
        }
        command
    }

    /// wasq with no arguments yet.
    pub fn command(&self) -> Command {
        let wasq = self.root.join("wasq");
        let Some((wrapper, arguments)) = self.wrapper.split_first() else {
            return self.program(wasq);
        };
        let mut command = self.program(wrapper);
        command.args(arguments).arg(wasq);
        command
    }

    pub fn wasq(&self, arguments: &[&str]) -> Finished {
        self.command().args(arguments).output().unwrap().into()
    }

    /// wasq with arguments that hold no blanks.
    pub fn line(&self, arguments: &str) -> Finished {
        self.wasq(&arguments.split_whitespace().collect::<Vec<_>>())
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = self.command();
        command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// A shell script, outside any job.
    pub fn shell(&self, script: &str) -> Finished {
        self.program("sh").args(["-c", script]).output().unwrap().into()
    }

    /// A shell script under `wasq run` with these options.
    pub fn run_script(&self, options: &str, script: &str) -> Finished {
        self.with_script("run", options, script)
    }

    /// Queues a shell script, and returns the id.
    pub fn submit_script(&self, options: &str, script: &str) -> String {
        self.with_script("submit", options, script).ok().trim().to_owned()
    }

    fn with_script(&self, verb: &str, options: &str, script: &str) -> Finished {
        let mut arguments = vec![verb];
        arguments.extend(options.split_whitespace());
        // The script's `$0` marks it as this world's.
        arguments.extend(["sh", "-c", script, self.root.to_str().unwrap()]);
        self.wasq(&arguments)
    }

    /// Queues a job, and returns the id.
    pub fn submit(&self, arguments: &str) -> String {
        self.line(&format!("submit {arguments}")).ok().trim().to_owned()
    }

    pub fn show(&self, id: &str) -> Value {
        self.wasq(&["show", "--json", id]).json()
    }

    /// Whether `wasq doctor` is content with the protection `name`.
    pub fn doctor_finds(&self, name: &str) -> bool {
        let checks = self.line("doctor --json").json();
        checks.as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()["ok"] == true
    }

    /// Waits for a job, and returns its outcome.
    pub fn outcome(&self, id: &str) -> Value {
        self.wasq(&["wait", id]);
        self.show(id)["outcome"].take()
    }

    /// What `run --report report.json` wrote.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.read("report.json")).unwrap()
    }

    pub fn await_file(&self, name: &str) {
        until(&format!("{name} exists"), || self.work.join(name).exists());
    }

    /// Makes a folder of this account's. Like every name here, it starts at the working folder.
    pub fn folder(&self, name: &str) -> PathBuf {
        let path: PathBuf = self.work.join(name).components().collect();
        fs::create_dir_all(&path).unwrap();
        std::os::unix::fs::chown(&path, self.uid, self.uid).unwrap();
        path.canonicalize().unwrap()
    }

    /// Writes a file of this account's.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(name);
        fs::write(&path, content).unwrap();
        std::os::unix::fs::chown(&path, self.uid, self.uid).unwrap();
        path.canonicalize().unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Copies a file of `examples/` into the working folder.
    pub fn add_example(&self, name: &str) {
        let source = super::example(name);
        self.write(source.file_name().unwrap().to_str().unwrap(), fs::read(&source).unwrap());
    }

    /// Puts a program of `tests/guests` in the working folder, and returns its absolute path.
    pub fn guest(&self, name: &str, target: Target) -> String {
        let path = self.work.join(format!("{name}-{target:?}"));
        if !path.exists() {
            link_or_copy(&guests::build(name, target), &path);
        }
        path.into_os_string().into_string().unwrap()
    }
}

/// A copy is made by `cp`: a descriptor open for writing here could be inherited by another test's
/// child, and the kernel executes no file that is open for writing.
pub(super) fn link_or_copy(source: &Path, target: &Path) {
    if fs::hard_link(source, target).is_err() {
        assert!(Command::new("cp").arg(source).arg(target).status().unwrap().success());
    }
}
