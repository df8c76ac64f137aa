//! A library for `LD_PRELOAD`. It says that the kernel has the Landlock version in `LANDLOCK_VERSION`,
//! or none for 0. The real kernel then treats the rules that are made as that older one would.

#![crate_type = "cdylib"]

use std::ffi::{c_char, c_int, c_long};
use std::sync::OnceLock;

type Syscall = unsafe extern "C" fn(c_long, ...) -> c_long;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> Syscall;
    fn __errno_location() -> *mut c_int;
}

const RTLD_NEXT: isize = -1;
const CREATE_RULESET: c_long = 444;
const ASK_VERSION: u32 = 1;
const ENOSYS: c_int = 38;

static SETTINGS: OnceLock<(Syscall, c_long)> = OnceLock::new();

/// A sandbox erases its environment, so that is read when the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = load;

extern "C" fn load() {
    let version = std::env::var("LANDLOCK_VERSION").expect("a version").parse().expect("a number");
    // SAFETY: the C library has a function of this name and type.
    SETTINGS.get_or_init(|| (unsafe { dlsym(RTLD_NEXT, c"syscall".as_ptr()) }, version));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    let &(real, version) = SETTINGS.get().expect("the library is loaded");
    // SAFETY: the call is the caller's own, and `errno` is this thread's.
    unsafe {
        match number {
            CREATE_RULESET if version == 0 => {
                *__errno_location() = ENOSYS;
                -1
            }
            CREATE_RULESET if c as u32 == ASK_VERSION => real(number, a, b, c).min(version),
            _ => real(number, a, b, c, d, e, f),
        }
    }
}
