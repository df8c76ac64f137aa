//! Several accounts on one machine: the system mode, and the closed door of the personal one.

use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::support::{ALICE, BOB, Caller, Target, World, has_namespaces, is_root, needs};

fn system() -> (World, Caller, Caller) {
    let world = World::new();
    world.line("up").exits(0).says("system mode");
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    (world, alice, bob)
}

#[test]
fn a_job_runs_as_the_account_that_submitted_it() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let (world, alice, _) = system();
    let roots_own = world.write("../roots-own", "");
    std::fs::set_permissions(roots_own, PermissionsExt::from_mode(0o660)).unwrap();
    for sandbox in ["strict", "account"] {
        let script = "echo $(id -u) $(id -G) > /dev/stdout; test ! -r ../roots-own";
        let id = alice.submit_script(&format!("--wait --sandbox {sandbox}"), script);
        assert_eq!(alice.wasq(&["logs", &id]).ok(), format!("{ALICE} {ALICE}\n"));
    }
    alice.submit(&format!("--wait {} write made", alice.guest("probe", Target::Module)));
    for file in ["made", "wasq-1.out"] {
        assert_eq!(alice.work.join(file).metadata().unwrap().uid(), ALICE);
    }
}

#[test]
fn two_accounts_cannot_touch_each_others_jobs() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let (world, alice, bob) = system();
    alice.write("job.sh", "#!/bin/sh\necho hunter2; touch started; sleep 600\n");
    let running = alice.submit("--env TOKEN=hunter2 job.sh hunter2");
    let held = alice.submit("--hold job.sh");
    alice.await_file("started");
    for line in [
        format!("cancel {running}"),
        format!("logs {running}"),
        format!("release {held}"),
        format!("hold {held}"),
    ] {
        bob.line(&line).refused("belongs to another account");
    }
    bob.line("down").refused("only an administrator");
    for line in [format!("show {running}"), format!("show --json {running}"), "jobs --json".into()]
    {
        let shown = bob.line(&line).ok();
        assert!(shown.contains("job.sh") && !shown.contains("hunter2"), "{shown}");
    }
    let search = format!(
        "cat ../{ALICE}/wasq-{running}.out; cd ../state; cat wasq.log db/db; ls content spool compiled"
    );
    assert_eq!(bob.shell(&search).stdout, "");

    assert!(alice.line(&format!("show --json {running}")).ok().contains("hunter2"));
    world.line(&format!("cancel {running} {held}")).ok();
    assert_eq!(alice.outcome(&running)["verdict"], "cancelled");
    assert!(world.wasq(&["logs", &running]).ok().starts_with("hunter2\n"));
}

#[test]
fn the_site_files_group_administers() {
    let nobody = nix::unistd::User::from_name("nobody").unwrap().unwrap();
    let group = nix::unistd::Group::from_gid(nobody.gid).unwrap().unwrap();
    needs!(is_root(), "root");
    let world = World::new();
    world.write("site.toml", format!("admin_group = \"{}\"\n", group.name));
    world.line("up --config site.toml").ok();
    let alice = world.account(ALICE);
    alice.add_example("hello.wat");
    let id = alice.submit("--wait hello.wat");
    world.account(BOB).wasq(&["logs", &id]).refused("belongs to another account");
    assert_eq!(world.account(nobody.uid.as_raw()).wasq(&["logs", &id]).ok(), "Hello from wasm!\n");
}

#[test]
fn the_supervisor_lends_no_rights_through_a_path() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let (world, alice, _) = system();
    let closed = world.folder("../closed");
    let secret = world.write("../closed/secret", "root's own\n");
    alice.add_example("hello.wat");

    let linked = alice.submit("--hold --output linked hello.wat");
    symlink(&secret, alice.work.join("linked")).unwrap();
    let logs = alice.folder("logs");
    let shut_out = alice.submit("--hold --output logs/out hello.wat");
    std::os::unix::fs::chown(logs, Some(0), Some(0)).unwrap();
    let inner = world.folder("../closed/inner");
    let granted = alice.submit(&format!("--hold --dir {} true", inner.display()));
    std::fs::set_permissions(closed, PermissionsExt::from_mode(0o700)).unwrap();

    for (id, cause) in
        [(linked, "symbolic link"), (shut_out, "Permission denied"), (granted, "Permission denied")]
    {
        alice.wasq(&["release", &id]).ok();
        alice.wasq(&["wait", &id]).exits(137).says(cause);
    }
    let swapped = alice.submit("--wait --output swapped hello.wat");
    alice.shell(&format!("ln -sf {} swapped", secret.display())).ok();
    alice.wasq(&["logs", &swapped]).refused("cannot read");
    assert_eq!(world.read("../closed/secret"), "root's own\n");
}

#[test]
fn a_file_planted_by_another_account_does_not_catch_the_output() {
    needs!(is_root(), "root");
    let (_world, alice, bob) = system();
    std::fs::set_permissions(&alice.work, PermissionsExt::from_mode(0o777)).unwrap();
    bob.shell(&format!("umask 0; touch ../{ALICE}/wasq-1.out")).ok();
    alice.add_example("hello.wat");
    alice.line("submit --wait hello.wat").exits(137).says("belongs to another account");
    assert_eq!(alice.read("wasq-1.out"), "");
}

#[test]
fn a_personal_instance_is_closed_to_others() {
    needs!(is_root(), "root");
    let alice = World::ordinary();
    alice.add_example("hello.wat");
    alice.submit("--wait hello.wat");
    assert_eq!(alice.line("info --json").json()["mode"], "personal");
    let bob = alice.account(BOB);
    bob.line("jobs").refused("Permission denied");
    alice.shell("chmod 777 ../state ../state/run ../state/run/client.sock").ok();
    bob.line("jobs").refused("neither you nor root");
}

#[test]
fn only_root_starts_a_system_instance_again() {
    needs!(is_root(), "root");
    let (world, alice, _) = system();
    alice.add_example("hello.wat");
    let id = alice.submit("--hold hello.wat");
    world.crash_controller();
    alice.line("submit hello.wat").refused("wasq up");
    world.line("jobs").refused("wasq up");
    world.line("up").ok();
    assert_eq!(alice.show(&id)["state"], "held");
}

#[test]
fn an_owner_cannot_requeue_a_job_out_of_an_administrators_suspension() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let (world, alice, _) = system();
    let id = alice.submit_script("", "touch started; sleep 600");
    alice.await_file("started");
    world.wasq(&["suspend", &id]).ok();
    alice.wasq(&["requeue", &id]).says("that an administrator has suspended");
    assert_eq!(world.show(&id)["state"], "suspended");
    world.wasq(&["requeue", &id]).ok();
}
