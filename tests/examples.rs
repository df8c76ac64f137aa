//! The programs at the top of `examples/`, run as their own comments say.

use crate::support::{World, example, has_namespaces, needs};

#[test]
fn hello_in_rust() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.add_example("hello.rs");
    assert_eq!(world.line("run hello.rs class").ok(), "Hello, class!\n");
}

#[test]
fn a_job_script_with_a_step() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.add_example("hello.wat");
    world.add_example("pipeline.sh");
    let id = world.submit("--wait pipeline.sh");
    assert_eq!(world.wasq(&["logs", &id]).ok(), "HELLO FROM WASM!\n");
}

#[test]
fn a_cargo_project_as_an_array() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world
        .wasq(&["submit", "--wait", "--array", "0-1", example("primes").to_str().unwrap()])
        .ok();
    assert_eq!(
        world.wasq(&["logs", id.trim()]).ok(),
        "78498 primes from 0 to 999999\n70435 primes from 1000000 to 1999999\n"
    );
}
