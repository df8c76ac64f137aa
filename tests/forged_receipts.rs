//! Receipts from the fuzzer. Anybody can seal one again, so its hashes keep nothing out.

use std::fs::{self, File};

use wasq_cache::{Entry, Summary};
use wasq_fuzz::{Fuzzer, assert_plain};
use wasq_task::codec;

use crate::support::World;

/// Copies eight bytes from `in` to `out`, and eight from stdin to stdout.
const COPIER: &str = r#"(module
    (import "wasi_snapshot_preview1" "path_open"
        (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "\20\00\00\00\08\00\00\00inout")
    (func $open (param $name i32) (param $length i32) (param $flags i32) (param $rights i64) (result i32)
        (drop (call $path_open (i32.const 3) (i32.const 1) (local.get $name) (local.get $length)
            (local.get $flags) (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 16)))
        (i32.load (i32.const 16)))
    (func $copy (param $from i32) (param $to i32)
        (drop (call $read (local.get $from) (i32.const 0) (i32.const 1) (i32.const 16)))
        (drop (call $write (local.get $to) (i32.const 0) (i32.const 1) (i32.const 16))))
    (func (export "_start")
        (call $copy (call $open (i32.const 8) (i32.const 2) (i32.const 0) (i64.const 2))
            (call $open (i32.const 10) (i32.const 3) (i32.const 9) (i64.const 64)))
        (call $copy (i32.const 0) (i32.const 1))))"#;

#[test]
fn any_summary_is_replayed_or_refused() {
    let world = World::new();
    world.write("copier.wat", COPIER);
    world.write("in", "0123456789");
    let run = world
        .command()
        .args(["run", "--receipt", "real", "copier.wat"])
        .stdin(File::open(world.work.join("in")).unwrap())
        .output();
    assert_eq!(run.unwrap().stdout, b"01234567");
    let real = Entry::open(File::open(world.work.join("real")).unwrap()).unwrap();
    fs::remove_file(world.work.join("out")).unwrap();

    Fuzzer::new([codec::encode(&real.summary)]).rounds(300).binary(|bytes| {
        let summary: Summary = codec::decode(bytes).ok()?;
        let forged = File::create(world.work.join("forged")).unwrap();
        Entry::write(&forged, &summary, real.reader(0..real.length())).unwrap();
        let replay = world.line("replay forged");
        assert!(matches!(replay.code, Some(0 | 1 | 125)), "an odd end: {replay:#?}");
        assert!(!replay.stderr.contains("panicked"), "a panic: {replay:#?}");
        assert_plain(&(replay.stdout + &replay.stderr));
        assert!(!world.work.join("out").exists(), "a replay wrote to the real folder");
        (replay.code == Some(0)).then_some(())
    });
}
