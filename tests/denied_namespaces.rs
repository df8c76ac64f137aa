//! A machine that lets an account make no namespace, as Ubuntu and many containers are.

use crate::support::{Caller, Target, World, has_namespaces};

/// Where namespaces are allowed, the caller is put in one in which it can make no more.
pub fn denied(world: &World) -> Caller {
    let deny = "echo 0 > /proc/sys/user/max_user_namespaces
                exec setpriv --bounding-set=-all --inh-caps=-all \"$@\"";
    let wrapper = ["unshare", "-Ur", "sh", "-c", deny, "sh"].map(String::from);
    let wrapper = if has_namespaces() { wrapper.into() } else { Vec::new() };
    Caller { wrapper, ..Caller::clone(world) }
}

#[test]
fn wasm_runs_and_is_queued_all_the_same() {
    let world = World::ordinary();
    let caller = denied(&world);
    caller.add_example("hello.wat");
    assert_eq!(caller.line("run hello.wat").ok(), "Hello from wasm!\n");
    caller.submit("--wait --array 1-3 hello.wat");
    assert_eq!(caller.read("wasq-1_3.out"), "Hello from wasm!\n");
}

#[test]
fn wasm_keeps_its_folders_and_limits() {
    let world = World::ordinary();
    let caller = denied(&world);
    let probe = caller.guest("probe", Target::Module);
    caller.write("../secret", "secret");
    caller.line(&format!("run {probe} read ../secret")).exits(1);
    caller.line(&format!("run --time 200ms {probe} spin")).exits(124);
    let scratch = format!("run {probe} list /tmp --then write /tmp/x --then read /tmp/x");
    for _ in 0..2 {
        assert_eq!(caller.line(&scratch).ok(), "probe\n");
    }
    caller.line(&format!("run --dir .. {probe} list ../state")).refused("without namespaces");
    world.assert_nothing_left();
}

#[test]
fn a_native_program_is_refused_and_doctor_says_why() {
    let world = World::ordinary();
    let caller = denied(&world);
    caller.line("run touch ran").refused("does not allow the namespaces").says("wasq doctor");
    caller.line("submit --wait touch ran").exits(125).says("does not allow the namespaces");
    assert!(!caller.work.join("ran").exists());
    assert!(caller.line("doctor").ok().contains("native programs and builds are refused"));
}

#[test]
fn wasm_reads_its_dialects_files_and_is_suspended_all_the_same() {
    let world = World::ordinary();
    let denied = denied(&world);
    let probe = world.guest("probe", Target::Module);
    denied.line("up --practice oar-lab").ok();
    let command = format!("{probe} list /dev/wasq/job --then write started --then sleep");
    denied.wasq(&["oarsub", "-O", "out", &command]).ok();
    world.await_file("started");
    assert!(world.read("out").contains("node"), "{}", world.read("out"));
    for verb in ["suspend", "cancel"] {
        denied.wasq(&[verb, "1"]).ok();
    }
    assert_eq!(denied.outcome("1")["verdict"], "cancelled");
}
