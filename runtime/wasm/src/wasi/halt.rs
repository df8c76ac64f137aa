//! The signal that ends a rank's threads before the deadline, wherever they wait.

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io;

use crate::lock;

#[derive(Default)]
pub(super) struct Halt {
    raised: AtomicBool,
    /// Made when it is first needed, since most ranks never block on a file.
    bell: Mutex<Option<Arc<OwnedFd>>>,
}

impl Halt {
    pub fn raise(&self) {
        self.raised.store(true, SeqCst);
        if let Some(bell) = &*lock(&self.bell) {
            // It fails only if the count is full, and is then readable already.
            let _ = io::write(bell, &1u64.to_ne_bytes());
        }
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(SeqCst)
    }

    /// A descriptor that is readable once the signal is raised.
    pub fn bell(&self) -> io::Result<Arc<OwnedFd>> {
        let mut bell = lock(&self.bell);
        if let Some(bell) = &*bell {
            return Ok(Arc::clone(bell));
        }
        let new = eventfd(self.is_raised().into(), EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::clone(bell.insert(Arc::new(new))))
    }
}
