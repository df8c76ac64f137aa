//! Some items of a datatype, in a rank's memory or on the host.

use std::fmt;
use std::sync::Arc;

use super::{Datatype, Stamp};
use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result, count};
use crate::memory::{Memory, Scratch, Source, Target};

/// A rank keeps this many host buffers for the next collective, each up to this size.
const POOLED_BUFFERS: usize = 4;
const MAX_POOLED_BYTES: usize = 2 << 20;

/// Holds at most 4 GiB of data. One in a rank's memory has been checked against that memory.
#[derive(Clone)]
pub(crate) struct Buffer {
    place: Place,
    pub count: usize,
    pub datatype: Datatype,
}

#[derive(Clone)]
enum Place {
    /// Laid out as the datatype says, from this address.
    Guest(i64),
    /// Packed, from this offset.
    Host(Arc<Scratch>, usize),
}

#[derive(Default)]
pub(crate) struct ScratchPool(Vec<Arc<Scratch>>);

impl Buffer {
    #[inline]
    pub fn new(memory: &Memory, address: i64, count: usize, datatype: Datatype) -> Result<Self> {
        check_size(count, &datatype)?;
        // Seen from MPI_BOTTOM, an address in the upper half of memory is a negative MPI_Aint.
        let address = if address == 0 && datatype.true_lower < 0 { 1 << 32 } else { address };
        let buffer = Self { place: Place::Guest(address), count, datatype };
        let (start, bytes) = buffer.span();
        memory.bytes(address.saturating_add(start), bytes)?;
        Ok(buffer)
    }

    /// No data.
    pub fn empty() -> Self {
        Self { place: Place::Guest(0), count: 0, datatype: Datatype::named(abi::BYTE) }
    }

    /// Where its data starts from its address when it is laid out, and how far the data reaches.
    #[inline]
    pub fn span(&self) -> (i64, usize) {
        let layout = &*self.datatype;
        if self.bytes() == 0 {
            return (0, 0);
        }
        let last = (self.count as i64 - 1).saturating_mul(layout.extent());
        let bytes =
            last.unsigned_abs().saturating_add(layout.true_upper.abs_diff(layout.true_lower));
        (layout.true_lower.saturating_add(last.min(0)), bytes.try_into().unwrap_or(usize::MAX))
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.count * self.datatype.size
    }

    /// [`bytes`](Self::bytes), for an envelope or a status.
    #[inline]
    pub fn wire_bytes(&self) -> u32 {
        self.bytes().try_into().unwrap_or(u32::MAX)
    }

    #[inline]
    pub fn stamp(&self) -> Stamp {
        self.datatype.stamp(self.count)
    }

    /// What an envelope says of it.
    #[inline]
    pub fn label(&self) -> (u32, Stamp) {
        (self.wire_bytes(), self.stamp())
    }

    /// `count` of its items, from `first` on.
    pub fn items(&self, first: usize, count: usize) -> Self {
        let place = match &self.place {
            Place::Guest(address) => Place::Guest(
                address.wrapping_add((first as i64).wrapping_mul(self.datatype.extent())),
            ),
            Place::Host(scratch, offset) => {
                Place::Host(Arc::clone(scratch), offset + first * self.datatype.size)
            }
        };
        Self { place, count, datatype: self.datatype.clone() }
    }

    #[inline]
    pub fn is_on_host(&self) -> bool {
        matches!(self.place, Place::Host(..))
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.is_on_host() || self.datatype.is_contiguous(self.count)
    }

    /// The data of a contiguous buffer.
    #[inline]
    pub fn packed<'a>(&'a self, memory: &'a Memory) -> Result<Target<'a>> {
        match &self.place {
            Place::Guest(address) => {
                memory.bytes(address.wrapping_add(self.datatype.true_lower), self.bytes())
            }
            Place::Host(scratch, offset) => Ok(scratch.bytes().part(*offset, self.bytes())),
        }
    }

    /// Gathers as much of its data as fits.
    #[inline]
    pub fn pack(&self, memory: &Memory, into: Target<'_>) -> Result<()> {
        self.each_run(memory, into.len(), |at, run| {
            into.part(at, run.len()).copy_from(run.source())
        })
    }

    /// Scatters as much of `data` as fits.
    #[inline]
    pub fn unpack(&self, memory: &Memory, data: Source<'_>) -> Result<()> {
        self.each_run(memory, data.len(), |at, run| run.copy_from(data.part(at, run.len())))
    }

