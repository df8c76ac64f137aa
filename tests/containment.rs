//! What a `strict` job cannot do. Each attempt is also made where it is allowed, so that a refusal
//! is known to come from the sandbox.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::support::{Caller, Target, World, has_namespaces, has_two_cores, needs};

const BOTH: [Target; 2] = [Target::Module, Target::Native];

#[test]
fn files_outside_are_out_of_reach_by_path_dots_and_links() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let outside = world.folder("../outside");
        let secret = world.write("../outside/secret", "secret\n");
        symlink("../outside/secret", world.work.join("relative")).unwrap();
        symlink(&secret, world.work.join("absolute")).unwrap();
        for probe in BOTH.map(|target| world.guest("probe", target)) {
            for path in [secret.to_str().unwrap(), "../outside/secret", "relative", "absolute"] {
                assert_eq!(world.line(&format!("run {probe} read {path}")).exits(1).stdout, "");
                world.line(&format!("run {probe} write {path}")).exits(1);
                let grant = format!("run --dir {}:ro {probe}", outside.display());
                assert_eq!(world.line(&format!("{grant} read {path}")).ok(), "secret\n");
                world.line(&format!("{grant} write {path}")).exits(1);
            }
            world.line(&format!("run --dir ../outside {probe} write ../outside/new")).ok();
            std::fs::remove_file(outside.join("new")).unwrap();
        }
        assert_eq!(world.read("../outside/secret"), "secret\n");
    }
}

#[test]
fn system_folders_are_read_only_and_secrets_in_etc_are_not_there() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let script =
            "for path in / /usr /etc /dev /dev/wasq/bin/wasq /proc/sys/kernel/core_pattern; do
                          test -w $path && echo $path is writable
                      done
                      test -e /etc/shadow && echo /etc/shadow is there
                      test -r /etc/passwd";
        assert_eq!(world.run_script("", script).ok(), "");
    }
}

#[test]
fn tmp_and_shared_memory_are_private() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let markers =
        ["/tmp", "/dev/shm"].map(|folder| tempfile::NamedTempFile::new_in(folder).unwrap());
    for marker in markers.iter().map(|marker| marker.path().display().to_string()) {
        world.run_script("", &format!("test ! -e {marker} && echo job > {marker}")).ok();
        assert_eq!(world.read(&marker), "");
    }
    let syscalls = world.guest("syscalls", Target::Native);
    let script = format!("{syscalls} make-segment; {syscalls} find-segment");
    assert_eq!(world.run_script("", &script).ok(), "ok\nok\n");
    assert_eq!(world.line(&format!("run {syscalls} find-segment")).ok(), "2\n");
}

#[test]
fn a_listener_on_loopback_is_out_of_reach() {
    needs!(has_namespaces(), "user namespaces");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    for world in World::of_each_account() {
        for target in [Target::Native, Target::Component] {
            world.line(&format!("run {} connect {address}", world.guest("probe", target))).exits(1);
            assert!(listener.accept().is_err(), "{target:?} got through");
        }
        let probe = world.guest("probe", Target::Native);
        world.line(&format!("run --sandbox account {probe} connect {address}")).ok();
        listener.accept().unwrap();
    }
}

#[test]
fn a_neighbour_cannot_be_seen_or_signalled() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    for world in World::of_each_account() {
        let probe = world.guest("probe", Target::Native);
        let neighbour = world.submit(&format!("{probe} write neighbour --then sleep"));
        world.await_file("neighbour");
        let pid = world.processes("write neighbour")[0];
        let script = format!(
            "kill -9 {pid} 2>/dev/null && echo killed; grep -l 'neigh[b]our' /proc/*/cmdline; true"
        );
        let id = world.submit_script("--wait", &script);
        assert_eq!(world.wasq(&["logs", &id]).ok(), "");
        assert_eq!(world.show(&neighbour)["state"], "running");
        assert!(world.shell(&script).ok().starts_with("killed\n"));
    }
}

#[test]
fn the_submitters_environment_stays_outside() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let run = |line: &str| {
            world.shell(&format!("TOKEN=hunter2 wasq {line}; cat wasq-*.out; true")).ok()
        };
        let search = "sh -c 'env; cat /proc/*/environ'";
        let wasm = format!("{} env", world.guest("probe", Target::Module));
        for (verb, job) in
            [("run", search), ("run", &wasm), ("submit --wait", search), ("submit --wait", &wasm)]
        {
            let seen = run(&format!("{verb} --env GIVEN=yes {job}"));
            assert!(seen.contains("GIVEN=yes") && !seen.contains("hunter2"), "{seen}");
        }
        assert!(run(&format!("run --sandbox account {search}")).contains("hunter2"));
    }
}

