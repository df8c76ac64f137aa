//! Submitting, listing and changing jobs, against recorded runs of Slurm 22.05.

use super::{await_state, campus, fields, output, sbatch, started};
use crate::support::{ALICE, BOB, Target, World, has_namespaces, is_root, needs, until};

#[test]
fn sbatch_prints_and_exits_as_recorded() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    world.write("a.sh", "#!/bin/sh\necho out \"$@\"; echo err >&2\n");
    let wasm = world.guest("probe", Target::Module);
    for (line, stdout, code) in [
        ("sbatch --wait a.sh x 'y z'", "Submitted batch job 1\n", 0),
        ("sbatch -W --pars -M slurm-campus -e only.err < a.sh", "2;slurm-campus\n", 0),
        ("cat a.sh | sbatch -Q -W -o dev.out /dev/stdin in", "", 0),
        ("sbatch --wait --wrap 'exit 7'", "Submitted batch job 4\n", 7),
        ("sbatch -Q --wait --wrap 'kill -9 $$'", "", 1),
        (
            "sbatch -Q --wait -a 1-3 --wrap 'exit $((SLURM_ARRAY_TASK_ID==2 ? 9 : SLURM_ARRAY_TASK_ID))'",
            "",
            9,
        ),
        (&format!("sbatch -Q --wait -o wasm.out -i a.sh {wasm} cat --then exit 5"), "", 5),
        ("sbatch -Q -W -D sub -o rel.out --wrap true", "", 1),
        (
            "mkdir sub; umask 027; sbatch -Q -W -D sub -o rel.out --wrap 'pwd; echo $SLURM_SUBMIT_DIR; umask'",
            "",
            0,
        ),
        (
            "echo old | tee t.out > p.out; sbatch -Q -W -o t.out a.sh; sbatch -Q -W -o p.out --open-mode=append a.sh",
            "",
            0,
        ),
        ("sbatch --wrap true a.sh", "", 1),
        ("sbatch nofile.sh", "", 1),
        ("printf '#!/no/such\\n' | sbatch", "", 1),
        ("sbatch --bogus a.sh", "", 255),
        ("sbatch --version", "slurm-wlm 22.05.8\n", 0),
    ] {
        assert_eq!(world.shell(line).exits(code).stdout, stdout, "{line}");
    }
    let work = world.work.display();
    for (file, text) in [
        ("slurm-1.out", "out x y z\nerr\n"),
        ("slurm-2.out", "out\n"),
        ("only.err", "err\n"),
        ("dev.out", "out in\nerr\n"),
        ("slurm-6_2.out", ""),
        ("wasm.out", &world.read("a.sh")),
        ("sub/rel.out", &format!("{work}/sub\n{work}\n0027\n")),
        ("t.out", "out\nerr\n"),
        ("p.out", "old\nout\nerr\n"),
    ] {
        assert_eq!(world.read(file), text, "{file}");
    }
    let listed = world.shell("sacct -nP -j 2,4,5 -o jobid,jobname,state,exitcode").ok();
    assert_eq!(
        listed,
        "2|sbatch|COMPLETED|0:0\n2.batch|batch|COMPLETED|0:0\n4|wrap|FAILED|7:0\n4.batch|batch|FAILED|7:0\n\
         5|wrap|FAILED|0:9\n5.batch|batch|CANCELLED|0:9\n"
    );
    assert_eq!(fields(&world, "1,4", "%o"), format!("{work}/a.sh x y z\n(null)"));
    world
        .shell("sbatch --test-only a.sh")
        .exits(0)
        .says("using 1 processors on nodes node01 in partition normal");
    assert_eq!(world.shell("squeue -h").ok(), "");
    world.shell("squeue -j 99999").exits(1).says("slurm_load_jobs error: Invalid job id specified");
}

