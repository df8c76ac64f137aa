//! User ids that no account has, each lent to one job at a time.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Mutex;

use nix::unistd::{Group, User};
use rustix::process::geteuid;
use rustix::thread::{CapabilitySet, capabilities};
use wasq_task::Account;

use super::lock;

/// Above the ids of containers. Among so many, two agents on one machine do not draw the same.
const WIDE: Range<u32> = 0x7000_0000..0x7ff0_0000;
/// For an agent in a container, which has only 16-bit ids. No distribution hands these out.
const NARROW: Range<u32> = 60_706..61_184;
const DRAWS: usize = 2000;

static LENT: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// One id, as user and as group. Dropping it frees it.
pub struct Throwaway(u32);

impl Throwaway {
    /// `None` if this agent cannot change ids. This may wait on a directory server.
    pub fn draw() -> io::Result<Option<Self>> {
        // In a container, root may lack these.
        let needed = CapabilitySet::CHOWN | CapabilitySet::SETUID | CapabilitySet::SETGID;
        if !geteuid().is_root() || !capabilities(None)?.effective.contains(needed) {
            return Ok(None);
        }
        let maps =
            ["uid", "gid"].map(|kind| std::fs::read_to_string(format!("/proc/self/{kind}_map")));
        // A kernel with no user namespaces has no maps, and all ids.
        let is_mapped = |ids: &Range<u32>| maps.iter().flatten().all(|map| covers(map, ids));
        let Some(ids) = [WIDE, NARROW].into_iter().find(is_mapped) else { return Ok(None) };
        let is_nobodys = |&id: &u32| {
            !matches!(User::from_uid(id.into()), Ok(Some(_)))
                && !matches!(Group::from_gid(id.into()), Ok(Some(_)))
        };
        let draws = std::iter::repeat_with(|| fastrand::u32(ids.clone())).take(DRAWS);
        let id = draws.filter(is_nobodys).find(|&id| lock(&LENT).insert(id));
        id.map(|id| Some(Self(id))).ok_or_else(|| io::Error::other("no user id is free"))
    }

    pub fn account(&self) -> Account {
        Account { uid: self.0, gid: self.0 }
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        lock(&LENT).remove(&self.0);
    }
}

/// Whether a line of a user namespace's map has all of `ids`.
fn covers(map: &str, ids: &Range<u32>) -> bool {
    map.lines().any(|line| {
        let numbers: Vec<u64> = line.split_whitespace().flat_map(str::parse).collect();
        let [first, _, count] = numbers[..] else { return false };
        first <= ids.start.into() && u64::from(ids.end) <= first + count
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_has_only_the_narrow_range() {
        let has = |map| [WIDE, NARROW].map(|ids| covers(map, &ids));
        assert_eq!(has("         0          0 4294967295\n"), [true, true]);
        assert_eq!(has("0 1000 1\n1 100000 65536\n"), [false, true]);
        assert_eq!(has("0 1000 1\n"), [false, false]);
    }
}
