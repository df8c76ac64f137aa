//! A node on this machine's loopback address, which needs no root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use rustix::process::Signal;

use super::{FRONT_END, logs, run};
use crate::support::{Caller, World, has_namespaces, is_root, needs, signal, until};

/// Starts the controller as `front`, and gives its address.
pub fn listen(front: &Caller) -> String {
    front.write("../site.toml", FRONT_END);
    front.line("up --listen 127.0.0.1:0 --config ../site.toml").ok();
    front.line("info --json").json()["listen"].as_str().unwrap().to_owned()
}

struct Node(Child);

impl Node {
    fn join(world: &World, address: &str) -> Self {
        let token = world.line("node token").ok();
        let mut command = world.command();
        command.args(["node", "join", address, "--token", token.trim(), "--no-shared-fs"]);
        command.env("WASQ_HOME", world.root.join("node")).stdout(Stdio::null());
        let log = fs::File::create(world.root.join("node.log")).unwrap();
        let node = Self(command.stderr(log).spawn().unwrap());
        until("the node has joined", || world.line("info --json").json()["nodes"][0].is_object());
        node
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        signal(self.0.id(), Signal::TERM);
        self.0.wait().unwrap();
    }
}

#[test]
fn an_agent_without_root_sends_back_what_a_job_has_locked_and_reports_what_cannot_be_written() {
    needs!(has_namespaces(), "namespaces");
    let world = World::ordinary();
    let _node = Node::join(&world, &listen(&world));
    run(&world, "", "mkdir -p a/b; echo deep > a/b/c; chmod 0 a/b/c a/b a; mkfifo pipe");
    assert_eq!(world.read("a/b/c"), "deep\n");

    let held = world.submit_script("--hold -o closed/log", "touch ran");
    fs::set_permissions(world.folder("closed"), PermissionsExt::from_mode(0o555)).unwrap();
    let id = world.submit_script("", "touch closed/result other");
    let outcome = world.outcome(&id);
    assert_eq!(outcome["verdict"], "failed");
    assert!(logs(&world, &id).contains("closed/result: Permission denied"), "{outcome}");
    assert!(world.work.join("other").exists());

    world.wasq(&["release", &held]).ok();
    let outcome = world.outcome(&held);
    assert!(outcome["message"].as_str().unwrap().contains("could not be started"), "{outcome}");
    assert!(!world.work.join("ran").exists());
    let stages = world.root.join("node/stages");
    until("the stages are gone", || fs::read_dir(&stages).unwrap().next().is_none());
}

#[test]
fn a_full_disk_at_the_front_end_is_out_of_disk() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let world = World::new();
    let mut front = (*world).clone();
    let mount = format!(
        "mount -t tmpfs -o size=256k small {} && exec \"$@\"",
        world.folder("small").display()
    );
    front.wrapper = ["unshare", "--mount", "sh", "-c", &mount, "sh"].map(String::from).into();
    let _node = Node::join(&world, &listen(&front));
    for (options, script) in [("", "seq 200000 > small/result"), ("-o small/log", "seq 200000")] {
        let outcome = world.outcome(&world.submit_script(options, script));
        assert_eq!(outcome["verdict"], "out_of_disk", "{outcome}");
        assert!(outcome["message"].as_str().unwrap().contains("/small/"), "{outcome}");
    }
}
