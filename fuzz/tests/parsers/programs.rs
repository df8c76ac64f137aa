//! Wasm modules as text and as bytes, and the compiler's command line.

use std::path::Path;

use wasq_fuzz::{Fuzzer, accepted};
use wasq_toolchain::{Language, Request};
use wasq_wasm::{Engine, Settings, check, from_text, imports_mpi};

/// The first two are rewritten before they are compiled.
const MODULES: [&str; 4] = [
    r#"(module (@custom "wasq.null_guard" "")
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasq_mpi_v1" "MPI_Barrier" (func (param i32) (result i32)))
    (memory (export "memory") 2) (global (mut i32) (i32.const 70000)) (data (i32.const 66000) "a")
    (func (export "_start") (call $exit (i32.load (global.get 0)))))"#,
    r#"(module (@custom "wasq.null_guard" "")
    (import "env" "memory" (memory 2 9 shared))
    (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
    (table 1 funcref) (elem (i32.const 0) $wait) (start $wait)
    (func $wait (drop (memory.atomic.wait32 offset=8 (i32.const 64) (i32.const 0) (i64.const 1)))
        (drop (memory.atomic.wait64 (i32.const 64) (i64.const 0) (i64.const 1))))
    (func (export "wasi_thread_start") (param i32 i32) (local i64)
        (block (drop (memory.atomic.notify offset=16 (local.get 0) (memory.grow (i32.const 1))))))
    (func (export "_start") (drop (call $spawn (memory.size)))))"#,
    r#"(module (import "env" "memory" (memory 1 1 shared)) (func (export "_start")))"#,
    r#"(component
    (core module $m (func (export "run") (result i32) (i32.const 0)))
    (core instance $i (instantiate $m))
    (func $run (result (result)) (canon lift (core func $i "run")))
    (instance $cli (export "run" (func $run)))
    (export "wasi:cli/run@0.2.0" (instance $cli)))"#,
];

fn assembled(text: &[u8]) -> Option<Vec<u8>> {
    accepted(from_text(Path::new("a.wat"), text))
}

/// A program that passes at submission must not fail on the node, after it has been rewritten.
fn compiles_if_accepted(engine: &Engine, wasm: &[u8]) -> Option<()> {
    imports_mpi(wasm).ok();
    accepted(check(wasm))?;
    engine.compile(wasm).unwrap();
    Some(())
}

#[test]
fn modules() {
    let engine = Engine::new(Settings::default()).unwrap();
    // Without the debug info of `from_text`, on which most changes would fall.
    let samples = MODULES.map(|text| wat::parse_str(text).unwrap());
    Fuzzer::new(samples).rounds(1000).binary(|wasm| compiles_if_accepted(&engine, wasm));
}

#[test]
fn modules_as_text() {
    let engine = Engine::new(Settings::default()).unwrap();
    let words = "i32 i64 shared mut memory table global func export import start drop unreachable \
        \"wasq.start\" \"wasq.host_calls\" \"wasq.stack_pointer\" \"wasq.guarded_memory\"";
    let fuzzer = Fuzzer::new(MODULES).words(words).rounds(500);
    fuzzer.file(|text| compiles_if_accepted(&engine, &assembled(text)?));
}

#[test]
fn compiler_arguments() {
    let samples = [
        "-O2 -Wall a.c b.cpp -o out -lm -fopenmp",
        "-c -x c a.txt -I include -DN=4 -std=c11 -march=native",
        "a.o lib.a -L . -Wl,-z,stack-size=65536 -pthread -MF a.d",
    ];
    Fuzzer::new(samples)
        .words_in("runtime/toolchain/src/driver/arguments.rs")
        .command_line(|words| // Like any compiler, it repeats a wrong argument as it was typed.
Request::parse(Language::C, &words).ok().map(|request| request.libraries()));
}
