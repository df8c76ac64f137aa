//! A view: the bytes of a file that one rank sees, as a stream with no gaps.
//!
//! The file type is laid down again and again from the view's start. A *position* counts elementary
//! items in the stream, and an *offset* counts bytes in the file.

use crate::abi;
use crate::datatype::Datatype;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct View {
    pub start: i64,
    pub item: Datatype,
    pub tile: Datatype,
}

/// Why a walk over a view ends early.
enum Halt {
    Enough,
    Failed(Error),
}

fn too_far() -> Error {
    Error::argument("the position is past the largest offset that a file can have")
}

impl Default for View {
    fn default() -> Self {
        Self { start: 0, item: Datatype::named(abi::BYTE), tile: Datatype::named(abi::BYTE) }
    }
}

impl View {
    pub fn new(start: i64, item: Datatype, tile: Datatype) -> Result<Self> {
        if start < 0 {
            return Err(Error::argument(format_args!("the displacement is negative: {start}")));
        }
        if item.size == 0 || !tile.size.is_multiple_of(item.size) {
            let text = format_args!("the file type, {}, is not made of whole {}", *tile, *item);
            return Err(Error::new(abi::ERR_TYPE, text));
        }
        if tile.size > 0 && (tile.true_lower < 0 || tile.extent() <= 0) {
            let text = "a file type needs a positive extent, and no negative displacement";
            return Err(Error::new(abi::ERR_TYPE, text));
        }
        Ok(Self { start, item, tile })
    }

    /// How many elementary items `bytes` are.
    pub fn items_in(&self, bytes: usize) -> Result<i64> {
        if !bytes.is_multiple_of(self.item.size) {
            let text = format_args!(
                "{bytes} bytes are not a whole number of {}, the view's type",
                *self.item
            );
            return Err(Error::new(abi::ERR_TYPE, text));
        }
        Ok((bytes / self.item.size) as i64)
    }

    /// Calls `visit` with the offset and length of each run of the file that holds the `bytes` from
    /// `position` on, for as long as it says `true`. Runs that touch are given as one.
    pub fn for_each_run(
        &self,
        position: i64,
        bytes: usize,
        mut visit: impl FnMut(u64, usize) -> Result<bool>,
    ) -> Result<()> {
        if position < 0 {
            return Err(Error::argument(format_args!("the offset is negative: {position}")));
        }
        if bytes == 0 || self.tile.size == 0 {
            return Ok(());
        }
        let first = position.checked_mul(self.item.size as i64).ok_or_else(too_far)?;
        let tile_bytes = self.tile.size as i64;
        if self.tile.is_contiguous(2) {
            let offset =
                self.tile_at(first / tile_bytes)? + self.tile.true_lower + first % tile_bytes;
            return visit(offset.cast_unsigned(), bytes).map(drop);
        }
        let mut skip = usize::try_from(first % tile_bytes).map_err(|_| too_far())?;
        let (mut left, mut held) = (bytes, (0, 0));
        let mut take = |offset: i64, length: usize| {
            let skipped = skip.min(length);
            let (offset, length) =
                (offset.cast_unsigned() + skipped as u64, left.min(length - skipped));
            (skip, left) = (skip - skipped, left - length);
            if held.0 + held.1 as u64 != offset {
                let (offset, length) = std::mem::replace(&mut held, (offset, 0));
                if length > 0 && !visit(offset, length).map_err(Halt::Failed)? {
                    return Err(Halt::Enough);
                }
            }
            held.1 += length;
            if left > 0 {
                return Ok(());
            }
            Err(visit(held.0, held.1).map_or_else(Halt::Failed, |_| Halt::Enough))
        };
        for tile in first / tile_bytes.. {
            match self.tile.for_each_run(self.tile_at(tile)?, 1, &mut take) {
                Ok(()) => {}
                Err(Halt::Enough) => break,
                Err(Halt::Failed(error)) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn offset_of(&self, position: i64) -> Result<i64> {
        let mut found = self.start;
        self.for_each_run(position, 1, |offset, _| {
            found = offset.cast_signed();
            Ok(false)
        })?;
        Ok(found)
    }

    /// The first position that a file of `size` bytes holds nothing of.
    pub fn end_of(&self, size: u64) -> Result<i64> {
        if self.tile.size == 0 {
            return Ok(0);
        }
        let past_start = size.cast_signed().saturating_sub(self.start).max(0);
        let per_tile = (self.tile.size / self.item.size) as i64;
        // Offsets never fall as positions rise, so the end can be bisected.
        let (mut low, mut high) =
            (0, (past_start / self.tile.extent() + 1).saturating_mul(per_tile));
        while low < high {
            let middle = low.midpoint(high);
            if self.offset_of(middle)?.cast_unsigned() < size {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    /// The offset of a tile. It leaves room for any offset within the tile, and for any transfer.
    fn tile_at(&self, tile: i64) -> Result<i64> {
        let offset =
            tile.checked_mul(self.tile.extent()).and_then(|offset| offset.checked_add(self.start));
        offset.filter(|&offset| offset < i64::MAX / 2).ok_or_else(too_far)
    }
}
