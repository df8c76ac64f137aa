//! What a task finds around it: names, files, commands, devices and the memory that it shares.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};
use wasq_task::supervision::{Job, Task};
use wasq_task::{Dialect, Identity, Profile, Verdict};

use super::agent::{Agent, printed_by, script_job, task, text, wasm_job, with_profile};
use crate::support::{Target, World, has_command, has_namespaces, is_root, needs};

const PROFILES: [Profile; 2] = [Profile::Strict, Profile::Account];

#[test]
fn a_task_on_virtual_nodes_has_their_names_and_all_the_processors() {
    needs!(has_namespaces() && has_command("getent"), "user namespaces and getent");
    let processors = wasq_sandbox::machine::cpus().len();
    for world in World::of_each_account() {
        for profile in PROFILES {
            let job = script_job(&world, "uname -n; nproc; getent -s files hosts n2 | xargs");
            let printed = printed_by(&world, with_profile(job, profile));
            assert_eq!(printed, format!("n1\n{processors}\n127.1.0.2 n2\n"));
        }
    }
}

#[test]
fn the_dialects_variables_and_files_reach_native_and_wasm_tasks() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        for profile in PROFILES {
            let of_oar = |mut job: Job| {
                job.conduct.dialect = Dialect::Oar;
                job.launch.env.insert("OAR_JOB_ID".into(), "the submitter's".into());
                with_profile(job, profile)
            };
            let script = "chmod u+w $OAR_NODEFILE 2>&-; (echo x >$OAR_NODEFILE) 2>&-
                          echo $OAR_JOB_ID $OAR_NODEFILE; cat $OAR_NODEFILE";
            let printed = printed_by(&world, of_oar(script_job(&world, script)));
            let ["7", file, "n1", "n2"] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{printed}");
            };
            let agent = Agent::adopt(&world, of_oar(wasm_job(&world, &["env", "--then"])));
            for (id, mode, verdict) in
                [(8, "read", Verdict::Completed), (9, "write", Verdict::Failed)]
            {
                let (identity, arguments) =
                    (Identity { id, ..Identity::default() }, text(&[mode, file]));
                let outcome =
                    agent.run(Task { identity, arguments, more_follow: true, ..task(&world) });
                let printed = world.read("out");
                assert_eq!(outcome.verdict, verdict, "{printed}");
                assert!(printed.contains(&format!("OAR_JOB_ID={id}\n")), "{printed}");
                assert_eq!(printed.ends_with("n1\nn2\n"), mode == "read", "{printed}");
            }
        }
    }
}

#[test]
fn a_login_shell_keeps_the_commands_and_the_submitters_functions() {
    let has_login_shell = has_command("bash") && Path::new("/etc/profile").exists();
    needs!(has_namespaces() && has_login_shell, "user namespaces, bash and /etc/profile");
    for world in World::of_each_account() {
        let mut job = with_profile(script_job(&world, ""), Profile::Account);
        job.launch.path = "/bin/bash".into();
        job.launch.command = text(&["bash", "-lc", "type -p sbatch checkjob; module load gcc"]);
        job.launch.env.insert("BASH_FUNC_module%%".into(), "() { echo \"$2 is loaded\"; }".into());
        job.launch.env.insert("HOME".into(), (&world.work).into());
        let printed = printed_by(&world, job);
        assert!(printed.starts_with("/dev/wasq/bin/sbatch\n/dev/wasq/bin/checkjob\n"), "{printed}");
        // A machine that has modules defines the function afresh.
        assert!(printed.ends_with("gcc is loaded\n") || has_command("modulecmd"), "{printed}");
    }
}

#[test]
fn an_account_job_reaches_its_own_instance_whatever_its_variables() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::ordinary();
    let id =
        world.submit_script("--sandbox account --name outer", "env -i /dev/wasq/bin/wasq jobs");
    assert_eq!(world.outcome(&id)["verdict"], "completed");
    assert!(world.wasq(&["logs", &id]).ok().contains("outer"));
}

#[test]
fn a_task_opens_its_own_devices_and_no_others() {
    needs!(is_root(), "root, to make device files");
    for world in World::of_each_account() {
        // All are harmless: the kernel's `zero` and `full`.
        let [own, closed, other, _twin] =
            [("own", 5, 0o666), ("closed", 5, 0), ("other", 7, 0o666), ("twin", 7, 0o666)].map(
                |(name, minor, mode)| {
                    let path = world.work.join(name);
                    mknodat(
                        CWD,
                        &path,
                        FileType::CharacterDevice,
                        Mode::empty(),
                        makedev(1, minor),
                    )
                    .unwrap();
                    std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
                    path
                },
            );
        needs!(std::fs::File::open(&own).is_ok(), "a file system that allows devices");
        symlink(&other, world.work.join("link")).unwrap();
        let has_cgroup =
            world.uid.is_none() && Path::new("/sys/fs/cgroup/devices/devices.deny").exists();
        for profile in PROFILES {
            let script = "for name in own closed other link /dev/full twin; do
                              (: <>$name) 2>&- && echo $name; done; true";
            let mut job = with_profile(script_job(&world, script), profile);
            job.devices = vec![(&own).into(), (&closed).into()];
            job.withheld_devices = vec![(&other).into(), "/dev/full".into()];
            // Only the cgroup knows a device under a name that the site does not list.
            let finds_twin = profile == Profile::Account && !has_cgroup;
            assert_eq!(printed_by(&world, job), if finds_twin { "own\ntwin\n" } else { "own\n" });
        }
    }
}

#[test]
fn jobs_on_virtual_nodes_share_one_real_memory_limit() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let shared = |mut job: Job, own_limit| {
            job.limits.memory_bytes = own_limit;
            Job { shared_memory_bytes: Some(200 << 20), ..job }
        };
        let probe = world.guest("probe", Target::Native);
        let holder = script_job(&world, &format!("exec {probe} hold 70 small"));
        let small = Agent::start(&world, shared(holder, 1 << 40));
        world.await_file("small");
        // Alone, it would fit.
        let native = script_job(&world, &format!("exec {probe} hold 160 large"));
        for job in [native.clone(), wasm_job(&world, &["hold", "160", "large"])] {
            let outcome = Agent::start(&world, shared(job, 1 << 40)).ends(Verdict::OutOfMemory);
            assert!(outcome.message.contains("200 MiB of real memory"), "{outcome:?}");
        }
        let outcome = Agent::start(&world, shared(native, 50 << 20)).ends(Verdict::OutOfMemory);
        assert_eq!(outcome.message, "needed more than its 50 MiB of memory");
        assert_eq!(small.stop(Verdict::Cancelled).verdict, Verdict::Cancelled);
    }
}
