//! Whether a message holds the elements that its receiver expects.
//!
//! A message carries its one kind of element, or else a hash of the sequence of them. The hash is a
//! polynomial, so that of any prefix of any number of items comes from the tree without a walk.

use serde::{Deserialize, Serialize};

use super::{Element, Layout, Number};

const BASE: u32 = 0x9e37_79b1;
/// In place of an element's code: several kinds, and several of which one is raw bytes.
const MIXED: u8 = u8::MAX;
const MIXED_RAW: u8 = u8::MAX - 1;

/// Stands for a sequence of elements.
#[derive(Clone, Copy)]
pub(super) struct Signature {
    hash: u32,
    /// [`BASE`] to the power of `elements`.
    scale: u32,
    elements: usize,
}

impl Default for Signature {
    fn default() -> Self {
        Self { hash: 0, scale: 1, elements: 0 }
    }
}

impl Signature {
    pub fn of(element: Element) -> Self {
        Self { hash: element.family().cast_unsigned(), scale: BASE, elements: 1 }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            hash: self.hash.wrapping_mul(next.scale).wrapping_add(next.hash),
            scale: self.scale.wrapping_mul(next.scale),
            elements: self.elements + next.elements,
        }
    }

    pub fn times(self, count: usize) -> Self {
        (0..usize::BITS - count.leading_zeros()).rev().fold(Self::default(), |half, bit| {
            let twice = half.then(half);
            if count >> bit & 1 == 1 { twice.then(self) } else { twice }
        })
    }
}

/// What a message says of its elements: a code, and above it most of the hash of mixed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp(pub u32);

impl Stamp {
    #[inline]
    pub fn of(element: Element) -> Self {
        Self(element.0.into())
    }

    fn mixed(signature: Signature) -> Self {
        Self(signature.hash << 8 | u32::from(MIXED))
    }

    #[inline]
    fn code(self) -> u8 {
        self.0.to_le_bytes()[0]
    }

    /// Says what `bytes` with this stamp are, such as `3 MPI_INT`.
    pub fn describe(self, bytes: usize) -> String {
        match Element::from_code(self.code()) {
            Some(element) => format!("{} {element}", bytes / element.size()),
            None => format!("{bytes} bytes of mixed types"),
        }
    }

    #[inline]
    fn is_raw(self) -> bool {
        Element::from_code(self.code())
            .map_or(self.code() == MIXED_RAW, |one| one.number() == Number::Raw)
    }
}

impl Layout {
    #[inline]
    pub fn stamp(&self, count: usize) -> Stamp {
        match self.element {
            Some(element) => Stamp::of(element),
            None if self.raw => Stamp(MIXED_RAW.into()),
            None => Stamp::mixed(self.signature.times(count)),
        }
    }

    /// Whether `bytes` with `stamp` are the first elements of a row of these items.
    #[inline]
    pub fn accepts(&self, stamp: Stamp, bytes: usize) -> bool {
        let sent = Element::from_code(stamp.code());
        match (sent, self.element) {
            (Some(sent), Some(wanted)) if sent.family() == wanted.family() => true,
            _ if bytes == 0 || self.size == 0 || self.raw || stamp.is_raw() => true,
            (Some(_), Some(_)) => false,
            _ => {
                let repeated =
                    |one: Element| Stamp::mixed(Signature::of(one).times(bytes / one.size()));
                self.prefix(bytes).map(Stamp::mixed) == Some(sent.map_or(stamp, repeated))
            }
        }
    }

    /// How many elements the first `bytes` of a row of these items hold. `None` if one is cut.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.prefix(bytes).map(|prefix| prefix.elements)
    }

    /// How many bytes the first `elements` of a row of these items hold.
    pub fn bytes_in(&self, elements: usize) -> Option<usize> {
        let Some(items) = elements.checked_div(self.signature.elements) else { return Some(0) };
        let (mut bytes, mut left) =
            (items.checked_mul(self.size)?, elements % self.signature.elements);
        for part in &self.parts {
            let taken = left.min(part.items() * part.datatype.signature.elements);
            if taken == 0 {
                break;
            }
            (bytes, left) = (bytes.checked_add(part.datatype.bytes_in(taken)?)?, left - taken);
        }
        Some(bytes)
    }

    fn prefix(&self, bytes: usize) -> Option<Signature> {
        let Some(items) = bytes.checked_div(self.size) else { return Some(Signature::default()) };
        let (mut prefix, mut left) = (self.signature.times(items), bytes % self.size);
        for part in &self.parts {
            let taken = left.min(part.items() * part.datatype.size);
            if taken == 0 {
                break;
            }
            (prefix, left) = (prefix.then(part.datatype.prefix(taken)?), left - taken);
        }
        (left == 0).then_some(prefix)
    }
}
