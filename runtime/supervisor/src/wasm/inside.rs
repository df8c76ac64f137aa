//! The wasm runner's own side of the wall: loads the code, then runs one task for each order.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_sandbox::Channel;
use wasq_task::{Environment, Limits, OsText, Wire, WireKeys, codec};
use wasq_wasm::{Engine, Exact, Folder, Invocation, Place, Recording, Spread, TrustedCode};

use super::repeat::Recorded;
use super::trace::PIECE_BYTES;
use crate::Ending;
use crate::caching::MAX_KEPT_BYTES;
use crate::crew::Layout;
use crate::setting::Setting;

/// The first message. The compiled code is attached.
#[derive(Serialize, Deserialize)]
pub(super) struct Load;

/// One task. Those of stdin, stdout and stderr that it has are attached, in that order, and then its
/// spool and what was read ahead of stdin, if it is recorded. Each of its wires follows in a message
/// of its own, which holds the keys.
#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub env: Environment,
    pub arguments: Vec<OsText>,
    pub walltime: Duration,
    /// How many ranks go on each node in turn, if there are several of both.
    pub slots: Vec<(String, u32)>,
    /// Set if its ranks are on several machines.
    pub layout: Option<Layout>,
    pub has_stream: [bool; 3],
    /// The guest's folders that are thrown away.
    pub private: Vec<OsText>,
}

/// The answer to an assignment.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// With what counted against the disk limit.
    Ended(Ending, u64, Option<Recorded>),
    /// A piece of its timeline, ahead of its ending.
    Traced(serde_bytes::ByteBuf),
    /// The walltime seems up. The supervisor says how much has been added to it, as a `Duration`.
    AnyOvertime,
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
    let shared = Arc::new(channel.try_clone()?);
    while let Some((mut assignment, streams)) = channel.receive::<Assignment>()? {
        let spread = assignment.layout.take().map(|it| receive_wires(channel, setting, it));
        let spread = spread.transpose()?;
        let answer = match &program {
            Ok(program) => {
                let invocation = invocation(setting, folders, assignment, streams, spread);
                let supervisor = Arc::clone(&shared);
                let overtime = move || ask_for_overtime(&supervisor).unwrap_or_default();
                let mut ending = program.run_extendable(invocation, overtime);
                let place = ending.record.take().map(|place| place.map_err(|why| why.to_string()));
                let timeline = ending.timeline.take().map(|timeline| codec::encode(&timeline));
                for piece in timeline.unwrap_or_default().chunks(PIECE_BYTES) {
                    channel.send(&Answer::Traced(piece.to_vec().into()), &[])?;
                }
                let disk_bytes = ending.disk_bytes;
                Answer::Ended(ending.into(), disk_bytes, place.map(Recorded))
            }
            Err(error) => Answer::Unloadable(error.to_string()),
        };
        channel.send(&answer, &[])?;
    }
    Ok(())
}

fn receive_wires(channel: &Channel, setting: &Setting, layout: Layout) -> io::Result<Spread> {
    let wire = |_| {
        let received = channel.receive::<Option<WireKeys>>()?;
        let wire =
            received.and_then(|(keys, mut socket)| Some(Wire { socket: socket.pop()?, keys }));
        wire.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))
    };
    Ok(Spread {
        wires: layout.others().map(wire).collect::<io::Result<_>>()?,
        shares_files: setting.job.part.as_ref().is_some_and(|part| part.shares_files),
        machine_of: layout.machine_of,
        here: layout.here,
    })
}

fn ask_for_overtime(channel: &Channel) -> Option<Duration> {
    channel.send(&Answer::AnyOvertime, &[]).ok()?;
    Some(channel.receive().ok()??.0)
}

fn invocation(
    setting: &Setting,
    folders: &Folders,
    assignment: Assignment,
    streams: Vec<OwnedFd>,
    spread: Option<Spread>,
) -> Invocation {
    let mut streams = streams.into_iter();
    let [stdin, stdout, stderr] =
        assignment.has_stream.map(|is_there| is_there.then(|| streams.next()).flatten());
    let repeat = setting.repeat();
    let recording = streams.next().map(|spool| Recording {
        spool: spool.into(),
        max_bytes: MAX_KEPT_BYTES,
        keep_inputs: repeat.is_some_and(|repeat| repeat.receipt.is_some()),
        private: assignment.private.iter().map(|path| path.as_path().into()).collect(),
        read_ahead: streams.next().map(Into::into),
    });
    let ranks = setting.job.launch.ranks.count;
    let nodes = assignment.slots.iter().flat_map(|(node, count)| (0..*count).map(move |_| node));
    Invocation {
        command: [setting.job.launch.command.as_slice(), &assignment.arguments].concat(),
        env: setting.guest_environment(&assignment.env),
        stdin,
        stdout,
        stderr,
        work_dir: folders.work_dir.clone(),
        folders: folders.others.clone(),
        limits: Limits { walltime: assignment.walltime, ..setting.job.limits },
        ranks,
        places: nodes.cycle().take(ranks as usize).map(|node| Place::on(node)).collect(),
        cpus: setting.cpu_count(),
        synchronous_sends: setting.job.launch.ranks.synchronous_sends,
        is_traced: setting.job.launch.trace.is_some(),
        exact: repeat.map(|repeat| Exact { seed: repeat.seed, fast_clocks: repeat.fast_clocks }),
        recording,
        spread,
    }
}
