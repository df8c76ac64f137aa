//! Programs that drive `qsub`.

use super::{User, grid, number, pro};
use crate::support::{Finished, has_namespaces, needs, project, until};

/// What Nextflow's status call gives: each job's id and state, from the lines that it greps for.
fn nextflow_status(user: &User, qstat: &str) -> Vec<String> {
    let line = format!("set -o pipefail; {qstat} | {{ grep -E '(Job Id:|job_state =)' || true; }}");
    let found = Finished::from(user.typed("bash").args(["-c", &line]).output().unwrap()).ok();
    found.lines().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
}

/// Submits a wrapper with this header, as Nextflow does, and returns all of stdout.
fn nextflow_submit(user: &User, header: &str) -> String {
    let log = user.work.join(".command.log");
    let start = format!("#!/bin/bash\n#PBS -N nf-align_1\n#PBS -o {}\n#PBS -j oe\n", log.display());
    user.write(
        ".command.run",
        format!("{start}{header}\nset -e\necho member $PBS_ARRAYID$PBS_ARRAY_INDEX\nsleep 600\n"),
    );
    let stdout = user.sh("qsub -N nf-align_1 .command.run").ok();
    assert_eq!(stdout.lines().count(), 1);
    stdout.trim().to_owned()
}

#[test]
fn nextflows_calls_to_torque_get_the_answers_that_it_parses() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    assert_eq!(nextflow_status(&user, "qstat -f -1"), [""; 0]);
    let header = "#PBS -q short\n#PBS -l nodes=1:ppn=2\n#PBS -l walltime=01:00:00\n#PBS -l mem=2gb\n#PBS -P lab";
    let id = nextflow_submit(&user, header);
    user.qsub("-h -q long", "true");
    user.await_file(".command.log");
    assert_eq!(nextflow_status(&user, "qstat -f -1 short"), [&id, "R"]);
    assert_eq!(user.attribute(&id, "Account_Name"), "lab");
    user.sh(&format!("qdel {id}")).ok();
    until("it is complete", || nextflow_status(&user, "qstat -f -1") == [&id, "C", "2.n001", "H"]);

    let array = nextflow_submit(&user, "#PBS -t 0-1");
    let members = ["[0]", "[1]"].map(|index| array.replace("[]", index));
    members.iter().for_each(|member| user.await_state(member, "R"));
    user.sh(&format!("qdel '{}'", members[0])).ok();
    user.await_state(&members[0], "C");
    assert_eq!(user.attribute(&members[1], "job_state"), "R");
}

#[test]
fn so_do_its_calls_to_pbs_pro() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = pro::site();
    let id = nextflow_submit(&user, "#PBS -q workq\n#PBS -l select=1:ncpus=2:mem=2048mb");
    user.await_file(".command.log");
    let of_each_server = "qstat -f $(qstat -B -f | grep -E '^Server:' | sed -e 's/Server: /@/')";
    for qstat in ["qstat -f workq", of_each_server] {
        assert_eq!(nextflow_status(&user, qstat), [&id, "R"]);
    }
    user.sh(&format!("qdel {id}")).ok();
    user.await_end(&id);
    assert_eq!(nextflow_status(&user, "qstat -f workq"), [""; 0]);
    assert_eq!(nextflow_status(&user, "qstat -xf workq"), [&id, "F"]);
}

#[test]
fn dask_jobqueue_finishes_a_computation() {
    let python = std::env::var_os("WASQ_TEST_PYTHON");
    needs!(
        python.is_some() && has_namespaces(),
        "WASQ_TEST_PYTHON, with dask-jobqueue, and user namespaces"
    );
    let (_world, user) = grid();
    let mut dask = user.typed(python.unwrap());
    dask.arg(project().join("tests/clients/dask_sum.py")).args(["PBSCluster", "local"]);
    assert_eq!(Finished::from(dask.output().unwrap()).ok(), "sum 328350\njobs 1.n001 2.n001\n");
    for id in ["1.n001", "2.n001"] {
        user.await_state(id, "C");
        assert!(
            user.read(&format!("dask-logs/dask-worker.e{}", number(id))).contains("Registered to")
        );
    }
}
