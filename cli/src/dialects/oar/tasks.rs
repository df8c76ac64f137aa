//! Finds what OAR's ids name. The first id of an array is its first member, and not all of it.

use wasq_core::{JobId, Requeue, Selector, Timestamp};
use wasq_dialects::oar::stat::array_of;
use wasq_protocol::{ArrayRows, Client, JobView, Part, Query};

use crate::failure::Failure;

/// A query that does not leave out what has ended.
pub fn ever() -> Query {
    Query { ended_since: Some(Timestamp(0)), ..Query::default() }
}

/// The task with this id. `like` says how much is wanted of it.
pub fn find(client: &mut Client, id: JobId, like: &Query) -> Result<Option<JobView>, Failure> {
    match row(client, id.into(), like)? {
        Some(whole) if whole.part == Part::Whole && whole.job.array.is_some() => {
            row(client, Selector { id, index: whole.job.index_of(0) }, like)
        }
        other => Ok(other),
    }
}

/// Hands over the members of the array that `id` is in, then the copies that took over from some.
/// Says whether there is such a job.
pub fn for_each_member(
    client: &mut Client,
    id: JobId,
    like: &Query,
    mut on_member: impl FnMut(JobView),
) -> Result<bool, Failure> {
    let Some(named) = row(client, id.into(), &ever())? else { return Ok(false) };
    let array = array_of(&named).0;
    let selectors = vec![array.into()];
    let members = Query { selectors, arrays: ArrayRows::Each, ..like.clone() };
    let mut since = None;
    client.for_each(&members, |member| {
        let job = &member.job;
        since = matches!(job.requeue, Requeue::NewId { .. }).then_some(job.submitted_at);
        on_member(member);
    })?;
    if since.is_some() {
        let users = vec![named.job.user.to_string()];
        client.for_each(&Query { users, ended_since: since, ..like.clone() }, |view| {
            if view.job.copy_of.is_some() && view.id() != array && array_of(&view).0 == array {
                on_member(view);
            }
        })?;
    }
    Ok(true)
}

fn row(client: &mut Client, selector: Selector, like: &Query) -> Result<Option<JobView>, Failure> {
    let query = Query { selectors: vec![selector], arrays: ArrayRows::Whole, ..like.clone() };
    Ok(client.list(&query)?.pop())
}
