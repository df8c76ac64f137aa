//! A supervisor that takes its orders from a node agent.

use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use wasq_task::codec::{self, CodecError};
use wasq_task::supervision::{Order, Task};
use wasq_task::{Outcome, Verdict};

use crate::{Control, Ending, Host, Interruption, Stop, Streams, Supervisor, TaskError, output};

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
pub fn serve(host: Host, socket: UnixStream) -> Result<(), ServeError> {
    let mut agent = Agent { socket, is_gone: false };
    let mut supervisor = match codec::read_frame(&agent.socket)? {
        Some(Order::Adopt(job)) => Supervisor::new(host, *job, None),
        Some(_) => return Err(ServeError::OutOfTurn),
        None => return Ok(()),
    };
    while let Some(order) = codec::read_frame(&agent.socket)? {
        let outcome = match (order, &mut supervisor) {
            (Order::Run(task), Ok(supervisor)) => run(supervisor, &task, &mut agent),
            (Order::Run(_), Err(error)) => error.outcome(),
            (Order::Stop { .. }, _) => continue,
            (Order::Adopt(_), _) => return Err(ServeError::OutOfTurn),
        };
        if agent.is_gone {
            break;
        }
        codec::write_frame(&agent.socket, &outcome)?;
    }
    Ok(())
}

fn run(supervisor: &mut Supervisor, task: &Task, agent: &mut Agent) -> Outcome {
    let open = |path| output::open(supervisor.setting(), path, task.append);
    let output = match task.output.as_ref().map(open).transpose() {
        Ok(output) => output,
        Err(error) => return error.outcome(),
    };
    let stdout = output.as_ref().map(AsFd::as_fd);
    let ending = supervisor.run(&task.env, Streams { stdin: None, stdout, stderr: stdout }, agent);
    let ending = ending.unwrap_or_else(|error: TaskError| Ending::from(error.outcome()));
    if ending.outcome.verdict == Verdict::Error {
        tracing::error!("a task could not be run: {}", ending.outcome.message);
    }
    if let Some(mut output) = output {
        // On a full disk the notice is lost, but the outcome on record says the same.
        let _ = output.write_all(ending.notice().as_bytes());
    }
    if !task.more_follow {
        supervisor.retire();
    }
    ending.outcome
}

struct Agent {
    socket: UnixStream,
    is_gone: bool,
}

impl AsFd for Agent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Control for Agent {
    fn read(&mut self) -> Interruption {
        Interruption::Stop(match codec::read_frame(&self.socket) {
            Ok(Some(Order::Stop { verdict, message })) => Stop::new(verdict, message),
            _ => {
                self.is_gone = true;
                Stop::new(Verdict::NodeLost, "was ended because its node agent went away")
            }
        })
    }
}