#[test]
fn a_job_gets_the_variables_that_are_meant_for_it() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    world.write("show.sh", "#!/bin/sh\necho ${FOO-no} ${BAR-no} ${SLURM_NTASKS-no} ${SLURM_ARRAY_TASK_ID-no} $SLURM_JOB_NAME\nsqueue -h -j $SLURM_JOB_ID -o %t\n");
    for (export, expected) in
        [("ALL", "1 no"), ("NONE", "no no"), ("BAR=2", "no 2"), ("ALL,FOO=3", "3 no")]
    {
        world
            .shell(&format!("FOO=1 SBATCH_JOB_NAME=env sbatch -W -o e --export={export} show.sh"))
            .ok();
        assert_eq!(world.read("e"), format!("{expected} no no env\nR\n"));
    }
    output(&world, "-a 7 -n 3 -J outer --export=ALL,FOO=4", "srun -n1 sbatch -W -o inner show.sh");
    assert_eq!(world.read("inner"), "4 no no no show.sh\nR\n");
}

#[test]
fn arrays_and_dependencies_are_listed_and_cancelled_by_part() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    assert_eq!(sbatch(&world, "-a 1-10%2 --wrap 'touch up$SLURM_ARRAY_TASK_ID; sleep 600'"), "1");
    let after = ["afterok:1_1", "afternotok:1_1", "afterok:1_1 --kill-on-invalid-dep=yes"];
    let [ok, not_ok, killed] = after.map(|on| sbatch(&world, &format!("-d {on} --wrap true")));
    ["up1", "up2"].into_iter().for_each(|file| world.await_file(file));
    world.shell("scancel 1_4 '1_[6-7]'").ok();
    assert_eq!(
        world.shell("squeue -h -j 1 -o '%i %t %r'").ok(),
        "1_[3,5,8-10%2] PD JobArrayTaskLimit\n1_1 R None\n1_2 R None\n"
    );
    assert_eq!(world.shell("squeue -hr -t PD -j 1 -o %i | xargs").ok(), "1_3 1_5 1_8 1_9 1_10\n");
    assert_eq!(fields(&world, "1_5", "%i"), "1_5");
    assert_eq!(fields(&world, &ok, "%r %E"), "Dependency afterok:1_1(unfulfilled)");

    world.shell("scancel -t PENDING 1 && scancel 1_1").ok();
    await_state(&world, &not_ok, "COMPLETED");
    await_state(&world, &killed, "CANCELLED");
    assert_eq!(fields(&world, &ok, "%r %E"), "DependencyNeverSatisfied afterok:1_1(failed)");
    let uid = world.shell("id -u").ok();
    let states = world.shell("sacct -XnP -j 1_1,1_2 -o jobid,state").ok();
    assert_eq!(states, format!("1_1|CANCELLED by {uid}1_2|RUNNING\n"));
    assert!(
        world
            .read("slurm-1_1.out")
            .contains("slurmstepd-node01: error: *** JOB 1 ON node01 CANCELLED AT ")
    );
}

#[test]
fn signals_go_to_the_script_or_to_its_steps() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let looping =
        |who| format!("trap 'echo {who} >> got' USR1; touch {who}; while :; do sleep 0.05; done");
    world.write("step.sh", format!("#!/bin/bash\n{}\n", looping("step")));
    world.write(
        "job.sh",
        format!(
            "#!/bin/bash\ntrap 'echo TERM; exit 0' TERM\nsrun bash step.sh &\n{}\n",
            looping("script")
        ),
    );
    let id = sbatch(&world, "job.sh");
    ["step", "script"].into_iter().for_each(|file| world.await_file(file));
    let got = || std::fs::read_to_string(world.work.join("got")).unwrap_or_default();
    world.shell(&format!("scancel {id} --signal USR1")).ok();
    until("the step has it", || got() == "step\n");
    world.shell(&format!("scancel -b -s USR1 {id}")).ok();
    until("the script has it", || got() == "step\nscript\n");
    world.shell(&format!("scancel {id}")).ok();
    await_state(&world, &id, "CANCELLED");
    assert!(world.read(&format!("slurm-{id}.out")).contains("TERM\n"));

    let script = "trap 'echo warned; exit' USR2; while :; do sleep 0.05; done";
    assert!(output(&world, "-t 1 --signal=B:USR2@57", script).ends_with("warned\n"));
}

