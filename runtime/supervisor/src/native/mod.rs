//! Native tasks: a binary or a script, in a sandbox of its own.

mod disk;
mod relay;
mod watch;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Access, Channel, Exec, Payload, Resources, Sandbox, View};
use wasq_task::{Environment, Outcome};

use crate::setting::{COMMAND_NAMES, COMMANDS, Setting};
use crate::step::{self, Steps};
use crate::wasm::CodeCache;
use crate::{Control, Streams, TaskError};
use disk::DiskGauge;
use relay::Output;
use watch::Watch;

/// Where a job's captured script is kept inside its sandbox.
const SCRIPTS: &str = "/dev/wasq/script";
/// What runs a script that has no `#!` line, as it would from most users' shells.
const BASH: &str = "/bin/bash";

pub(crate) fn run(
    setting: &Setting,
    cache: &mut CodeCache,
    script: Option<&[u8]>,
    env: &Environment,
    streams: Streams,
    control: &mut dyn Control,
) -> Result<Outcome, TaskError> {
    let job = &setting.job;
    let listener = Channel::listener()?;
    let mut view = View::new(job.launch.profile);
    view.add_system(job.limits.memory_bytes);
    setting.add_folders(&mut view);
    // If it has been removed under a running instance, only steps have to fail.
    if setting.host.executable.is_file() {
        view.provide(&Path::new(COMMANDS).join("wasq"), &setting.host.executable);
    }
    for name in COMMAND_NAMES {
        view.link(&Path::new(COMMANDS).join(name), Path::new("wasq"));
    }
    view.socket(Path::new(step::SOCKET), listener.as_fd());
    let mut path = add_program(setting, script, &mut view)?;
    let mut command = job.launch.command.clone();
    if script.is_some_and(|text| !text.starts_with(b"#!")) {
        let shell = if Path::new(BASH).exists() { BASH } else { "/bin/sh" };
        command.splice(
            ..command.len().min(1),
            [shell.into(), std::mem::replace(&mut path, shell.into()).into()],
        );
    }

    let disk = DiskGauge::new(setting);
    // Made by the account, so that the job can open them again as `/dev/stdout` and the like.
    let pipes =
        || Ok::<_, io::Error>((io::pipe()?.0, Output::new(streams, job.limits.disk_bytes)?));
    let (empty, (output, [stdout, stderr])) = setting.identity.act(pipes)??;
    let resources = Resources {
        cpus: &job.cpus,
        memory_bytes: job.limits.memory_bytes,
        processes: job.limits.processes,
        file_bytes: job.limits.disk_bytes,
    };
    let exec = Exec {
        path: &path,
        command: &command,
        env: &setting.environment(env),
        work_dir: setting.work_dir(),
        stdio: [streams.stdin.unwrap_or(empty.as_fd()), stdout.as_fd(), stderr.as_fd()],
    };
    let sandbox = Sandbox::start(setting.plan(&view, resources), &Payload::Exec(exec))?;
    drop((stdout, stderr));
    Watch::new(job.limits, output, Steps::new(setting, cache, listener), disk).run(sandbox, control)
}

/// Puts the program in view, and returns the path to execute.
///
/// A captured script lies on top of its original where that still exists, so that `$0` leads to the
/// files beside it.
fn add_program<'a>(
    setting: &Setting,
    script: Option<&'a [u8]>,
    view: &mut View<'a>,
) -> Result<PathBuf, TaskError> {
    let original = setting.job.launch.path.as_path();
    let Some(text) = script else {
        if view.access_to(original).is_none() {
            view.show(original, Access::ReadOnly);
        }
        return Ok(original.to_owned());
    };
    let copy = Path::new(SCRIPTS).join(original.file_name().unwrap_or("script".as_ref()));
    view.script(&copy, text);
    let is_there =
        || original.is_file() && original.canonicalize().is_ok_and(|real| real == original);
    if !setting.identity.act(is_there)? {
        return Ok(copy);
    }
    view.alias(original, &copy);
    Ok(original.to_owned())
}
