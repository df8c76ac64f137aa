//! Forking without executing, and shedding what the child inherits.
//!
//! A forked child may run ordinary Rust only if no other thread could hold a lock at the fork, so
//! both forks refuse a caller with threads. The child never returns into the caller's frames: no
//! value of the parent's is used or dropped there, except what the closure names.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Pid;
use rustix::thread::UnshareFlags;

const PANIC_EXIT_CODE: i32 = 125;

/// Proof that this process had one thread when it was forked, and has started none since.
pub(crate) struct Alone(());

/// Runs `child` in a new process, inside new namespaces and a version 2 cgroup.
pub(crate) fn fork_into(
    namespaces: UnshareFlags,
    cgroup: Option<BorrowedFd>,
    child: impl FnOnce(Alone) -> i32,
) -> io::Result<Pid> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    await_solitude()?;
    let flags = u64::from(namespaces.bits());
    let on_exit = u64::from(libc::SIGCHLD.unsigned_abs());
    let result = if let Some(cgroup) = cgroup {
        // The kernel's `clone_args`: flags first, the exit signal fifth and the cgroup last.
        let cgroup = u64::from(cgroup.as_raw_fd().unsigned_abs());
        let arguments = [flags | CLONE_INTO_CGROUP, 0, 0, 0, on_exit, 0, 0, 0, 0, 0, cgroup];
        // SAFETY: with no stack and no CLONE_VM this is a fork, and there is only one thread.
        unsafe { libc::syscall(libc::SYS_clone3, &raw const arguments, size_of_val(&arguments)) }
    } else {
        // Container runtimes often hide clone3, so it is used only where it is needed.
        // SAFETY: as above.
        unsafe { libc::syscall(libc::SYS_clone, flags | on_exit, 0usize, 0usize, 0usize, 0usize) }
    };
    branch(result, || child(Alone(())))
}

/// A thread that has been joined is still counted until the kernel has finished with it.
fn await_solitude() -> io::Result<()> {
    for _ in 0..10_000 {
        // The folder has a link for each thread, beside `.` and `..`.
        if rustix::fs::stat("/proc/self/task")?.st_nlink == 3 {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Err(io::Error::other("the supervisor has more than one thread"))
}

/// Runs `child` in a new process. The C library sets it up, so it may start threads.
pub(crate) fn fork(_: &Alone, child: impl FnOnce() -> i32) -> io::Result<Pid> {
    // SAFETY: `Alone` shows that there is only one thread.
    branch(unsafe { libc::fork() }.into(), child)
}

fn branch(fork_result: i64, child: impl FnOnce() -> i32) -> io::Result<Pid> {
    if fork_result == 0 {
        let code = catch_unwind(AssertUnwindSafe(child)).unwrap_or(PANIC_EXIT_CODE);
        // SAFETY: `_exit` has no precondition. It skips the parent's buffers and exit handlers.
        unsafe { libc::_exit(code) }
    }
    let pid = i32::try_from(fork_result).ok().filter(|&pid| pid > 0);
    pid.and_then(Pid::from_raw).ok_or_else(io::Error::last_os_error)
}

/// Closes every descriptor above stderr that is not in `kept`.
///
/// For a forked child, which must from then on use no inherited descriptor but those.
pub(crate) fn close_all_except(kept: &[BorrowedFd]) -> io::Result<()> {
    let mut kept: Vec<u32> = kept.iter().map(|fd| fd.as_raw_fd().unsigned_abs()).collect();
    kept.sort_unstable();
    let mut first = 3;
    for next_kept in kept.into_iter().chain([u32::MAX]) {
        // SAFETY: the owners of these descriptors are in frames that the child never returns to.
        let close = || unsafe { libc::syscall(libc::SYS_close_range, first, next_kept - 1, 0u32) };
        if first < next_kept && close() < 0 {
            return Err(io::Error::last_os_error());
        }
        first = first.max(next_kept.saturating_add(1));
    }
    Ok(())
}

/// Overwrites the inherited environment, which would otherwise stay in the child's memory.
pub(crate) fn erase_environment(_: &Alone) {
    unsafe extern "C" {
        static mut environ: *mut *mut libc::c_char;
    }
    // SAFETY: `environ` is a null-terminated list of writable C strings, placed by the kernel or
    // by `setenv`. No other thread exists to read it, and std keeps no reference into it.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            (*entry).write_bytes(0, libc::strlen(*entry));
            entry = entry.add(1);
        }
        libc::clearenv();
    }
}

/// Undoes what a shell may have set to "ignore", which would outlast an `exec`.
pub(crate) fn reset_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// If whoever started this process ignored SIGCHLD, its children would vanish before [`reap`].
pub(crate) fn keep_dead_children() {
    // SAFETY: the default action runs no code of ours, and a supervisor sets no handler for it.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Signals a process, or the group of `-target`. rustix has no safe way to name a real-time signal.
pub(crate) fn kill(target: i32, signal: i32) -> bool {
    // SAFETY: the call reads no memory.
    unsafe { libc::kill(target, signal) == 0 }
}

/// Gives this process a host name of its own to change.
pub(crate) fn unshare_host_name() -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors could invalidate anything.
    Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWUTS) }?)
}

/// What a child, and the descendants that were waited for, came to.
pub(crate) struct Reaped {
    pub status: ExitStatus,
    pub cpu_time: Duration,
    pub largest_process_bytes: u64,
}

/// Waits for a child to end.
pub(crate) fn reap(child: Pid) -> io::Result<Reaped> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that the call fills.
    while unsafe { libc::wait4(child.as_raw_pid(), &raw mut status, 0, &raw mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec.unsigned_abs())
            + Duration::from_micros(time.tv_usec.unsigned_abs())
    };
    Ok(Reaped {
        status: ExitStatus::from_raw(status),
        cpu_time: duration(usage.ru_utime) + duration(usage.ru_stime),
        largest_process_bytes: usage.ru_maxrss.unsigned_abs() * 1024,
    })
}
