//! The programs in `examples/mpi`, in C and in Rust, against results worked out another way.

use std::f64::consts::PI;

use crate::support::{World, has_c_toolchain, has_namespaces, needs, project};

/// Gives `check` the output of both versions, on one rank and on a number that divides nothing.
fn run_both(name: &str, check: impl Fn(&str, usize)) {
    needs!(has_namespaces(), "user namespaces");
    needs!(has_c_toolchain(), "the C toolchain");
    let world = World::new();
    for file in [format!("{name}.c"), format!("{name}.rs")] {
        world.add_example(&format!("mpi/{file}"));
        for ranks in [1, 11] {
            let finished = world.line(&format!("run -n {ranks} {file}"));
            assert_eq!(finished.stderr, "", "{file} on {ranks} ranks");
            check(&finished.ok(), ranks);
        }
    }
}

#[test]
fn hello() {
    run_both("hello", |printed, ranks| {
        assert_eq!(printed.lines().count(), ranks, "{printed}");
        for rank in 0..ranks {
            assert!(
                printed.contains(&format!("Hello from rank {rank} of {ranks} on ")),
                "{printed}"
            );
        }
    });
}

#[test]
fn pi() {
    run_both("pi", |printed, _| assert_eq!(printed, format!("pi is about {PI:.10}\n")));
}

#[test]
fn matrix() {
    let trace: i64 = (0..120).flat_map(|i| (0..120).map(move |k| (i + k) * (k - 2 * i))).sum();
    let expected = format!("the product of two 120 x 120 matrices has trace {trace}\n");
    run_both("matrix", |printed, _| assert_eq!(printed, expected));
}

/// The plate starts as an eigenvector of the step, so each step only scales it.
#[test]
fn heat() {
    let factor = 1.0 - 0.2 * 4.0 * (1.0 - (PI / 64.0).cos());
    let hottest = 100.0 * factor.powi(500);
    let expected = format!("after 500 steps the hottest point is at {hottest:.6} degrees\n");
    run_both("heat", |printed, _| assert_eq!(printed, expected));
}

#[test]
fn the_whole_rust_api() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("api.rs", std::fs::read(project().join("tests/mpi/rust_api.rs")).unwrap());
    for ranks in [1, 2, 5] {
        let printed = world.line(&format!("run -n {ranks} api.rs")).ok();
        assert_eq!(printed, format!("checked on {ranks} ranks\n"));
    }
}
