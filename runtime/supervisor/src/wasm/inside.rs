//! The wasm runner's own side of the wall: loads the code, then runs one task for each order.

use std::io;
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};
use wasq_sandbox::Channel;
use wasq_task::Environment;
use wasq_wasm::{Engine, Folder, Invocation, TrustedCode};

use crate::Ending;
use crate::setting::Setting;

/// The first message. The compiled code is attached.
#[derive(Serialize, Deserialize)]
pub(super) struct Load;

/// One task. Those of stdin, stdout and stderr that it has are attached, in that order.
#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub env: Environment,
    pub has_stream: [bool; 3],
}

/// The answer to an assignment.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Ended(Ending),
    /// The code is damaged. Nothing ran, and the runner is of no further use.
    Unloadable(String),
}

/// The folders that a guest is given.
pub(super) struct Folders {
    pub work_dir: Folder,
    pub others: Vec<Folder>,
}

pub(super) fn serve(
    channel: &Channel,
    setting: &Setting,
    engine: &Engine,
    folders: &Folders,
) -> io::Result<()> {
    let code = channel.receive::<Load>()?.and_then(|(_, mut attached)| attached.pop());
    let code = TrustedCode::from_cache(code.ok_or(io::ErrorKind::UnexpectedEof)?.into());
    let program = engine.load(code);
    while let Some((assignment, streams)) = channel.receive::<Assignment>()? {
        let answer = match &program {
            Ok(program) => {
                Answer::Ended(program.run(invocation(setting, folders, assignment, streams)).into())
            }
            Err(error) => Answer::Unloadable(error.to_string()),
        };
        channel.send(&answer, &[])?;
    }
    Ok(())
}

fn invocation(
    setting: &Setting,
    folders: &Folders,
    assignment: Assignment,
    streams: Vec<OwnedFd>,
) -> Invocation {
    let mut streams = streams.into_iter();
    let [stdin, stdout, stderr] =
        assignment.has_stream.map(|is_there| is_there.then(|| streams.next()).flatten());
    Invocation {
        command: setting.job.launch.command.clone(),
        env: setting.environment(&assignment.env),
        stdin,
        stdout,
        stderr,
        work_dir: folders.work_dir.clone(),
        folders: folders.others.clone(),
        limits: setting.job.limits,
        ranks: setting.job.launch.ranks.count,
        places: Vec::new(),
        cpus: setting.cpu_count(),
        synchronous_sends: setting.job.launch.ranks.synchronous_sends,
    }
}
