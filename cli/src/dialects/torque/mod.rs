//! The commands of Torque and Maui.

mod change;
mod listings;
mod pbsdsh;
mod qsub;

use std::ffi::OsString;
use std::io::Write;

use wasq_core::{Control, Selector};
use wasq_dialects::common::Notices;
use wasq_dialects::torque::change::{QDEL, QHOLD, QRLS};
use wasq_dialects::torque::{Asked, Server, ServerError, parse_id};
use wasq_protocol::Client;
use wasq_task::printable;

use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::submission::now;

/// The exit code for what has no number of its own.
const FAILED: u8 = 1;

pub fn run(name: &str, words: Vec<OsString>) -> Exit {
    let mut command = Command { name, notices: Notices::default(), code: 0 };
    let done = match name {
        "qsub" => qsub::run(&mut command, words),
        "qstat" => listings::qstat(&mut command, words),
        "qdel" => change::control(&mut command, &QDEL, &Control::Cancel, words),
        "qhold" => change::control(&mut command, &QHOLD, &Control::Hold, words),
        "qrls" => change::control(&mut command, &QRLS, &Control::Release, words),
        "qalter" => change::qalter(&mut command, words),
        "pbsnodes" => listings::pbsnodes(&mut command, words),
        "pbsdsh" => pbsdsh::run(&mut command, words),
        "showq" => listings::showq(&mut command, words),
        "showstart" => listings::showstart(&mut command, words),
        _ => listings::checkjob(&mut command, words),
    };
    command.warn();
    done.map(|()| command.code).map_err(|failure| failure.reworded(&format!("{name}: "), FAILED))
}

/// A command under way. It goes on after a fault with one operand, and exits with the last one's code.
struct Command<'a> {
    name: &'a str,
    notices: Notices,
    code: u8,
}

impl Command<'_> {
    fn warn(&mut self) {
        super::warn(&format!("{}: warning: ", self.name), &mut self.notices);
    }

    fn fail(&mut self, code: u8, text: &str) {
        say!("{}", printable(text));
        self.code = code;
    }

    fn refused(&mut self, error: &ServerError, operand: &str, server: &Server) {
        let flavour = server.flavour();
        self.fail(error.code.exit_code(flavour), &error.about(self.name, operand, flavour));
    }

    /// What `result` holds, unless the server refused. Any other failure ends the command.
    fn unless_refused<T>(
        &mut self,
        result: Result<T, impl Into<Failure>>,
        operand: &str,
        server: &Server,
    ) -> Result<Option<T>, Failure> {
        match result.map_err(|error| as_server_error(error.into())) {
            Ok(value) => return Ok(Some(value)),
            Err(error) => self.refused(&error?, operand, server),
        }
        Ok(None)
    }

    fn job_id(&mut self, operand: &str) -> Option<Selector> {
        let job = parse_id(operand);
        if job.is_none() {
            self.fail(
                FAILED,
                &format!("{}: illegally formed job identifier: {operand}", self.name),
            );
        }
        job
    }
}

fn as_server_error(failure: Failure) -> Result<ServerError, Failure> {
    match &failure {
        Failure::Refused(refusal) => ServerError::of(refusal).ok_or(failure),
        _ => Err(failure),
    }
}

/// The help is printed here, because a failure goes to stderr.
impl From<Asked> for Failure {
    fn from(asked: Asked) -> Self {
        match asked {
            Asked::Text(text) => print(&text).err().unwrap_or(Self::exiting(0, "")),
            Asked::Wrongly(text) => Self::exiting(Asked::MISUSE, text),
        }
    }
}

/// Connects. Only `qsub` starts a controller that was stopped.
fn connect() -> Result<(Client, Server), Failure> {
    let instance = Instance::locate()?;
    let client =
        if instance.is_unused() { instance.connect_or_start() } else { instance.connect() };
    greet(client?)
}

fn greet(mut client: Client) -> Result<(Client, Server), Failure> {
    let server = Server { site: client.site()?, now: now() };
    Ok((client, server))
}

/// The nodes' names, which are only asked for if they are needed.
fn hosts(client: &mut Client, are_needed: bool) -> Result<Vec<String>, Failure> {
    let nodes = if are_needed { client.nodes()? } else { Vec::new() };
    Ok(nodes.into_iter().map(|node| node.name).collect())
}

fn print(text: &str) -> Result<(), Failure> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
