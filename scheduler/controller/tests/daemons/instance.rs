//! One instance in a temporary folder, with a node of one core.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use wasq_core::{JobId, JobSpec, OutputPattern, Status};
use wasq_protocol::{Client, Stream, lock};
use wasq_task::{Home, Launch, Outcome, Program};

pub struct Instance {
    pub home: Home,
    pub work: PathBuf,
    pub controller: Child,
    _root: tempfile::TempDir,
}

/// Starts this executable in a role, and gives the first line that it prints.
pub fn start_role(role: &str, home: &Home, more: &[&str]) -> (Child, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(role).arg(&home.state).args(more).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    (child, line.trim().to_owned())
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn is_gone(pid: u32) -> bool {
    !fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}

fn start_controller(home: &Home, mode: &str) -> Child {
    let (controller, line) = start_role("--as-controller", home, &[mode]);
    assert_eq!(line, "ready");
    controller
}

impl Instance {
    pub fn start() -> Self {
        Self::start_in_mode("personal")
    }

    /// The state folder is too deep for a socket address, and starts out open to all.
    pub fn start_in_mode(mode: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let work = root.path().canonicalize().unwrap();
        let home = Home::at(&work.join("s".repeat(120)));
        fs::create_dir_all(home.content()).unwrap();
        for folder in [&work, &home.state, &home.content()] {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        }
        fs::write(work.join("site.toml"), "[local_node]\nname = 'lab'\ncores = 1").unwrap();
        Self { controller: start_controller(&home, mode), home, work, _root: root }
    }

    pub fn restart(&mut self) {
        self.controller.wait().unwrap();
        self.controller = start_controller(&self.home, "personal");
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.home).unwrap()
    }

    pub fn agent(&self) -> Option<u32> {
        lock::holder(&self.home.agent_lock()).unwrap()
    }

    pub fn spec(&self, behaviour: &str, array: Option<&str>) -> JobSpec {
        let launch = Launch::new(Program::Binary, "/bin/true", &self.work);
        let mut spec = JobSpec::new("test", Launch { command: vec![behaviour.into()], ..launch });
        spec.request.array = array.map(|indices| indices.parse().unwrap());
        spec.payload.output = array.is_none().then(|| OutputPattern::default_in(&self.work, false));
        spec
    }

    /// Puts the instance under another site file.
    pub fn reload(&self, site: &str) {
        fs::write(self.work.join("site.toml"), site).unwrap();
        self.client().reload(None).unwrap();
    }

    pub fn status(&self, id: JobId) -> Status {
        self.client().show(id.into()).unwrap().status
    }

    pub fn submit(&self, spec: JobSpec) -> JobId {
        self.client().submit(&spec, None).unwrap().job.id
    }

    pub fn outcome(&self, id: JobId) -> Outcome {
        self.client().wait(id.into(), |_| {}).unwrap().status.outcome.unwrap()
    }

    pub fn log(&self, id: JobId) -> String {
        String::from_utf8(self.client().read_log(id.into(), Stream::Output, 0).unwrap().bytes)
            .unwrap()
    }

    /// Each start so far: the task's id, and its supervisor's pid.
    pub fn starts(&self) -> Vec<(u64, u32)> {
        let text = fs::read_to_string(self.work.join("starts")).unwrap_or_default();
        let lines =
            text.split_inclusive('\n').filter_map(|l| l.strip_suffix('\n')?.split_once(' '));
        lines.map(|(id, pid)| (id.parse().unwrap(), pid.parse().unwrap())).collect()
    }

    pub fn started_ids(&self) -> Vec<u64> {
        self.starts().into_iter().map(|(id, _)| id).collect()
    }

    /// Waits until a task has started, and gives its supervisor's pid.
    pub fn await_start(&self, id: u64) -> u32 {
        let find = || self.starts().into_iter().find(|start| start.0 == id);
        eventually("the task has started", || find().is_some());
        find().unwrap().1
    }

    /// Lets every blocked task finish.
    pub fn unblock(&self) {
        fs::write(self.work.join("go"), "").unwrap();
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // If this fails, both daemons still exit when the folder is deleted.
        let _ = Client::connect(&self.home).and_then(Client::shutdown);
        let _ = self.controller.kill();
        let _ = self.controller.wait();
    }
}
