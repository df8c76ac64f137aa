//! What the user database says of callers. A directory server may be slow, so answers are kept
//! for a few seconds.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nix::unistd::{Gid, Group};
use wasq_protocol::Refusal;
use wasq_task::{Account, printable};

use super::quota::Seat;
use crate::peer;

const KEPT_FOR: Duration = Duration::from_secs(5);

/// An account's entry. Where it or a group has no name, the number stands in.
pub struct Person {
    pub name: Arc<str>,
    /// The groups that the database gives it, and the one that the calling process has.
    pub groups: Vec<String>,
    /// Only those that the database gives it.
    pub group_ids: Vec<Gid>,
    pub home_folder: Option<PathBuf>,
    looked_up_at: Instant,
}

#[derive(Default)]
pub struct Directory(Mutex<HashMap<Account, Arc<Person>>>);

impl Directory {
    pub async fn person(&self, account: Account, seat: &Seat) -> Result<Arc<Person>, Refusal> {
        let is_fresh = |person: &Arc<Person>| person.looked_up_at.elapsed() < KEPT_FOR;
        if let Some(person) = self.known().get(&account).cloned().filter(is_fresh) {
            return Ok(person);
        }
        let person = seat.blocking(move || Ok(Arc::new(Person::look_up(account)))).await?;
        let mut known = self.known();
        known.retain(|_, person| is_fresh(person));
        known.insert(account, person.clone());
        Ok(person)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Account, Arc<Person>>> {
        wasq_task::lock(&self.0)
    }
}

impl Person {
    fn look_up(account: Account) -> Self {
        let (user, group_ids) = (peer::user(account.uid), peer::groups_of(account.uid));
        let name_of = |gid: Gid| match Group::from_gid(gid) {
            Ok(Some(group)) => group.name,
            _ => gid.to_string(),
        };
        let present = Some(Gid::from_raw(account.gid)).filter(|gid| !group_ids.contains(gid));
        let name = user.as_ref().map(|user| format!("{:.64}", printable(&user.name)));
        Self {
            name: name.unwrap_or_else(|| account.uid.to_string()).into(),
            groups: group_ids.iter().copied().chain(present).map(name_of).collect(),
            group_ids,
            home_folder: user.map(|user| user.dir),
            looked_up_at: Instant::now(),
        }
    }
}
