//! A buffer with one block for each rank, in the three ways that a guest describes one.

use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::{Result, count};

impl Call<'_> {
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
