//! The content that this node has fetched: what is whole, what is in use, and what to drop first.
//!
//! Entries are written without waiting for the disk, so one from an earlier agent is checked against
//! its hash when first used. No job can reach them.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};

use tokio::sync::watch;
use wasq_content::{BLOCK_BYTES, ContentStore};
use wasq_task::{ContentHash, Home};

use super::lock;

/// The most that is kept, unless that is over a quarter of the disk. What is in use may pass it.
const MOST_BYTES: u64 = 20 << 30;

/// An owner's user id, and a hash. Knowing another's hash gives nothing.
pub type Key = (u32, ContentHash);

pub struct Store {
    root: PathBuf,
    /// A controller keeps its jobs' programs in this folder, so only what is fetched may be dropped.
    is_shared: bool,
    stock_taken: Once,
    index: Mutex<Index>,
    released: watch::Sender<()>,
}

#[derive(Default)]
struct Index {
    records: HashMap<Key, Record>,
    holds: HashMap<Key, usize>,
    /// What some lease is checking or fetching.
    claimed: HashSet<Key>,
    capacity: u64,
    /// Counts uses. Entries from before have their file's age, below zero.
    clock: i64,
}

struct Record {
    bytes: u64,
    used: i64,
    is_checked: bool,
}

/// Keeps entries from being dropped.
pub struct Hold {
    store: Arc<Store>,
    keys: Vec<Key>,
}

/// The duty to fetch some entries. Other leases wait for them until it is dropped.
pub struct Claim {
    store: Arc<Store>,
    pub keys: HashSet<Key>,
}

impl Store {
    pub fn new(home: &Home) -> Self {
        Self {
            root: home.content(),
            is_shared: home.controller_lock().exists(),
            stock_taken: Once::new(),
            index: Mutex::default(),
            released: watch::Sender::new(()),
        }
    }

    pub fn of(&self, uid: u32) -> ContentStore {
        ContentStore::new(&self.root, uid)
    }

    pub fn hold(self: &Arc<Self>, keys: impl IntoIterator<Item = Key>) -> Hold {
        let mut hold = Hold { store: self.clone(), keys: Vec::new() };
        keys.into_iter().for_each(|key| hold.add(key));
        hold
    }

    pub fn has(&self, key: Key) -> bool {
        lock(&self.index).records.get(&key).is_some_and(|record| record.is_checked)
    }

    /// Claims those of `wanted` that are neither here nor on their way, and makes room for them.
    pub fn claim(self: &Arc<Self>, wanted: &HashMap<Key, u64>) -> Claim {
        self.stock_taken.call_once(|| self.take_stock());
        let mut claim = Claim { store: self.clone(), keys: HashSet::new() };
        for &key in wanted.keys() {
            let is_here = self.has(key) && self.of(key.0).contains(key.1);
            if is_here || !lock(&self.index).claimed.insert(key) {
                continue;
            }
            match self.check(key) {
                Some(bytes) => {
                    self.record(key, bytes);
                    self.release([key]);
                }
                None => {
                    lock(&self.index).records.remove(&key);
                    claim.keys.insert(key);
                }
            }
        }
        if !claim.keys.is_empty() {
            self.make_room(claim.keys.iter().map(|key| wanted[key].max(BLOCK_BYTES)).sum());
        }
        claim
    }

    /// An entry has been written and is whole.
    pub fn record(&self, key: Key, bytes: u64) {
        let mut index = lock(&self.index);
        let record = Record { bytes: bytes.max(BLOCK_BYTES), used: index.clock, is_checked: true };
        index.records.insert(key, record);
    }

    /// Returns once no lease is fetching any of `keys`.
    pub async fn await_others(&self, keys: &[Key]) {
        let is_settled = |(): &()| {
            let index = lock(&self.index);
            !keys.iter().any(|key| index.claimed.contains(key))
        };
        // The sender is a part of `self`.
        let _ = self.released.subscribe().wait_for(is_settled).await;
    }

    fn release(&self, keys: impl IntoIterator<Item = Key>) {
        let mut index = lock(&self.index);
        keys.into_iter().for_each(|key| _ = index.claimed.remove(&key));
        drop(index);
        self.released.send_replace(());
    }

