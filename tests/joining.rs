//! Machines that join: tokens, certificates, what a node finds out, and its way to the queue.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    ALICE, BOB, Finished, Room, World, eventually, has_namespaces, has_rooms, needs, signal, until,
};

/// A controller on loopback.
struct Front {
    world: World,
    address: String,
}

/// An agent beside it. Dropping it stops it.
struct Agent {
    process: Child,
    log: PathBuf,
}

impl Front {
    fn start(world: World) -> Self {
        world.line("up --listen 127.0.0.1:0").exits(0).says("listens for nodes at 127.0.0.1:");
        let address = world.line("info --json").json()["listen"].as_str().unwrap().to_owned();
        Self { world, address }
    }

    fn token(&self, options: &str) -> String {
        self.world.line(&format!("node token {options}")).ok().trim().to_owned()
    }

    /// `machine` names the node's state folder.
    fn command(&self, machine: &str, options: &str) -> Command {
        let mut command = self.world.command();
        command.env("WASQ_HOME", self.world.root.join(machine));
        command.args(["node", "join", &self.address]).args(options.split_whitespace());
        command
    }

    fn try_join(&self, machine: &str, options: &str) -> Finished {
        // One that is let in after all leaves again, and so fails the test without hanging it.
        self.command(machine, &format!("--idle-exit 1s {options}")).output().unwrap().into()
    }

    fn join(&self, name: &str, options: &str) -> Agent {
        self.spawn(name, self.command(name, &format!("--name {name} {options}")))
    }

    fn spawn(&self, name: &str, mut command: Command) -> Agent {
        let log = self.world.root.join(format!("{name}.log"));
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut agent = Agent { process, log };
        until(&format!("{name} has joined"), || {
            assert!(agent.process.try_wait().unwrap().is_none(), "{}", agent.log());
            agent.log().contains(&format!("as {name}\n"))
        });
        agent
    }

    fn node(&self, name: &str) -> Option<Value> {
        let mut info = self.world.line("info --json").json();
        let nodes = info["nodes"].as_array_mut().unwrap();
        nodes.iter_mut().find(|node| node["name"] == name).map(Value::take)
    }

    fn await_node(&self, name: &str, state: &str) {
        until(&format!("{name} is {state}"), || {
            self.node(name).is_some_and(|node| node["state"] == state)
        });
    }
}

impl Agent {
    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn exit_code(&mut self) -> Option<i32> {
        eventually("the agent has exited", || self.process.try_wait().unwrap()).code()
    }

    fn stop(&mut self) -> Option<i32> {
        if self.process.try_wait().unwrap().is_none() {
            signal(self.process.id(), Signal::TERM);
        }
        self.exit_code()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
        self.stop();
    }
}

#[test]
fn wrong_expired_spent_and_withdrawn_tokens_are_refused() {
    let world = World::ordinary();
    world.line("up").exits(0);
    assert_eq!(world.line("info --json").json()["listen"], Value::Null);
    world.line("node token").refused("does not listen");
    assert!(!world.state().join("keys").exists());
    let (front, elsewhere) = (Front::start(world), Front::start(World::ordinary()));
    let with = |token: &str| front.try_join("pc", &format!("--name pc --token {token}"));

    let (expiring, token) = (front.token("--expires 1s"), front.token(""));
    front.try_join("pc", "").refused("no token is given");
    with(&token[..token.len() - 1]).refused("cut short or mistyped");
    with(&elsewhere.token("")).refused("not the controller that issued the token");
    let _first = front.join("first", &format!("--token {token}"));
    with(&token).refused("has been used up");
    let open_tokens = || front.world.line("node list --json").json()["tokens"].take();
    until("the token has expired", || open_tokens() == Value::Array(Vec::new()));
    with(&expiring).refused("has expired");

    let token = front.token("--nodes 5");
    front.try_join("pc", &format!("--name first --token {token}")).refused("is called first");
    assert_eq!(open_tokens()[0]["nodes"], 5);
    front.world.line("node token --withdraw").ok();
    with(&token).refused("has withdrawn it");
    assert!(front.node("pc").is_none());

    // The host name is that of the controller's own node. The agent leaves by itself, being idle.
    front.world.write("token", front.token(""));
    let joined = front.try_join("pc", "--token-file token").exits(0);
    joined.says("-2\n").says("idle for long enough");
}

