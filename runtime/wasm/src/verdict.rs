//! Says why a guest ended, from the error that wasmtime returned.

use rustix::io::Errno;
use wasmtime::{ThrownException, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use wasq_task::units::{Size, Time};
use wasq_task::{Limits, Outcome, Verdict};

use crate::STACK_BYTES;
use crate::memory::Refusal;
use crate::wasi::Stop;

pub(crate) const CALL_STACK_OVERFLOW: &str = "stack overflow: its calls nest deeper than";
pub(crate) const OUTPUT_LOST: &str = "its output could not be written";

/// A stack in linear memory grows down past address 0 and wraps to just under 4 GiB.
const WRAPPED_STACK: std::ops::Range<u64> = (1 << 32) - (256 << 20)..(1 << 32) + (256 << 20);

/// What the store was doing when it ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Starting,
    Running,
}

pub(crate) fn out_of_fuel(limit: u64) -> Outcome {
    Outcome::new(Verdict::OutOfFuel, format_args!("ran past its limit of {limit} instructions"))
}

pub(crate) fn timeout(limits: &Limits) -> Outcome {
    Outcome::new(Verdict::Timeout, format_args!("ran past its limit of {}", Time(limits.walltime)))
}

/// The ending of any task whose stdout or stderr has refused what it printed.
pub fn output_lost(errno: Errno) -> Outcome {
    let verdict = match errno {
        Errno::NOSPC | Errno::DQUOT | Errno::FBIG => Verdict::OutOfDisk,
        _ => Verdict::Failed,
    };
    Outcome::new(verdict, format_args!("{OUTPUT_LOST}: {errno}"))
}

/// What a fault in a guarded memory really was.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Explanation {
    #[error("used a NULL pointer: it read or wrote address {address:#x}")]
    Null { address: u64 },
    #[error(
        "stack overflow: its local variables do not fit; look for endless recursion, or make a \
         large array static or allocate it"
    )]
    StackOverflow,
}

/// The verdict of one thread, or `None` if it was only stopped because of another or by MPI.
pub(crate) fn judge(
    result: &wasmtime::Result<()>,
    phase: Phase,
    limits: &Limits,
    refusal: Option<Refusal>,
) -> Option<Outcome> {
    let Err(error) = result else { return Some(Outcome::exited(0)) };
    let is_blameless =
        matches!(error.downcast_ref(), Some(Stop::Halted)) || error.is::<wasq_mpi::Stopped>();
    (!is_blameless).then(|| judge_error(error, phase, limits, refusal))
}

fn judge_error(
    error: &wasmtime::Error,
    phase: Phase,
    limits: &Limits,
    refusal: Option<Refusal>,
) -> Outcome {
    if let (Some(Trap::OutOfFuel), Some(limit)) = (error.downcast_ref(), limits.fuel) {
        return out_of_fuel(limit);
    }
    let outcome = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(&I32Exit(0)), _) => return Outcome::exited(0),
        (Some(&I32Exit(code)), _) => Outcome::exited(code),
        (_, Some(Stop::Timeout)) => return timeout(limits),
        (_, Some(Stop::OutOfDisk { limit })) => {
            let message = format_args!("wrote more than its limit of {}", Size(*limit));
            return Outcome::new(Verdict::OutOfDisk, message);
        }
        (_, Some(stop @ Stop::OutputClosed)) => return Outcome::new(Verdict::Failed, stop),
        (_, Some(Stop::OutputLost(errno))) => return output_lost(*errno),
        (_, Some(stop @ Stop::Deadlock)) => Outcome::new(Verdict::Deadlock, stop),
        _ if phase == Phase::Running || error.is::<Trap>() || error.is::<WasmBacktrace>() => {
            Outcome::new(Verdict::Trapped, trap_message(error))
        }
        _ => Outcome::new(Verdict::Error, format_args!("could not be started: {error:#}")),
    };
    after(refusal, outcome, limits)
}

/// A bad ending after memory was refused is put down to that.
fn after(refusal: Option<Refusal>, outcome: Outcome, limits: &Limits) -> Outcome {
    let Some(refusal) = refusal else { return outcome };
    Outcome { exit_code: outcome.exit_code, ..starved(refusal, limits) }
}

pub(crate) fn starved(refusal: Refusal, limits: &Limits) -> Outcome {
    let message = match refusal {
        Refusal::Limit => {
            format!("needed more than its limit of {} of memory", Size(limits.memory_bytes))
        }
        Refusal::Maximum { bytes } => {
            format!("needed more than the {} that its wasm memory can hold", Size(bytes))
        }
    };
    Outcome::new(Verdict::OutOfMemory, message)
}

fn trap_message(error: &wasmtime::Error) -> String {
    if let Some(explanation) = error.downcast_ref::<Explanation>() {
        return explanation.to_string();
    }
    let called = |part: &str| {
        let frames = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
        frames.iter().filter_map(|frame| frame.func_name()).any(|name| name.contains(part))
    };
    match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => {
            format!("{CALL_STACK_OVERFLOW} {}", Size(STACK_BYTES as u64))
        }
        Some(Trap::MemoryOutOfBounds) => match fault_address(error) {
            Some(address) if WRAPPED_STACK.contains(&address) => format!(
                "stack overflow, or a bad pointer: out of bounds memory access at {address:#x}"
            ),
            Some(address) => format!("out of bounds memory access at {address:#x}"),
            None => "out of bounds memory access".into(),
        },
        Some(Trap::UnreachableCodeReached) if called("rust_panic") => "panicked".into(),
        Some(Trap::UnreachableCodeReached) if called("abort") => "aborted".into(),
        Some(Trap::IndirectCallToNull) => "called a function through a NULL pointer".into(),
        Some(trap) => trap.to_string().trim_start_matches("wasm trap: ").into(),
        None if error.is::<ThrownException>() => "threw an exception that nothing caught".into(),
        None => error.root_cause().to_string(),
    }
}

/// wasmtime keeps the type of this cause private, so its text is all there is.
pub(crate) fn fault_address(error: &wasmtime::Error) -> Option<u64> {
    error.chain().find_map(|cause| {
        let text = cause.to_string();
        let (address, _) = text.strip_prefix("memory fault at wasm address 0x")?.split_once(' ')?;
        u64::from_str_radix(address, 16).ok()
    })
}
