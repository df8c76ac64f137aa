//! Dealing with a site as the account that made the pool.
//!
//! That account chose the commands and the folder, so neither may be used with the controller's rights.

use std::io;

use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use wasq_pilot::{Site, SiteError};
use wasq_protocol::pilot::PoolSpec;
use wasq_task::Account;

use crate::peer;

/// Runs `work` on a thread that is the owner's for good, as are the commands that it starts.
pub async fn as_owner<T: Send + 'static>(
    owner: Account,
    spec: &PoolSpec,
    work: impl FnOnce(&Site) -> Result<T, SiteError> + Send + 'static,
) -> Result<T, String> {
    let (spec, (answer, answered)) = (spec.clone(), tokio::sync::oneshot::channel());
    let run = move || {
        let became =
            take_on(owner).map_err(|cause| format!("cannot act as user {}: {cause}", owner.uid));
        drop(answer.send(became.and_then(|()| work(&Site(&spec)).map_err(|it| it.to_string()))));
    };
    let thread = std::thread::Builder::new().name("pilots".into()).spawn(run);
    thread.map_err(|cause| format!("cannot start a thread: {cause}"))?;
    answered.await.unwrap_or_else(|_| Err("an internal error stopped the call to the site".into()))
}

/// The real and saved ids go too, or a command could take root's back.
fn take_on(owner: Account) -> io::Result<()> {
    if owner.uid == rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    let groups = peer::groups_of(owner.uid).into_iter().map(|group| Gid::from_raw(group.as_raw()));
    set_thread_groups(&groups.collect::<Vec<_>>())?;
    let (uid, gid) = (Uid::from_raw(owner.uid), Gid::from_raw(owner.gid));
    set_thread_res_gid(gid, gid, gid)?;
    Ok(set_thread_res_uid(uid, uid, uid)?)
}