#[test]
fn a_node_comes_back_by_its_certificate_until_it_is_revoked() {
    needs!(has_namespaces(), "namespaces");
    let front = Front::start(World::ordinary());
    let (world, token) = (&front.world, front.token("--nodes 2"));
    let mut command = front.command("pc", &format!("--name pc --cores 1 --token={token}"));
    command.args(["--memory", "1G", "--property", "Room=b12"]).env("WASQ_TOKEN", &token);
    let mut agent = front.spawn("pc", command);
    for part in ["cmdline", "environ"] {
        let shown = fs::read(format!("/proc/{}/{part}", agent.process.id())).unwrap();
        assert!(!String::from_utf8_lossy(&shown).contains(&token));
    }
    assert_eq!(front.node("pc").unwrap()["cores"], 1);
    let filter = format!("room = 'b12' AND arch = '{}' AND memnode = 1024", std::env::consts::ARCH);
    let id = world.wasq(&["submit", "--wait", "--where", &filter, "hostname"]).ok();
    assert_eq!(world.wasq(&["logs", id.trim()]).ok(), "pc\n");
    front.try_join("pc", "").refused("agent is running");
    world.line("node forget pc").refused("is connected");

    // This node sees the controller's state, and its jobs must not.
    let script = "ls ../state/keys/*; touch started; sleep 600";
    let stopped = world.submit_script(&format!("--on pc --dir {}", world.root.display()), script);
    world.await_file("started");
    world.line("down").ok();
    assert_eq!(world.processes("sleep 600"), [0; 0]);
    world.line("up").exits(0).says("as before");
    assert_eq!(world.show(&stopped)["outcome"]["verdict"], "node_lost");
    assert!(!world.wasq(&["logs", &stopped]).ok().contains("controller"));
    front.await_node("pc", "up");
    assert_eq!(agent.stop(), Some(0));
    front.await_node("pc", "down");
    front.try_join("pc", "--name other").refused("belongs to node pc");
    let mut agent = front.join("pc", "");

    let running = world.submit_script("--on pc", "touch running; sleep 600");
    world.await_file("running");
    world.line("node revoke pc nobody").refused("no node called nobody");
    world.line("node revoke pc").ok();
    assert_eq!(world.show(&running)["outcome"]["verdict"], "node_lost");
    assert_eq!(agent.exit_code(), Some(125));
    assert!(agent.log().contains("certificate has been revoked"), "{}", agent.log());
    assert_eq!(world.processes("sleep 600"), [0; 0]);

    world.crash_controller();
    assert_eq!(world.line("node list --json").json()["nodes"][0]["state"], "revoked");
    front.try_join("pc", "").exits(125).says("has been revoked");
    front.try_join("pc", &format!("--token {token}")).refused("has withdrawn it");
    let _again = front.join("pc", &format!("--token {}", front.token("")));
    front.await_node("pc", "up");

    world.line("down").ok();
    world.line("up --no-listen").exits(0);
    assert_eq!(world.line("info --json").json()["listen"], Value::Null);
}

#[test]
fn a_node_finds_out_whether_it_has_the_controllers_files_and_notices_a_cut_network() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site("[cluster]\nheartbeat = '1s'");
    let shared = room.join("shared", "--cores 1");
    let mut own_disk = room.plug_in("own-disk", true);
    own_disk.start_with(&format!("--token {}", room.token()));
    room.await_node("own-disk", "up");
    assert!(shared.log().contains("jobs run in place"));
    assert!(own_disk.log().contains("is not the same folder here"));

    own_disk.cut();
    room.await_node("own-disk", "down");
    until("the node has noticed", || own_disk.log().contains("heartbeats have stopped"));
    own_disk.heal();
    room.await_node("own-disk", "up");
}

#[test]
fn a_job_on_a_node_uses_the_queue_as_its_owner() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site("[local_node]\ncores = 0");
    let pc = room.join("pc", "--cores 2");
    let (alice, bob) = (room.account(ALICE), room.account(BOB));
    bob.line("node token").refused("only an administrator");
    let outside = || Finished::from(pc.command().arg("jobs").output().unwrap());
    outside().refused("only while one of your jobs runs there");

    let script = "wasq submit --wait touch inner && wasq jobs --all > listed";
    alice.submit_script("--wait --sandbox account", script);
    assert_eq!(alice.work.join("inner").metadata().unwrap().uid(), ALICE);
    assert!(alice.read("listed").contains("touch"), "{}", alice.read("listed"));

    let id = room.submit_script("--wait --sandbox account", "wasq jobs && ! wasq down");
    assert!(room.wasq(&["logs", &id]).ok().contains("only an administrator"));
    let id = room.submit_script("--wait", "! wasq jobs");
    assert!(room.wasq(&["logs", &id]).ok().contains("strict job"));
}

#[test]
fn a_job_that_a_node_finished_after_a_backup_does_not_run_again_after_the_restore() {
    needs!(has_namespaces(), "namespaces");
    let front = Front::start(World::ordinary());
    let agent = front.join("pc", &format!("--shared-fs --token {}", front.token("")));
    let script = "echo ran >> runs; until [ -e go ]; do sleep 0.05; done";
    let id = front.world.submit_script("--on pc", script);
    front.world.await_file("runs");
    front.world.line("backup state.zip").ok();
    front.world.write("go", "");
    front.world.wasq(&["wait", &id]).ok();
    drop(agent);
    front.world.line("down").ok();

    fs::remove_dir_all(front.world.state()).unwrap();
    front.world.line("restore state.zip").ok();
    let front = Front::start(front.world);
    let _agent = front.join("pc", "--shared-fs");
    assert_eq!(front.world.outcome(&id)["verdict"], "node_lost");
    assert_eq!(front.world.read("runs"), "ran\n");
}
