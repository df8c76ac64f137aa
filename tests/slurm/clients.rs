//! Programs that drive Slurm's commands.

use super::{await_state, campus};
use crate::support::{Finished, World, has_namespaces, needs, project, until};

const PYTHON: &str = "WASQ_TEST_PYTHON";

fn python(world: &World, script: &str, arguments: &[&str]) -> String {
    let mut command = world.program(std::env::var_os(PYTHON).unwrap());
    Finished::from(command.arg(project().join(script)).args(arguments).output().unwrap()).ok()
}

#[test]
fn dask_jobqueue_finishes_a_computation() {
    needs!(
        std::env::var_os(PYTHON).is_some() && has_namespaces(),
        "WASQ_TEST_PYTHON and user namespaces"
    );
    let world = campus();
    assert_eq!(
        python(&world, "tests/clients/dask_sum.py", &["SLURMCluster", "rapide"]),
        "sum 328350\njobs 1 2\n"
    );
    until("the workers have gone", || world.shell("squeue -h").ok().is_empty());
    assert!(world.read("dask-logs/dask-worker-1.err").contains("Registered to"));
}

#[test]
fn submitit_finishes_a_computation() {
    needs!(
        std::env::var_os(PYTHON).is_some() && has_namespaces(),
        "WASQ_TEST_PYTHON and user namespaces"
    );
    assert_eq!(
        python(&campus(), "tests/slurm/submitit_jobs.py", &[]),
        "squares [0, 1, 4, 9]\nranks [(0, 'node01'), (1, 'node02')]\nresumed 1\nstates COMPLETED CANCELLED\n"
    );
}

#[test]
fn snakemakes_and_nextflows_calls_get_the_answers_that_they_parse() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let submit = "sbatch --parsable --job-name UUID --output logs/%j.log --export=ALL --comment rule_a -A lab -p normal \
                  -t 5 --mem 100 --ntasks=1 --cpus-per-task=2 -D . --wrap='srun -n1 --cpu-bind=q --cpus-per-task 2 echo done'";
    assert_eq!(world.shell(submit).ok(), "1\n");
    world.write(".command.run", "#!/bin/bash\n#SBATCH -J nf\n#SBATCH -o /dev/null\n#SBATCH --no-requeue\n#SBATCH --signal B:USR2@30\n#SBATCH --array 0-1\n#SBATCH -t 00:10:00\nsleep 600\n");
    assert_eq!(world.shell("sbatch .command.run").ok(), "Submitted batch job 2\n");
    await_state(&world, "1", "COMPLETED");
    assert_eq!(world.read("logs/1.log"), "done\n");
    for (call, answer) in [
        (
            "sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime 2020-12-23T10:00 --endtime now --name UUID",
            "1|COMPLETED\n",
        ),
        ("squeue '--format=%i|%T' --states=all --noheader --name UUID", "1|COMPLETED\n"),
        ("scontrol show config | grep MinJobAge | tr -s ' '", "MinJobAge = 300 sec\n"),
        ("sinfo -o %P", "PARTITION\nnormal*\nrapide\npreempt\n"),
        ("sacct -nu $(id -un) -o Account%256 | head -1 | xargs", "lab\n"),
        ("sacct -j 1 -n -X -o nodelist%-256 | xargs", "node01\n"),
        (
            "sacct --name=UUID -PnX --format=JobID,JobName,Comment,NNodes,NCPUS,MaxRSS,ReqMem",
            "1|UUID|rule_a|1|2||100M\n",
        ),
        (
            "squeue --noheader -o '%i %t' -t all -p normal -u $(id -un) --only-job-state",
            "2_0 R\n2_1 R\n1 CD\n",
        ),
        ("scancel 2_0 2_1 --clusters=all", ""),
    ] {
        assert_eq!(world.shell(call).ok(), answer, "{call}");
    }
    await_state(&world, "2_1", "CANCELLED");
}
