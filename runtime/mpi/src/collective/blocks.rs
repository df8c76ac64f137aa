//! The arguments of a collective: its communicator, a rank's own block, and a block for each rank.

use super::Plan;
use super::agreement::check_own;
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::{Result, count};

/// The three arguments that describe a buffer.
pub(super) type Given = (u32, i32, i32);

pub(super) fn is_in_place(address: u32) -> bool {
    address.cast_signed() == abi::IN_PLACE
}

impl Plan {
    pub(super) fn copy_own(&mut self, from: &Buffer, to: &Buffer) -> Result<()> {
        check_own(from, to).map(|()| self.copy(from, to))
    }
}

impl Call<'_> {
    #[inline]
    pub(super) fn plan_on(&mut self, comm: i32) -> Result<Plan> {
        let comm = self.comm(comm)?;
        Ok(Plan::new(self, &comm))
    }

    /// This rank's own block, unless it is in place.
    pub(super) fn own_block(
        &mut self,
        plan: &Plan,
        (address, items, datatype): Given,
    ) -> Result<Option<Buffer>> {
        if is_in_place(address) && !plan.comm.is_inter() {
            return Ok(None);
        }
        self.buffer(address, items, datatype).map(Some)
    }

    /// `blocks` blocks of `items` each, one after another.
    pub fn even_blocks(
        &mut self,
        blocks: usize,
        address: u32,
        items: i32,
        datatype: i32,
    ) -> Result<Vec<Buffer>> {
        let (datatype, items) = (self.datatype(datatype)?, count(items)?);
        let whole = self.buffer_at(address, 0, blocks * items, datatype)?;
        Ok((0..blocks).map(|block| whole.items(block * items, items)).collect())
    }

    /// Each block has its own count, and its own offset in items.
    pub fn varied_blocks(
        &mut self,
        blocks: usize,
        address: u32,
        counts: u32,
        offsets: u32,
        datatype: i32,
    ) -> Result<Vec<Buffer>> {
        let datatype = self.datatype(datatype)?;
        let block = |(items, offset): (i32, i32)| {
            self.buffer_at(
                address,
                i64::from(offset) * datatype.extent(),
                count(items)?,
                datatype.clone(),
            )
        };
        self.get_all(counts, blocks)?
            .into_iter()
            .zip(self.get_all(offsets, blocks)?)
            .map(block)
            .collect()
    }

    /// Each block has its own count, its own offset in bytes and its own datatype.
    pub fn typed_blocks(
        &mut self,
        blocks: usize,
        address: u32,
        counts: u32,
        offsets: u32,
        datatypes: u32,
    ) -> Result<Vec<Buffer>> {
        let read = |address| self.get_all::<i32>(address, blocks);
        let (counts, offsets, datatypes) = (read(counts)?, read(offsets)?, read(datatypes)?);
        let block = |at: usize| match counts[at] {
            0 => Ok(Buffer::empty()),
            items => {
                let datatype = self.datatype(datatypes[at])?;
                self.buffer_at(address, offsets[at].into(), count(items)?, datatype)
            }
        };
        (0..blocks).map(block).collect()
    }
}