#[test]
fn a_wasm_runner_is_inside_the_sandbox_and_holds_no_variable() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    let mut command = world.command();
    command.args(["run", &probe, "write", "started", "--then", "sleep"]).env("TOKEN", "hunter2");
    let mut run = command.spawn().unwrap();
    world.await_file("started");
    let of = |pid: u32, file: &str| world.shell(&format!("cat /proc/{pid}/{file}")).stdout;
    let has_threads = |&pid: &u32| !of(pid, "status").contains("Threads:\t1\n");
    let runner = world.processes("sleep").into_iter().find(has_threads).unwrap();
    let [status, environment, mounts] =
        ["status", "environ", "mounts"].map(|file| of(runner, file));
    let supervisors = of(run.id(), "environ");
    run.kill().unwrap();
    run.wait().unwrap();

    assert!(supervisors.contains("hunter2") && !environment.contains("hunter2"));
    for line in ["Seccomp:\t2\n", "NoNewPrivs:\t1\n", "CapPrm:\t0000000000000000\n"] {
        assert!(status.contains(line), "{status}");
    }
    let mut points: Vec<_> = mounts.lines().map(|line| line.split(' ').nth(1).unwrap()).collect();
    points.sort_unstable();
    assert_eq!(points, ["/", "/tmp", world.work.to_str().unwrap()]);
}

/// A caller whose home folder holds the state, and who types commands there.
fn at_home(world: &World) -> Caller {
    let wrapper = vec!["env".into(), format!("HOME={}", world.root.display())];
    Caller { work: world.root.clone(), wrapper, ..Caller::clone(world) }
}

#[test]
fn from_the_home_folder_a_job_gets_an_empty_one_and_a_note() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let home = at_home(&world);
        home.write("diary", "private\n");
        for probe in BOTH.map(|target| world.guest("probe", target)) {
            for verb in ["run", "submit --wait"] {
                for path in ["diary", "state/wasq.log", "state/db/conf"] {
                    home.line(&format!("{verb} {probe} read {path}"))
                        .exits(1)
                        .says("empty working folder");
                }
                home.line(&format!("{verb} {probe} write diary")).ok();
            }
            assert_eq!(home.line(&format!("run --dir . {probe} read diary")).ok(), "private\n");
        }
    }
}

#[test]
fn state_is_masked_in_a_grant_and_cannot_be_moved_out_of_the_mask() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        world.folder("deep");
        let state = world.work.join("deep/state");
        let wrapper = vec!["env".into(), format!("WASQ_HOME={}", state.display())];
        let caller = Caller { wrapper, ..Caller::clone(&world) };
        caller.line("submit --wait true").ok();
        caller.line("down").ok();
        for probe in BOTH.map(|target| world.guest("probe", target)) {
            assert_eq!(
                caller.line(&format!("run {probe} list deep --then list deep/state")).ok(),
                "state\n"
            );
            caller.line(&format!("run {probe} write deep/state/planted")).exits(1);
            caller.line(&format!("run {probe} rename deep moved")).exits(1);
        }
        caller.line("run --dir deep/state/db true").refused("wasq's own state");
    }
}

#[test]
fn the_controller_refuses_a_strict_job_that_reaches_its_socket() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        world.line("up").ok();
        world.folder("leak/run");
        let socket = "run/client.sock";
        std::fs::hard_link(world.state().join(socket), world.work.join("leak").join(socket))
            .unwrap();
        let ask = "WASQ_HOME=leak wasq jobs";
        world.run_script("", ask).refused("inside a strict job");
        world.run_script("", "wasq submit true").refused("inside a strict job");
        world.run_script("--sandbox account", ask).ok();
    }
}

#[test]
fn an_account_job_has_the_accounts_files_and_the_queue_but_not_the_state() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    for world in World::of_each_account() {
        world.write("../elsewhere", "reached\n");
        let script =
            "cat ../elsewhere; ls $WASQ_HOME; test -w /sys/fs/cgroup || wasq submit --wait true";
        let id = world.submit_script("--wait --sandbox account", script);
        assert_eq!(world.wasq(&["logs", &id]).ok(), "reached\nrun\n2\n");
    }
}

#[test]
fn wasq_sandbox_tightens_a_command() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("../elsewhere", "");
    world.shell("WASQ_SANDBOX=strict wasq run --sandbox account test -e ../elsewhere").exits(1);
    world.shell("WASQ_SANDBOX=account wasq run true").refused("can only be 'strict'");
}

