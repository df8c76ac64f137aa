//! A room of machines: a controller and nodes in network namespaces of their own, on one bridge.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use super::world::link_or_copy;
use super::{Finished, World, has_command, has_namespaces, is_root, signal, until};

/// Only the room's own namespaces have this network.
const NETWORK: &str = "10.77.0";
const PORT: u16 = 7600;

/// Whether a [`Room`] can be made here.
pub fn has_rooms() -> bool {
    is_root() && has_namespaces() && ["ip", "nft", "nsenter"].into_iter().all(has_command)
}

/// Namespaces, which last as long as a process that waits for the end of its stdin.
struct Namespaces {
    holder: Child,
    kinds: &'static [&'static str],
}

impl Namespaces {
    fn new(kinds: &'static [&'static str]) -> Self {
        let mut command = Command::new("unshare");
        command.args(kinds).args(["sh", "-c", "ip link set lo up && echo && exec cat"]);
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self { holder, kinds }
    }

    /// The words that run the rest of a command inside.
    fn entry(&self) -> Vec<String> {
        let words = ["nsenter", "--target", &self.holder.id().to_string()].map(String::from);
        words.into_iter().chain(self.kinds.iter().map(|&kind| kind.into())).collect()
    }

    fn command(&self) -> Command {
        let entry = self.entry();
        let mut command = Command::new(&entry[0]);
        command.args(&entry[1..]).stdin(Stdio::null());
        command
    }

    fn shell(&self, script: &str) -> Finished {
        self.command().args(["sh", "-ec", script]).output().unwrap().into()
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        self.holder.wait().unwrap();
    }
}

/// It acts as the front end, where the controller runs. Drop its [`Pc`]s first.
pub struct Room {
    world: World,
    network: Namespaces,
    machines: Cell<u8>,
}

impl Deref for Room {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Room {
    pub fn with_site(site: &str) -> Self {
        let network = Namespaces::new(&["--net"]);
        let bridge = format!(
            "ip link add hub type bridge; ip address add {NETWORK}.1/24 dev hub; ip link set hub up"
        );
        network.shell(&bridge).ok();
        let room = Self { world: World::new(), network, machines: Cell::new(1) };
        fs::write(room.root.join("site.toml"), site).unwrap();
        room.start_controller();
        room
    }

    /// Where the controller listens.
    pub fn address(&self) -> String {
        format!("{NETWORK}.1:{PORT}")
    }

    /// Starts the controller, also after a crash.
    pub fn start_controller(&self) {
        let mut front = (*self.world).clone();
        front.wrapper = self.network.entry();
        let site = self.root.join("site.toml");
        front.wasq(&["up", "--listen", &self.address(), "--config", site.to_str().unwrap()]).ok();
    }

    /// Puts another site file in force.
    pub fn reload(&self, site: &str) {
        fs::write(self.root.join("site.toml"), site).unwrap();
        self.line("reload").ok();
    }

    /// Waits for a job, which must have this verdict, and `words` in its outcome or its log.
    #[track_caller]
    pub fn ends(&self, id: &str, verdict: &str, words: &str) -> Value {
        let (outcome, printed) = (self.outcome(id), self.wasq(&["logs", id]).stdout);
        let said = format!("{outcome}\n{}", &printed[printed.len().saturating_sub(2000)..]);
        assert!(outcome["verdict"] == verdict && said.contains(words), "{words:?}: {said}");
        outcome
    }

    pub fn token(&self) -> String {
        self.line("node token").ok().trim().to_owned()
    }

    /// A node that has the front end's files, but not its state folder.
    pub fn join(&self, name: &str, options: &str) -> Pc {
        self.admit(self.plug_in(name, false), options)
    }

    /// A node with a disk of its own.
    pub fn join_apart(&self, name: &str, options: &str) -> Pc {
        self.admit(self.plug_in(name, true), &format!("--no-shared-fs {options}"))
    }

    fn admit(&self, mut pc: Pc, options: &str) -> Pc {
        pc.options = format!("--name {} {options}", pc.name);
        pc.start_with(&format!("--token {}", self.token()));
        until(&format!("{} has joined", pc.name), || {
            assert!(pc.is_running(), "{}", pc.log());
            self.node_state(&pc.name).is_some_and(|state| state != "down")
        });
        pc
    }

    /// A machine on the network that runs nothing yet.
    pub fn plug_in(&self, name: &str, has_own_disk: bool) -> Pc {
        let namespaces = Namespaces::new(&["--net", "--mount", "--uts"]);
        let (number, holder) = (self.machines.get() + 1, namespaces.holder.id());
        self.machines.set(number);
        let cable = format!(
            "ip link add port{number} type veth peer name eth0 netns {holder}
             ip link set port{number} master hub up"
        );
        self.network.shell(&cable).ok();

        let disk = self.root.join("machines").join(name);
        fs::create_dir_all(disk.join("empty")).unwrap();
        let (cover, covered, home) = if has_own_disk {
            link_or_copy(&self.root.join("wasq"), &disk.join("wasq"));
            (disk.clone(), self.root.clone(), self.root.join("node"))
        } else {
            (disk.join("empty"), self.state(), disk.join("node"))
        };
        let set_up = format!(
            "ip address add {NETWORK}.{number}/24 dev eth0; ip link set eth0 up
             hostname {name}; mount --bind '{}' '{}'",
            cover.display(),
            covered.display()
        );
        namespaces.shell(&set_up).ok();
        let (wasq, controller) = (self.root.join("wasq"), self.address());
        let (name, options) = (name.to_owned(), String::new());
        Pc { name, disk, home, wasq, controller, options, agent: None, namespaces }
    }

