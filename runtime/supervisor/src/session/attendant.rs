//! The supervisor's side of whoever attends a task.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use wasq_sandbox::line::News;
use wasq_sandbox::{Channel, Exit, WindowSize};
use wasq_task::{Outcome, Verdict};

use crate::course::{Course, Duty, Source};
use crate::step::{self, Steps};
use crate::waiting::wait;
use crate::{Stop, TaskError};

const PATIENCE: Duration = Duration::from_secs(10);

/// What an attendant has the program run on.
pub(crate) enum Attendance {
    Streams([OwnedFd; 3]),
    Terminal(WindowSize),
}

pub(crate) struct Attendant {
    /// `None` once it has gone.
    line: Option<Channel>,
    /// Held so that the program is not hung up, and does not end, before the reason is known here.
    terminal: Option<OwnedFd>,
}

impl Attendant {
    pub(crate) fn line(&self) -> Option<&Channel> {
        self.line.as_ref()
    }

    /// The program has started, on the terminal whose master side this is.
    pub(crate) fn welcome(&mut self, terminal: Option<OwnedFd>) {
        self.terminal = terminal;
        let news = News::Started { has_terminal: self.terminal.is_some(), has_status: false };
        let attached: Vec<_> = self.terminal.iter().map(AsFd::as_fd).collect();
        // One that has gone shows at the next read.
        let _ = self.line.as_ref().map(|line| line.send(&news, &attached));
    }

    /// The number of the signal that it sends. Anything else is its leaving.
    pub(crate) fn hear(&mut self) -> Result<i32, Stop> {
        if let Some(Ok(Some((number, _)))) = self.line.as_ref().map(Channel::receive) {
            return Ok(number);
        }
        (self.line, self.terminal) = (None, None);
        Err(Stop::new(Verdict::Cancelled, "was cancelled because its session was closed"))
    }

    pub(crate) fn take_leave(self, outcome: &Outcome, notice: String) {
        let is_own = matches!(outcome.verdict, Verdict::Failed | Verdict::Trapped);
        let signal = outcome.signal.filter(|_| is_own).map(Exit::Signal);
        let news = News::Ended { exit: outcome.exit_code.map(Exit::Code).or(signal), notice };
        // One that has gone needs no news.
        let _ = self.line.map(|line| line.send(&news, &[]));
    }
}

#[derive(Clone, Copy)]
enum Event {
    Interrupted(Source),
    Step(step::Event),
}

/// Opens the door, waits for the task's submitter, and returns what the program is to run on.
pub(crate) fn await_attendant(
    steps: &mut Steps,
    course: &mut Course,
) -> Result<Result<Attendance, Stop>, TaskError> {
    steps.open_door()?;
    loop {
        if let Some((line, io)) = steps.take_attendance() {
            course.attendant = Some(Attendant { line: Some(line), terminal: None });
            return Ok(Ok(io));
        }
        if course.stopwatch.elapsed() >= PATIENCE {
            let message = "was cancelled because the command that submitted it did not attach";
            return Ok(Err(Stop::new(Verdict::Cancelled, message)));
        }
        let mut interests = course.interests(Event::Interrupted);
        interests.extend(steps.interests(None, Event::Step));
        for event in wait(&interests, course.stopwatch.when(PATIENCE))? {
            let stop = match event {
                Event::Interrupted(source) => {
                    course.hear(source, None).and_then(Duty::without_handlers)
                }
                Event::Step(event) => steps.advance(event, None, &course.stopwatch).err(),
            };
            if let Some(stop) = stop {
                return Ok(Err(stop));
            }
        }
    }
}
