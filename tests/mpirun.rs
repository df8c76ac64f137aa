//! `mpirun`, the shims, and ranks in the queue.

use crate::support::{
    Finished, World, has_c_toolchain, has_command, has_namespaces, has_two_cores, needs,
};

const RANKS: &str = r#"#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int rank, size, number = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (scanf("%d", &number) == 1 || rank == 0)
        printf("rank %d of %d read %d and got %s\n", rank, size, number, argv[argc - 1]);
    return MPI_Finalize();
}
"#;

/// A world with the shims on its PATH, and `ranks.c` built as `ranks`.
fn with_program() -> World {
    let world = World::new();
    world.write("ranks.c", RANKS);
    world.line("shims ..").ok();
    world.shell("mpicc -o ranks ranks.c").ok();
    world
}

/// The MPI course's site, with `places.c` and the shims.
fn course() -> World {
    let world = World::new();
    world.write("places.c", include_str!("mpi/places.c"));
    world.line("shims ..").ok();
    world.line("up --practice oar-course").ok();
    world
}

/// Runs `script` in a job that has all of `kyle01` and `kyle02`: 2 sockets and 32 slots each.
fn on_two_nodes(world: &World, script: &str) -> Finished {
    world.write("job.sh", script);
    world.line("submit -I --sandbox account -N 2 --whole-nodes --on kyle[01-02] -n 64 job.sh")
}

#[test]
fn the_usual_spellings_work_and_only_rank_0_reads() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    for launcher in [
        "mpirun -np 3",
        "mpiexec -n 3",
        "mpirun --oversubscribe --time 1m -np 3",
        "wasq mpirun -c 3",
        "mpirun --np=3 --allow-run-as-root",
        "mpirun \u{2013}np 3",
        "mpiexec -ppn 3 -genv A b",
        "mpirun -host localhost:3",
    ] {
        let printed = world.shell(&format!("echo 7 8 9 | {launcher} ./ranks -np")).ok();
        assert_eq!(printed, "rank 0 of 3 read 7 and got -np\n", "{launcher}");
    }
    assert_eq!(world.shell("./ranks alone").ok(), "rank 0 of 1 read 0 and got alone\n");
    world
        .shell("mpirun --mca btl self -bind-to core -np 2 ./ranks")
        .exits(0)
        .says("--mca btl self has no effect")
        .says("-bind-to has no effect");
    world.shell("mpirun -host elsewhere ./ranks").refused("the host 'elsewhere' is not among");
    world.shell("mpirun -bind-to soket ./ranks").refused("'soket' is not");
    world.shell("mpirun -machinefle hosts ./ranks").refused("did you mean -machinefile?");
    world.shell("mpirun -np 1 ./ranks : -np 1 ./ranks").refused("one program");
    world.shell("mpirun --bogus ./ranks").refused("--bogus");
    world.shell("mpirun -np 100000 ./ranks").refused("100000");
}

#[test]
fn ranks_are_allotted_cores_and_a_script_takes_them_from_its_job() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    let direct = world.submit("--wait -n 2 ranks direct");
    assert_eq!(world.show(&direct)["cores"], 2);
    assert_eq!(world.wasq(&["logs", &direct]).ok(), "rank 0 of 2 read 0 and got direct\n");

    world.write("job.sh", "#!/bin/sh\nmpicc -o built ranks.c && mpirun ./built step\n");
    let scripted = world.submit("--wait -n 2 job.sh");
    assert_eq!(world.wasq(&["logs", &scripted]).ok(), "rank 0 of 2 read 0 and got step\n");
}

#[test]
fn wasm_ranks_are_mapped_over_the_jobs_nodes_and_sockets() {
    needs!(has_namespaces() && has_c_toolchain(), "user namespaces and the C toolchain");
    let world = course();
    world.shell("mpicc -o places places.c").ok();
    world.write("saved on windows", "\u{feff}kyle02\r\n# the first\r\n\tkyle01");
    let sockets = "mpirun -map-by ppr:1:socket -rank-by socket -machinefile 'saved on windows'";
    let script = format!("{sockets} -np 3 -display-map ./places OMPI_COMM_WORLD_LOCAL_RANK | sort");
    let finished = on_two_nodes(&world, &script).says("rank 1: kyle02, socket 1, core 16\n");
    assert_eq!(
        finished.ok(),
        "0/3 kyle02 kyle02 2 0\n1/3 kyle02 kyle02 2 1\n2/3 kyle01 kyle01 1 0\n"
    );

    let script = "mpirun ./places | cut -d' ' -f2,4 | sort | uniq -c | tr -s ' '
                  mpirun -np 2 -bynode -x A=b --tag-output ./places A | sort";
    assert_eq!(
        on_two_nodes(&world, script).ok(),
        " 32 kyle01 32\n 32 kyle02 32\n\
         [1,0]<stdout>:0/2 kyle01 kyle01 1 b\n[1,1]<stdout>:1/2 kyle02 kyle02 1 b\n"
    );
    on_two_nodes(&world, &format!("{sockets} -np 5 ./places")).refused("make only 4");
    on_two_nodes(&world, "mpirun -H kyle03 ./places").refused("'kyle03' is not among kyle[01-02]");

    let direct = world.submit("--wait -n 2 -N 2 --on kyle[01-02] places");
    let printed = world.shell(&format!("wasq logs {direct} | sort")).ok();
    assert_eq!(printed, "0/2 kyle01 kyle01 1 -\n1/2 kyle02 kyle02 1 -\n");
}

