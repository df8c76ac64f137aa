//! `squeue`, `sinfo`, `sacct`, `sprio` and `sshare`.

use std::rc::Rc;
use std::time::Duration;

use wasq_core::{Rejection, Selector};
use wasq_dialects::slurm::{Context, Error, General, sacct, sinfo, sprio, squeue, sshare};
use wasq_protocol::{Client, ClientError, Refusal};

use super::{Call, Stop, print, resolve_users};
use crate::instance::Instance;
use crate::submission::now;

pub(super) fn connect(general: &General) -> Result<(Client, Rc<Context>), Stop> {
    let mut client = Instance::locate()?.connect_or_start()?;
    let site = client.site()?;
    general.check_cluster(&site)?;
    Ok((client, Context::new(site, now())))
}

/// Refuses an id that no job has ever had.
pub(super) fn check_exists(client: &mut Client, job: Selector) -> Result<(), Stop> {
    match client.show(job) {
        Err(ClientError::Refused(Refusal::Queue(
            Rejection::NoSuchJob { .. } | Rejection::NoSuchTask { .. },
        ))) => Err(Error::Bare("slurm_load_jobs error: Invalid job id specified".into()).into()),
        other => Ok(other.map(drop)?),
    }
}

/// Prints a listing once, or with a pause again and again.
fn repeat(
    call: &mut Call,
    general: &General,
    pause: Option<Duration>,
    mut text: impl FnMut(&mut Client, &Rc<Context>) -> Result<String, Stop>,
) -> Result<u8, Stop> {
    call.warn();
    loop {
        let (mut client, context) = connect(general)?;
        print(&text(&mut client, &context)?)?;
        let Some(pause) = pause else { return Ok(0) };
        print("\n")?;
        std::thread::sleep(pause);
    }
}

pub(super) fn squeue(call: &mut Call) -> Result<u8, Stop> {
    let mut listing = squeue::Listing::parse(&call.words, &call.env, &mut call.notices)?;
    let unknown = resolve_users(&mut listing.options.users);
    repeat(call, &listing.options.general, listing.options.iterate, |client, context| {
        let views = client.list(&listing.query(context))?;
        if views.is_empty() {
            // A practice site's pretend users have jobs, and no accounts.
            unknown.iter().for_each(|user| say!("squeue: error: Invalid user: {user}"));
            listing.only_job().map_or(Ok(()), |job| check_exists(client, job))?;
        }
        Ok(listing.text(views, context)?)
    })
}

pub(super) fn sinfo(call: &mut Call) -> Result<u8, Stop> {
    let listing = sinfo::Listing::parse(&call.words, &call.env, &mut call.notices)?;
    repeat(call, &listing.options.general, listing.options.iterate, |client, context| {
        Ok(listing.text(client.nodes()?, context)?)
    })
}

pub(super) fn sacct(call: &mut Call) -> Result<u8, Stop> {
    let mut listing = sacct::Listing::parse(&call.words, &call.env, now(), &mut call.notices)?;
    resolve_users(&mut listing.options.users);
    repeat(call, &listing.options.general, None, |client, context| {
        Ok(listing.text(client.list(&listing.query(context))?, context))
    })
}

pub(super) fn sprio(call: &mut Call) -> Result<u8, Stop> {
    let mut listing = sprio::Listing::parse(&call.words, &call.env, &mut call.notices)?;
    resolve_users(&mut listing.options.users);
    repeat(call, &listing.options.general, None, |client, context| {
        Ok(listing.text(client.list(&listing.query())?, context)?)
    })
}

pub(super) fn sshare(call: &mut Call) -> Result<u8, Stop> {
    let listing = sshare::Listing::parse(&call.words, &call.env, &mut call.notices)?;
    repeat(call, &listing.options.general, None, |client, context| {
        Ok(listing.text(&client.usage()?, &context.site))
    })
}
