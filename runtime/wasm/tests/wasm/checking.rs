//! What is refused at submission, and in which words.

use std::path::Path;

use wasq_wasm::{CheckError, MAX_PROGRAM_BYTES, check, from_text};

use crate::support::{COMPONENT, MODULE, assemble};

const START: &str = r#"(memory (export "memory") 1) (func (export "_start"))"#;
const RUN: &str = r#"
    (core module $m (func (export "run") (result i32) i32.const 0))
    (core instance $i (instantiate $m))
    (func $run (result (result)) (canon lift (core func $i "run")))
    (instance $command (export "run" (func $run)))
    (export "wasi:cli/run@0.2.0" (instance $command))"#;

fn refusal(text: &str) -> String {
    check(&assemble(text)).unwrap_err().to_string()
}

#[test]
fn rust_programs_pass_and_any_cut_of_them_does_not() {
    for wasm in [&MODULE.wasm, &COMPONENT.wasm] {
        check(wasm).unwrap();
        for length in [6, 9, 1000, wasm.len() / 2, wasm.len() - 1] {
            let error = check(&wasm[..length]).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("truncated after {length} bytes; copy or build it again")
            );
        }
    }
}

#[test]
fn other_files_are_not_wasm() {
    for bytes in [&b""[..], b"\0as", b"#!/bin/sh\n", b"\x7fELF\x02\x01\x01\0"] {
        assert!(matches!(check(bytes), Err(CheckError::NotWasm)));
    }
}

#[test]
fn size_is_limited() {
    let mut bytes = vec![0; MAX_PROGRAM_BYTES + 1];
    bytes[..4].copy_from_slice(b"\0asm");
    assert!(matches!(check(&bytes), Err(CheckError::TooLarge { .. })));
}

#[test]
fn invalid_code_is_found() {
    let message = refusal(r#"(module (func (export "_start") i32.add))"#);
    assert!(message.starts_with("invalid WebAssembly") && message.contains("type mismatch"));
}

#[test]
fn a_library_is_not_a_program() {
    for text in ["(module)", r#"(module (func (export "_start") (param i32)))"#] {
        assert!(refusal(text).contains("`_start`"));
    }
    assert!(refusal("(component)").contains("wasi:cli/run"));
}

#[test]
fn a_missing_import_is_named() {
    let message = refusal(&format!(r#"(module (import "env" "fd_write\1b" (func)) {START})"#));
    assert!(message.starts_with(r"imports `env.fd_write\u{1b}`, which wasq does not"), "{message}");

    check(&assemble(&format!("(component {RUN})"))).unwrap();
    let import = r#"(import "wasi:http/types@0.2.0" (instance (export "get" (func))))"#;
    assert!(refusal(&format!("(component {import} {RUN})")).contains("wasi:http/types"));
}

#[test]
fn an_import_of_the_wrong_type_is_named() {
    let import = r#"(import "wasi_snapshot_preview1" "fd_close" (func (param i64) (result i32)))"#;
    assert_eq!(
        refusal(&format!("(module {import} {START})")),
        "imports `wasi_snapshot_preview1.fd_close` with the wrong type; it is a function (i32) -> (i32)"
    );
    let import =
        r#"(import "wasi:random/random@0.2.0" (instance (export "get-random-u64" (func))))"#;
    assert!(refusal(&format!("(component {import} {RUN})")).contains("get-random-u64"));
}

#[test]
fn wasi_needs_an_exported_memory() {
    let import = r#"(import "wasi_snapshot_preview1" "sched_yield" (func (result i32)))"#;
    assert!(
        refusal(&format!(r#"(module {import} (func (export "_start")))"#)).contains("`memory`")
    );
}

#[test]
fn shared_memory_is_refused_unless_it_is_the_one_import() {
    for text in [
        r#"(module (memory 1 1 shared) (func (export "_start")))"#,
        r#"(module (import "env" "memory" (memory 1 1 shared)) (memory 1) (func (export "_start")))"#,
        &format!("(component (core module (memory 1 1 shared)) {RUN})"),
    ] {
        assert!(matches!(check(&assemble(text)), Err(CheckError::SharedMemory)));
    }
}

#[test]
fn a_text_error_gives_its_place() {
    let place = |text: &[u8]| from_text(Path::new("a.wat"), text).unwrap_err().place;
    assert_eq!(place(b"(module\n  (func bogus))"), "a.wat:2:9");
    assert_eq!(place(b"\xef\xbb\xbf(module\r\n  (func bogus))"), "a.wat:2:9");
    assert_eq!(place(b"(module\n;; caf\xe9\n)"), "a.wat:2:7");
    assert_eq!(place(format!("(module{}bogus)", " ".repeat(600)).as_bytes()), "a.wat:1:608");

    let error = from_text(Path::new("a.wat"), b"(module (func call $gone))").unwrap_err();
    assert_eq!(error.to_string(), "a.wat:1:20: unknown func: failed to find name `$gone`");
}