#[test]
fn a_native_program_without_mpi_runs_as_tasks_on_the_nodes() {
    needs!(has_namespaces(), "user namespaces");
    let world = course();
    let script = "mpirun -npernode 2 -l hostname | sort; mpirun -nolocal -pernode hostname
                  mpirun -H kyle02 sh -c 'mpirun -H localhost hostname'";
    let printed = on_two_nodes(&world, script).ok();
    assert_eq!(printed, "[0] kyle01\n[1] kyle01\n[2] kyle02\n[3] kyle02\nkyle02\nkyle02\n");
    let crowded = world.line("submit -I -c 1 mpirun -np 3 echo hi");
    assert_eq!(crowded.ok(), "hi\n".repeat(3));
}

#[test]
fn a_native_mpi_program_goes_to_the_systems_launcher() {
    needs!(has_namespaces() && has_command("mpicc.openmpi"), "user namespaces and Open MPI");
    let world = course();
    world.write("ranks.c", RANKS);
    world.shell("mpicc.openmpi -o native ranks.c && mpicc.openmpi -o places places.c").ok();
    world.line("run -n 2 native").refused("native binary");
    let outside = world.shell("echo 7 | mpirun -np 2 --mem 1G ./native outside");
    assert_eq!(outside.ok(), "rank 0 of 2 read 7 and got outside\n");
    world.write("job.sh", "#!/bin/sh\nmpirun ./native handed\n");
    assert_eq!(world.line("run -n 2 job.sh").ok(), "rank 0 of 2 read 0 and got handed\n");

    // A launcher that saw these would look for a real Slurm.
    let script = "export SLURM_JOBID=1 SLURM_NODELIST=elsewhere SLURM_TASKS_PER_NODE=1
                  mpirun -np 3 -map-by node --mca btl self,vader env ./places SLURM_JOBID | sort";
    let printed = on_two_nodes(&world, script).ok();
    let seen: Vec<Vec<&str>> = printed.lines().map(|line| line.split(' ').collect()).collect();
    let seen: Vec<String> = seen.iter().map(|it| [it[0], it[2], it[4]].join(" ")).collect();
    assert_eq!(seen, ["0/3 kyle01 1", "1/3 kyle02 1", "2/3 kyle01 1"]);
}

#[test]
fn an_ordinary_account_can_start_native_ranks_and_stop_them_for_a_while() {
    needs!(has_namespaces() && has_command("mpicc.openmpi"), "user namespaces and Open MPI");
    let world = World::ordinary();
    let script = "mpirun --system-launcher -np 2 sh -c 'echo $$ > pid$WASQ_RANK; exec sleep 999' &
                  until [ -s pid0 ] && [ -s pid1 ]; do sleep 0.1; done; kill -TSTP $!
                  stopped() { cat /proc/$(cat pid0)/status /proc/$(cat pid1)/status | grep -c '(stopped)'; }
                  until [ $(stopped) = 2 ]; do sleep 0.1; done; kill -CONT $!
                  until [ $(stopped) = 0 ]; do sleep 0.1; done; echo resumed";
    assert_eq!(world.run_script("--time 2m", script).ok(), "resumed\n");
}

#[test]
fn the_site_caps_what_runs_outside_jobs() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.add_example("hello.wat");
    world.line("up --practice torque-grid").ok();
    assert_eq!(world.line("mpirun -np 4 hello.wat").ok().lines().count(), 4);
    assert_eq!(world.line("mpirun -np 4 echo native").ok(), "native\n".repeat(4));
    for line in ["mpirun -np 5 hello.wat", "mpirun -np 5 echo", "run -n 5 hello.wat"] {
        world.line(line).refused("allows 4 cores, and the command asks for 5");
    }
    world.line("mpirun --timeout 301 hello.wat").refused("allows 5m");

    world.line("down").ok();
    let site = world.write("site.toml", "[front_end]\nwalltime = \"1s\"\n");
    world.wasq(&["up", "--config", site.to_str().unwrap()]).ok();
    world.line("mpirun -np 1 sleep 999").exits(124).says("its limit of 1s");
    world.line("submit -I sleep 1.5").ok();
}

#[test]
fn shims_overwrite_nothing() {
    let world = World::new();
    world.write("mpirun", "another program");
    for _ in 0..2 {
        let stderr = world.line("shims .").refused("mpirun is another program").stderr;
        assert!(!stderr.contains("mpicc"), "{stderr}");
    }
    assert_eq!(world.read("mpirun"), "another program");
    assert!(world.work.join("mpicc").is_symlink());
}