    /// Visits each run, with its offset in the packed data, until `limit` bytes have been covered.
    #[inline]
    fn each_run(
        &self,
        memory: &Memory,
        limit: usize,
        visit: impl Fn(usize, Target<'_>),
    ) -> Result<()> {
        let address = match self.place {
            Place::Guest(address) if !self.is_contiguous() => address,
            _ => return self.packed(memory).map(|run| visit(0, run)),
        };
        let mut done = 0;
        let walk = self.datatype.for_each_run(address, self.count, &mut |address, bytes| {
            visit(done, memory.bytes(address, bytes).map_err(Some)?);
            done += bytes;
            if done < limit { Ok(()) } else { Err(None) }
        });
        walk.err().flatten().map_or(Ok(()), Err)
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = if self.datatype.handle.is_some() { "" } else { "of " };
        write!(f, "{} {of}{}", self.count, *self.datatype)
    }
}

#[inline]
fn check_size(count: usize, datatype: &Datatype) -> Result<()> {
    if count.checked_mul(datatype.size).is_some_and(|bytes| bytes <= u32::MAX as usize) {
        return Ok(());
    }
    let text = format_args!("{count} of {} is more than the 4 GiB of a rank's memory", **datatype);
    Err(Error::new(abi::ERR_COUNT, text))
}

impl Call<'_> {
    /// The buffer that three of a guest's arguments describe.
    #[inline]
    pub fn buffer(&mut self, address: u32, items: i32, datatype: i32) -> Result<Buffer> {
        let datatype = self.datatype(datatype)?;
        self.buffer_at(address, 0, count(items)?, datatype)
    }

    /// The buffer `offset` bytes after a guest's pointer.
    #[inline]
    pub fn buffer_at(
        &self,
        address: u32,
        offset: i64,
        count: usize,
        datatype: Datatype,
    ) -> Result<Buffer> {
        if address.cast_signed() == abi::IN_PLACE {
            return Err(Error::new(abi::ERR_BUFFER, "MPI_IN_PLACE cannot be used here").advise(
                "MPI_IN_PLACE stands for the send buffer of a collective, or the receive buffer of \
                 a scatter. Where there is a root, only the root may use it.",
            ));
        }
        if address == 0 && datatype.true_lower == 0 && count > 0 {
            // NULL is a mistake even where the offset leads into memory.
            self.memory.bytes(0, datatype.size)?;
        }
        Buffer::new(self.memory, i64::from(address).saturating_add(offset), count, datatype)
    }

    /// A buffer on the host, which holds anything at first.
    pub fn temporary(&mut self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        check_size(count, datatype)?;
        let scratch = self.scratch(count * datatype.size)?;
        Ok(Buffer { place: Place::Host(scratch, 0), count, datatype: datatype.clone() })
    }

    fn scratch(&mut self, bytes: usize) -> Result<Arc<Scratch>> {
        let pool = &mut self.state().scratch.0;
        let mut too_small = None;
        for (index, scratch) in pool.iter_mut().enumerate() {
            match Arc::get_mut(scratch) {
                Some(idle) if idle.bytes().len() >= bytes => return Ok(Arc::clone(scratch)),
                Some(_) => too_small = Some(index),
                None => {}
            }
        }
        too_small.map(|index| pool.swap_remove(index));
        let scratch = Arc::new(Scratch::new(bytes, Some(self.charge(bytes)?)));
        let pool = &mut self.state().scratch.0;
        if pool.len() < POOLED_BUFFERS && bytes <= MAX_POOLED_BYTES {
            pool.push(Arc::clone(&scratch));
        }
        Ok(scratch)
    }

    /// A copy on the host of a buffer as it is now.
    pub fn snapshot(&mut self, buffer: &Buffer) -> Result<Buffer> {
        let copy = self.temporary(buffer.count, &buffer.datatype)?;
        buffer.pack(self.memory, copy.packed(self.memory)?)?;
        Ok(copy)
    }

    /// The buffer itself, or a copy if its data is scattered.
    pub fn contiguous(&mut self, buffer: &Buffer) -> Result<Buffer> {
        if buffer.is_contiguous() { Ok(buffer.clone()) } else { self.snapshot(buffer) }
    }

    /// Copies as much as fits, between two buffers of this rank.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) -> Result<()> {
        if to.is_contiguous() {
            return from.pack(self.memory, to.packed(self.memory)?);
        }
        let from = self.contiguous(from)?;
        to.unpack(self.memory, from.packed(self.memory)?.source())
    }

    /// A buffer on the host that holds `values` as `MPI_INT`.
    pub fn integers(&mut self, values: &[i32]) -> Result<Buffer> {
        let buffer = self.temporary(values.len(), &Datatype::named(abi::INT))?;
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        buffer.unpack(self.memory, bytes[..].into())?;
        Ok(buffer)
    }

    /// The values in a buffer that [`integers`](Self::integers) made.
    pub fn integers_in(&self, buffer: &Buffer) -> Result<Vec<i32>> {
        let bytes = buffer.packed(self.memory)?.source().to_vec();
        Ok(bytes.as_chunks().0.iter().map(|&value| i32::from_le_bytes(value)).collect())
    }
}
