//! What each account has stored, so that none can fill the disk or the controller's memory.
//!
//! Whatever is about to be stored is charged first. Nothing is credited when it goes: a count of what
//! is really there takes the place of the charges, and is asked for as an account nears its limit.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use wasq_protocol::Refusal;
use wasq_site::Site;

/// Unless the site names a limit, or this is over a quarter of the disk.
const USUAL_BYTES: u64 = 4 << 30;

/// The accounts' use of one folder.
pub struct Storage {
    usual_bytes: u64,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    uses: HashMap<u32, Use>,
    /// Those that have come near their limit since the last count began.
    pressed: HashSet<u32>,
}

#[derive(Default)]
struct Use {
    counted: u64,
    /// Since that count began.
    added: u64,
    /// On its way, where no count finds it.
    pending: u64,
}

/// Room for something that is being stored. It is given back on a drop, unless it is kept.
pub struct Charge {
    storage: Arc<Storage>,
    uid: u32,
    bytes: u64,
}

/// A count that is under way. What is added meanwhile may count twice until the next.
pub struct Count {
    added_before: HashMap<u32, u64>,
    /// The accounts that it was asked for.
    pub pressed: HashSet<u32>,
}

impl Storage {
    /// An account can ask for sweeps at will, so these get one part in this many of the time.
    pub const PRESSED_SHARE: u32 = 10;

    /// For `folder`, which need not exist yet. Nothing is known until the first count.
    pub fn new(folder: &Path) -> Arc<Self> {
        let disk = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        let disk_bytes = disk.map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize));
        let quarter = disk_bytes.filter(|&bytes| bytes > 0).map_or(u64::MAX, |bytes| bytes / 4);
        Arc::new(Self { usual_bytes: USUAL_BYTES.min(quarter), books: Mutex::default() })
    }

    /// What one account may store.
    pub fn limit_bytes(&self, site: &Site) -> u64 {
        site.account_storage_bytes.unwrap_or(self.usual_bytes)
    }

    /// Sets `bytes` aside for account `uid`, if it has room for them.
    pub fn charge(self: &Arc<Self>, uid: u32, bytes: u64, site: &Site) -> Result<Charge, Refusal> {
        let mut charge = Charge { storage: self.clone(), uid, bytes: 0 };
        charge.add(bytes, site).map(|()| charge)
    }

    /// Whether a count is wanted.
    pub fn is_pressed(&self) -> bool {
        !self.books().pressed.is_empty()
    }

    /// Comes before the first look at what is stored.
    pub fn begin_count(&self) -> Count {
        let mut books = self.books();
        let added_before = books.uses.iter().map(|(&uid, used)| (uid, used.added)).collect();
        Count { added_before, pressed: std::mem::take(&mut books.pressed) }
    }

    /// Takes what was `found` for each account. Only one count may be under way.
    pub fn end_count(&self, count: &Count, found: HashMap<u32, u64>) {
        let mut books = self.books();
        for (uid, used) in &mut books.uses {
            used.counted = 0;
            used.added -= count.added_before.get(uid).unwrap_or(&0);
        }
        found
            .into_iter()
            .for_each(|(uid, bytes)| books.uses.entry(uid).or_default().counted = bytes);
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        wasq_task::lock(&self.books)
    }
}

impl Charge {
    /// Sets more aside, if there is room.
    pub fn add(&mut self, bytes: u64, site: &Site) -> Result<(), Refusal> {
        let limit_bytes = self.storage.limit_bytes(site);
        let Books { uses, pressed } = &mut *self.storage.books();
        let used = uses.entry(self.uid).or_default();
        let total = used.counted.saturating_add(used.added + used.pending + bytes);
        pressed.extend((total > limit_bytes / 4 * 3).then_some(self.uid));
        if total > limit_bytes {
            return Err(Refusal::StorageLimit { limit_bytes });
        }
        used.pending += bytes;
        self.bytes += bytes;
        Ok(())
    }

    /// It may have been stored, so only a count can free its room.
    pub fn keep(self) {
        self.storage.books().uses.entry(self.uid).or_default().added += self.bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.storage.books().uses.entry(self.uid).or_default().pending -= self.bytes;
    }
}
