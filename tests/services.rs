//! The commands of the systemd units, run as systemd would run them.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::{Child, Command};

use rustix::process::Signal;

use crate::support::{Caller, Target, World, eventually, project, signal, until};

/// A process that does not outlive its test.
struct Service(Child);

impl Service {
    fn stop(&mut self) -> Option<i32> {
        signal(self.0.id(), Signal::TERM);
        self.0.wait().unwrap().code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// One of a unit's command lines, with this world's binary.
fn command(caller: &Caller, unit: &str, key: &str) -> Command {
    let text = fs::read_to_string(project().join(format!("packaging/{unit}.service"))).unwrap();
    let line =
        text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix("=/usr/local/bin/"));
    let mut command = caller.program("sh");
    command.args(["-c", &format!("exec {}", line.unwrap())]);
    command
}

/// Returns once the controller has said that it is ready.
fn start_controller(world: &World, options: &str) -> Service {
    let path = world.root.join("notify");
    let manager = UnixDatagram::bind(&path).unwrap();
    manager.set_nonblocking(true).unwrap();
    let mut start = command(world, "wasq-controller", "ExecStart");
    start.env("NOTIFY_SOCKET", &path).env("WASQ_OPTIONS", options).env("WASQ_LOG", "error");
    let (mut service, mut said) = (Service(start.spawn().unwrap()), [0; 64]);
    let length = eventually("the controller is ready", || {
        assert_eq!(service.0.try_wait().unwrap(), None);
        manager.recv(&mut said).ok()
    });
    assert_eq!(&said[..length], b"READY=1");
    fs::remove_file(path).unwrap();
    service
}

#[test]
fn the_units_run_a_lab_whose_jobs_outlive_a_restart_of_the_controller() {
    let (front, pc) = (World::new(), World::new());
    let probe = front.guest("probe", Target::Module);
    let site = front.write("site.toml", "");
    let options = format!("--listen 127.0.0.1:0 --config {}", site.display());
    let mut controller = start_controller(&front, &options);
    let info = front.line("info --json").json();
    assert_eq!(info["controller_pid"], controller.0.id());
    front.line("up --foreground").refused("already running");
    let job = front.submit(&format!("{probe} sleep"));
    until("the job runs", || front.show(&job)["state"] == "running");

    let mut join = command(&pc, "wasq-node", "ExecStart");
    join.env("WASQ_CONTROLLER", info["listen"].as_str().unwrap()).env("WASQ_LOG", "error");
    join.env("WASQ_TOKEN", front.line("node token").ok().trim()).env("WASQ_OPTIONS", "--name pc1");
    let is_up = || front.line("nodes --json pc1").stdout.contains("\"up\"");
    let mut node = Service(join.spawn().unwrap());
    until("the node has joined", is_up);

    // At a boot the token is spent, and the controller may be later than the node.
    assert_eq!((node.stop(), controller.stop()), (Some(0), Some(0)));
    let mut node = Service(join.spawn().unwrap());
    let mut controller = start_controller(&front, "");
    until("the node has joined again", is_up);
    assert!(command(&front, "wasq-controller", "ExecReload").status().unwrap().success());
    assert_eq!(front.show(&job)["state"], "running");

    front.line("node revoke pc1").ok();
    assert_eq!(node.0.wait().unwrap().code(), Some(125));
    front.line("down").ok();
    assert_eq!(controller.0.wait().unwrap().code(), Some(0));
}
