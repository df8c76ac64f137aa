//! One account's compiled code. Loading an entry is running it, so only a supervisor writes one.

use std::fs::File;
use std::io::{self, Seek};

use wasq_content::ContentStore;
use wasq_task::ContentHash;

/// What one job may add. A script that asks for endless new modules must not fill the disk.
const BUDGET_BYTES: u64 = 2 << 30;

/// A cache that cannot be read or written only makes jobs slower, so its failures are logged.
pub(crate) struct CodeCache {
    store: ContentStore,
    added_bytes: u64,
}

impl CodeCache {
    pub(crate) fn new(store: ContentStore) -> Self {
        Self { store, added_bytes: 0 }
    }

    pub(crate) fn get(&self, key: ContentHash) -> Option<File> {
        self.store.open(key).inspect_err(|error| tracing::warn!("{error}")).ok()?
    }

    /// Stores the compiler's output, and returns it ready to be loaded.
    pub(crate) fn put(&mut self, key: ContentHash, mut code: File) -> io::Result<File> {
        self.added_bytes += code.metadata()?.len();
        if self.added_bytes <= BUDGET_BYTES
            && let Err(error) = self.store.put_under(key, &code)
        {
            tracing::warn!("compiled code is not cached: {error}");
        }
        code.rewind()?;
        Ok(self.get(key).unwrap_or(code))
    }

    pub(crate) fn forget(&self, key: ContentHash) {
        if let Err(error) = self.store.remove(key) {
            tracing::warn!("{error}");
        }
    }
}
