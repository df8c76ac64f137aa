//! End-to-end tests: the real binary, sled and the kernel's sandbox, linked as one executable.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]
#![expect(clippy::print_stderr, reason = "a failed test shows the daemons' log")]

mod accidents;
mod accounts;
mod arrays;
mod bounds;
mod cache;
mod cache_faults;
mod cache_native;
mod cc;
mod clock;
mod containment;
mod crews;
mod dashboard;
mod denied_namespaces;
mod durability;
mod errors;
mod examples;
mod explaining;
mod faults;
mod fixtures;
mod forged_receipts;
mod grading;
mod interactive;
mod joining;
mod labs;
mod limits;
mod mpi_bindings;
mod mpi_differential;
mod mpi_errors;
mod mpi_examples;
mod mpi_nodes;
mod mpi_properties;
mod mpi_windows_files;
mod mpirun;
mod oar;
mod older_kernels;
mod openmp;
mod packaging;
mod pilots;
mod policy;
mod practice;
mod programs;
mod queue;
mod reaching;
mod reference;
mod reproducible;
mod services;
mod shipping;
mod site_files;
mod slurm;
mod soak;
mod steps;
mod strict_jobs;
mod supervision;
mod support;
mod terminal;
mod timelines;
mod torque;
mod traces;
mod upkeep;
mod web;

/// A file that is not listed above would never run.
#[test]
fn every_test_file_is_linked() {
    let listed = include_str!("main.rs");
    for entry in std::fs::read_dir(support::project().join("tests")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(module) = name.strip_suffix(".rs").filter(|&module| module != "main") {
            assert!(listed.contains(&format!("mod {module};")), "tests/{name} is not in main.rs");
        }
    }
}
