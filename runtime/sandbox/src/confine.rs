//! The payload's process: takes on its limits, gives up its privileges, and runs.

use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::SigSet;
use rustix::fs::{CWD, FileType, Mode, OFlags, SeekFrom};
use rustix::mount::{MountAttrFlags, OpenTreeFlags};
use rustix::process::{Resource, Rlimit};
use rustix::thread::CpuSet;

use crate::error::During;
use crate::{Exec, Payload, Plan, SandboxError, Stdio, landlock, seccomp, sys, terminal};

pub(crate) const NOT_STARTED: i32 = 125;

/// Returns only for our own code, with its exit code.
pub(crate) fn run(plan: Plan, payload: &Payload, has_cpuset: bool) -> Result<i32, SandboxError> {
    SigSet::empty().thread_set_mask().during("unblock signals")?;
    pin(plan.resources.cpus).during("pin the job to its cores")?;
    set_limits(plan).during("set resource limits")?;
    match payload {
        Payload::Exec(exec) => {
            match exec.stdio {
                Stdio::Guarded(_) => Ok(()),
                Stdio::Lent(_) => terminal::lead_session(None),
                Stdio::Terminal(_) => terminal::lead_session(Some(rustix::stdio::stdin())),
            }
            .during("start a session")?;
            plan.identity.take_for_good()?;
            match execute(plan, exec, has_cpuset)? {}
        }
        Payload::Idle => Ok(0),
        Payload::Call { function, channel, terminal } => {
            if terminal.is_some() {
                terminal::lead_session(*terminal).during("start a session")?;
            }
            plan.identity.take_for_good()?;
            forget_stdio().during("close stdin, stdout and stderr")?;
            landlock::restrict(plan)?;
            seccomp::for_own_code().install()?;
            sys::close_all_except(&[channel.as_fd()]).during("close descriptors")?;
            Ok(function(channel))
        }
    }
}

/// The init has taken on the Landlock rules already.
fn execute(plan: Plan, exec: &Exec, has_cpuset: bool) -> Result<Infallible, SandboxError> {
    std::env::set_current_dir(exec.work_dir).map_err(|cause| SandboxError::Path {
        path: exec.work_dir.into(),
        cause: cause.to_string(),
    })?;
    let may_repin = has_cpuset || plan.resources.cpus.is_empty();
    seccomp::for_native(plan.view.profile(), may_repin).install()?;
    let mut command = Command::new(exec.path);
    if let Some((name, arguments)) = exec.command.split_first() {
        command.arg0(&**name).args(arguments.iter().map(|argument| &**argument));
    }
    command.env_clear().envs(exec.env.iter().map(|(name, value)| (&**name, &**value)));
    let error = command.exec();
    let is_missing = error.kind() == io::ErrorKind::NotFound;
    let cause = if is_missing && exec.path.exists() && exec.path.parent() != Some("".as_ref()) {
        "its interpreter or loader is not in the sandbox".to_owned()
    } else {
        error.to_string()
    };
    Err(SandboxError::Exec { path: exec.path.into(), cause, is_missing })
}

fn pin(cpus: &[usize]) -> rustix::io::Result<()> {
    if cpus.is_empty() {
        return Ok(());
    }
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    rustix::thread::sched_setaffinity(None, &set)
}

fn set_limits(plan: Plan) -> rustix::io::Result<()> {
    let lower = |resource, most: u64| {
        let most = Some(most.min(rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    if let Some(bytes) = plan.resources.file_bytes {
        lower(Resource::Fsize, bytes)?;
    }
    // Only a user namespace counts this job's processes apart from the account's others.
    if plan.cgroups.is_none() && plan.namespaces && plan.identity.is_own() {
        lower(Resource::Nproc, u64::from(plan.resources.processes) + 1)?;
    }
    if plan.is_strict() {
        lower(Resource::Core, 0)?;
        // The kernel no longer uses this limit. As one that can never be raised again and that
        // anyone can read, it is the mark by which a controller knows a caller in a strict job.
        lower(Resource::Locks, 0)?;
    }
    Ok(())
}

/// Makes `stdio` this process's descriptors 0, 1 and 2.
pub(crate) fn take_stdio([stdin, stdout, stderr]: [BorrowedFd; 3]) -> io::Result<()> {
    rustix::stdio::dup2_stdin(stdin)?;
    rustix::stdio::dup2_stdout(stdout)?;
    Ok(rustix::stdio::dup2_stderr(stderr)?)
}

/// As [`take_stdio`], with a stdin that can only be read. The host's files must still be in view.
pub(crate) fn take_guarded_stdio([stdin, stdout, stderr]: [BorrowedFd; 3]) -> io::Result<()> {
    take_stdio([reopen_read_only(stdin).as_ref().map_or(stdin, AsFd::as_fd), stdout, stderr])
}

/// A descriptor lets its holder change the file's mode and reopen it for writing, unless it came
/// through a read-only mount. Pipes and files with no name are left as they are.
fn reopen_read_only(file: BorrowedFd) -> Option<OwnedFd> {
    let link = |fd: BorrowedFd| format!("/proc/self/fd/{}", fd.as_raw_fd());
    let status = rustix::fs::fstat(file).ok()?;
    let kind = FileType::from_raw_mode(status.st_mode);
    if !matches!(kind, FileType::RegularFile | FileType::CharacterDevice) {
        return None;
    }
    let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let mount = rustix::mount::open_tree(CWD, std::fs::read_link(link(file)).ok()?, copy).ok()?;
    let found = rustix::fs::fstat(&mount).ok()?;
    if (found.st_dev, found.st_ino) != (status.st_dev, status.st_ino) {
        return None;
    }
    sys::restrict_mount(mount.as_fd(), MountAttrFlags::MOUNT_ATTR_RDONLY, false).ok()?;
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
    let reopened = rustix::fs::open(link(mount.as_fd()), flags, Mode::empty()).ok()?;
    if kind == FileType::RegularFile {
        rustix::fs::seek(&reopened, SeekFrom::Start(rustix::fs::tell(file).ok()?)).ok()?;
    }
    Some(reopened)
}

/// Points descriptors 0 to 2 at a dead pipe, so that their numbers are not reused by a real file.
pub(crate) fn forget_stdio() -> io::Result<()> {
    let (dead, _) = io::pipe()?;
    take_stdio([dead.as_fd(); 3])
}
