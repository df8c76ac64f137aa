//! A job whose files lie on a stage, and which sees them at their own paths.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use wasq_content::ContentStore;
use wasq_task::supervision::{Job, Task};
use wasq_task::{Account, Grant, Profile, Repeat, Verdict};

use super::agent::{Agent, home, script_job, task, wasm_job, with_profile};
use crate::denied_namespaces::denied;
use crate::support::{Caller, Target, World, has_namespaces, needs};

/// A stage with `in` in the working folder and `/data/in`. Returns it, and its working folder.
fn stage(world: &World) -> (PathBuf, PathBuf) {
    let top = home(world).stages().join("one");
    let work = top.join(world.work.strip_prefix("/").unwrap());
    for (folder, text) in [(&work, "staged\n"), (&top.join("data"), "data\n")] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("in"), text).unwrap();
    }
    world.write("in", "real\n");
    (top, work)
}

fn staged(mut job: Job, top: &Path) -> Job {
    let read_only = |path: &str| Grant { path: path.into(), writable: false };
    job.launch.grants = vec![read_only("/data"), read_only("/not/shipped")];
    Job { stage: Some(top.into()), ..with_profile(job, Profile::Account) }
}

#[test]
fn a_native_job_with_its_steps_and_streams_uses_only_its_stage() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let (top, work) = stage(&world);
        fs::copy(world.guest("probe", Target::Module), work.join("probe")).unwrap();
        fs::write(top.join("lone"), "lone\n").unwrap();
        symlink(&world.work, work.join("away")).unwrap();
        let script = "cat - in /data/in /lone; wasq run probe read in --then write made
                      touch /data/new 2>&- || ls ..";
        let mut job = staged(script_job(&world, script), &top);
        job.launch.inputs = vec!["/lone".into()];
        // As on a node, where the job's id cannot walk to its stage.
        let agent = Agent::adopt_as(&world, &Caller { uid: None, ..Caller::clone(&world) }, job);
        std::os::unix::fs::chown(home(&world).stages(), Some(0), None).ok();
        fs::set_permissions(home(&world).stages(), PermissionsExt::from_mode(0o700)).unwrap();

        let (input, output) = (Some("/data/in".into()), Some(world.work.join("logs/out").into()));
        let outcome = agent.run(Task { input, output, more_follow: true, ..task(&world) });
        let printed = fs::read_to_string(work.join("logs/out"));
        assert_eq!(printed.unwrap(), "data\nstaged\ndata\nlone\nstaged\nwork\n", "{outcome:?}");
        assert!(work.join("made").exists() && !world.work.join("made").exists());

        let output = Some(world.work.join("away/out").into());
        assert_eq!(agent.run(Task { output, ..task(&world) }).verdict, Verdict::Failed);
        assert!(!world.work.join("out").exists());
    }
}

#[test]
fn a_wasm_job_uses_its_stage_with_or_without_namespaces_and_its_cache_is_its_owners() {
    let world = World::ordinary();
    let (top, work) = stage(&world);
    let words = ["read", "in", "--then", "read", "/data/in", "--then", "write", "made"];
    let mut job = staged(wasm_job(&world, &words), &top);
    let run = |runner: &Caller, job: &Job| {
        let outcome = Agent::adopt_as(&world, runner, job.clone()).run(task(&world));
        assert_eq!(fs::read_to_string(work.join("out")).unwrap(), "staged\ndata\n", "{outcome:?}");
        fs::remove_file(work.join("made")).unwrap();
        outcome.cached
    };
    run(&world, &job);
    let walled = denied(&world);
    // The namespace that it is put in takes it for root.
    let account = if walled.wrapper.is_empty() { job.account } else { Account { uid: 0, gid: 0 } };
    run(&walled, &Job { account, ..job.clone() });
    let module = fs::read(world.guest("probe", Target::Module)).unwrap();
    job.launch.repeat = Some(Box::new(Repeat { cache: true, ..Repeat::default() }));
    for (owner, is_hit) in [(1, false), (1, true), (2, false)] {
        ContentStore::new(&home(&world).content(), owner).put(&module).unwrap();
        assert_eq!(run(&world, &Job { owner, ..job.clone() }), is_hit, "{owner}");
    }
    assert!(!world.work.join("made").exists());
}
