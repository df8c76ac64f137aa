//! Which system calls a payload may make.
//!
//! Our own code around a wasm guest gets a short allow-list. A native program can be anything, so
//! it gets every call that was known when these lists were written, less the ways out of a sandbox.

mod filter;

use libc::*;
use wasq_task::Profile;

use filter::{Answer, Filter, Test};

/// `file_setattr`, the newest call that the lists below were checked against.
const NEWEST_KNOWN_CALL: u32 = 469;
const SYS_FCHMODAT2: c_long = 452;
const SYS_OPEN_TREE_ATTR: c_long = 467;

const NEW_NAMESPACES: c_int = CLONE_NEWUSER
    | CLONE_NEWNS
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWIPC
    | CLONE_NEWUTS
    | CLONE_NEWCGROUP;

#[rustfmt::skip]
const REFUSED_TO_NATIVE: &[c_long] = &[
    // Sandboxes do not nest, and a new user namespace would hand out capabilities again.
    SYS_setns, SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_open_tree, SYS_move_mount,
    SYS_OPEN_TREE_ATTR, SYS_fsopen, SYS_fspick, SYS_mount_setattr, SYS_open_by_handle_at,
    // Keyrings are shared by all of an account's processes, whatever their namespaces.
    SYS_add_key, SYS_request_key, SYS_keyctl,
    // io_uring makes calls that this filter never sees.
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
    // Wide doors into the kernel, or views of the whole machine.
    SYS_bpf, SYS_userfaultfd, SYS_fanotify_init, SYS_syslog, SYS_quotactl, SYS_quotactl_fd,
];

#[rustfmt::skip]
const ALLOWED_TO_OWN_CODE: &[c_long] = &[
    // The supervisor's channel.
    SYS_recvfrom, SYS_recvmsg, SYS_sendmsg,
    // Files.
    SYS_read, SYS_write, SYS_close, SYS_openat, SYS_openat2, SYS_readv, SYS_writev, SYS_pread64,
    SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_fcntl, SYS_dup,
    SYS_dup3, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_fstatfs, SYS_getdents64, SYS_mkdirat,
    SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_readlinkat, SYS_utimensat,
    SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_faccessat, SYS_faccessat2, SYS_getcwd,
    SYS_close_range,
    // Memory and code.
    SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_brk, SYS_memfd_create,
    SYS_membarrier,
    // Threads, traps and the end.
    SYS_futex, SYS_sched_yield, SYS_sched_getaffinity, SYS_set_robust_list, SYS_rseq, SYS_gettid,
    SYS_getpid, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_restart_syscall, SYS_exit, SYS_exit_group,
    // Time, waiting and randomness.
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_ppoll,
    SYS_getrandom, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_uname,
];

/// The older spellings of those calls, which the C library still uses on this architecture.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALSO_ALLOWED_TO_OWN_CODE: &[c_long] = &[
    SYS_open, SYS_stat, SYS_lstat, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_renameat,
    SYS_poll, SYS_epoll_wait, SYS_fadvise64,
];
/// `renameat` and `fadvise64`, which the libc crate does not name on this architecture.
#[cfg(target_arch = "aarch64")]
const ALSO_ALLOWED_TO_OWN_CODE: &[c_long] = &[38, 223];

/// Calls that set a file's mode, and which argument it is.
const SETS_A_MODE: &[(c_long, u8)] = &[
    (SYS_fchmod, 1),
    (SYS_fchmodat, 2),
    (SYS_FCHMODAT2, 2),
    (SYS_openat, 3),
    (SYS_mknodat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_creat, 1),
    #[cfg(target_arch = "x86_64")]
    (SYS_mknod, 1),
];

/// For the wasm runner and the compiler.
pub(crate) fn for_own_code() -> Filter {
    let mut filter = Filter::default();
    // This would connect a broken wire of MPI's to any address of the host's network.
    for (call, flags) in [(SYS_sendmsg, 2), (SYS_sendto, 3)] {
        filter.when(call, flags, Test::AnyBit(bits(MSG_FASTOPEN)), Answer::Fail(EPERM));
    }
    filter.always(ALLOWED_TO_OWN_CODE, Answer::Allow);
    filter.always(ALSO_ALLOWED_TO_OWN_CODE, Answer::Allow);
    filter.when(SYS_clone, 0, Test::AnyBit(bits(CLONE_THREAD)), Answer::Allow);
    for request in [TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD] {
        filter.when(SYS_ioctl, 1, Test::Is(bits(request)), Answer::Allow);
    }
    filter.otherwise(Answer::Fail(ENOSYS))
}

/// For a native program. `may_repin` is true where a cpuset bounds its choice of processors.
pub(crate) fn for_native(profile: Profile, may_repin: bool) -> Filter {
    let refuse = Answer::Fail(EPERM);
    let mut filter = Filter::default();
    // This also shuts out x32, whose calls have a high bit set.
    filter.above(NEWEST_KNOWN_CALL, Answer::Fail(ENOSYS));
    filter.always(REFUSED_TO_NATIVE, refuse);
    // clone3 keeps its flags where a filter cannot read them; the C library falls back on clone.
    filter.always(&[SYS_clone3], Answer::Fail(ENOSYS));
    for call in [SYS_clone, SYS_unshare] {
        filter.when(call, 0, Test::AnyBit(bits(NEW_NAMESPACES)), refuse);
    }
    // These type into the submitter's terminal.
    for request in [TIOCSTI, TIOCLINUX] {
        filter.when(SYS_ioctl, 1, Test::Is(bits(request)), refuse);
    }
    if !may_repin {
        // OpenMP runtimes abort if binding fails, so it succeeds and changes nothing.
        filter.always(&[SYS_sched_setaffinity], Answer::Fail(0));
    }
    let no_such_family = Answer::Fail(EAFNOSUPPORT);
    // vsock reaches the hypervisor from any network namespace.
    filter.when(SYS_socket, 0, Test::Is(bits(AF_VSOCK)), no_such_family);
    if profile == Profile::Strict {
        for family in [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] {
            filter.when(SYS_socket, 0, Test::Is(bits(family)), Answer::Allow);
        }
        // The kernel loads a family's module before it finds that the family has no pairs.
        filter.when(SYS_socketpair, 0, Test::Is(bits(AF_UNIX)), Answer::Allow);
        filter.always(&[SYS_socket, SYS_socketpair], no_such_family);
        filter.always(&[SYS_perf_event_open], refuse);
        // It takes disk space without writing; the C library falls back on writes, which count.
        filter.always(&[SYS_fallocate], Answer::Fail(EOPNOTSUPP));
        // A set-id file left in the working folder would lend the submitter's rights to anyone.
        filter.always(&[SYS_openat2], Answer::Fail(ENOSYS));
        for &(call, mode) in SETS_A_MODE {
            filter.when(call, mode, Test::AnyBit(S_ISUID | S_ISGID), refuse);
        }
    }
    filter.otherwise(Answer::Allow)
}

fn bits(constant: impl TryInto<u32>) -> u32 {
    constant.try_into().ok().expect("the constants that filters test are 32-bit and positive")
}
