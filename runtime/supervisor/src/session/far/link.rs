//! The caller's end of the stream to a bridge. A thread of its own keeps the lanes moving.

use wasq_task::lock;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::event::{EventfdFlags, eventfd};
use wasq_sandbox::line::News;
use wasq_sandbox::{Channel, Exit};

use super::lanes::{Lanes, misconduct};
use super::{Answer, Denial, FromBridge, Question, Shape, ToBridge};
use crate::session::{DoorError, Ended, Io, Spawned, WindowSize};
use crate::step::{Terms, Wish};

/// Dropping it hangs up on all its processes.
pub(in crate::session) struct Link {
    shared: Arc<Shared>,
    /// Held from a question until its answer.
    answers: Mutex<Receiver<Result<Answer, Denial>>>,
}

struct Shared {
    /// Where the bridge is, for messages.
    place: String,
    state: Mutex<State>,
    /// Has the thread look at the state again.
    bell: OwnedFd,
}

struct State {
    lanes: Lanes,
    processes: BTreeMap<u32, Process>,
    processes_started: u32,
}

struct Process {
    /// Gets the news of its end, and is closed once all its output has been passed on.
    line: Channel,
    has_ended: bool,
}

impl Link {
    /// Opens the door at the far end of `stream`, if that appears within `patience`.
    pub(in crate::session) fn open(
        stream: UnixStream,
        place: &str,
        patience: Duration,
    ) -> Result<(Arc<Self>, Terms), DoorError> {
        let state =
            State { lanes: Lanes::new(stream)?, processes: BTreeMap::new(), processes_started: 0 };
        let bell = eventfd(0, EventfdFlags::CLOEXEC).map_err(io::Error::from)?;
        let shared = Arc::new(Shared { place: place.into(), state: Mutex::new(state), bell });
        let (answerer, answers) = sync_channel(1);
        let link = Arc::new(Self { shared: Arc::clone(&shared), answers: Mutex::new(answers) });
        spawn_deaf(move || shared.tend(answerer))?;
        match link.ask(Question::Open { patience })? {
            Answer::Opened(terms) if !terms.slots.is_empty() && !terms.cpus.is_empty() => {
                Ok((link, *terms))
            }
            _ => Err(link.lost()),
        }
    }

    pub(in crate::session) fn next_step(&self) -> Result<u32, DoorError> {
        match self.ask(Question::NextStep)? {
            Answer::NextStep(number) => Ok(number),
            _ => Err(self.lost()),
        }
    }

    pub(in crate::session) fn suspended(&self) -> Result<Duration, DoorError> {
        match self.ask(Question::Suspended)? {
            // No job lasts so long, and a caller may add it to a point in time.
            Answer::Suspended(time) => Ok(time.min(Duration::from_secs(u32::MAX.into()))),
            _ => Err(self.lost()),
        }
    }

    pub(in crate::session) fn start(
        self: &Arc<Self>,
        wish: Option<Wish>,
        io: Io,
    ) -> Result<Spawned, DoorError> {
        let (shape, [mut inputs, mut outputs]) = Shape::of(io);
        let mut terminal = None;
        if let Shape::Terminal(_) = shape {
            let (callers, own) = UnixStream::pair()?;
            inputs.push(own.try_clone()?.into());
            outputs.push(own.into());
            terminal = Some(callers.into());
        }
        let (line, callers_line) = Channel::pair()?;

        // The bridge must hear of the lanes before anything is sent on them.
        let answers = lock(&self.answers);
        let mut state = lock(&self.shared.state);
        let process = state.processes_started;
        state.processes_started = process.wrapping_add(1);
        let question = Question::Start { process, wish: wish.map(Box::new), shape };
        let asked = state.lanes.say(&ToBridge::Ask(question));
        // Its answer must not be taken for that of the next question.
        let added = asked.and_then(|()| {
            state.add(process, line, [inputs, outputs]).inspect_err(|_| state.lanes.close())
        });
        drop(state);
        self.shared.ring();

        match added.map_err(DoorError::from).and_then(|()| self.await_answer(&answers)) {
            Ok(Answer::Started) => {
                let tether = Tether { link: Arc::clone(self), process };
                Ok(Spawned::afar(callers_line, terminal, tether))
            }
            other => {
                lock(&self.shared.state).forget(process);
                self.shared.ring();
                Err(other.err().unwrap_or_else(|| self.lost()))
            }
        }
    }

    fn ask(&self, question: Question) -> Result<Answer, DoorError> {
        let answers = lock(&self.answers);
        self.tell(&ToBridge::Ask(question));
        self.await_answer(&answers)
    }

