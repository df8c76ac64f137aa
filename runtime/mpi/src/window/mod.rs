//! One-sided communication.
//!
//! An origin copies straight to and from its target's memory, so a target takes no part, and may
//! compute all the while. The ranks on one machine share one [`Part`] for each rank of the window. No
//! rank waits while it holds a part's mutex or a lease on a memory.

mod access;
mod create;
mod epoch;
mod lock;
mod remote;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use self::epoch::Epochs;
use self::lock::Lock;
pub(crate) use self::remote::{News, Task, hear, serve};
use crate::abi;
use crate::call::Call;
use crate::charge::Charge;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::link::Import;
use crate::sync::lock;

pub(crate) const IMPORTS: &[&[Import]] = &[create::IMPORTS, epoch::IMPORTS, access::IMPORTS];

/// A window as one rank holds it.
pub(crate) struct Window {
    /// The window's own, so that its fences meet no other collective.
    comm: Arc<Comm>,
    /// One of `MPI_WIN_FLAVOR_*`.
    flavor: i32,
    parts: Arc<Vec<Part>>,
    epochs: Mutex<Epochs>,
    /// Follows [`Window::weight`].
    charge: Mutex<Charge>,
}

/// What one rank has put in a window.
pub(crate) struct Part {
    /// In `MPI_COMM_WORLD`.
    owner: u16,
    exposure: Mutex<Exposure>,
    /// Makes an accumulation atomic.
    updating: Mutex<()>,
}

#[derive(Default)]
struct Exposure {
    /// The address that displacements start from, and the bytes in one of them.
    base: u32,
    unit: i32,
    /// The address and length of each region. Only a dynamic window has other than one.
    regions: BTreeMap<u32, u32>,
    lock: Lock,
    /// The ranks that the owner has posted to, and that have not completed yet.
    origins: BTreeSet<usize>,
}

impl Exposure {
    fn holds(&self, first: u32, bytes: usize) -> bool {
        let region = self.regions.range(..=first).next_back();
        region.is_some_and(|(&at, &size)| {
            bytes.saturating_add((first - at) as usize) <= size as usize
        })
    }
}

/// What an entry in a set of ranks or of regions is counted as.
const ENTRY_BYTES: usize = 32;

impl Window {
    /// A bound on the host memory behind one rank's hold: every rank may be in the lock on its part,
    /// among its origins, and among the ranks that it has locked or started.
    fn weight(ranks: usize, regions: usize) -> usize {
        size_of::<Self>() + size_of::<Part>() + (4 * ranks + regions) * ENTRY_BYTES
    }

    /// Checks a target's rank. `None` for `MPI_PROC_NULL`.
    fn target(&self, rank: i32) -> Result<Option<usize>> {
        match usize::try_from(rank) {
            _ if rank == abi::PROC_NULL => Ok(None),
            Ok(rank) if rank < self.parts.len() => Ok(Some(rank)),
            _ => {
                let last = self.parts.len() - 1;
                let text =
                    format_args!("there is no rank {rank}: the window has ranks 0 to {last}");
                Err(Error::new(abi::ERR_RANK, text))
            }
        }
    }

    /// The address of a displacement at `rank`, if the `span` of data there is within the window.
    /// What is attached on another machine, only that machine can tell.
    fn locate(
        &self,
        (rank, is_away): (usize, bool),
        displacement: i32,
        (start, bytes): (i64, usize),
    ) -> Result<i64> {
        let exposure = lock(&self.parts[rank].exposure);
        let dynamic = self.flavor == abi::WIN_FLAVOR_DYNAMIC;
        let offset = match dynamic {
            true => displacement.cast_unsigned().into(),
            false => i64::from(displacement) * i64::from(exposure.unit),
        };
        let address = i64::from(exposure.base) + offset;
        let inside = u32::try_from(address.saturating_add(start))
            .is_ok_and(|first| (dynamic && is_away) || exposure.holds(first, bytes));
        if inside || bytes == 0 {
            return Ok(address);
        }
        let first = offset.saturating_add(start);
        Err(if dynamic {
            let text = format_args!("rank {rank} has not attached the {bytes} bytes at {first:#x}");
            Error::new(abi::ERR_RMA_RANGE, text)
        } else {
            let size: u32 = exposure.regions.values().sum();
            let text = format_args!(
                "{bytes} bytes at byte {first} are outside the window of rank {rank}, which has {size} bytes"
            );
            Error::new(abi::ERR_RMA_RANGE, text).advise("A window's size is in bytes, and a displacement is in the units that the target gave.")
        })
    }
}

impl Call<'_> {
    fn window(&mut self, handle: i32) -> Result<Arc<Window>> {
        let window = Arc::clone(self.state().windows.get(handle)?);
        self.concern(handle);
        Ok(window)
    }
}
