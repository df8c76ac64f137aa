//! Starts further processes in a running sandbox, confined as its first was.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::process::{DumpableBehavior, Pid, Resource, Rlimit};
use wasq_task::codec;

use crate::error::During;
use crate::line::News;
use crate::sys::{self, Alone};
use crate::{Channel, Exec, Payload, Plan, Process, SandboxError, Stdio, Terminal, confine};

/// Each costs the init a descriptor.
const MAX_SPAWNED: u32 = 4096;
const MAX_HOST_NAME_BYTES: usize = 64;

pub(crate) struct Nursery<'a> {
    alone: &'a Alone,
    plan: Plan<'a>,
    has_cpuset: bool,
    /// The limit on open files that the init had before it raised its own.
    open_files: Option<Rlimit>,
}

impl<'a> Nursery<'a> {
    pub(crate) fn new(alone: &'a Alone, plan: Plan<'a>, has_cpuset: bool) -> Self {
        Self { alone, plan, has_cpuset, open_files: None }
    }

    pub(super) fn has_namespaces(&self) -> bool {
        self.plan.namespaces
    }

    /// Starts `process` beside `running` others, and says on `line` how that went.
    pub(super) fn start(
        &mut self,
        process: &Process,
        streams: &[OwnedFd],
        line: &Channel,
        running: usize,
    ) -> Option<Pid> {
        let most = self.plan.resources.processes.min(MAX_SPAWNED);
        let started = if running < most as usize {
            self.fork(process, streams, line)
        } else {
            Err(io::Error::other(format!(
                "the job has {most} of them running, and no room for more"
            )))
        };
        let refuse = |error| drop(line.send(&News::Refused(error), &[]));
        started.during("start a process").map_err(refuse).ok()
    }

    fn fork(&mut self, process: &Process, streams: &[OwnedFd], line: &Channel) -> io::Result<Pid> {
        // A native program never runs without them.
        if !self.plan.namespaces || !self.plan.view.has_system() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let open_files = *self.open_files.get_or_insert_with(allow_many_files);
        let terminal = process.terminal.map(Terminal::open).transpose()?;
        let streams = match (&terminal, streams) {
            (Some(terminal), _) => [terminal.slave.as_fd(); 3],
            (None, [stdin, stdout, stderr]) => [stdin, stdout, stderr].map(AsFd::as_fd),
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        };
        let (status, failure) = io::pipe()?;
        let pid = sys::fork(self.alone, || {
            self.turn_into(process, streams, open_files, &failure).unwrap_or_else(|error| {
                let _ = codec::write_frame(&failure, &error);
                confine::NOT_STARTED
            })
        })?;
        let master = terminal.as_ref().map(|terminal| terminal.master.as_fd());
        let attached: Vec<_> = master.into_iter().chain([status.as_fd()]).collect();
        let news = News::Started { has_terminal: master.is_some(), has_status: true };
        // A caller that has gone shows as a hang-up.
        let _ = line.send(&news, &attached);
        Ok(pid)
    }

    /// In the new process. Returns only if the program cannot be executed.
    fn turn_into(
        &self,
        process: &Process,
        streams: [BorrowedFd; 3],
        open_files: Rlimit,
        failure: &PipeWriter,
    ) -> Result<i32, SandboxError> {
        // The job is running, and could otherwise trace this process before it has its filter.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
            .during("keep tracers out")?;
        confine::take_stdio(streams).during("set up stdin, stdout and stderr")?;
        sys::close_all_except(&[failure.as_fd()]).during("close descriptors")?;
        rustix::process::setrlimit(Resource::Nofile, open_files).during("set resource limits")?;
        if let Some(inherited) = process.inherited {
            inherited.apply().during("set the stack's limit")?;
        }
        if let Some(name) = &process.host_name {
            sys::unshare_host_name()
                .and_then(|()| set_host_name(name))
                .during("set the host name")?;
        }
        let exec = Exec {
            path: process.command.first().ok_or("it is empty").during("run the command")?.as_path(),
            command: &process.command,
            env: &process.env,
            work_dir: process.work_dir.as_path(),
            stdio: process.terminal.map_or(Stdio::Lent(streams), Stdio::Terminal),
        };
        confine::run(self.plan, &Payload::Exec(exec), self.has_cpuset)
    }
}

/// Returns the limit as it was.
fn allow_many_files() -> Rlimit {
    let before = rustix::process::getrlimit(Resource::Nofile);
    // Without it, fewer processes can be started.
    let _ =
        rustix::process::setrlimit(Resource::Nofile, Rlimit { current: before.maximum, ..before });
    before
}

/// Names the machine, for this process's UTS namespace.
pub(crate) fn set_host_name(name: &str) -> io::Result<()> {
    Ok(rustix::system::sethostname(&name.as_bytes()[..name.len().min(MAX_HOST_NAME_BYTES)])?)
}
