//! `oardel`, `oarhold` and `oarresume`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{BufWriter, Write};

use wasq_core::{Control, JobId, JobState, Rejection, Selector};
use wasq_dialects::oar::change::{Action, Change, Obstacle};
use wasq_dialects::oar::stat::Context;
use wasq_protocol::{ArrayRows, Client, ClientError, JobView, Query, Refusal};

use super::{Parser, Warnings, tasks};
use crate::failure::{Exit, Failure};
use crate::instance::Instance;

/// The jobs that a command line names.
#[derive(Default)]
struct Chosen {
    /// In the order in which they are reported. An id may name nothing.
    tasks: Vec<(JobId, Option<JobView>)>,
    /// The arrays of which no live member is left out.
    whole: BTreeSet<JobId>,
}

pub fn run(parser: Parser<Change>, words: Vec<OsString>, warnings: &mut Warnings) -> Exit {
    let change = warnings.parse(parser, words)?;
    let mut client = Instance::locate()?.connect_or_start()?;
    let chosen = choose(&mut client, &change)?;
    let results = carry_out(&mut client, &change.action, &chosen)?;

    let mut out = BufWriter::new(std::io::stdout().lock());
    let (mut done, mut exit_code) = (Vec::new(), 0);
    for (id, task) in &chosen.tasks {
        let node = task.iter().flat_map(|task| &task.status.nodes).next();
        let result = results.get(id).cloned().unwrap_or(Err(Obstacle::Missing));
        let report = change.action.report(*id, node.map_or("", String::as_str), result);
        out.write_all(report.stdout.as_bytes())?;
        match report.failure {
            Some((text, code)) => {
                out.flush()?;
                say!("{text}");
                exit_code = code;
            }
            None => done.push(*id),
        }
    }
    out.write_all(change.action.summary(&done).as_bytes())?;
    out.flush()?;
    Ok(exit_code)
}

fn choose(client: &mut Client, change: &Change) -> Result<Chosen, Failure> {
    let mut chosen = Chosen::default();
    let query = Query { private: change.action == Action::Checkpoint, ..tasks::ever() };
    for &id in &change.ids {
        if !change.whole_arrays {
            chosen.tasks.push((id, tasks::find(client, id, &query)?));
            continue;
        }
        let exists = tasks::for_each_member(client, id, &query, |member| {
            chosen.whole.insert(member.job.id);
            chosen.tasks.push((member.id(), Some(member)));
        })?;
        if !exists {
            return Err(Failure::exiting(4, format!("[ERROR] \"{id}\" is not a valid array job")));
        }
    }
    let Some(condition) = &change.condition else { return Ok(chosen) };
    let private = query.private || condition.needs_private();
    let live = Query { arrays: ArrayRows::Each, private, ..Query::default() };
    let (context, mut met, mut missed) = (Context::default(), BTreeSet::new(), BTreeSet::new());
    client.for_each(&live, |task| {
        if condition.matches(&task, &context) {
            met.insert(task.job.id);
            chosen.tasks.push((task.id(), Some(task)));
        } else {
            missed.insert(task.job.id);
        }
    })?;
    chosen.whole.extend(met.difference(&missed));
    Ok(chosen)
}

fn carry_out(
    client: &mut Client,
    action: &Action,
    chosen: &Chosen,
) -> Result<BTreeMap<JobId, Result<(), Obstacle>>, Failure> {
    let mut tasks: Vec<_> = chosen.tasks.iter().filter_map(|(_, task)| task.as_ref()).collect();
    // Else the cores of one deleted job would start the next for a moment.
    tasks.sort_by_key(|task| task.status.state == JobState::Running);
    let (mut results, mut of_arrays) = (BTreeMap::new(), BTreeMap::new());
    for task in tasks {
        let array = task.job.id;
        let result = match action.control(task) {
            _ if results.contains_key(&task.id()) => continue,
            Ok(Control::Cancel) if chosen.whole.contains(&array) => match of_arrays.get(&array) {
                Some(result) => Clone::clone(result),
                None => {
                    let result = control(client, array.into(), Control::Cancel)?;
                    of_arrays.entry(array).or_insert(result).clone()
                }
            },
            Ok(asked) => control(client, task.selector(), asked)?,
            Err(obstacle) => Err(obstacle),
        };
        results.insert(task.id(), result);
    }
    Ok(results)
}

fn control(
    client: &mut Client,
    selector: Selector,
    control: Control,
) -> Result<Result<(), Obstacle>, Failure> {
    let deletes = control == Control::Cancel;
    Ok(match client.control(selector, control) {
        Ok(()) => Ok(()),
        Err(ClientError::Refused(refusal)) => match refusal {
            Refusal::Queue(Rejection::AlreadyEnded { .. }) if deletes => Ok(()),
            Refusal::Queue(
                Rejection::AlreadyEnded { .. }
                | Rejection::AlreadyRunning { .. }
                | Rejection::NotHeld { .. }
                | Rejection::WrongState { .. },
            ) => Err(Obstacle::State),
            Refusal::NotOwner { .. } => Err(Obstacle::NotOwner),
            other => Err(Obstacle::Other(other.to_string())),
        },
        Err(error) => return Err(error.into()),
    })
}
