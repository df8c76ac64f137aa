//! The end of a stream that is on the door's machine.
//!
//! A door does not answer while its job is suspended, so a second thread asks it. The first moves the
//! lanes, and notices at once when the caller has gone.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use nix::unistd::{self, Gid, Uid};
use rustix::process::{DumpableBehavior, Resource, Rlimit, getrlimit, setrlimit};
use wasq_task::{Account, Home};

use super::lanes::{Lanes, misconduct};
use super::shape::Direction;
use super::{Answer, FromBridge, Question, Shape, ToBridge};
use crate::session::doorway::by_short_path;
use crate::session::{Door, DoorError, Ended, Io, Spawned};
use crate::setting::make_folder;
use crate::step::Wish;

/// Enough for the most ranks of a wasm program, or for 600 plain tasks.
const MAX_LANES: usize = 2048;

/// Serves one caller at the door of task `task_id`, until it closes `stream`.
///
/// The process becomes `account` for good before it reads anything.
pub fn bridge(home: &Home, task_id: u64, account: Account, stream: UnixStream) -> io::Result<()> {
    // The way to the folder may be closed to the account.
    make_folder(&home.doors())?;
    let doors = File::open(home.doors())?;
    let most = getrlimit(Resource::Nofile).maximum;
    // Without it, fewer processes can be started.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    if unistd::geteuid().as_raw() != account.uid {
        unistd::setgroups(&[])?;
        unistd::setgid(Gid::from_raw(account.gid))?;
        unistd::setuid(Uid::from_raw(account.uid))?;
    }
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Bridge::new(by_short_path(&doors, "."), task_id, stream)?.serve()
}

/// A [`Question`] whose streams have been made.
enum Errand {
    Open(Duration),
    NextStep,
    Suspended,
    Start(Option<Box<Wish>>, Io),
}

type Report = Result<(Answer, Option<Spawned>), DoorError>;

struct Bridge {
    lanes: Lanes,
    errands: Sender<Errand>,
    reports: Receiver<Report>,
    /// Has a byte for each report.
    bell: PipeReader,
    is_asking: bool,
    /// The process that is being asked for.
    starting: Option<u32>,
    running: BTreeMap<u32, Spawned>,
}

impl Bridge {
    fn new(doors: PathBuf, task_id: u64, stream: UnixStream) -> io::Result<Self> {
        let ((errands, to_run), (to_report, reports)) = (mpsc::channel(), mpsc::channel());
        let (bell, rope) = io::pipe()?;
        let run = move || run_errands(&doors, task_id, to_run, &to_report, rope);
        std::thread::Builder::new().spawn(run)?;
        let (lanes, running) = (Lanes::new(stream)?, BTreeMap::new());
        Ok(Self { lanes, errands, reports, bell, is_asking: false, starting: None, running })
    }

    fn serve(mut self) -> io::Result<()> {
        while self.lanes.is_open() {
            let lines = self.running.values().map(AsFd::as_fd);
            let others: Vec<_> = lines.chain([self.bell.as_fd()]).collect();
            let (events, mut ready) = self.lanes.watch().wait(&others)?;
            let has_report = ready.pop() == Some(true);
            let ended = self.running.keys().zip(ready).filter(|it| it.1).map(|it| *it.0);
            for process in ended.collect::<Vec<_>>() {
                self.end(process, Spawned::wait)?;
            }
            if has_report {
                self.bell.read_exact(&mut [0])?;
                self.answer(self.reports.recv().map_err(io::Error::other)?)?;
            }
            self.lanes.advance(&events);
            while let Some(message) = self.lanes.hear()? {
                self.obey(message)?;
            }
        }
        Ok(())
    }

    fn obey(&mut self, message: ToBridge) -> io::Result<()> {
        match message {
            ToBridge::Ask(question) => return self.ask(question),
            ToBridge::HangUp { process } => return self.end(process, |_| Ended::JobEnded),
            ToBridge::Signal { process, number } => {
                self.running.get(&process).inspect(|it| it.signal(number));
            }
            ToBridge::Resize { process, size } => {
                if let Some(process) = self.running.get(&process)
                    && let Some(terminal) = &process.terminal
                {
                    process.resize(terminal.as_fd(), size);
                }
            }
        }
        Ok(())
    }

