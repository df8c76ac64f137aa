//! The commonest buffer, a few values of one predefined datatype, without a [`Buffer`](super::Buffer).

use super::{Element, Stamp};
use crate::abi::Kind;
use crate::call::Call;
use crate::memory::Target;

#[derive(Clone, Copy)]
pub(crate) struct Plain<'a> {
    pub bytes: Target<'a>,
    pub stamp: Stamp,
}

impl Plain<'_> {
    /// What an envelope says of it.
    #[inline(always)]
    pub fn label(self) -> (u32, Stamp) {
        (self.bytes.len().try_into().unwrap_or(u32::MAX), self.stamp)
    }
}

impl<'a> Call<'a> {
    /// `None` for any other buffer, and for a bad one.
    #[inline(always)]
    pub fn plain(&self, address: u32, count: i32, datatype: i32) -> Option<Plain<'a>> {
        let element = Element::from_code(Kind::Datatype.predefined(datatype)?)?;
        let len = usize::try_from(count).ok()? * element.size();
        Some(Plain { bytes: self.memory.find(address.into(), len)?, stamp: Stamp::of(element) })
    }
}
