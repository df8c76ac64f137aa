//! `qdel`, `qhold`, `qrls` and `qalter`.

use std::ffi::OsString;

use wasq_core::{Control, JobState, Rejection, Selector};
use wasq_dialects::torque::change::{Qalter, Selection};
use wasq_dialects::torque::{Server, Usage};
use wasq_protocol::{Client, ClientError, Query, Refusal};

use super::{Command, connect, hosts};
use crate::failure::Failure;

pub fn control(
    command: &mut Command<'_>,
    usage: &Usage<Selection>,
    control: &Control,
    words: Vec<OsString>,
) -> Result<(), Failure> {
    let selection = Selection::parse(usage, words, &mut command.notices)?;
    let (mut client, server) = connect()?;
    for operand in &selection.operands {
        let is_all = operand.eq_ignore_ascii_case("all");
        let jobs = match is_all {
            true => own_jobs(&mut client, control, &server)?,
            false => command.job_id(operand).map(|job| selection.within(job)).unwrap_or_default(),
        };
        for job in jobs {
            let result =
                match apply(&mut client, job, control.clone()) {
                    // Deleting one job may end those that depend on it.
                    Err(ClientError::Refused(Refusal::Queue(Rejection::AlreadyEnded {
                        ..
                    }))) if is_all => Ok(()),
                    result => result,
                };
            command.unless_refused(result, &server.id_selected(job), &server)?;
        }
    }
    Ok(())
}

/// The last first, so that no waiting job starts on the cores of one that is deleted.
fn own_jobs(
    client: &mut Client,
    control: &Control,
    server: &Server,
) -> Result<Vec<Selector>, Failure> {
    let states = if *control == Control::Hold { vec![JobState::Pending] } else { Vec::new() };
    let query = Query { users: vec![server.site.user.clone()], states, ..Query::default() };
    let mut jobs: Vec<Selector> =
        client.list(&query)?.iter().map(|view| view.job.id.into()).collect();
    if *control != Control::Release {
        jobs.reverse();
    }
    Ok(jobs)
}

/// Releasing a job that is not held is no fault in PBS.
fn apply(client: &mut Client, job: Selector, control: Control) -> Result<(), ClientError> {
    match client.control(job, control) {
        Err(ClientError::Refused(Refusal::Queue(Rejection::NotHeld { .. }))) => Ok(()),
        result => result,
    }
}

pub fn qalter(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    let qalter = Qalter::parse(words, &mut command.notices)?;
    let (mut client, server) = connect()?;
    for operand in &qalter.operands {
        let Some(job) = command.job_id(operand) else { continue };
        let id = server.id_selected(job);
        let Some(view) = command.unless_refused(client.show(job), &id, &server)? else { continue };
        let hosts = hosts(&mut client, qalter.names_hosts(&view.job))?;
        match qalter.controls(&view.job, &hosts, &server, &mut command.notices) {
            Ok(controls) => {
                let result =
                    controls.into_iter().try_for_each(|control| apply(&mut client, job, control));
                command.unless_refused(result, &id, &server)?;
            }
            Err(error) => command.refused(&error, &id, &server),
        }
    }
    Ok(())
}
