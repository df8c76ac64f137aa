//! Checks a module in a process of its own. A few bytes can keep a validator busy for hours, and a
//! few megabytes can make it take all memory, which must not happen to a controller or a teacher.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use wasq_task::units::{Size, Time};

use super::daemon::THIS_BINARY;
use crate::failure::Exit;

const PROCESSOR_TIME: Duration = Duration::from_secs(10);
/// Beside the module itself.
const MEMORY_BYTES: u64 = 512 << 20;
const UNFIT: u8 = 1;

/// Says why `module` cannot run, in words that can follow its name.
///
/// Whatever else goes wrong is not held against it, since the compiler checks it again.
pub fn check_module(module: &[u8]) -> Result<(), String> {
    let mut command = Command::new(THIS_BINARY);
    command.arg("check-module").env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut checker) = command.spawn() else { return Ok(()) };
    let sent = checker.stdin.take().map(|mut pipe| pipe.write_all(module));
    let (Ok(ended), Some(Ok(()))) = (checker.wait_with_output(), sent) else { return Ok(()) };
    match ended.status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::XCPU) => Err(format!("checking it took more than {}", Time(PROCESSOR_TIME))),
        // What Rust does when it is denied memory.
        Some(Signal::ABORT) => {
            Err(format!("checking it needs more than {} of memory", Size(MEMORY_BYTES)))
        }
        _ if ended.status.code() == Some(UNFIT.into()) => {
            Err(String::from_utf8_lossy(&ended.stdout).into_owned())
        }
        _ => Ok(()),
    }
}

/// That process. The module comes on stdin, and what is wrong with it goes to stdout.
pub fn run() -> Exit {
    let mut module = Vec::new();
    io::stdin().read_to_end(&mut module)?;
    let (seconds, bytes) = (PROCESSOR_TIME.as_secs(), MEMORY_BYTES + module.capacity() as u64);
    // The hard limit kills it if the signal of the soft one is blocked.
    lower(Resource::Cpu, seconds, seconds + 1)?;
    lower(Resource::Data, bytes, bytes)?;
    lower(Resource::Core, 0, 0)?;
    let Err(problem) = wasq_wasm::check(&module) else { return Ok(0) };
    write!(io::stdout(), "{problem}").and_then(|()| io::stdout().flush())?;
    Ok(UNFIT)
}

fn lower(resource: Resource, soft: u64, hard: u64) -> io::Result<()> {
    let hard = hard.min(getrlimit(resource).maximum.unwrap_or(u64::MAX));
    Ok(setrlimit(resource, Rlimit { current: Some(soft.min(hard)), maximum: Some(hard) })?)
}
