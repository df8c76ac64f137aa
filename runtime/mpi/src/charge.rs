//! Host memory that a guest made us hold, counted against the job's limit.

use std::sync::Arc;

use wasq_task::units::Size;

use crate::error::{Error, Result};
use crate::{Host, abi};

/// What a growing collection asks for at a time, so that few of its changes reach the shared count.
const STEP_BYTES: usize = 8 << 10;

/// Gives its bytes back when it is dropped.
pub(crate) struct Charge {
    host: Arc<dyn Host>,
    bytes: usize,
}

impl Charge {
    pub fn none(host: &Arc<dyn Host>) -> Self {
        Self { host: Arc::clone(host), bytes: 0 }
    }

    pub fn new(host: &Arc<dyn Host>, bytes: usize) -> Result<Self> {
        let mut charge = Self::none(host);
        charge.add(bytes)?;
        Ok(charge)
    }

    /// Follows a collection that now holds `bytes`. Only growth can fail.
    #[inline]
    pub fn follow(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            self.add(bytes.next_multiple_of(STEP_BYTES) - self.bytes)?;
        } else if self.bytes - bytes > 8 * STEP_BYTES {
            self.host.release((self.bytes - bytes) as u64);
            self.bytes = bytes;
        }
        Ok(())
    }

    fn add(&mut self, bytes: usize) -> Result<()> {
        if !self.host.reserve(bytes as u64) {
            let size = Size(bytes as u64);
            let text = format_args!("MPI needs {size} more, which passes the job's memory limit");
            return Err(Error::new(abi::ERR_NO_MEM, text));
        }
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.host.release(self.bytes as u64);
    }
}
