//! A native guest for tests: makes one system call by name, and prints `ok` or its errno.

use std::ffi::{c_char, c_int, c_long, c_ulong};
use std::io::Error;
use std::ptr::null_mut;

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    fn socketpair(family: c_int, kind: c_int, protocol: c_int, ends: *mut c_int) -> c_int;
    fn unshare(flags: c_int) -> c_int;
    fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
    fn chmod(path: *const c_char, mode: u32) -> c_int;
    fn shmget(key: c_int, size: usize, flags: c_int) -> c_int;
    fn connect(socket: c_int, address: *const u8, length: u32) -> c_int;
    fn read(fd: c_int, buffer: *mut u8, length: usize) -> isize;
    fn timer_create(clock: c_int, event: *const c_int, timer: *mut usize) -> c_int;
    fn timer_settime(timer: usize, flags: c_int, new: *const c_long, old: *mut c_long) -> c_int;
}

const KEYCTL: c_long = if cfg!(target_arch = "x86_64") { 250 } else { 219 };
const IO_URING_SETUP: c_long = 425;
const QUOTACTL_FD: c_long = 443;

fn main() {
    let name = std::env::args().nth(1).expect("a name");
    let mut parameters = [0u64; 15];
    // SAFETY: each call gets integers, a C string, or a buffer as large as the kernel's structure.
    let result: c_long = unsafe {
        match name.as_str() {
            // The id of this process's own keyring, made if need be.
            "keyring" => syscall(KEYCTL, 0, -2, 1),
            "io_uring" => syscall(IO_URING_SETUP, 1, parameters.as_mut_ptr()),
            // The kernel itself would say EBADF, and EOPNOTSUPP.
            "quota" => syscall(QUOTACTL_FD, -1, 0, 0, 0),
            "inet-pair" => socketpair(2, 1, 0, parameters.as_mut_ptr().cast()).into(),
            "vsock" => socket(40, 1, 0).into(),
            "user-namespace" => unshare(0x1000_0000).into(),
            // On stdin, which the test makes no terminal: the kernel itself would say ENOTTY.
            "tiocsti" => ioctl(0, 0x5412, c"x".as_ptr()).into(),
            "set-uid" => chmod(c"file".as_ptr(), 0o4755).into(),
            "make-segment" => shmget(0x7761_7371, 4096, 0o1600).into(),
            "find-segment" => shmget(0x7761_7371, 0, 0).into(),
            // Prints what is first said on the packet socket at the path that follows.
            "knock" => {
                let path = std::env::args().nth(2).expect("a path");
                let address = [&1u16.to_ne_bytes(), path.as_bytes()].concat();
                let (door, mut said) = (socket(1, 5, 0), [0; 256]);
                let connected = connect(door, address.as_ptr(), address.len() as u32);
                if connected == 0 {
                    let length = read(door, said.as_mut_ptr(), said.len());
                    println!("{}", said[..length.max(0) as usize].escape_ascii());
                }
                connected.into()
            }
            // Spins, and keeps timers set that send it SIGCONT: a quick one, and one in reserve.
            "stay-awake" => {
                let (mut event, mut timers) = ([0; 16], [0; 2]);
                event[2] = 18;
                for timer in &mut timers {
                    timer_create(1, event.as_ptr(), timer);
                }
                let set = || {
                    timer_settime(timers[0], 0, [0, 0, 0, 5_000_000].as_ptr(), null_mut());
                    timer_settime(timers[1], 0, [0, 0, 5, 0].as_ptr(), null_mut());
                };
                set();
                std::fs::write("started", "").expect("a file");
                loop {
                    set();
                }
            }
            _ => panic!("no such call: {name}"),
        }
    };
    match Error::last_os_error().raw_os_error() {
        Some(errno) if result < 0 => println!("{errno}"),
        _ => println!("ok"),
    }
}
