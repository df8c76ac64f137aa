//! A library for `LD_PRELOAD`. It adds to the wall clock the seconds that stand in the file that
//! `CLOCK_OFFSET_FILE` names, and leaves the other clocks alone, as setting the time does.

#![crate_type = "cdylib"]

use std::ffi::{c_int, c_long};

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

const CLOCK_GETTIME: c_long = if cfg!(target_arch = "x86_64") { 228 } else { 113 };
const CLOCK_REALTIME: c_int = 0;

fn offset() -> Option<i64> {
    std::fs::read_to_string(std::env::var_os("CLOCK_OFFSET_FILE")?).ok()?.trim().parse().ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: c_int, seconds_and_nanos: *mut i64) -> c_int {
    // SAFETY: the caller gives a `timespec`, which starts with its seconds.
    unsafe {
        let result = syscall(CLOCK_GETTIME, c_long::from(clock), seconds_and_nanos);
        if result == 0 && clock == CLOCK_REALTIME {
            *seconds_and_nanos += offset().unwrap_or(0);
        }
        result as c_int
    }
}
