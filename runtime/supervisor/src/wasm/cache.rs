//! One account's compiled code. Loading an entry is running it, so only a supervisor writes one.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use wasq_bundle::Trim;
use wasq_content::ContentStore;
use wasq_task::ContentHash;

/// An entry that is removed while it is in use stays whole for its reader.
const KEPT: Trim = Trim { bytes: 2 << 30, entries: 4096, min_age: Duration::ZERO };

/// A cache that cannot be read or written only makes jobs slower, so its failures are logged.
pub(crate) struct CodeCache {
    store: ContentStore,
}

impl CodeCache {
    pub(crate) fn new(store: ContentStore) -> Self {
        Self { store }
    }

    pub(crate) fn get(&self, key: ContentHash) -> Option<File> {
        self.store.open(key).inspect_err(|error| tracing::warn!("{error}")).ok()?
    }

    /// Stores the compiler's output, and returns it ready to be loaded.
    pub(crate) fn put(&mut self, key: ContentHash, mut code: File) -> io::Result<File> {
        if let Err(error) = self.store.put_under(key, &code) {
            tracing::warn!("compiled code is not cached: {error}");
        }
        KEPT.apply(self.store.folder());
        code.rewind()?;
        Ok(self.get(key).unwrap_or(code))
    }

    pub(crate) fn forget(&self, key: ContentHash) {
        if let Err(error) = self.store.remove(key) {
            tracing::warn!("{error}");
        }
    }
}
