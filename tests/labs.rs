//! The labs in `examples/labs`: each reference is right, and each wrong answer loses the points
//! that it should, for the reason that it should.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{World, example, has_c_toolchain, has_namespaces, needs};

/// A submission, its mark, how the tests that lost points went, and words on its page.
type Expected<'a> = (&'a str, &'a str, &'a [&'a str], &'a [&'a str]);

fn grades(lab: &str, class: &[Expected<'_>]) {
    needs!(has_namespaces(), "user namespaces");
    needs!(has_c_toolchain(), "the C toolchain");
    let world = World::new();
    let path = |name: &str| example(&format!("labs/{lab}/{name}")).to_str().unwrap().to_owned();
    world.wasq(&["lab", "check", &path("lab.toml")]).ok();
    world.wasq(&["grade", &path("lab.toml"), &path("submissions"), "--out", "marks"]).ok();

    let grades = world.read("marks/grades.csv");
    let results: Value = serde_json::from_str(&world.read("marks/results.json")).unwrap();
    assert_eq!(fs::read_dir(path("submissions")).unwrap().count(), class.len());
    for (at, (name, mark, losses, words)) in class.iter().enumerate() {
        let row = grades.lines().nth(at + 1).unwrap();
        assert!(row.starts_with(&format!("{name},{mark},10,")), "{grades}");

        let attempts = results["students"][at]["attempts"].as_array().unwrap();
        let findings = attempts.iter().map(|attempt| attempt["finding"].as_str().unwrap());
        let found: BTreeSet<_> = findings.filter(|finding| *finding != "passed").collect();
        assert_eq!(Vec::from_iter(found), *losses, "{name}");

        let page = world.read(&format!("marks/feedback/{name}.html"));
        for words in *words {
            assert!(page.contains(words), "{name} is not told of {words}:\n{page}");
        }
    }
}

#[test]
fn sequential_c() {
    grades(
        "best-run",
        &[
            ("correct", "10", &[], &["5 of 5 tests passed"]),
            ("empty-run", "8", &["wrong_answer"], &["<mark>-3</mark>", "<mark>0</mark>"]),
            ("endless-loop", "0", &["out_of_fuel"], &["out of fuel"]),
            ("missing-semicolon", "0", &[], &["did not build", "best.c:17", "expected ';'"]),
            ("overflow", "8", &["wrong_answer"], &["Hidden test 1", "not passed"]),
            ("quadratic", "7", &["partial"], &["points lost", "reference"]),
            ("small-array", "7", &["trapped"], &["count &lt;= ROOM", "read_values"]),
        ],
    );
}

#[test]
fn matrix_product_with_mpi() {
    grades(
        "mpi-matrix",
        &[
            ("correct", "10", &[], &["5 of 5 tests passed"]),
            ("deadlock", "1", &["deadlock"], &["rank 0 waits in MPI_Recv at multiply.c:33"]),
            ("drops-rows", "6", &["wrong_answer"], &["Expected output", "<mark>"]),
            ("no-broadcast", "1", &["wrong_answer"], &["1 of 5 tests passed"]),
            ("one-rank-works", "7", &["partial"], &["points lost"]),
            ("short-receive", "6", &["mpi_error"], &["message truncated"]),
        ],
    );
}

#[test]
fn pi_with_openmp() {
    grades(
        "openmp-pi",
        &[
            ("correct", "10", &[], &["4 of 4 tests passed"]),
            ("critical-in-loop", "6", &["partial"], &["points lost"]),
            ("left-edges", "0", &["wrong_answer"], &["0 of 4 tests passed"]),
            ("no-worksharing", "2", &["wrong_answer"], &["9.424777960"]),
            ("race", "4", &["wrong_answer"], &["2 of 4 tests passed"]),
            ("serial", "6", &["partial"], &["points lost"]),
        ],
    );
}
