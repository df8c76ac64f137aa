//! What a comparison with another MPI cannot show of topologies, windows and files: their errors,
//! their limits, and progress without the target's help.

use crate::support::{Finished, World, has_c_toolchain, has_namespaces, needs};

/// Each rank has a window `win` over the first two of its `cells`.
const PROLOGUE: &str = "#include <mpi.h>\n#include <stdio.h>\n#define WORLD MPI_COMM_WORLD\n\
    int main(void) { static volatile int cells[4]; int rank, one = 1, code; MPI_Win win; \
    MPI_File file; MPI_Comm comm; MPI_Init(0, 0); MPI_Comm_rank(WORLD, &rank); \
    MPI_Win_create((void *)cells, 8, 4, MPI_INFO_NULL, WORLD, &win);\n";

/// Runs `body`, which starts on line 5 of `case.c`, on two ranks.
fn run(world: &World, options: &str, body: &str) -> Finished {
    world.write(
        "case.c",
        format!("{PROLOGUE}{body}\nMPI_Win_free(&win); return MPI_Finalize(); }}\n"),
    );
    world.line(&format!("run -n 2 --time 100s --report report.json {options} case.c"))
}

/// A world, unless the test is skipped.
macro_rules! world {
    () => {{
        needs!(has_namespaces(), "user namespaces");
        needs!(has_c_toolchain(), "the C toolchain");
        World::new()
    }};
}

#[test]
fn mistakes_are_explained() {
    let world = world!();
    let put = |at| format!("MPI_Put(&one, 1, MPI_INT, 1, {at}, 1, MPI_INT, win);");
    let fenced = |access: &str| format!("MPI_Win_fence(0, win); {access}");
    let cases = [
        (fenced(&put(2)), "4 bytes at byte 8 are outside the window of rank 1, which has 8 bytes"),
        (fenced(&put(-1)), "4 bytes at byte -4 are outside the window"),
        (put(0), "the window is not open for access to rank 1"),
        (fenced("MPI_Get(&one, 1, MPI_INT, 1, 0, 1, MPI_FLOAT, win);"), "1 MPI_FLOAT cannot be stored as 1 MPI_INT"),
        ("MPI_Win_unlock(0, win);".into(), "holds no lock on rank 0"),
        (
            "MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win); ".to_owned() + &fenced(&put(70_000)),
            "rank 1 has not attached the 4 bytes",
        ),
        ("MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &comm);".into(), "needs 4 ranks, but the communicator has 2"),
        ("MPI_Cart_create(WORLD, 2, (int[]){1 + rank, 2 - rank}, (int[]){0, 0}, 0, &comm);".into(), "gives lengths [2, 1]"),
        ("MPI_Cart_shift(WORLD, 0, 1, &one, &code);".into(), "is not a grid"),
        ("MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 2}, 0, &comm);".into(), "a graph of 2 has no node 2"),
        (
            r#"MPI_File_open(WORLD, rank ? "a" : "b", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);"#.into(),
            "but another opens",
        ),
    ];
    for (body, words) in cases {
        run(&world, "", &body).says(words).says("case.c:5");
        assert_eq!(world.report()["verdict"], "mpi_error", "{body}");
    }
}

#[test]
fn waits_on_a_window_take_part_in_finding_deadlocks() {
    let world = world!();
    let crossed = "MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win); MPI_Barrier(WORLD); \
                   MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, win);";
    let unposted = "MPI_Group all; MPI_Win_get_group(win, &all); MPI_Win_start(all, 0, win); \
                    MPI_Win_complete(win);";
    for (body, words) in
        [(crossed, "for rank 1 to unlock the window"), (unposted, "to call MPI_Win_post")]
    {
        run(&world, "", body).says(words).says("case.c:5");
        assert_eq!(world.report()["verdict"], "deadlock");
    }
}

#[test]
fn a_target_is_reached_while_it_computes() {
    let body = "if (rank == 0) { while (!cells[1]) {} puts(\"reached\"); } else { \
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); \
                MPI_Put(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, win); MPI_Win_unlock(0, win); }";
    assert_eq!(run(&world!(), "", body).ok(), "reached\n");
}

#[test]
fn the_disk_limit_holds_for_writes_and_for_resizing() {
    let world = world!();
    let open =
        r#"MPI_File_open(WORLD, "big", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);"#;
    for grow in [
        "MPI_File_write_at_all(file, 4 << 20, &one, 1, MPI_INT, MPI_STATUS_IGNORE);",
        "MPI_File_set_size(file, 4 << 20);",
    ] {
        run(&world, "--disk 1M", &format!("{open} {grow}")).exits(137);
        assert_eq!(world.report()["verdict"], "out_of_disk", "{grow}");
        assert_eq!(world.read("big"), "");
    }
}

#[test]
fn files_outside_the_grants_are_out_of_reach() {
    let world = world!();
    world.folder("../beside");
    let outside = world.write("../beside/data", "kept");
    let body = format!(
        r#"printf("%d%d\n", !MPI_File_open(WORLD, {outside:?}, MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
                  !MPI_File_delete({outside:?}, MPI_INFO_NULL));"#
    );
    assert_eq!(run(&world, "", &body).ok(), "00\n00\n");
    assert_eq!(run(&world, "--dir ../beside:ro", &body).ok(), "10\n10\n");
    assert_eq!(world.read("../beside/data"), "kept");
}

/// What is sent downwards arrives from above, even where both neighbours are the same rank.
#[test]
fn a_ring_of_two_keeps_its_directions_apart() {
    let body = "int got[2]; MPI_Cart_create(WORLD, 1, (int[]){2}, &one, 0, &comm); \
                MPI_Neighbor_alltoall((int[]){10, 20}, 1, MPI_INT, got, 1, MPI_INT, comm); \
                printf(\"%d %d\\n\", got[0], got[1]);";
    assert_eq!(run(&world!(), "", body).ok(), "20 10\n20 10\n");
}

/// The view holds ints 0, 2, 3, 5, 6 and so on, of a file of six.
#[test]
fn the_end_of_a_file_is_found_through_a_view_with_gaps() {
    let world = world!();
    world.write("six", [0, 1, 2, 3, 4, 5].map(i32::to_le_bytes).concat());
    let body = r#"MPI_Datatype gaps; MPI_Offset end; MPI_Status status; int got[9];
        MPI_Type_vector(2, 1, 2, MPI_INT, &gaps); MPI_Type_commit(&gaps);
        MPI_File_open(WORLD, "six", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
        MPI_File_set_view(file, 0, MPI_INT, gaps, "native", MPI_INFO_NULL);
        MPI_File_seek(file, 0, MPI_SEEK_END); MPI_File_get_position(file, &end);
        MPI_File_read_at(file, 1, got, 9, MPI_INT, &status); MPI_Get_count(&status, MPI_INT, &one);
        code = MPI_File_read_at(file, INT64_MAX / 4, got, 1, MPI_INT, &status);
        if (rank) printf("%d %d: %d %d %d, %d\n", (int)end, one, got[0], got[1], got[2], code == MPI_ERR_ARG);"#;
    assert_eq!(run(&world, "", body).ok(), "4 3: 2 3 5, 1\n");
}
