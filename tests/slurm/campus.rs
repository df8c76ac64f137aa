//! A walk through the user guide of the site `slurm-campus`.

use super::{await_state, campus, fields, output, sbatch, sorted};
use crate::support::{Target, Terminal, World, has_c_toolchain, has_namespaces, needs, until};

const SCRIPT: &str = "#!/bin/bash

#SBATCH --partition=rapide
#SBATCH --ntasks=1
#SBATCH --mem-per-cpu=100
#SBATCH --time=00:30:00

./mon_programme \"$@\"
";

#[test]
fn a_user_follows_the_guide() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    the_nodes_and_partitions_are_listed(&world);
    for target in [Target::Module, Target::Native] {
        let program = world.guest("probe", target);
        // A wasm program is run by its path once it has the launcher line that `mpicc` writes.
        let line = if target == Target::Native { "" } else { "#!/usr/bin/env -S wasq run\\n" };
        world.shell(&format!("rm -f mon_programme; (printf '{line}'; cat {program}) > mon_programme; chmod +x mon_programme")).ok();
        world.write("job.sh", SCRIPT);
        a_job_runs_in_its_folder(&world);
        a_job_that_passes_a_limit_is_killed(&world);
        a_job_of_low_priority_is_suspended_and_resumed(&world);
    }
    jobs_wait_at_a_partitions_limit(&world);
    requests_beyond_a_partition_are_refused(&world);
    gpus_are_counted(&world);
    sessions_are_interactive(&world);
}

fn the_nodes_and_partitions_are_listed(world: &World) {
    assert_eq!(
        world.shell("sinfo").ok(),
        "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\n\
         normal*      up 2-00:00:00     16   idle node[01-16]\n\
         rapide       up    1:00:00     16   idle node[01-16]\n\
         preempt      up 7-00:00:00     16   idle node[01-16]\n"
    );
    let kinds = world.shell("sinfo -h -o '%D %c %m %G'").ok();
    assert_eq!(kinds, "14 16 65536 (null)\n2 16 65536 gpu:a100:2\n");
    let rapide = world.shell("scontrol show partition rapide").ok();
    assert!(
        rapide.contains("MaxCPUs=32 MaxCPUsPerUser=8") && rapide.contains("PriorityTier=20"),
        "{rapide}"
    );
}

fn a_job_runs_in_its_folder(world: &World) {
    let said = world.shell("sbatch job.sh echo bonjour --then write made ici").ok();
    let id = said.strip_prefix("Submitted batch job ").unwrap().trim();
    await_state(world, id, "COMPLETED");
    assert_eq!(world.read(&format!("slurm-{id}.out")), "bonjour\n");
    assert_eq!(world.shell("cat made; rm made").ok(), "ici");
    assert_eq!(fields(world, id, "%j %P %C %m %l"), "job.sh rapide 1 100M 30:00");

    let id = sbatch(
        world,
        "--partition=normal --ntasks=2 --mem-per-cpu=200 --time=1-02:03:04 job.sh echo",
    );
    await_state(world, &id, "COMPLETED");
    assert_eq!(fields(world, &id, "%P %C %m %l"), "normal 2 200M 1-02:03:04");
}

fn a_job_that_passes_a_limit_is_killed(world: &World) {
    let plain = sbatch(world, "--hold --wrap true");
    assert_eq!(fields(world, &plain, "%m %l"), "256M 10:00");
    let (greedy, slow) =
        (sbatch(world, "job.sh hog 300"), sbatch(world, "--time=0:02 job.sh sleep"));
    await_state(world, &greedy, "OUT_OF_MEMORY");
    assert!(world.read(&format!("slurm-{greedy}.out")).contains("oom-kill event"));
    await_state(world, &slow, "TIMEOUT");
    assert!(world.read(&format!("slurm-{slow}.out")).contains(" DUE TO TIME LIMIT ***\n"));
    world.shell(&format!("scancel {plain}")).ok();
}

fn a_job_of_low_priority_is_suspended_and_resumed(world: &World) {
    let low = sbatch(
        world,
        "-p preempt -w node01 --exclusive job.sh write begun --then sleep 1500 --then echo done",
    );
    world.await_file("begun");
    let high = sbatch(world, "-w node01 --wrap 'until test -e go; do sleep 0.05; done'");
    until("the urgent job runs", || fields(world, &high, "%T") == "RUNNING");
    assert_eq!(fields(world, &low, "%T %N"), "SUSPENDED node01");
    world.write("go", "");
    await_state(world, &low, "COMPLETED");
    assert!(world.read(&format!("slurm-{low}.out")).ends_with("done\n"));
    world.shell("rm go begun").ok();
}

