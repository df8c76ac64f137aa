use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes the lock even if its holder panicked, since the other threads still need it to stop.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
