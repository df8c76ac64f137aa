//! What the end-to-end tests share.

mod finished;
mod guests;
mod http;
mod room;
mod terminal;
mod world;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use finished::Finished;
pub use guests::Target;
pub use http::{Http, Page};
pub use room::{Pc, Room, has_rooms};
pub use terminal::Terminal;
pub use world::{Caller, World};

/// Ids that no account has. Only root can act as them.
pub const ALICE: u32 = 61_001;
pub const BOB: u32 = 61_002;

/// A bound on waiting for what should happen at once, so that a fault fails and does not hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// The top of the source tree.
pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn example(name: &str) -> PathBuf {
    project().join("examples").join(name)
}

/// Ends the test early unless the machine has `what`, and says so. With `WASQ_TEST_NO_SKIP` set, as
/// in CI, that fails the test.
macro_rules! needs {
    ($has:expr, $what:expr) => {
        if !$has {
            return wasq_testing::skip($what);
        }
    };
}
pub(crate) use needs;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn has_command(name: &str) -> bool {
    Command::new("sh").args(["-c", "command -v \"$0\"", name]).output().unwrap().status.success()
}

/// Whether C can be built for wasm: the toolchain is here, or pip is, to fetch it.
pub fn has_c_toolchain() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| {
        let pip = Command::new("python3").args(["-m", "pip", "--version"]).output();
        pip.is_ok_and(|pip| pip.status.success()) || World::new().doctor_finds("c")
    });
    *FOUND
}

pub fn has_two_cores() -> bool {
    wasq_sandbox::machine::cpus().len() >= 2
}

/// Whether native jobs can run here. Asked of the kernel, so that a broken wasq skips nothing.
pub fn has_namespaces() -> bool {
    let probe = Command::new("unshare").args(["-Urmpf", "--mount-proc", "true"]).output();
    probe.is_ok_and(|probe| probe.status.success())
}

/// Waits until `check` gives something.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    let pid = rustix::process::Pid::from_raw(pid.cast_signed()).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

/// The cgroups of the supervisor `pid`.
pub fn cgroups_of(pid: u32) -> Vec<PathBuf> {
    fn search(folder: &Path, start: &str, found: &mut Vec<PathBuf>) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(start) {
                found.push(entry.path());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                search(&entry.path(), start, found);
            }
        }
    }
    let mut found = Vec::new();
    search(Path::new("/sys/fs/cgroup"), &format!("wasq-{pid}-"), &mut found);
    found
}
