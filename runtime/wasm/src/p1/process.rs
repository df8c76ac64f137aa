//! Arguments, variables, clocks and random bytes.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::io::Errno;
use wasmtime_wasi::p1::types::Clockid;

use super::{Call, decode, size};
use crate::wasi::{Clock, Host, Result};

const RANDOM_CHUNK_BYTES: usize = 4096;

pub(super) fn args_sizes_get(call: &mut Call<'_>, count: u32, bytes: u32) -> Result<()> {
    put_sizes(call, &arguments(call.host), count, bytes)
}

pub(super) fn args_get(call: &mut Call<'_>, pointers: u32, buffer: u32) -> Result<()> {
    put_strings(call, &arguments(call.host), pointers, buffer)
}

pub(super) fn environ_sizes_get(call: &mut Call<'_>, count: u32, bytes: u32) -> Result<()> {
    put_sizes(call, &variables(call.host), count, bytes)
}

pub(super) fn environ_get(call: &mut Call<'_>, pointers: u32, buffer: u32) -> Result<()> {
    put_strings(call, &variables(call.host), pointers, buffer)
}

fn arguments(host: &Host) -> Vec<Vec<u8>> {
    host.command.iter().map(|argument| [argument.as_bytes(), b"\0"].concat()).collect()
}

fn variables(host: &Host) -> Vec<Vec<u8>> {
    let pairs = host.env.iter();
    pairs.map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat()).collect()
}

fn put_sizes(call: &mut Call<'_>, strings: &[Vec<u8>], count: u32, bytes: u32) -> Result<()> {
    call.put(count, size(strings.len())?)?;
    call.put(bytes, size(strings.iter().map(Vec::len).sum())?)
}

fn put_strings(
    call: &mut Call<'_>,
    strings: &[Vec<u8>],
    mut pointers: u32,
    mut buffer: u32,
) -> Result<()> {
    for string in strings {
        pointers = call.put_bytes(pointers, &buffer.to_le_bytes())?;
        buffer = call.put_bytes(buffer, string)?;
    }
    Ok(())
}

pub(super) fn clock_res_get(call: &mut Call<'_>, id: i32, out: u32) -> Result<()> {
    decode::<Clockid>(id)?;
    call.put(out, Clock::nanos(Clock::RESOLUTION))
}

pub(super) fn clock_time_get(call: &mut Call<'_>, id: i32, _lag: u64, out: u32) -> Result<()> {
    call.put(out, Clock::nanos(now(&call.host.clock, decode(id)?)))
}

pub(super) fn now(clock: &Clock, id: Clockid) -> Duration {
    match id {
        Clockid::Realtime => clock.calendar(),
        Clockid::Monotonic => clock.elapsed(),
        Clockid::ProcessCputimeId => clock.rank_cpu(),
        Clockid::ThreadCputimeId => clock.thread_cpu(),
    }
}

pub(super) fn random_get(call: &mut Call<'_>, mut buffer: u32, length: u32) -> Result<()> {
    let mut chunk = [0; RANDOM_CHUNK_BYTES];
    let mut left = length as usize;
    while left > 0 {
        call.host.clock.left()?;
        let chunk = &mut chunk[..left.min(RANDOM_CHUNK_BYTES)];
        call.host.fill_random(chunk)?;
        buffer = call.put_bytes(buffer, chunk)?;
        left -= chunk.len();
    }
    Ok(())
}

pub(super) fn sched_yield(_: &mut Call<'_>) -> Result<()> {
    std::thread::yield_now();
    Ok(())
}

/// WASI has no signals.
pub(super) fn proc_raise(_: &mut Call<'_>, _signal: u32) -> Result<()> {
    Err(Errno::NOTSUP.into())
}
