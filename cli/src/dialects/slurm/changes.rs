//! `scancel` and `scontrol`.

use std::collections::HashSet;
use std::io::Write;
use std::rc::Rc;

use wasq_core::{Control, Rejection, Selector, Timestamp};
use wasq_dialects::slurm::scontrol::{self, Options, Request};
use wasq_dialects::slurm::{Context, Error, scancel};
use wasq_protocol::{ArrayRows, Client, ClientError, Query, Refusal};
use wasq_task::printable;

use super::listings::{check_exists, connect};
use super::{Call, Stop, print, resolve_users};
use crate::instance::Instance;

/// What `scancel` exits with for another's job, and for a signal to one that does not run.
const DENIED: u8 = 210;
const NOT_RUNNING: u8 = 228;

/// Parts the controller's refusals, which concern one job, from what ends the command.
fn refusal<T>(answer: Result<T, ClientError>) -> Result<Result<T, Refusal>, Stop> {
    match answer {
        Err(ClientError::Refused(refusal)) => Ok(Err(refusal)),
        other => Ok(Ok(other?)),
    }
}

pub(super) fn scancel(call: &mut Call) -> Result<u8, Stop> {
    let mut options = scancel::Options::parse(&call.words, &call.env, &mut call.notices)?;
    let unknown = resolve_users(&mut options.users);
    let (mut client, context) = connect(&options.general)?;
    let views = client.list(&options.query(&context.site))?;
    if let Some(user) = unknown.filter(|_| views.is_empty()) {
        return Err(Error::Unusable(format!("Invalid user name: {user}")).into());
    }
    let complain = |job: Selector, cause: &str| {
        say!("scancel: error: Kill job error on job id {job}: {cause}")
    };
    if options.general.verbose {
        let live: HashSet<_> = views
            .iter()
            .flat_map(|view| [view.selector(), view.id().into(), view.job.id.into()])
            .collect();
        for &job in options.named.iter().filter(|job| !live.contains(job)) {
            let has_ended = refusal(client.show(job))?.is_ok();
            complain(
                job,
                if has_ended {
                    "Job/step already completing or completed"
                } else {
                    "Invalid job id specified"
                },
            );
        }
    }
    let mut code = 0;
    for (job, control) in options.orders(views) {
        let verb = if control == Control::Cancel { "Terminating" } else { "Signalling" };
        if options.interactive && !confirm(job)? {
            continue;
        }
        if options.general.verbose {
            say!("scancel: {verb} job {job}");
        }
        match refusal(client.control(job, control))? {
            Ok(())
            | Err(Refusal::Queue(Rejection::AlreadyEnded { .. } | Rejection::NoSuchJob { .. })) => {
            }
            Err(refusal) => {
                complain(job, &scontrol::refusal_text(&refusal));
                code = if scontrol::is_denial(&refusal) { DENIED } else { NOT_RUNNING };
            }
        }
    }
    Ok(code)
}