fn jobs_wait_at_a_partitions_limit(world: &World) {
    let (first, second) = (sbatch(world, "-n 8 job.sh sleep"), sbatch(world, "job.sh sleep"));
    let listing = world.shell("squeue -l").ok();
    let rows: Vec<Vec<_>> =
        listing.lines().skip(2).map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        [rows[0][0], rows[0][4], rows[0][8]],
        [&second, "PENDING", "(QOSMaxCpuPerUserLimit)"]
    );
    assert_eq!([rows[1][0], rows[1][4], rows[1][6]], [&first, "RUNNING", "30:00"]);
    assert_eq!(world.shell("sprio -h -o '%i %r %P'").ok(), format!("{second} rapide 10000\n"));
    world.shell(&format!("scancel {first}")).ok();
    await_state(world, &first, "CANCELLED");
    await_state(world, &second, "RUNNING");
    world.shell("scancel --me").ok();
    until("the queue is empty", || world.shell("squeue -h").ok().is_empty());
}

fn requests_beyond_a_partition_are_refused(world: &World) {
    for (options, limit) in [
        ("--time=01:00:01", "queue rapide allows at most 1h"),
        ("-p normal --time=2-00:00:01", "queue normal allows at most 2d"),
        ("--ntasks=9", "is 8"),
        ("-p normal --gres=gpu:3", "gpu"),
    ] {
        let refused = world.shell(&format!("sbatch {options} job.sh")).exits(1);
        assert_eq!(refused.says("Batch job submission failed").says(limit).stdout, "");
    }
}

fn gpus_are_counted(world: &World) {
    let seen =
        output(world, "--gres=gpu:2", "echo $(hostname) $CUDA_VISIBLE_DEVICES $SLURM_GPUS_ON_NODE");
    assert_eq!(seen, "node15 0,1 2\n");
    sbatch(world, "-N 2 --gres=gpu:2 --wrap 'sleep 600'");
    let waiting = sbatch(world, "--gres=gpu:1 --wrap true");
    assert_eq!(fields(world, &waiting, "%T %r %b"), "PENDING Resources gres:gpu:1");
    assert!(
        world
            .shell("scontrol show node node16")
            .ok()
            .contains("AllocTRES=cpu=1,mem=256M,gres/gpu=2")
    );
    world.shell("scancel -t RUNNING --me").ok();
    await_state(world, &waiting, "COMPLETED");
}

fn sessions_are_interactive(world: &World) {
    let mut terminal = Terminal::start(world.command().args(["salloc", "-w", "node[03-04]"]));
    terminal.expect("salloc: Granted job allocation");
    terminal.type_in("echo on $(srun hostname | sort)\n");
    terminal.expect("on node03 node04");
    assert_eq!(world.shell("squeue -h -o '%j %T'").ok(), "interactive RUNNING\n");
    assert!(terminal.log_out().exits(0).stdout.contains("Relinquishing job allocation"));
    assert_eq!(world.shell("squeue -h").ok(), "");

    let mut terminal =
        Terminal::start(world.command().args(["srun", "-w", "node07", "--pty", "sh"]));
    terminal.type_in("echo $(hostname) has $(stty size)\n");
    terminal.expect("node07 has 24 80");
    terminal.type_in("exit 3\n");
    terminal.finish().exits(3);

    let mut terminal =
        Terminal::start(world.command().args(["srun", "-n2", "-t", "0:03", "--pty", "sh"]));
    terminal.expect("DUE TO TIME LIMIT");
    assert_ne!(terminal.finish().code, Some(0));
}

#[test]
fn the_examples_run_as_their_comments_say() {
    needs!(has_namespaces() && has_c_toolchain(), "user namespaces and the C toolchain");
    let world = campus();
    ["slurm/sweep.sh", "slurm/mpi.sh", "mpi/hello.c"]
        .into_iter()
        .for_each(|name| world.add_example(name));
    let array = sbatch(&world, "sweep.sh");
    sbatch(
        &world,
        &format!("--wait --dependency=afterok:{array} --output=all.out --wrap 'cat logs/sweep-*'"),
    );
    assert_eq!(world.read("all.out"), "1\n4\n9\n16\n");

    world.shell("mpicc -o hello hello.c").ok();
    let ranks =
        [0, 1, 2, 3].map(|rank| format!("Hello from rank {rank} of 4 on node0{}", rank / 2 + 1));
    let id = sbatch(&world, "--wait mpi.sh ./hello");
    let printed = world.read(&format!("slurm-{id}.out"));
    assert_eq!(
        sorted(printed.strip_prefix(&format!("job {id} has node[01-02]\n")).unwrap()),
        ranks
    );
    assert_eq!(sorted(&world.shell("srun -N 2 -n 4 ./hello").ok()), ranks);
    sbatch(&world, "--wait -N 2 -n 4 -o direct.out hello");
    assert_eq!(sorted(&world.read("direct.out")), ranks);
}