    /// The length of the entry, if it is there and matches its hash.
    fn check(&self, (uid, hash): Key) -> Option<u64> {
        let file = self.of(uid).open(hash).ok()??;
        let bytes = file.metadata().ok()?.len();
        (wasq_content::hash_file(&file, 0..bytes, 1).ok()? == hash).then_some(bytes)
    }

    fn take_stock(&self) {
        let disk = self.root.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        let disk_bytes = disk.map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize));
        let quarter = disk_bytes.filter(|&bytes| bytes > 0).map_or(u64::MAX, |bytes| bytes / 4);
        lock(&self.index).capacity = MOST_BYTES.min(quarter);
        let folders = std::fs::read_dir(&self.root).into_iter().flatten().flatten();
        let owners = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
        for uid in owners.filter(|_| !self.is_shared) {
            for (hash, found) in self.of(uid).take_stock().unwrap_or_default() {
                let (bytes, used) = (found.len().max(BLOCK_BYTES), i64::MIN / 2 + found.mtime());
                let record = Record { bytes, used, is_checked: false };
                lock(&self.index).records.insert((uid, hash), record);
            }
        }
    }

    fn make_room(&self, bytes: u64) {
        let index = lock(&self.index);
        let total = index.records.values().fold(bytes, |sum, it| sum.saturating_add(it.bytes));
        let mut excess = total.saturating_sub(index.capacity);
        if excess == 0 || self.is_shared {
            return;
        }
        let mut by_age: Vec<_> = index.records.iter().map(|(&key, it)| (it.used, key)).collect();
        drop(index);
        by_age.sort_unstable();
        for (_, key) in by_age {
            let mut index = lock(&self.index);
            if excess == 0 || index.holds.contains_key(&key) {
                continue;
            }
            excess = excess.saturating_sub(index.records.remove(&key).map_or(0, |it| it.bytes));
            // Under the lock, so that nobody comes to hold it meanwhile.
            if let Err(cause) = self.of(key.0).remove(key.1) {
                tracing::warn!(%cause, "cannot drop an entry of the store");
            }
        }
    }
}

impl Hold {
    pub fn add(&mut self, key: Key) {
        *lock(&self.store.index).holds.entry(key).or_default() += 1;
        self.keys.push(key);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Index { records, holds, clock, .. } = &mut *lock(&self.store.index);
        *clock += 1;
        for key in &self.keys {
            records.entry(*key).and_modify(|record| record.used = *clock);
            if let Some(count) = holds.remove(key).filter(|&count| count > 1) {
                holds.insert(*key, count - 1);
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.store.release(self.keys.drain());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        (7, ContentHash::of(text.as_bytes()))
    }

    /// Stores `text` unless it is there, and says whether it had to.
    fn fetch(store: &Arc<Store>, text: &str) -> bool {
        let _hold = store.hold([key(text)]);
        let claim = store.claim(&HashMap::from([(key(text), 1)]));
        if !claim.keys.is_empty() {
            store.record((7, store.of(7).put(text.as_bytes()).unwrap()), 1);
        }
        !claim.keys.is_empty()
    }

    #[test]
    fn the_entry_that_was_used_longest_ago_goes_first_unless_it_is_held() {
        let folder = tempfile::tempdir().unwrap();
        let store = Arc::new(Store::new(&Home::at(folder.path())));
        assert!(fetch(&store, "held"));
        let _hold = store.hold([key("held")]);
        lock(&store.index).capacity = 3 * BLOCK_BYTES;
        assert_eq!(["a", "b", "a", "c"].map(|text| fetch(&store, text)), [true, true, false, true]);
        let is_kept = |text| store.of(7).contains(key(text).1);
        assert_eq!(["held", "a", "b", "c"].map(is_kept), [true, true, false, true]);
    }

    #[test]
    fn one_lease_fetches_an_entry_and_a_damaged_one_is_fetched_again() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let store = Arc::new(Store::new(&home));
        let first = store.claim(&HashMap::from([(key("whole"), 5)]));
        assert!(!fetch(&store, "whole") && !store.has(key("whole")));
        drop(first);
        assert!(fetch(&store, "whole") && fetch(&store, "torn"));

        std::fs::write(home.content().join(format!("7/{}", key("torn").1)), "\0\0\0\0").unwrap();
        let next = Arc::new(Store::new(&home));
        assert_eq!(["whole", "torn"].map(|text| fetch(&next, text)), [false, true]);
    }
}