fn confirm(job: Selector) -> Result<bool, Stop> {
    write!(std::io::stderr(), "Cancel job {job} [y/n]? ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(answer.starts_with(['y', 'Y']))
}

pub(super) fn scontrol(call: &mut Call) -> Result<u8, Stop> {
    let (request, options) = scontrol::parse(&call.words, &call.env, &mut call.notices)?;
    call.warn();
    match &request {
        Request::Print(text) => return Ok(print(text).map(|()| 0)?),
        Request::Ping => return ping(),
        _ => {}
    }
    let (mut client, context) = connect(&options.general)?;
    match request {
        Request::Control { control, mut jobs, names } => {
            if !names.is_empty() {
                let own = (!context.site.is_administrator).then(|| context.site.user.clone());
                let named = client.list(&Query {
                    names,
                    users: own.into_iter().collect(),
                    ..Query::default()
                })?;
                if named.is_empty() {
                    return Err(Error::Bare("No job has that name".into()).into());
                }
                jobs.extend(named.iter().map(|view| Selector::from(view.job.id)));
            }
            for_each(&jobs, |job| refusal(client.control(job, control.clone())))
        }
        Request::UpdateJobs(update) => {
            for_each(&update.jobs, |job| match refusal(client.show(job))? {
                Ok(view) => {
                    let amendment = update.amendment(&view.job, context.now)?;
                    refusal(client.control(job, Control::Amend(Box::new(amendment))))
                }
                Err(refused) => Ok(Err(refused)),
            })
        }
        Request::UpdateNodes(nodes, Some(reason)) => {
            Ok(client.drain(&nodes, &reason).map(|()| 0)?)
        }
        Request::UpdateNodes(nodes, None) => Ok(client.undrain(&nodes).map(|()| 0)?),
        Request::Reconfigure => Ok(client.reload(None).map(|()| 0)?),
        shown => Ok(print(&show(shown, &mut client, &context, &options)?).map(|()| 0)?),
    }
}

fn ping() -> Result<u8, Stop> {
    match Instance::locate()?.connect_or_start() {
        Ok(mut client) => {
            Ok(print(&format!("Slurmctld(primary) at {} is UP\n", client.site()?.front_end))
                .map(|()| 0)?)
        }
        Err(failure) => {
            print(&format!(
                "Slurmctld(primary) at {} is DOWN\n",
                rustix::system::uname().nodename().to_string_lossy()
            ))?;
            Err(failure.into())
        }
    }
}

/// Changes each job, and goes on past those that are refused.
fn for_each(
    jobs: &[Selector],
    mut change: impl FnMut(Selector) -> Result<Result<(), Refusal>, Stop>,
) -> Result<u8, Stop> {
    let mut code = 0;
    for &job in jobs {
        match change(job)? {
            Ok(()) | Err(Refusal::Queue(Rejection::NotHeld { .. })) => {}
            // Slurm lets this pass, and the job runs on there too.
            Err(refusal @ Refusal::Queue(Rejection::AlreadyRunning { .. })) => {
                say!("scontrol: warning: {refusal}")
            }
            Err(refusal) => {
                say!("{} for job {job}", scontrol::refusal_text(&refusal));
                code = 1;
            }
        }
    }
    Ok(code)
}

fn show(
    request: Request,
    client: &mut Client,
    context: &Rc<Context>,
    options: &Options,
) -> Result<String, Stop> {
    let policy = &context.site.policy;
    let (text, kind): (String, _) = match request {
        Request::Jobs(selectors) => {
            selectors.iter().try_for_each(|&job| check_exists(client, job))?;
            let ended_since =
                Some(if selectors.is_empty() { context.recently() } else { Timestamp(0) });
            let query = Query {
                selectors,
                ended_since,
                arrays: ArrayRows::Grouped,
                private: true,
                ..Query::default()
            };
            (
                client
                    .list(&query)?
                    .into_iter()
                    .map(|view| scontrol::job(view, context, options))
                    .collect(),
                "jobs",
            )
        }
        Request::Nodes(names) => {
            let mut nodes = client.nodes()?;
            if let Some(name) =
                names.iter().find(|name| !nodes.iter().any(|node| node.name == **name))
            {
                return not_found("Node", name);
            }
            nodes.retain(|node| names.is_empty() || names.contains(&node.name));
            (nodes.iter().map(|node| scontrol::node(node, options)).collect(), "nodes")
        }
        Request::Partition(Some(name)) if policy.queue(&name).is_none() => {
            return not_found("Partition", &name);
        }
        Request::Partition(name) => {
            let nodes = client.nodes()?;
            let queues = policy
                .queues
                .iter()
                .filter(|queue| name.as_ref().is_none_or(|name| *name == queue.name));
            (
                queues.map(|queue| scontrol::partition(queue, &nodes, context, options)).collect(),
                "partitions",
            )
        }
        Request::Reservation(Some(name))
            if !policy.reservations.iter().any(|known| known.name == name) =>
        {
            return not_found("Reservation", &name);
        }
        Request::Reservation(name) => {
            let nodes = client.nodes()?;
            let named = policy
                .reservations
                .iter()
                .filter(|known| name.as_ref().is_none_or(|name| *name == known.name));
            (
                named
                    .map(|reservation| scontrol::reservation(reservation, &nodes, context, options))
                    .collect(),
                "reservations",
            )
        }
        _ => (scontrol::config(context), "settings"),
    };
    Ok(if text.is_empty() { format!("No {kind} in the system\n") } else { text })
}

/// Slurm says this on stdout.
fn not_found(what: &str, name: &str) -> Result<String, Stop> {
    print(&format!("{what} {} not found\n", printable(name)))?;
    Err(crate::failure::Failure::exiting(1, "").into())
}
