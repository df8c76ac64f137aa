//! Small modules that are costly to check or to compile.

use super::{EMPTY_PROGRAM, assembled, started};
use crate::support::{Caller, World, has_namespaces, needs};

/// The validator looks for four thousand million operands at each instruction.
fn endless_to_check() -> Vec<u8> {
    let code = "array.new_fixed $a 4000000000 drop\n".repeat(1000);
    assembled(&format!(
        "(module (type $a (array i32)) (func (export \"_start\") unreachable {code}))"
    ))
}

/// The validator keeps the types of a hundred million operands.
fn large_to_check() -> Vec<u8> {
    let (results, calls) = ("i32 ".repeat(1000), "call 0\n".repeat(100_000));
    assembled(&format!(
        "(module (func (result {results}) unreachable) (func (export \"_start\") {calls} unreachable))"
    ))
}

/// The compiler keeps a value for each variable in each block, which is about 2 GiB.
fn large_to_compile() -> Vec<u8> {
    let (locals, blocks) = ("i32 ".repeat(49_000), "block end\n".repeat(10_000));
    let code: String =
        (0..49_000).map(|local| format!("i32.const 0 local.set {local}\n")).collect();
    assembled(&format!("(module (func (export \"_start\") (local {locals}) {blocks} {code}))"))
}

const TOO_LARGE: &str = "compiling it needs more than 1 GiB of memory";

#[test]
fn a_submission_is_checked_within_a_time_and_a_size() {
    let world = started("", "--web 0");
    world.write("endless.wasm", endless_to_check());
    world.line("submit --hold endless.wasm").refused("checking it took more than 10s");

    let (module, cause) = (large_to_check(), "checking it needs more than 512 MiB of memory");
    world.write("large.wasm", &module);
    world.line("submit --hold large.wasm").refused(cause);
    let api = world.api("");
    api.submit(&[("program", "large.wasm", &module)]).is(422).says(cause);
    api.submit(&[("program", "a.wasm", &assembled(EMPTY_PROGRAM))]).is(201);
}

/// Root has cgroups, and an ordinary account as a rule has none.
#[test]
fn the_compiler_is_held_to_its_memory_in_a_run_a_step_and_the_queue() {
    needs!(has_namespaces(), "namespaces");
    let module = large_to_compile();
    for world in World::of_each_account() {
        world.write("large.wasm", &module);
        world.line("run --mem 64M large.wasm").refused(TOO_LARGE);
        world.run_script("--mem 256M", "wasq run large.wasm").exits(125).says(TOO_LARGE);

        world.write("a.wat", EMPTY_PROGRAM);
        let (costly, other) = (world.submit("--mem 64M large.wasm"), world.submit("a.wat"));
        assert_eq!(world.outcome(&other)["verdict"], "completed");
        let outcome = world.outcome(&costly);
        assert_eq!(outcome["verdict"], "failed");
        assert!(outcome["message"].as_str().unwrap().contains(TOO_LARGE), "{outcome}");
    }
}

#[test]
fn the_compiler_of_a_short_job_is_stopped_after_a_minute() {
    let world = World::new();
    world.write("endless.wasm", endless_to_check());
    // It should leave the processors to the other tests.
    let meek = Caller { wrapper: vec!["nice".into()], ..world.clone() };
    meek.line("run --time 1s endless.wasm").refused("compiling it took more than 1m;");
    world.assert_nothing_left();
}