    fn ask(&mut self, question: Question) -> io::Result<()> {
        if std::mem::replace(&mut self.is_asking, true) {
            return Err(misconduct("a question came before the last one's answer"));
        }
        let errand = match question {
            Question::Open { patience } => Errand::Open(patience.min(Door::PATIENCE)),
            Question::NextStep => Errand::NextStep,
            Question::Suspended => Errand::Suspended,
            Question::Start { process, wish, shape } => {
                self.starting = Some(process);
                match self.lay_lanes(process, shape) {
                    Ok(io) => Errand::Start(wish, io),
                    Err(error) => {
                        let reason = format!("cannot start a process: {error}");
                        return self.answer(Err(DoorError::Refused { reason }));
                    }
                }
            }
        };
        self.errands.send(errand).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn lay_lanes(&mut self, process: u32, shape: Shape) -> io::Result<Io> {
        let (mut inputs, mut outputs) = (0, 0);
        shape.fill(|direction| {
            if self.lanes.count() >= MAX_LANES {
                let cause = format!("one command has at most {MAX_LANES} streams on a node");
                return Err(io::Error::other(cause));
            }
            let (reader, writer) = io::pipe()?;
            if direction == Direction::Input {
                self.lanes.add_sink((process, inputs), writer.into())?;
                inputs += 1;
                Ok(OwnedFd::from(reader))
            } else {
                self.lanes.add_source((process, outputs), reader.into())?;
                outputs += 1;
                Ok(writer.into())
            }
        })
    }

    fn answer(&mut self, report: Report) -> io::Result<()> {
        self.is_asking = false;
        let (answer, spawned) = match report {
            Ok((answer, spawned)) => (Ok(answer), spawned),
            Err(error) => (Err(error.into()), None),
        };
        match (self.starting.take(), spawned) {
            (Some(process), Some(spawned)) => {
                if let Some(terminal) = &spawned.terminal {
                    self.lanes.add_sink((process, 0), terminal.try_clone()?)?;
                    self.lanes.add_source((process, 0), terminal.try_clone()?)?;
                }
                self.running.insert(process, spawned);
            }
            (Some(process), None) => {
                self.lanes.drop_sinks(process);
                self.lanes.drop_sources(process);
            }
            (None, _) => {}
        }
        self.lanes.say(&FromBridge::Answer(answer))
    }

    fn end(&mut self, process: u32, how: fn(&mut Spawned) -> Ended) -> io::Result<()> {
        let Some(mut spawned) = self.running.remove(&process) else { return Ok(()) };
        let ended = how(&mut spawned);
        self.lanes.drop_sinks(process);
        // From a further machine more may be on the way, and that link ends these when it has come.
        if !spawned.is_far() {
            self.lanes.drain_sources(process);
        }
        self.lanes.say(&FromBridge::Ended { process, ended, notice: spawned.notice().into() })
    }
}

fn run_errands(
    doors: &Path,
    task_id: u64,
    errands: Receiver<Errand>,
    reports: &Sender<Report>,
    mut rope: PipeWriter,
) {
    let mut opened = None;
    for errand in errands {
        let report = match (errand, &opened) {
            (Errand::Open(patience), _) => Door::open_in(doors, task_id, patience)
                .map(|door| (Answer::Opened(opened.insert(door).terms().clone().into()), None)),
            (_, None) => Err(DoorError::Absent { id: task_id }),
            (Errand::NextStep, Some(door)) => {
                door.next_step().map(|number| (Answer::NextStep(number), None))
            }
            (Errand::Suspended, Some(door)) => {
                door.suspended().map(|time| (Answer::Suspended(time), None))
            }
            (Errand::Start(wish, io), Some(door)) => {
                door.start(wish.map(|it| *it), io).map(|spawned| (Answer::Started, Some(spawned)))
            }
        };
        if reports.send(report).is_err() || rope.write_all(&[0]).is_err() {
            return;
        }
    }
}
