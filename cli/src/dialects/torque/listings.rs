//! `qstat`, `pbsnodes`, and Maui's commands.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};

use wasq_dialects::torque::listing::Census;
use wasq_dialects::torque::maui::{self, CHECKJOB, SHOWSTART, Showq};
use wasq_dialects::torque::pbsnodes::{Action, Pbsnodes};
use wasq_dialects::torque::qstat::{Qstat, Subject, Target};
use wasq_dialects::torque::{Code, Server, ServerError, Usage, parse_id};
use wasq_protocol::{ArrayRows, JobView, Query};

use super::{Command, FAILED, as_server_error, connect, print};
use crate::failure::Failure;
use crate::submission::now;

pub fn qstat(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    let qstat = Qstat::parse(words, &mut command.notices)?;
    let (mut client, server) = connect()?;
    let mut targets = Vec::from_iter(qstat.operands.is_empty().then_some(Target::All));
    for operand in &qstat.operands {
        match qstat.target(operand, &server) {
            Ok(target) => targets.push(target),
            Err(error) => command.refused(&error, operand, &server),
        }
    }
    if qstat.subject != Subject::Jobs {
        let mut census = Census::default();
        client.for_each(&qstat.query(Target::All, &server), |view| census.count(&view, &server))?;
        let queues = targets.iter().flat_map(|&target| match target {
            Target::Queue(queue) => std::slice::from_ref(queue),
            _ => &server.site.policy.queues,
        });
        return print(&qstat.summary(&queues.collect::<Vec<_>>(), &census, &server));
    }
    let (mut listing, mut stdout) = (qstat.listing(&server), BufWriter::new(io::stdout().lock()));
    for target in targets {
        let query = qstat.query(target, &server);
        if let Target::Job(job) = target {
            let whole = Query { arrays: ArrayRows::Whole, private: false, ..query.clone() };
            if let Err(error) = qstat.check_known(client.list(&whole)?.first(), &server) {
                command.refused(&error, &server.id_selected(job), &server);
                continue;
            }
        }
        let mut written = Ok(());
        client.for_each(&query, |view| {
            if written.is_ok() {
                written = stdout.write_all(listing.add(&view).as_bytes());
            }
        })?;
        written?;
    }
    stdout.write_all(listing.finish().as_bytes())?;
    Ok(stdout.flush()?)
}

pub fn pbsnodes(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    let pbsnodes = Pbsnodes::parse(words, &mut command.notices)?;
    let (mut client, server) = connect()?;
    let all = client.nodes()?;
    let nodes = match pbsnodes.select(&all) {
        Ok(nodes) => nodes,
        Err(operand) => {
            let error = ServerError::new(Code::UnknownNode, "cannot locate the node");
            command.refused(&error, operand, &server);
            return Ok(());
        }
    };
    if !pbsnodes.changes() {
        return print(&pbsnodes.show(&nodes, &server));
    }
    let names: Vec<String> = nodes.iter().map(|node| node.name.clone()).collect();
    let result = match pbsnodes.action {
        Action::Clear => client.undrain(&names),
        Action::Show | Action::List if nodes.iter().any(|node| node.drained.is_none()) => {
            return Err(Failure::new("only a node that is off line has a note", "add -o"));
        }
        _ => client.drain(&names, pbsnodes.note.as_deref().unwrap_or_default()),
    };
    command.unless_refused(result, &pbsnodes.operands.join(" "), &server).map(drop)
}

pub fn showq(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    let showq = Showq::parse(words, &mut command.notices)?;
    let (mut client, server) = connect()?;
    print(&showq.show(&client.list(&showq.query())?, &client.nodes()?, &server))
}

pub fn showstart(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    of_each_job(command, &SHOWSTART, words, |view, _, server| maui::showstart(view, server))
}

pub fn checkjob(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    of_each_job(command, &CHECKJOB, words, |view, verbose, server| {
        Ok(maui::checkjob(view, verbose, server))
    })
}

fn of_each_job(
    command: &mut Command<'_>,
    usage: &Usage<bool>,
    words: Vec<OsString>,
    describe: fn(&JobView, bool, &Server) -> Result<String, String>,
) -> Result<(), Failure> {
    let (operands, verbose) = maui::parse_jobs(usage, words, &mut command.notices)?;
    let (mut client, mut server) = connect()?;
    for operand in operands {
        let view = match parse_id(&operand).map(|job| client.show(job)).transpose() {
            Ok(view) => view,
            Err(error) => as_server_error(error.into()).map(|_| None)?,
        };
        server.now = now();
        match view.map(|view| describe(&view, verbose, &server)) {
            Some(Ok(text)) => print(&text)?,
            Some(Err(cause)) => {
                command.fail(
                    FAILED,
                    &format!("ERROR:  cannot tell when job '{operand}' starts. {cause}"),
                );
            }
            None => command.fail(FAILED, &format!("ERROR:  cannot locate job '{operand}'")),
        }
    }
    Ok(())
}
