//! `mpirun`, the shims, and ranks in the queue.

use crate::support::{World, has_c_toolchain, has_command, has_namespaces, has_two_cores, needs};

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

#[test]
fn the_usual_spellings_work_and_only_rank_0_reads() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    for launcher in [
        "mpirun -np 3",
        "mpiexec -n 3",
        "mpirun --oversubscribe --time 1m -np 3",
        "wasq mpirun -n 3",
    ] {
        let printed = world.shell(&format!("echo 7 8 9 | {launcher} ./ranks -np")).ok();
        assert_eq!(printed, "rank 0 of 3 read 7 and got -np\n", "{launcher}");
    }
    assert_eq!(world.shell("./ranks alone").ok(), "rank 0 of 1 read 0 and got alone\n");
    world
        .shell("mpirun --mca btl self -bind-to none -np 2 ./ranks")
        .exits(0)
        .says("-bind-to has no effect");
    world.shell("mpirun -host localhost ./ranks").refused("-host names machines");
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
fn a_native_program_goes_to_the_systems_launcher_only_inside_a_job() {
    needs!(has_namespaces() && has_command("mpicc.openmpi"), "user namespaces and Open MPI");
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    world.shell("mpicc.openmpi -o native ranks.c").ok();
    world.shell("mpirun -np 2 ./native").refused("wasm programs only");
    world.line("run -n 2 native").refused("native binary");
    world
        .write("job.sh", "#!/bin/sh\nmpirun --allow-run-as-root --oversubscribe ./native handed\n");
    assert_eq!(world.line("run -n 2 job.sh").ok(), "rank 0 of 2 read 0 and got handed\n");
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
