//! The limit on bytes written, over files, stdout and stderr.

use std::fs;

use wasq_task::Verdict;
use wasq_wasm::ENTRY_BYTES;

use crate::support::{Job, calling, probes};

const LIMIT: u64 = 100 << 10;

fn capped() -> Job {
    Job::limited(|limits| limits.disk_bytes = Some(LIMIT))
}

fn size(job: &Job, name: &str) -> u64 {
    fs::metadata(job.path(name)).unwrap().len()
}

#[test]
fn a_printer_writes_up_to_the_limit() {
    for probe in probes() {
        let ran = capped().run(&probe, "warn abc --then print-forever").ends(Verdict::OutOfDisk);
        assert_eq!(ran.message(), "wrote more than its limit of 100 KiB");
        assert_eq!((ran.stdout.len() as u64, ran.ending.disk_bytes), (LIMIT - 4, LIMIT));
        assert!(ran.backtrace().contains("probe::run"));
    }
}

#[test]
fn discarded_output_counts() {
    for probe in probes() {
        let ending = probe.run(capped().invocation(["print-forever".into()]));
        assert_eq!(ending.outcome.verdict, Verdict::OutOfDisk);
    }
}

#[test]
fn files_and_output_share_the_limit() {
    for probe in probes() {
        let mut job = capped();
        job.run(&probe, "echo 123456789 --then fill big").ends(Verdict::OutOfDisk);
        assert_eq!(size(&job, "work/big"), LIMIT - ENTRY_BYTES - 10);
    }
}

#[test]
fn exactly_the_limit_is_allowed() {
    for probe in probes() {
        let mut job = Job::limited(|limits| limits.disk_bytes = Some(ENTRY_BYTES + 6));
        job.run(&probe, "write a 12 --then write a 34 --then append a 56").ends(Verdict::Completed);
        job.run(&probe, "write b 1234 --then append b 567").ends(Verdict::OutOfDisk);
    }
}

#[test]
fn growth_without_writing_counts() {
    for probe in probes() {
        for mode in ["set-size", "write-at"] {
            let mut job = capped();
            let ran = job.run(&probe, &format!("{mode} small 5000")).ends(Verdict::Completed);
            assert_eq!(ran.ending.disk_bytes, ENTRY_BYTES + size(&job, "work/small"));
            job.run(&probe, &format!("{mode} sparse 1000000")).ends(Verdict::OutOfDisk);
            assert_eq!(size(&job, "work/sparse"), 0);
        }
    }
}

#[test]
fn so_does_a_modules_allocation_or_write_at_an_offset() {
    for (name, params, arguments) in [
        ("fd_allocate", "i32 i64 i64", "(i64.const 0) (i64.const 1000000)"),
        (
            "fd_pwrite",
            "i32 i32 i32 i64 i32",
            "(i32.const 0) (i32.const 1) (i64.const 1000000) (i32.const 8)",
        ),
    ] {
        let program = calling(
            &[("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"), (name, params)],
            "a",
            &format!(
                "(drop (call $path_open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 1)
                    (i32.const 1) (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 8)))
                 (call ${name} (i32.load (i32.const 8)) {arguments})"
            ),
        );
        let mut job = Job::new();
        job.run(&program, "").ends(Verdict::Completed);
        assert!(size(&job, "work/a") >= 1_000_000);
        capped().run(&program, "").ends(Verdict::OutOfDisk);
    }
}

#[test]
fn each_new_name_counts() {
    for probe in probes() {
        for mode in ["make-files", "make-folders"] {
            let mut job = capped();
            job.run(&probe, &format!("{mode} 100")).ends(Verdict::OutOfDisk);
            assert_eq!(fs::read_dir(job.path("work")).unwrap().count() as u64, LIMIT / ENTRY_BYTES);
        }
        let ran = capped().run(&probe, "make-files 1 --then link file-0 a --then symlink a b");
        assert_eq!(ran.ending.disk_bytes, 3 * ENTRY_BYTES);
    }
}
