//! A queued task's arguments, and the files that are its stdin, stdout and stderr.

use std::os::unix::fs::{MetadataExt, symlink};

use wasq_task::supervision::{Errors, Task};
use wasq_task::{Dialect, OsText, Profile, Verdict};

use super::agent::{Agent, script_job, task, text, wasm_job, with_profile};
use crate::support::{World, has_namespaces, is_root, needs};

fn at(world: &World, name: &str) -> OsText {
    world.work.join(name).into()
}

#[test]
fn each_task_has_its_own_arguments_and_files() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        world.write("in", "input\n");
        let native = script_job(&world, "cat; echo warning >&2; echo \"$@\"");
        let wasm = wasm_job(&world, &["cat", "--then", "warn", "warning", "--then", "echo"]);
        for (job, folder) in [(native, "native"), (wasm, "wasm")] {
            let agent = Agent::adopt(&world, job);
            let (out, err) = (format!("{folder}/a/b/out"), format!("{folder}/c/err"));
            let run = |input: OsText, errors, argument| {
                let (input, output) = (Some(input), Some(at(&world, &out)));
                let arguments = text(&[argument]);
                let task =
                    Task { input, output, errors, arguments, more_follow: true, ..task(&world) };
                assert_eq!(agent.run(task).verdict, Verdict::Completed);
                world.read(&out)
            };
            assert_eq!(run(at(&world, "in"), Errors::To(at(&world, &err)), "a b"), "input\na b\n");
            assert_eq!(world.read(&err), "warning\n");
            let twice = Errors::To(at(&world, &out));
            assert_eq!(run(at(&world, "in"), twice, "c"), "input\nwarning\nc\n");
            assert_eq!(run("/dev/null".into(), Errors::To("/dev/null".into()), "d"), "d\n");
        }
    }
}

#[test]
fn files_and_folders_are_reached_with_the_owners_rights() {
    needs!(is_root(), "root");
    let world = World::new();
    let alice = world.account(crate::support::ALICE);
    let secret = world.write("secret", "root's\n");
    world.shell("chmod 600 secret").ok();
    let mut job = script_job(&world, "cat");
    job.account = wasq_task::Account { uid: alice.uid.unwrap(), gid: alice.uid.unwrap() };
    job.launch.work_dir = (&alice.work).into();
    let agent = Agent::adopt(&world, job);
    let output = Some(alice.work.join("new/out").into());
    agent.run(Task { input: Some(secret.into()), output, ..task(&world) });
    assert!(
        alice.read("new/out").contains("cannot read the input from"),
        "{}",
        alice.read("new/out")
    );
    assert_eq!(Some(alice.work.join("new").metadata().unwrap().uid()), alice.uid);
    let refused = agent.run(Task { output: Some(at(&world, "new/out")), ..task(&world) });
    assert!(refused.message.contains("Permission denied"), "{refused:?}");
    assert!(!world.work.join("new").exists());
}

#[test]
fn only_an_account_job_follows_links_and_none_leads_into_the_supervisor() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::ordinary();
    symlink(world.folder("real"), world.work.join("linked")).unwrap();
    symlink(world.write("in", "input\n"), world.work.join("in-link")).unwrap();
    symlink(world.write("precious", "kept\n"), world.work.join("out-link")).unwrap();
    world.shell("mkfifo fifo").ok();
    let message = |profile, input: &str, output: &str| {
        let agent = Agent::adopt(&world, with_profile(script_job(&world, "cat"), profile));
        let (input, output) = (Some(at(&world, input)), Some(at(&world, output)));
        agent.run(Task { input, output, ..task(&world) }).message
    };
    assert_eq!(message(Profile::Account, "in-link", "linked/new/out"), "exited with code 0");
    assert_eq!(world.read("real/new/out"), "input\n");
    for (profile, input, output, cause) in [
        (Profile::Strict, "in-link", "out", "symbolic link"),
        (Profile::Strict, "in", "linked/other/out", "symbolic link"),
        (Profile::Account, "in", "out-link", "symbolic link"),
        (Profile::Account, "/proc/self/environ", "out", "not a plain file"),
        (Profile::Account, "/proc/self/exe", "out", "symbolic link"),
        (Profile::Account, "fifo", "out", "not a plain file"),
        (Profile::Account, "missing", "out", "No such file"),
    ] {
        let message = message(profile, input, output);
        assert!(message.contains(cause), "{input} to {output}: {message}");
    }
    assert_eq!(world.read("precious"), "kept\n");
    assert!(!world.work.join("real/other").exists());
}

#[test]
fn a_working_folder_that_has_gone_is_named_and_not_made_again() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for job in [script_job(&world, "true"), wasm_job(&world, &["echo"])] {
        for output in ["gone/out", "out"] {
            let mut job = with_profile(job.clone(), Profile::Account);
            job.launch.work_dir = at(&world, "gone");
            let task = Task { output: Some(at(&world, output)), ..task(&world) };
            let outcome = Agent::adopt(&world, job).run(task);
            assert_eq!(outcome.verdict, Verdict::Failed);
            assert!(outcome.message.ends_with("/gone is not there any more"), "{outcome:?}");
        }
    }
    assert!(!world.work.join("gone").exists());
}

#[test]
fn the_dialects_farewell_takes_the_place_of_the_notice_in_stderr() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for (dialect, line) in [(Dialect::Wasq, "wasq: timeout: "), (Dialect::Oar, "## OAR [")] {
        let mut job = script_job(&world, "sleep 600");
        job.conduct.dialect = dialect;
        job.limits.walltime = std::time::Duration::from_millis(50);
        Agent::adopt(&world, job)
            .run(Task { errors: Errors::To(at(&world, "err")), ..task(&world) });
        let errors = world.read("err");
        assert!(errors.starts_with(line) && errors.lines().count() == 1, "{errors}");
        assert_eq!(world.read("out"), "");
    }
}
