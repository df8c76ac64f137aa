//! Who is calling, and what the user database says of them.

use std::ffi::CString;

use nix::unistd::{Gid, Uid, User, getgrouplist};
use wasq_core::{Job, Submitter};
pub use wasq_protocol::peer::identify;
use wasq_task::Account;

/// A client that has been let in.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub account: Account,
    pub is_administrator: bool,
}

impl Caller {
    /// Whether the caller may change `job` and see what it runs and prints.
    pub fn controls(self, job: &Job) -> bool {
        self.is_administrator || self.account.uid == job.owner.uid
    }
}

impl From<&Submitter> for Caller {
    fn from(submitter: &Submitter) -> Self {
        Self { account: submitter.account, is_administrator: submitter.is_administrator }
    }
}

/// The groups that the user database gives `uid`. This may wait on a directory server.
pub fn groups_of(uid: u32) -> Vec<Gid> {
    let groups = |user: User| getgrouplist(&CString::new(user.name).ok()?, user.gid).ok();
    user(uid).and_then(groups).unwrap_or_default()
}

/// The entry of `uid` in the user database. This may wait on a directory server.
pub fn user(uid: u32) -> Option<User> {
    User::from_uid(Uid::from_raw(uid)).ok().flatten()
}
