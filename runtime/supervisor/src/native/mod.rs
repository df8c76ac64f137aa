//! Native tasks: a binary or a script, in a sandbox of its own.

mod disk;
mod furnishing;
mod relay;
mod transcript;
mod verdict;
mod watch;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Channel, Exec, Payload, Resources, Sandbox, Stdio, View};
use wasq_task::supervision::Word;
use wasq_task::{OsText, Outcome};

use crate::brief::Brief;
use crate::course::Course;
use crate::session::{Attendance, await_attendant};
use crate::setting::Setting;
use crate::step::{self, Steps};
use crate::wasm::CodeCache;
use crate::{Streams, TaskError};
use relay::Output;
pub(crate) use transcript::Transcript;
use verdict::Judge;
use watch::Watch;

/// What runs a script that has no `#!` line, as it would from most users' shells.
const BASH: &str = "/bin/bash";

/// An attended task has its attendant's streams in the place of `streams`. A `transcript` gives it
/// its stdin, and takes a copy of what it prints.
pub(crate) fn run(
    setting: &Setting,
    cache: &mut CodeCache,
    script: Option<&[u8]>,
    brief: &Brief,
    streams: Streams,
    mut transcript: Option<&mut Transcript>,
    course: &mut Course,
) -> Result<Outcome, TaskError> {
    let job = &setting.job;
    let mut steps = Steps::new(setting, brief, cache);
    let attendance = job.conduct.attended.then(|| await_attendant(&mut steps, course));
    let attendance = match attendance.transpose()?.transpose() {
        Ok(attendance) => attendance,
        Err(stop) => return Ok(stop.outcome()),
    };
    if let Some(stop) = course.await_resumption()? {
        return Ok(stop.outcome());
    }
    setting.check_work_dir()?;

    let listener = Channel::listener()?;
    let mut view = View::new(job.launch.profile);
    view.add_system(job.limits.memory_bytes);
    setting.add_folders(&mut view);
    view.add_devices(&job.devices);
    brief.files.add_to(&mut view);
    view.socket(Path::new(step::SOCKET), listener.as_fd());
    furnishing::add_commands(setting, &mut view);
    furnishing::add_node_names(setting, &mut view);
    let program = furnishing::add_program(setting, script, &mut view)?;
    let (path, command) = command_line(setting, brief, script, program);

    let judge = Judge::new(setting);
    let resources = Resources { file_bytes: job.limits.disk_bytes, ..setting.resources() };
    if job.follows() {
        let sandbox = Sandbox::start(setting.plan(&view, resources), &Payload::Idle)?;
        steps.listen(listener);
        steps.open_door()?;
        course.tell(&Word::Ready);
        return Watch::new(setting, course, Output::default(), steps, judge).run(sandbox);
    }
    let (mut output, mut pipes) = (Output::default(), None);
    let stdio = match &attendance {
        Some(Attendance::Streams(lent)) => Stdio::Lent(lent.each_ref().map(AsFd::as_fd)),
        Some(Attendance::Terminal(size)) => Stdio::Terminal(*size),
        None => {
            // Made by the account, so that the job can open them again as `/dev/stdout` and the like.
            let given = streams.stdin.filter(|_| transcript.is_none());
            let make = || {
                let input = match &mut transcript {
                    Some(transcript) => transcript.open_input()?,
                    None => io::pipe()?.0,
                };
                Ok::<_, io::Error>((
                    input,
                    Output::new(streams, job.limits.disk_bytes, transcript)?,
                ))
            };
            let (input, (relays, far_ends)) = setting.identity.act(make)??;
            output = relays;
            let (input, [stdout, stderr]) = &*pipes.insert((input, far_ends));
            Stdio::Guarded([given.unwrap_or(input.as_fd()), stdout.as_fd(), stderr.as_fd()])
        }
    };
    let env = &setting.environment(&brief.env);
    let exec = Exec { path: &path, command: &command, env, work_dir: setting.work_dir(), stdio };
    let mut sandbox = Sandbox::start(setting.plan(&view, resources), &Payload::Exec(exec))?;
    drop((pipes, attendance));
    steps.listen(listener);
    match &mut course.attendant {
        Some(attendant) => attendant.welcome(sandbox.take_terminal()),
        None => course.stopwatch.restart(),
    }
    Watch::new(setting, course, output, steps, judge).run(sandbox)
}

/// The file to execute, and its name and arguments.
fn command_line(
    setting: &Setting,
    brief: &Brief,
    script: Option<&[u8]>,
    program: PathBuf,
) -> (PathBuf, Vec<OsText>) {
    let launch = &setting.job.launch;
    let mut command = [launch.command.as_slice(), &brief.arguments].concat();
    if let Some(first) = command.first().filter(|_| launch.by_command) {
        return (first.as_path().to_owned(), command);
    }
    if script.is_none_or(|text| text.starts_with(b"#!")) {
        return (program, command);
    }
    let shell = if Path::new(BASH).exists() { BASH } else { "/bin/sh" };
    command.splice(..launch.command.len().min(1), [shell.into(), program.into()]);
    (shell.into(), command)
}