    /// What `wasq info` says of a node.
    pub fn node_state(&self, name: &str) -> Option<String> {
        let info = self.line("info --json").json();
        let node = info["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name)?;
        node["state"].as_str().map(str::to_owned)
    }

    pub fn await_node(&self, name: &str, state: &str) {
        until(&format!("{name} is {state}"), || self.node_state(name).as_deref() == Some(state));
    }
}

/// A machine of a [`Room`]. Dropping it stops its agent.
pub struct Pc {
    pub name: String,
    /// Its own files, as the test sees them.
    pub disk: PathBuf,
    /// Its state folder, as it sees that.
    home: PathBuf,
    wasq: PathBuf,
    controller: String,
    options: String,
    agent: Option<Child>,
    namespaces: Namespaces,
}

impl Pc {
    /// wasq on this machine, with no arguments yet.
    pub fn command(&self) -> Command {
        let mut command = self.namespaces.command();
        command.arg(&self.wasq).env("WASQ_HOME", &self.home).env_remove("WASQ_SANDBOX");
        command
    }

    /// A shell script on this machine, outside any job.
    pub fn shell(&self, script: &str) -> Finished {
        self.namespaces.shell(script)
    }

    /// Starts the agent again, with the certificate that it has.
    pub fn start(&mut self) {
        self.start_with("");
    }

    pub fn start_with(&mut self, options: &str) {
        assert!(!self.is_running());
        let log = File::options().create(true).append(true).open(self.disk.join("log")).unwrap();
        let line = format!("node join {} {} {options}", self.controller, self.options);
        let mut command = self.command();
        command.args(line.split_whitespace()).stdout(log.try_clone().unwrap()).stderr(log);
        self.agent = Some(command.spawn().unwrap());
    }

    pub fn is_running(&mut self) -> bool {
        self.agent.as_mut().is_some_and(|agent| agent.try_wait().unwrap().is_none())
    }

    /// Kills the agent with no warning, and waits until it is dead.
    pub fn kill(&mut self) {
        self.end(Signal::KILL);
    }

    /// Asks the agent to stop, and waits until it has.
    pub fn stop(&mut self) {
        self.end(Signal::TERM);
    }

    fn end(&mut self, with: Signal) {
        if self.is_running() {
            signal(self.pid(), with);
            until("the agent has ended", || !self.is_running());
        }
    }

    pub fn pid(&self) -> u32 {
        self.agent.as_ref().unwrap().id()
    }

    /// Drops every packet to and from the others, in silence.
    pub fn cut(&self) {
        let rules = "table inet cut {
            chain in { type filter hook input priority 0; iifname eth0 drop; }
            chain out { type filter hook postrouting priority 0; oifname eth0 drop; }
        }";
        self.shell(&format!("echo '{rules}' | nft -f -")).ok();
    }

    /// Resets each connection on which a packet arrives that fits nft's `pattern`, until it is healed.
    pub fn refuse(&self, pattern: &str) {
        let rules = format!(
            "table inet cut {{ chain in {{ type filter hook input priority 0
            meta l4proto tcp {pattern} counter reject with tcp reset; }}; }}"
        );
        self.shell(&format!("echo '{rules}' | nft -f -")).ok();
    }

    pub fn heal(&self) {
        self.shell("nft delete table inet cut").ok();
    }

    /// Waits until no job has a process or a copy of its files here.
    pub fn await_idle(&self) {
        self.await_no_sandbox();
        let stages = || fs::read_dir(self.state().join("stages")).map_or(0, Iterator::count);
        until(&format!("no stage is left on {}", self.name), || stages() == 0);
    }

    pub fn await_no_sandbox(&self) {
        let space = |pid: &str, kind| fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok();
        let holder = self.namespaces.holder.id().to_string();
        // A sandbox has process ids of its own, and its parent is on this machine's network.
        let is_sandbox = |pid: &str| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim();
            let is_here = space(parent, "net") == space(&holder, "net");
            Some(is_here && space(pid, "pid")? != space(&holder, "pid")?)
        };
        until(&format!("no sandbox is left on {}", self.name), || {
            let mut all = fs::read_dir("/proc").unwrap().flatten();
            !all.any(|it| it.file_name().to_str().and_then(is_sandbox) == Some(true))
        });
    }

    /// Its state folder, as the test sees that.
    pub fn state(&self) -> PathBuf {
        self.disk.join("node")
    }

    /// All that its agents have printed and logged.
    pub fn log(&self) -> String {
        let files = [self.disk.join("log"), self.state().join("wasq.log")];
        files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect()
    }
}

impl Drop for Pc {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.name, self.log());
        }
        self.stop();
    }
}
