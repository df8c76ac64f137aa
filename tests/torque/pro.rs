//! A site that asks for PBS Pro's behaviour.

use super::{User, started};
use crate::support::{World, has_namespaces, needs};

const SITE: &str = r#"
pbs = "pro"
default_queue = "workq"

[front_end]
name = "pbs"

[[nodes]]
names = "cn[1-3]"
cores = 8
memory = "8G"
properties = { interconnect = "fdr" }

[[queues]]
name = "workq"
limits = { walltime = "1d" }
"#;

pub fn site() -> (World, User) {
    let world = World::new();
    world.write("site.toml", SITE);
    started(world, "--practice ./site.toml")
}

#[test]
fn chunks_arrays_the_history_and_exit_codes_are_pbs_pros() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = site();
    let chunks = "-P climate -l select=2:ncpus=4:mpiprocs=2:ompthreads=2:mem=1gb:interconnect=fdr -l place=scatter";
    let output = user.output(
        chunks,
        "echo $OMP_NUM_THREADS $(cat $PBS_NODEFILE); mpirun hostname | sort | xargs",
    );
    assert_eq!(output, "2 cn1 cn1 cn2 cn2\ncn1 cn1 cn2 cn2\n");

    assert_eq!(user.sh("qstat").ok(), "");
    user.sh("qstat 1").exits(35).says("qstat: 1.pbs Job has finished, use -x or -H");
    user.sh("qstat 9").exits(153).says("qstat: Unknown Job Id 9.pbs");
    let history = user.sh("qstat -x").ok();
    assert!(
        history.starts_with("Job id            Name  ") && history.contains(" F workq"),
        "{history}"
    );
    let job = &user.sh("qstat -xf -F json 1").json()["Jobs"]["1.pbs"];
    assert_eq!([&job["Exit_status"], &job["Resource_List"]["ncpus"]], [0, 8]);
    assert_eq!(job["project"], "climate");

    assert_eq!(
        user.qsub("-J 0-4:2 -N sweep", "echo $PBS_ARRAY_INDEX $PBS_JOBNAME $PBS_ARRAY_ID"),
        "2[].pbs"
    );
    user.await_end("2");
    assert_eq!(user.read("sweep.o2.4"), "4 sweep 2[].pbs\n");
    assert_eq!(
        user.sh("qstat -xt '2[]' | awk 'NR > 2 { print $1, $5 }' | xargs").ok(),
        "2[0].pbs X 2[2].pbs X 2[4].pbs X\n"
    );

    user.sh("qsub -o late -j oe -l walltime=1 -W block=true -- sleep 600").exits(124);
    assert!(user.sh("qstat -xf 5").ok().contains("    Exit_status = -29\n"));
    user.sh("qsub -q none -- true").exits(170).says("qsub: Unknown queue");
    user.sh("qsub -l walltime=25:00:00 -- true")
        .exits(188)
        .says("Job violates queue and/or server resource limits");
    user.sh("qsub -l select=1:interconnect=hdr -- true").exits(188).says("interconnect");
    assert!(user.sh("pbsnodes cn3").ok().contains("     resources_available.ncpus = 8\n"));
}