    fn await_answer(&self, from: &Receiver<Result<Answer, Denial>>) -> Result<Answer, DoorError> {
        Ok(from.recv().map_err(|_| self.lost())??)
    }

    /// The message leaves from this thread, so the caller may stop or exit right after it.
    fn tell(&self, message: &ToBridge) {
        // Only a message that is too long fails, and these are short.
        let _ = lock(&self.shared.state).lanes.say(message);
        self.shared.ring();
    }

    fn lost(&self) -> DoorError {
        self.shared.lost()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        lock(&self.shared.state).lanes.close();
        self.shared.ring();
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Link").field(&self.shared.place).finish()
    }
}

impl Shared {
    fn ring(&self) {
        // It cannot fail: the count is far from full.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    fn lost(&self) -> DoorError {
        DoorError::Lost { place: self.place.clone() }
    }

    /// Returns once the stream has closed and all that it brought has been passed on.
    fn tend(&self, answerer: SyncSender<Result<Answer, Denial>>) {
        let mut answerer = Some(answerer);
        loop {
            let watch = lock(&self.state).lanes.watch();
            let waited = watch.wait(&[&self.bell]);
            drop(watch);
            let mut state = lock(&self.state);
            let Ok((events, has_rung)) = waited else {
                state.lanes.close();
                return state.processes.clear();
            };
            if has_rung[0] {
                let _ = rustix::io::read(&self.bell, &mut [0; 8]);
            }
            state.lanes.advance(&events);
            if answerer.as_ref().is_some_and(|answerer| state.hear(answerer).is_err()) {
                state.lanes.close();
            }
            if !state.lanes.is_open() {
                answerer = None;
                let notice = format!("wasq: {}\n", self.lost());
                state.processes.values_mut().for_each(|it| it.end(Ended::JobEnded, &notice));
            }
            let State { lanes, processes, .. } = &mut *state;
            processes.retain(|&number, process| !process.has_ended || lanes.has_sinks(number));
            if !lanes.is_open() && processes.is_empty() {
                return;
            }
        }
    }
}

impl State {
    fn add(&mut self, process: u32, line: Channel, ends: [Vec<OwnedFd>; 2]) -> io::Result<()> {
        // On a stream that has closed, nothing would ever end them.
        if !self.lanes.is_open() {
            return Ok(());
        }
        self.processes.insert(process, Process { line, has_ended: false });
        let [mut inputs, mut outputs] = ends.map(|fds| fds.into_iter().enumerate());
        inputs.try_for_each(|(number, fd)| self.lanes.add_source((process, number), fd))?;
        outputs.try_for_each(|(number, fd)| self.lanes.add_sink((process, number), fd))
    }

    fn forget(&mut self, process: u32) {
        self.processes.remove(&process);
        self.lanes.drop_sources(process);
        self.lanes.drop_sinks(process);
    }

    fn hear(&mut self, answerer: &SyncSender<Result<Answer, Denial>>) -> io::Result<()> {
        while let Some(message) = self.lanes.hear()? {
            match message {
                FromBridge::Answer(answer) => {
                    answerer.try_send(answer).map_err(|_| misconduct("nothing was asked"))?;
                }
                FromBridge::Ended { process, ended, notice } => {
                    self.lanes.drop_sources(process);
                    self.processes.entry(process).and_modify(|it| it.end(ended, &notice));
                }
            }
        }
        Ok(())
    }
}

impl Process {
    fn end(&mut self, ended: Ended, notice: &str) {
        let exit = match ended {
            Ended::Code(code) => Some(Exit::Code(code & 0xff)),
            Ended::Signal(signal) => Some(Exit::Signal(signal & 0x7f)),
            Ended::JobEnded => None,
        };
        if !std::mem::replace(&mut self.has_ended, true) {
            // A caller that has gone needs no news.
            let _ = self.line.send_now(&News::Ended { exit, notice: notice.into() }, &[]);
        }
    }
}

/// What steers one process through a link. Dropping it hangs up.
#[derive(Debug)]
pub(in crate::session) struct Tether {
    link: Arc<Link>,
    process: u32,
}

impl Tether {
    pub(in crate::session) fn signal(&self, number: i32) {
        self.link.tell(&ToBridge::Signal { process: self.process, number });
    }

    pub(in crate::session) fn resize(&self, size: WindowSize) {
        self.link.tell(&ToBridge::Resize { process: self.process, size });
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        self.link.tell(&ToBridge::HangUp { process: self.process });
    }
}

/// Starts a thread that takes no signal, since the caller may yet want to catch them.
fn spawn_deaf(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let spawned = std::thread::Builder::new().spawn(work);
    before.thread_set_mask()?;
    spawned.map(drop)
}