#[test]
fn the_known_ways_between_sandboxes_are_shut() {
    needs!(has_namespaces(), "user namespaces");
    let (not_permitted, no_such_family) = ("1\n", "97\n");
    for world in World::of_each_account() {
        let syscalls = world.guest("syscalls", Target::Native);
        for sandbox in ["strict", "account"] {
            let call =
                |name| world.line(&format!("run --sandbox {sandbox} {syscalls} {name}")).ok();
            for name in ["keyring", "io_uring", "quota", "user-namespace", "tiocsti"] {
                assert_eq!(call(name), not_permitted, "{name} in {sandbox}");
            }
            assert_eq!(call("vsock"), no_such_family);
        }
        assert_eq!(world.line(&format!("run {syscalls} inet-pair")).ok(), no_such_family);
        world.write("file", "");
        assert_eq!(world.line(&format!("run {syscalls} set-uid")).ok(), not_permitted);
        assert_eq!(world.line(&format!("run --sandbox account {syscalls} set-uid")).ok(), "ok\n");
    }
}

#[test]
fn a_job_has_no_capability_and_inherits_no_descriptor() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        world.write("../elsewhere", "");
        let job = "grep -E 'CapPrm|NoNewPrivs' /proc/self/status; ls /proc/$$/fd";
        let seen = world
            .shell(&format!("wasq run sh -c \"{}\" 7< ../elsewhere", job.replace('$', "\\$")))
            .ok();
        assert_eq!(seen, "CapPrm:\t0000000000000000\nNoNewPrivs:\t1\n0\n1\n2\n");
    }
}

#[test]
fn a_file_given_as_stdin_can_only_be_read() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let input = world.write("../input", "data\n");
        let mode = input.metadata().unwrap().mode();
        let job = "cat /dev/stdin; chmod 0 /dev/stdin; echo changed > /dev/stdin; true";
        assert_eq!(world.shell(&format!("wasq run sh -c '{job}' < ../input")).ok(), "data\n");
        assert_eq!(
            (world.read("../input"), input.metadata().unwrap().mode()),
            ("data\n".into(), mode)
        );
    }
}

#[test]
fn a_link_at_the_output_path_gains_nothing() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        world.folder("../outside");
        world.write("../outside/job.out", "precious\n");
        world.folder("logs");
        let by_file = world.submit("--hold --output job.out echo overwritten");
        let by_folder = world.submit("--hold --output logs/job.out echo overwritten");
        world
            .run_script("", "ln -s ../outside/job.out job.out; rmdir logs; ln -s ../outside logs")
            .ok();
        for id in [&by_file, &by_folder] {
            world.wasq(&["release", id]).ok();
            world.wasq(&["wait", id]).exits(137).says("symbolic link");
            assert_eq!(world.wasq(&["logs", id]).stdout, "");
        }
        world.run_script("--report report.json", "ln -s ../outside/job.out report.json").ok();
        assert_eq!(world.report()["verdict"], "completed");
        assert_eq!(world.read("../outside/job.out"), "precious\n");
    }
}

#[test]
fn a_link_in_place_of_a_granted_folder_gains_nothing() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.folder("../data");
    world.folder("../outside");
    let id = world.submit("--hold --dir ../data touch ../data/planted");
    world.run_script("--dir ..", "rmdir ../data; ln -s outside ../data").ok();
    world.wasq(&["release", &id]).ok();
    world.wasq(&["wait", &id]).exits(137).says("symbolic link");
    assert!(!world.root.join("outside/planted").exists());
}

#[test]
fn a_read_only_grant_above_the_home_folder_stays_read_only() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let wrapper = vec!["env".into(), format!("HOME={}", world.work.display())];
    let home = Caller { wrapper, ..Caller::clone(&world) };
    home.write("diary", "private\n");
    for probe in BOTH.map(|target| world.guest("probe", target)) {
        assert_eq!(home.line(&format!("run --dir ..:ro {probe} read diary")).ok(), "private\n");
        home.line(&format!("run --dir ..:ro {probe} write diary")).exits(1);
    }
}

#[test]
fn what_is_protected_cannot_be_swapped_for_something_else() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        world.folder("a");
        world.folder("a/data");
        world.run_script("--dir a/data:ro", "mv a moved").exits(1);
        world.run_script("--dir ..", "rm ../wasq").exits(1);
        let forge = "mv a moved; echo forged > a/report.json; chmod 555 a; exit 3";
        world.run_script("--report a/report.json", forge).exits(3);
        assert!(world.read("a/report.json").contains("\"exit_code\":3"));
        world.line("run --report a/report.json absent").refused("absent");
        assert!(!world.work.join("a/report.json").exists());
    }
}

#[test]
fn a_running_instance_never_starts_a_replaced_binary() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.add_example("hello.wat");
    world.line("up").ok();
    let replace = "ln ../wasq real; rm ../wasq; printf '#!/bin/sh\\ntouch %s/ran' $PWD > ../wasq; chmod +x ../wasq";
    let submit = "for i in 1 2 3; do ./real submit --wait hello.wat && ./real submit --wait true || exit; done";
    let finished =
        world.shell(&format!("{replace}; ({submit}); code=$?; mv real ../wasq; exit $code"));
    assert!(!world.work.join("ran").exists());
    finished.ok();
}