#[test]
fn scontrol_changes_jobs_and_nodes() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let id = sbatch(
        &world,
        "-H -J v --wrap 'echo try ${SLURM_RESTART_COUNT-0} $SLURM_NTASKS >> tries; sleep 600'",
    );
    assert_eq!(fields(&world, &id, "%r %Q"), "JobHeldUser 0");
    world
        .shell(&format!(
            "scontrol update job={id} TimeLimit=20 Partition=rapide NumTasks=3 Comment=hi"
        ))
        .ok();
    world
        .shell(&format!("scontrol update job={id} TimeLimit=2-0"))
        .exits(1)
        .says("allows at most 1h");
    world.shell("scontrol release name=v").ok();
    let tries = || std::fs::read_to_string(world.work.join("tries")).unwrap_or_default();
    until("it runs", || tries() == "try 0 3\n");
    let record = world.shell(&format!("scontrol -o show job {id}")).ok();
    let output_file = format!("StdOut={}/slurm-{id}.out", world.work.display());
    for field in ["TimeLimit=00:20:00", "Partition=rapide", "NumCPUs=3", "Comment=hi", &output_file]
    {
        assert!(record.contains(field), "{field} is not in {record}");
    }
    for (verb, state) in
        [("suspend", "SUSPENDED"), ("resume", "RUNNING"), ("requeuehold", "PENDING")]
    {
        world.shell(&format!("scontrol {verb} {id}")).ok();
        await_state(&world, &id, state);
    }
    assert!(world.read(&format!("slurm-{id}.out")).contains("DUE TO JOB REQUEUE"));

    world.shell("scontrol update NodeName=node[01-02] State=DRAIN Reason='bad disk'; scontrol reconfigure").ok();
    assert_eq!(world.shell("sinfo -hR -o '%E|%t|%N'").ok(), "bad disk|drain|node[01-02]\n");
    world.shell(&format!("scontrol release {id}")).ok();
    until("it runs again", || tries() == "try 0 3\ntry 1 3\n");
    assert_eq!(fields(&world, &id, "%N"), "node03");
    world.shell("scontrol update NodeName=node[01-02] State=RESUME").ok();
    assert_eq!(world.shell("sinfo -hR; scontrol ping").ok(), "Slurmctld(primary) at login is UP\n");
    world.shell("scontrol hold 99999").exits(1).says("Invalid job id specified for job 99999");
    assert_eq!(world.shell("scontrol show node nope").exits(1).stdout, "Node nope not found\n");
}

#[test]
fn jobs_of_the_other_dialects_are_listed_and_cancelled() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let each = "oarsub -n oar -l /nodes=2/core=3 'sleep 600' && echo sleep 600 | qsub -d . -N pbs -l nodes=1:ppn=4 \
                && wasq submit --name own --hold sleep 600";
    world.shell(each).ok();
    assert_eq!(
        world.shell("squeue -h -S i -o '%i %j %t %D %C'").ok(),
        "1 oar R 2 6\n2 pbs R 1 4\n3 own PD 1 1\n"
    );
    assert_eq!(
        world.shell("srun --jobid=1 -N2 -n2 sh -c 'echo $SLURM_JOB_ID $SLURM_NODEID' | sort").ok(),
        "1 0\n1 1\n"
    );
    world.shell("scancel 1,2 3").ok();
    until("all have ended", || {
        world.shell("sacct -Xn -s CANCELLED -o jobid | xargs").ok() == "1 2 3\n"
    });
}

#[test]
fn one_user_sees_anothers_job_and_cannot_touch_it() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let world = started(World::new());
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    let id = sbatch(&alice, "-J shared --wrap 'sleep 600'");
    assert_eq!(fields(&bob, &id, "%u %j %Z"), format!("{ALICE} shared (null)"));
    assert_eq!(bob.shell("squeue -h --me; sacct -n; scancel -n shared").ok(), "");
    bob.shell(&format!("scancel {id}")).exits(210).says("Access/permission denied");
    bob.shell(&format!("srun --jobid={id} true")).exits(1).says("Access/permission denied");
    for change in [format!("suspend {id}"), format!("update job={id} timelimit=50")] {
        alice.shell(&format!("scontrol {change}")).exits(1).says("Access/permission denied");
    }
    assert_eq!(fields(&alice, &id, "%T"), "RUNNING");
    world.shell(&format!("scancel -u {ALICE}")).ok();
    await_state(&alice, &id, "CANCELLED");
    let shares = bob.shell("sshare -a -U -nP -o user,rawshares").ok();
    assert_eq!(shares, format!("{ALICE}|1\n{BOB}|1\n"));
}
