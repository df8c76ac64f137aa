//! A supervisor that takes its orders from a node agent.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use wasq_task::codec::{self, CodecError};
use wasq_task::supervision::{Job, Order, Task, Word};
use wasq_task::{Limits, Outcome, Verdict};

use crate::brief::Brief;
use crate::course::Course;
use crate::crew::Gathering;
use crate::task_files::TaskFiles;
use crate::waiting::{Interest, wait};
use crate::{Control, Dialects, Ending, Host, Interruption, Stop, Supervisor};

/// Why a supervisor gave up on its agent.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The socket failed.
    #[error("cannot talk to the node agent: {0}")]
    Socket(#[from] CodecError),
    /// The agent broke the protocol.
    #[error("the node agent sent an order out of turn")]
    OutOfTurn,
}

/// Speaks [`wasq_task::supervision`] on `socket` until the agent closes it.
pub fn serve(host: Host, socket: UnixStream, dialects: &dyn Dialects) -> Result<(), ServeError> {
    let mut agent = Agent { socket, is_gone: false };
    let mut supervisor = match codec::read_frame(&agent.socket)? {
        Some(Order::Adopt(job)) => Supervisor::new(host, *job, None),
        Some(_) => return Err(ServeError::OutOfTurn),
        None => return Ok(()),
    };
    while let Some(order) = codec::read_frame(&agent.socket)? {
        let outcome = match (order, &mut supervisor) {
            (Order::Run(task), Ok(supervisor)) => run(supervisor, &task, dialects, &mut agent),
            (Order::Run(task), Err(error)) => (!task.lookup).then(|| error.outcome()),
            (Order::Adopt(_), _) => return Err(ServeError::OutOfTurn),
            // It was for a task that has ended since.
            _ => continue,
        };
        if agent.is_gone {
            break;
        }
        codec::write_frame(&agent.socket, &outcome.map_or(Word::Miss, Word::Ended))?;
    }
    Ok(())
}

/// Gives no outcome for a task that was only to be looked up, and is not in the cache.
fn run(
    supervisor: &mut Supervisor,
    task: &Task,
    dialects: &dyn Dialects,
    agent: &mut Agent,
) -> Option<Outcome> {
    let setting = supervisor.setting();
    let brief = Brief::new(task, dialects.surroundings(&setting.job, task.identity));
    let mut course = Course::new(&setting.job, agent);
    let mut files = TaskFiles::default();
    let mut hit = None;
    if task.lookup {
        // The real run will meet an error again, and report it.
        files.open_input(setting, task).ok()?;
        hit = Some(supervisor.look_up(&brief, files.streams().stdin).ok()??);
    }
    let opened = if setting.job.conduct.attended { Ok(()) } else { files.open(setting, task) };
    // A real run would find its output files made or emptied, as they are only now.
    if opened.is_ok() && hit.as_ref().is_some_and(|hit| !hit.still_holds(setting)) {
        return None;
    }
    let streams = files.streams();
    let ending = opened.and_then(|()| match hit {
        Some(hit) => hit.restore(supervisor.setting(), [streams.stdout, streams.stderr]),
        None => supervisor.run_task(&brief, streams, &mut course),
    });
    let mut ending = ending.unwrap_or_else(|error| Ending::from(error.outcome()));
    if ending.outcome.verdict == Verdict::Error {
        tracing::error!("a task could not be run: {}", ending.outcome.message);
    }
    if !task.more_follow {
        supervisor.retire();
    }
    let Course { attendant, mut gathering, .. } = course;
    if leads_others(&supervisor.setting().job) {
        agent.settle(&mut ending.outcome, &mut gathering);
    }
    let farewell = dialects.farewell(&supervisor.setting().job, task.identity, &ending.outcome);
    let notice = ending.notice_with(farewell.as_deref());
    match attendant {
        Some(attendant) => attendant.take_leave(&ending.outcome, notice),
        None => files.add_to_stderr(&notice),
    }
    Some(ending.outcome)
}

fn leads_others(job: &Job) -> bool {
    job.part.is_some() && !job.follows()
}

struct Agent {
    socket: UnixStream,
    is_gone: bool,
}

impl Agent {
    /// Trades this machine's outcome for the whole task's, and takes the followers' last lines.
    fn settle(&mut self, outcome: &mut Outcome, gathering: &mut Gathering) {
        self.tell(&Word::Over(outcome.clone()));
        while !self.is_gone {
            let mut interests = vec![Interest::readable(self.socket.as_fd(), true)];
            interests.extend(gathering.interests(|| false));
            let ready = wait(&interests, Instant::now() + Limits::MAX_WALLTIME);
            if ready.is_ok_and(|is_agent| !is_agent.contains(&true)) {
                gathering.advance_or_note();
                continue;
            }
            match codec::read_frame(&self.socket) {
                Ok(Some(Order::Settle(whole))) => return *outcome = gathering.finish(whole),
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => self.is_gone = true,
            }
        }
    }
}

impl AsFd for Agent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Control for Agent {
    fn read(&mut self) -> Interruption {
        match codec::read_frame(&self.socket) {
            Ok(Some(Order::Stop { verdict, message })) => {
                Interruption::Stop(Stop::new(verdict, message))
            }
            Ok(Some(Order::Suspend)) => Interruption::Suspend,
            Ok(Some(Order::Resume)) => Interruption::Resume,
            Ok(Some(Order::Signal(signal))) => Interruption::Signal(signal),
            Ok(Some(Order::Walltime(walltime))) => Interruption::Walltime(walltime),
            Ok(Some(Order::Dismiss)) => Interruption::Stop(Stop::dismissal()),
            Ok(Some(Order::Adopt(_) | Order::Run(_) | Order::Settle(_)) | None) | Err(_) => {
                self.is_gone = true;
                let message = "was ended because its node agent went away";
                Interruption::Stop(Stop::new(Verdict::NodeLost, message))
            }
        }
    }

    fn tell(&mut self, word: &Word) {
        // An agent that has gone shows at the next read.
        let _ = codec::write_frame(&self.socket, word);
    }
}
