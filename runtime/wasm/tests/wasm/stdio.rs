//! stdin, stdout and stderr as files, pipes and terminals.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::thread;

use rustix::pty::{self, OpenptFlags};
use wasq_task::Verdict;

use crate::support::{Job, calling, file_of, probes};

const EAGAIN: i32 = 6;
const EBADF: i32 = 8;
const EPERM: i32 = 63;
const ESPIPE: i32 = 70;
const TRANSFER: &str = "i32 i32 i32 i32";

#[test]
fn a_megabyte_passes_from_pipe_to_pipe() {
    let data: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    for probe in probes() {
        let ((stdin, mut feed), (mut drain, stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let mut job = Job::new();
        (job.stdin, job.stdout) = (Some(stdin.into()), Some(stdout.into()));
        let mut seen = Vec::new();
        thread::scope(|scope| {
            let data = &data;
            scope.spawn(move || feed.write_all(data).unwrap());
            scope.spawn(|| drain.read_to_end(&mut seen).unwrap());
            job.run(&probe, "cat").ends(Verdict::Completed);
        });
        assert!(seen == data);
    }
}

#[test]
fn no_stdin_is_empty() {
    for probe in probes() {
        assert_eq!(Job::new().run(&probe, "cat").output(), "");
    }
}

#[test]
fn only_a_terminal_is_one() {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags).unwrap();
    pty::unlockpt(&master).unwrap();
    for probe in probes() {
        let null: OwnedFd = File::open("/dev/null").unwrap().into();
        let terminal = pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        for (stdin, expected) in [(terminal, "true false\n"), (null, "false false\n")] {
            let mut job = Job::new();
            job.stdin = Some(stdin);
            assert_eq!(job.run(&probe, "tty").output(), expected);
        }
    }
}

#[test]
fn a_file_as_stdin_can_seek() {
    let program = calling(
        &[("fd_seek", "i32 i64 i32 i32"), ("fd_read", TRANSFER)],
        "?",
        "(drop (call $fd_seek (i32.const 0) (i64.const 2) (i32.const 0) (i32.const 8)))
         (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
         (i32.load8_u (i32.const 16))",
    );
    let mut job = Job::new();
    job.stdin = Some(file_of(b"abcd").into());
    assert_eq!(job.run(&program, "").code(), Some(b'c'.into()));
}

#[test]
fn several_buffers_are_read_and_written_in_order() {
    let program = calling(
        &[("fd_read", TRANSFER), ("fd_write", TRANSFER)],
        "",
        "(i64.store (i32.const 32) (i64.const 0x2_0000_0200))
         (i64.store (i32.const 40) (i64.const 0x3_0000_0100))
         (drop (call $fd_read (i32.const 0) (i32.const 32) (i32.const 2) (i32.const 8)))
         (i64.store (i32.const 48) (i64.load (i32.const 32)))
         (call $fd_write (i32.const 1) (i32.const 40) (i32.const 2) (i32.const 8))",
    );
    let mut job = Job::new();
    job.stdin = Some(file_of(b"abcdefg").into());
    assert_eq!(job.run(&program, "").output(), "cdeab");
}

#[test]
fn a_guest_cannot_change_the_callers_files() {
    let cases = [
        ("fd_filestat_set_size", "i32 i64", "1) (i64.const 0", EPERM),
        ("fd_allocate", "i32 i64 i64", "1) (i64.const 0) (i64.const 99", EPERM),
        (
            "fd_filestat_set_times",
            "i32 i64 i64 i32",
            "0) (i64.const 0) (i64.const 0) (i32.const 4",
            EPERM,
        ),
        ("fd_seek", "i32 i64 i32 i32", "1) (i64.const 0) (i32.const 0) (i32.const 8", ESPIPE),
        (
            "fd_pwrite",
            "i32 i32 i32 i64 i32",
            "1) (i32.const 0) (i32.const 1) (i64.const 0) (i32.const 8",
            ESPIPE,
        ),
        ("fd_write", TRANSFER, "0) (i32.const 0) (i32.const 1) (i32.const 8", EBADF),
        ("fd_read", TRANSFER, "1) (i32.const 0) (i32.const 1) (i32.const 8", EBADF),
    ];
    for (name, params, arguments, errno) in cases {
        let program =
            calling(&[(name, params)], "x", &format!("(call ${name} (i32.const {arguments}))"));
        let mut job = Job::new();
        (job.stdin, job.stdout) = (Some(file_of(b"in").into()), Some(file_of(b"out").into()));
        assert_eq!(job.run(&program, "").code(), Some(errno), "{name}");
    }
}

#[test]
fn a_non_blocking_stdin_is_the_guests_own_affair() {
    let program = calling(
        &[("fd_fdstat_set_flags", "i32 i32"), ("fd_read", TRANSFER)],
        "?",
        "(drop (call $fd_fdstat_set_flags (i32.const 0) (i32.const 4)))
         (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))",
    );
    let (stdin, _feed) = io::pipe().unwrap();
    let mut job = Job::new();
    job.stdin = Some(stdin.try_clone().unwrap().into());
    assert_eq!(job.run(&program, "").code(), Some(EAGAIN));
    assert!(!rustix::fs::fcntl_getfl(&stdin).unwrap().contains(rustix::fs::OFlags::NONBLOCK));
}

#[test]
fn a_poll_tells_input_from_a_timer() {
    // Event 1 is a timer of 20 ms, and event 2 is input on stdin.
    let program = calling(
        &[("poll_oneoff", TRANSFER)],
        "",
        "(i64.store (i32.const 64) (i64.const 1)) (i32.store (i32.const 80) (i32.const 1))
         (i64.store (i32.const 88) (i64.const 20_000_000))
         (i64.store (i32.const 112) (i64.const 2)) (i32.store8 (i32.const 120) (i32.const 1))
         (drop (call $poll_oneoff (i32.const 64) (i32.const 256) (i32.const 2) (i32.const 8)))
         (i32.load (i32.add (i32.const 224) (i32.mul (i32.load (i32.const 8)) (i32.const 32))))",
    );
    for (input, event) in [("", 1), ("x", 2)] {
        let (stdin, mut feed) = io::pipe().unwrap();
        feed.write_all(input.as_bytes()).unwrap();
        let mut job = Job::new();
        job.stdin = Some(stdin.into());
        assert_eq!(job.run(&program, "").code(), Some(event));
    }
}

#[test]
fn a_closed_pipe_ends_a_printer_that_ignores_errors() {
    let deaf = calling(
        &[("fd_write", TRANSFER)],
        "y",
        "(loop $again
            (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
            (br $again))
         unreachable",
    );
    for program in probes().into_iter().chain([deaf]) {
        let mut job = Job::new();
        job.stdout = Some(io::pipe().unwrap().1.into());
        let ran = job.run(&program, "print-forever").ends(Verdict::Failed);
        assert_eq!(
            (ran.code(), ran.message()),
            (None, "wrote to a pipe that its reader had closed")
        );
    }
}
