//! `srun` and `salloc`, alone and in jobs.

use super::{campus, output, sbatch, sorted};
use crate::support::{Finished, Target, World, has_namespaces, needs, until};

#[test]
fn srun_prints_and_exits_as_recorded() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let wasm = world.guest("probe", Target::Module);
    world.write("plain.txt", "text\n");
    world.write("programs.conf", "0 echo boss\n* echo worker %t\n");
    for (line, stdout, code, stderr) in [
        ("srun hostname", "node01", 0, ""),
        (
            "srun sh -c 'echo $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_STEP_ID $SLURM_PROCID'",
            "sh 1 0 0",
            0,
            "",
        ),
        ("srun -N2 -n4 -m cyclic -l hostname", "0: node01,1: node02,2: node01,3: node02", 0, ""),
        ("srun -n2 -l sh -c 'printf abc; echo err >&2'", "0: abc,1: abc", 0, "1: err\n"),
        ("echo in | srun -n2 -l cat", "0: in,1: in", 0, ""),
        ("srun -O -n 3 echo x", "x,x,x", 0, ""),
        ("srun -n3 --multi-prog programs.conf", "boss,worker 1,worker 2", 0, ""),
        (
            &format!("echo in | srun {wasm} cat --then exit 4"),
            "in",
            4,
            "task 0: Exited with exit code 4",
        ),
        (&format!("srun -n2 -l {wasm} echo w"), "0: w,1: w", 0, ""),
        ("srun sh -c 'exit 3'", "", 3, "srun: error: node01: task 0: Exited with exit code 3\n"),
        ("srun -n2 sh -c 'exit $((SLURM_PROCID+3))'", "", 4, "task 1: Exited with exit code 4\n"),
        ("srun -n2 false", "", 1, "srun: error: node01: tasks 0-1: Exited with exit code 1\n"),
        ("srun sh -c 'kill -9 $$'", "", 137, "task 0: Killed\n"),
        (
            "srun -n2 -K sh -c '[ $SLURM_PROCID = 0 ] && exit 5; sleep 600'",
            "",
            143,
            "task 1: Terminated\n",
        ),
        ("srun -t 0:01 sleep 600", "", 143, "DUE TO TIME LIMIT ***\n"),
        ("srun nosuchcmd", "", 2, "execve(): nosuchcmd: No such file or directory\n"),
        ("srun ./plain.txt", "", 13, "Permission denied\n"),
        ("srun", "", 1, "srun: fatal: No command given to execute.\n"),
        (
            "srun -p nope true",
            "",
            1,
            "Unable to allocate resources: Invalid partition name specified\n",
        ),
        ("srun -n2 -o 'r/%s.%t' echo hi && grep hi r/*", "r/0.0:hi,r/0.1:hi", 0, ""),
        (
            "salloc -n2 srun -l hostname",
            "0: node01,1: node01",
            0,
            "salloc: Relinquishing job allocation",
        ),
        ("salloc sh -c 'exit 6'", "", 6, "salloc: Granted job allocation"),
    ] {
        let finished = world.shell(line).exits(code).says(stderr);
        assert_eq!(sorted(&finished.stdout).join(","), stdout, "{line}");
        assert!(!stderr.is_empty() || finished.stderr.is_empty(), "{line}: {finished:?}");
    }
}

#[test]
fn srun_waits_for_its_turn_unless_told_not_to() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    world
        .shell("salloc --no-shell --exclusive -w node01")
        .exits(0)
        .says("Granted job allocation 1");
    assert_eq!(
        world.shell("srun --jobid=1 hostname; SLURM_JOB_ID=1 srun printenv SLURM_STEP_ID").ok(),
        "node01\n1\n"
    );
    world.shell("srun -I -w node01 true").exits(1).says("Requested nodes are busy");
    let waiting = world.spawn(&["srun", "-w", "node01", "echo", "ran"]);
    until("it waits", || world.shell("squeue -h -S i -o '%j %t'").ok() == "no-shell R\necho PD\n");
    world.shell("scancel 1").ok();
    let finished = Finished::from(waiting.wait_with_output().unwrap());
    assert_eq!(
        finished.stderr,
        "srun: job 3 queued and waiting for resources\nsrun: job 3 has been allocated resources\n"
    );
    assert_eq!(finished.ok(), "ran\n");
    world.shell("srun --jobid=3 true").exits(1).says("Unable to confirm allocation for job 3");
}

#[test]
fn steps_share_out_the_jobs_cores() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    // Each of two steps waits for the other, and a third finds no core until one has ended.
    let script = r#"
        for i in 1 2; do
            srun -N1 -n1 sh -c "hostname > host$i; until test -e go; do sleep 0.05; done" &
        done
        until test -s host1 && test -s host2; do sleep 0.05; done
        srun -n1 --overlap echo overlaps
        srun -n1 sh -c 'test -e go && srun -n1 echo nested' 2> waited &
        until test -s waited; do sleep 0.05; done
        touch go; wait
        sort host1 host2
        srun -n3 true 2>&1 | tail -1
        srun -t 0:01 -n1 sleep 600 2>&1 | grep -c 'DUE TO TIME LIMIT'"#;
    assert_eq!(
        output(&world, "-N 2", script),
        "overlaps\nnested\nnode01\nnode02\n\
         srun: error: Unable to create step for job 1: More processors requested than permitted\n1\n"
    );
    assert!(world.read("waited").contains("step creation temporarily disabled"));
}

#[test]
fn whole_nodes_are_filled_by_mpirun_and_steps_keep_the_scripts_settings() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let script = r#"
        echo $SLURM_TASKS_PER_NODE $(mpirun hostname | sort | uniq -c) $(srun hostname | sort)
        umask 037; ulimit -S -s 3000
        for step in 'srun -n1' 'mpirun -n 1' 'pbsdsh -c 1' 'oarsh node02'; do $step $PWD/settings; done
        ulimit -S -s hard
        test "$(srun -n1 ./settings)" = "$(./settings)""#;
    world.write("settings", "#!/bin/sh\necho $(umask) $(ulimit -s)\n");
    world.shell("chmod +x settings").ok();
    assert_eq!(
        output(&world, "-N 2 -c 8 --exclusive", script),
        format!("2(x2) 2 node01 2 node02 node01 node02\n{}", "0037 3000\n".repeat(4))
    );
}

#[test]
fn the_commands_work_with_no_site_file_and_in_a_strict_sandbox() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::ordinary();
    assert_eq!(world.line("srun --mem=100 -l echo alone").ok(), "0: alone\n");
    let id = world.line("sbatch --parsable --wait --mem=100 --wrap=true").ok();
    assert_eq!(world.line(&format!("sacct -XnP -o state -j {id}")).ok(), "COMPLETED\n");

    world.line("shims ..").ok();
    world.write("../outside", "");
    let script = "'srun echo step; test -e ../outside || echo confined'";
    sbatch(&world, &format!("--wait --mem=100 -o open --wrap {script}"));
    world
        .shell(&format!("WASQ_SANDBOX=strict sbatch --wait --mem=100 -o strict --wrap {script}"))
        .ok();
    assert_eq!([world.read("open"), world.read("strict")], ["step\n", "step\nconfined\n"]);
}
