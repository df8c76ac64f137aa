//! Who may use a queue or a reservation.

use std::fmt;

use wasq_task::printable;

use crate::{Access, Policy, Rejection, Reservation, Submitter, Timestamp};

impl Access {
    /// Whether `submitter` is among them. Being an administrator opens nothing.
    pub fn allows(&self, submitter: &Submitter) -> bool {
        self.is_open()
            || self.users.iter().any(|user| **user == *submitter.user)
            || self.groups.iter().any(|group| submitter.groups.contains(group))
    }

    /// Whether everyone is among them.
    pub fn is_open(&self) -> bool {
        self.users.is_empty() && self.groups.is_empty()
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |kind: &str, names: &[String]| match names {
            [] => None,
            [only] => Some(format!("{kind} {only}")),
            several => Some(format!("{kind}s {}", several.join(", "))),
        };
        match (named("user", &self.users), named("group", &self.groups)) {
            (None, None) => f.pad("everyone"),
            (Some(names), None) | (None, Some(names)) => f.pad(&names),
            (Some(users), Some(groups)) => f.pad(&format!("{users} and {groups}")),
        }
    }
}

/// The reservation of this name, if the submitter could still start a job in it.
pub(super) fn reservation<'a>(
    policy: &'a Policy,
    submitter: &Submitter,
    name: &str,
    start: Timestamp,
) -> Result<&'a Reservation, Rejection> {
    let explanation = match policy.reservations.iter().find(|held| held.name == name) {
        None => format!("there is no reservation named '{}'", printable(name)),
        Some(held) if !held.access.allows(submitter) => {
            format!("reservation {name} is open only to {}", held.access)
        }
        Some(held) if held.end <= start => {
            format!("reservation {name} is over before the job could start")
        }
        Some(held) => return Ok(held),
    };
    Err(Rejection::Reservation { explanation })
}
