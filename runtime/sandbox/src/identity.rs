//! Whose rights a job has, and how a supervisor that is root takes them on.

use std::path::{Path, PathBuf};

use nix::unistd::{self, Gid, Uid, User};
use rustix::thread::{CapabilitySet, CapabilitySets};
use wasq_task::Account;

use crate::SandboxError;
use crate::error::During;

/// An account, ready to be acted as.
#[derive(Clone, Debug)]
pub struct Identity {
    uid: Uid,
    gid: Gid,
    /// The account's groups, if it is not the one that this process runs as.
    foreign_groups: Option<Vec<Gid>>,
    foreign_home: Option<PathBuf>,
}

impl Identity {
    /// Looks up the groups of `account`. Only root can act as an account other than its own.
    pub fn of(account: Account) -> Result<Self, SandboxError> {
        let (uid, gid) = (Uid::from_raw(account.uid), Gid::from_raw(account.gid));
        if uid == unistd::geteuid() {
            return Ok(Self::current());
        }
        let lookup = || format!("look up account {uid}");
        let (groups, foreign_home) = match User::from_uid(uid).during(lookup())? {
            Some(user) => {
                let name = std::ffi::CString::new(user.name).during(lookup())?;
                (unistd::getgrouplist(&name, gid).during(lookup())?, Some(user.dir))
            }
            None => (vec![gid], None),
        };
        Ok(Self { uid, gid, foreign_groups: Some(groups), foreign_home })
    }

    /// The account that this process runs as.
    pub fn current() -> Self {
        Self {
            uid: unistd::geteuid(),
            gid: unistd::getegid(),
            foreign_groups: None,
            foreign_home: None,
        }
    }

    /// The user and group ids.
    pub fn account(&self) -> Account {
        Account { uid: self.uid.as_raw(), gid: self.gid.as_raw() }
    }

    /// The account's home folder, if it is not the one that this process runs as.
    pub fn foreign_home(&self) -> Option<&Path> {
        self.foreign_home.as_deref()
    }

    /// Runs `action` with the account's rights and no others.
    ///
    /// The real and saved ids stay root's, so the account cannot signal or trace this process.
    pub fn act<T>(&self, action: impl FnOnce() -> T) -> Result<T, SandboxError> {
        let Some(groups) = &self.foreign_groups else { return Ok(action()) };
        let switch = || {
            let own = (unistd::geteuid(), unistd::getegid(), unistd::getgroups()?);
            unistd::setgroups(groups)?;
            unistd::setegid(self.gid)?;
            unistd::seteuid(self.uid)?;
            let result = action();
            unistd::seteuid(own.0)?;
            unistd::setegid(own.1)?;
            unistd::setgroups(&own.2).map(|()| result)
        };
        switch().during(format_args!("act as account {}", self.uid))
    }

    /// Whether this is the account that the supervisor runs as.
    pub(crate) fn is_own(&self) -> bool {
        self.foreign_groups.is_none()
    }

    /// Root makes the other namespaces by its own right; anyone else needs a user namespace first.
    pub(crate) fn needs_user_namespace(&self) -> bool {
        let is_administrator = rustix::thread::capabilities(None)
            .is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN));
        self.is_own() && !is_administrator
    }

    /// In a new user namespace, maps the account to itself.
    pub(crate) fn map_into_user_namespace(&self) -> Result<(), SandboxError> {
        let write = |file, text: String| std::fs::write(file, text).or_denied(file);
        write("/proc/self/setgroups", "deny".into())?;
        write("/proc/self/gid_map", format!("{0} {0} 1", self.gid))?;
        write("/proc/self/uid_map", format!("{0} {0} 1", self.uid))
    }

    /// From now on paths resolve with the account's rights, while the right to mount stays.
    pub(crate) fn take_for_paths(&self) -> Result<(), SandboxError> {
        let Some(groups) = &self.foreign_groups else { return Ok(()) };
        unistd::setgroups(groups).during("take on the account's groups")?;
        unistd::setfsgid(self.gid);
        unistd::setfsuid(self.uid);
        // These calls report only the previous id, so a second one shows whether the first worked.
        let taken = unistd::setfsuid(self.uid) == self.uid;
        taken.then_some(()).ok_or("not permitted").during("take on the account's user id")
    }

    /// Becomes the account for good, with no capability and no way to gain one.
    pub(crate) fn take_for_good(&self) -> Result<(), SandboxError> {
        if let Some(groups) = &self.foreign_groups {
            unistd::setgroups(groups)
                .and_then(|()| unistd::setresgid(self.gid, self.gid, self.gid))
                .and_then(|()| unistd::setresuid(self.uid, self.uid, self.uid))
                .during(format_args!("become account {}", self.uid))?;
        }
        let none = CapabilitySet::empty();
        let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
        rustix::thread::set_capabilities(None, sets).during("drop capabilities")?;
        // This is also what stops a job of root's from regaining them at its next `exec`.
        rustix::thread::set_no_new_privs(true).during("forbid new privileges")
    }
}
