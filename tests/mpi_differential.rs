//! The programs in `tests/mpi` must print the same under wasq as under gcc and Open MPI.

use std::fs;

use crate::support::{
    Finished, World, has_c_toolchain, has_command, has_namespaces, needs, project,
};

const RANKS: [u32; 5] = [1, 2, 3, 4, 7];
/// Open MPI's default for windows refuses a single rank, and it busy-waits unless told not to.
const MPIRUN: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe --timeout 100 \
                      --mca osc sm,pt2pt --mca mpi_yield_when_idle 1 --mca pml ob1 \
                      --mca btl self,vader";

fn agrees_with_open_mpi(name: &str) {
    needs!(has_namespaces(), "user namespaces");
    needs!(has_c_toolchain(), "the C toolchain");
    needs!(has_command("mpicc.openmpi") && has_command("mpirun.openmpi"), "Open MPI");
    let world = World::new();
    for file in ["record.h", &format!("{name}.c")] {
        world.write(file, fs::read(project().join("tests/mpi").join(file)).unwrap());
    }
    world.shell(&format!("mpicc.openmpi -o native {name}.c")).ok();
    world.line(&format!("cc -Wall -Wextra -Werror -o program.wasm {name}.c")).ok();

    for ranks in RANKS {
        let expected = world.shell(&format!("{MPIRUN} -n {ranks} ./native")).ok();
        assert!(expected.contains(&format!("\n{}: ", ranks - 1)), "the last rank said nothing");
        assert_same(world.line(&format!("run -n {ranks} program.wasm")), &expected, ranks);
    }
}

fn assert_same(finished: Finished, expected: &str, ranks: u32) {
    assert_eq!(finished.stderr, "", "on {ranks} ranks");
    let printed = finished.ok();
    for (index, (ours, theirs)) in printed.lines().zip(expected.lines()).enumerate() {
        assert_eq!(ours, theirs, "line {} on {ranks} ranks; Open MPI's is on the right", index + 1);
    }
    assert_eq!(printed.lines().count(), expected.lines().count(), "lines on {ranks} ranks");
}

macro_rules! programs {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            agrees_with_open_mpi(stringify!($name));
        }
    )*};
}

programs!(
    collectives,
    communicators,
    datatypes,
    files,
    operations,
    point_to_point,
    topologies,
    windows
);
