//! Seeded property tests of MPI: guests that check it against plain models.

use std::fs;

use crate::support::{World, has_c_toolchain, needs, project};

/// Runs a program of `tests/mpi_properties` once for each of `runs`, with a seed of its own.
fn holds(program: &str, runs: &[(&str, u32)]) {
    let world = World::new();
    for file in [program, "check.h"] {
        world.write(file, fs::read(project().join("tests/mpi_properties").join(file)).unwrap());
    }
    world.line(&format!("cc {program} -o program")).exits(0);
    for (seed, (options, rounds)) in runs.iter().enumerate() {
        let run = format!("run --time 100s {options} program {seed} {rounds}");
        assert_eq!(world.line(&run).ok(), format!("{rounds} rounds\n"), "{run}");
    }
}

#[test]
fn a_datatype_acts_as_the_list_of_its_elements() {
    needs!(has_c_toolchain(), "the C toolchain");
    holds("datatypes.c", &[("-n 1", 2000), ("-n 2 --sync-sends", 300)]);
}

#[test]
fn collectives_give_what_their_definitions_say() {
    needs!(has_c_toolchain(), "the C toolchain");
    let runs = [("-n 1", 100), ("-n 2", 300), ("-n 3", 300), ("-n 4", 200), ("-n 7", 200)];
    holds("collectives.c", &runs);
}

#[test]
fn collectives_need_no_buffering_and_work_on_many_ranks() {
    needs!(has_c_toolchain(), "the C toolchain");
    holds("collectives.c", &[("-n 5 --sync-sends", 200), ("-n 64 --mem 1G", 40)]);
}

#[test]
fn messages_arrive_whole_and_in_order() {
    needs!(has_c_toolchain(), "the C toolchain");
    holds("messages.c", &[("-n 1", 10), ("-n 2", 40), ("-n 6", 20)]);
}
