//! The tree of a datatype, its bounds, and the walk over its bytes.

use std::fmt;

use super::signature::Signature;
use super::{Datatype, Element, Number};
use crate::abi;
use crate::charge::Charge;
use crate::error::{Error, Result};
use crate::table::handle_name;

/// Walking and dropping a tree recurse this deep.
const MAX_DEPTH: u32 = 256;

#[derive(Default)]
pub(crate) struct Layout {
    /// The bytes of data in one item.
    pub size: usize,
    pub lower: i64,
    pub upper: i64,
    /// The bounds of the data itself.
    pub true_lower: i64,
    pub true_upper: i64,
    /// The one kind of element in it.
    pub element: Option<Element>,
    /// It is made of predefined pairs of this and an `int`.
    pub pair: Option<Element>,
    /// The handle of a predefined one.
    pub handle: Option<i32>,
    /// The data is one run of bytes, in order.
    pub(super) dense: bool,
    /// An element of it is raw bytes.
    pub(super) raw: bool,
    /// The bound was set by the program, and holds in each type that is made of this one.
    pub(super) fixed_lower: bool,
    pub(super) fixed_upper: bool,
    pub(super) alignment: i64,
    pub(super) depth: u32,
    pub(super) signature: Signature,
    /// Those that hold data.
    pub(super) parts: Vec<Part>,
    pub(super) recipe: Option<Recipe>,
}

/// `blocks` blocks of `length` items, `stride` bytes apart, from `offset` on.
pub(super) struct Part {
    pub offset: i64,
    pub stride: i64,
    pub blocks: usize,
    pub length: usize,
    pub datatype: Datatype,
}

/// The arguments of the constructor, which `MPI_Type_get_contents` gives back.
pub(super) struct Recipe {
    pub combiner: i32,
    pub integers: Vec<i32>,
    pub addresses: Vec<i32>,
    pub datatypes: Vec<Datatype>,
    pub _charge: Charge,
}

impl Part {
    pub fn block(offset: i64, length: usize, datatype: Datatype) -> Self {
        Self { offset, stride: 0, blocks: 1, length, datatype }
    }

    pub fn items(&self) -> usize {
        self.blocks * self.length
    }

    /// The least and the greatest offset of an item.
    fn reach(&self) -> Result<(i64, i64)> {
        let far = |count: usize, step: i64| narrow((count as i128 - 1) * i128::from(step));
        let (across, within) =
            (far(self.blocks, self.stride)?, far(self.length, self.datatype.extent())?);
        let offset = narrow(self.offset.into())?;
        Ok((offset + across.min(0) + within.min(0), offset + across.max(0) + within.max(0)))
    }

    fn is_dense(&self) -> bool {
        let block_bytes = (self.length * self.datatype.size) as i64;
        self.datatype.is_contiguous(self.length) && (self.blocks == 1 || self.stride == block_bytes)
    }
}

/// Checks a size or an offset, so that sums and products of a few cannot overflow.
pub(super) fn narrow(bytes: i128) -> Result<i64> {
    let fits = bytes.unsigned_abs() <= u32::MAX.into();
    i64::try_from(bytes).ok().filter(|_| fits).ok_or_else(|| {
        Error::new(abi::ERR_TYPE, "the datatype would span more than the 4 GiB of a rank's memory")
    })
}

/// The extreme of some bounds, in which any that is fixed outranks all that are not.
fn outer(so_far: Option<(bool, i64)>, fixed: bool, bound: i64) -> Option<(bool, i64)> {
    so_far.max(Some((fixed, bound)))
}

impl Layout {
    pub(super) fn single(element: Element) -> Self {
        let size = element.size() as i64;
        Self {
            size: element.size(),
            upper: size,
            true_upper: size,
            element: Some(element),
            handle: Some(element.handle()),
            dense: true,
            raw: element.number() == Number::Raw,
            alignment: if element.number() == Number::Complex { size / 2 } else { size },
            signature: Signature::of(element),
            ..Self::default()
        }
    }

    /// `MPI_LB` or `MPI_UB`.
    pub(super) fn marker(handle: i32) -> Self {
        let (fixed_lower, fixed_upper) = (handle == abi::LB, handle == abi::UB);
        Self { handle: Some(handle), dense: true, fixed_lower, fixed_upper, ..Self::default() }
    }

    pub(super) fn of(mut parts: Vec<Part>) -> Result<Self> {
        let depth = 1 + parts.iter().map(|part| part.datatype.depth).max().unwrap_or(0);
        let mut layout = Self { dense: true, ..Self::default() }.at_depth(depth)?;
        parts.retain(|part| part.items() > 0);
        let (mut lower, mut upper) = (None, None);
        for part in &parts {
            let (item, (first, last)) = (&*part.datatype, part.reach()?);
            if item.size > 0 || item.fixed_lower || item.fixed_upper {
                lower = outer(lower, item.fixed_lower, -(first + item.lower));
                upper = outer(upper, item.fixed_upper, last + item.upper);
            }
            if item.size > 0 {
                layout.append(part, first + item.true_lower, last + item.true_upper)?;
            }
        }
        let (fixed_lower, lower) = lower.unwrap_or_default();
        let (fixed_upper, upper) = upper.unwrap_or_default();
        parts.retain(|part| part.datatype.size > 0);
        Ok(Self { fixed_lower, fixed_upper, parts, ..layout.bounded(-lower, upper)? })
    }

    /// Takes in the data of a part, which lies from `start` to `end`.
    fn append(&mut self, part: &Part, start: i64, end: i64) -> Result<()> {
        let item = &*part.datatype;
        narrow(self.size as i128 + part.items() as i128 * item.size as i128)?;
        if self.size == 0 {
            (self.true_lower, self.true_upper) = (start, start);
            (self.element, self.pair) = (item.element, item.pair);
        }
        self.dense &= part.is_dense() && start == self.true_upper;
        self.true_lower = narrow(self.true_lower.min(start).into())?;
        self.true_upper = narrow(self.true_upper.max(end).into())?;
        self.size += part.items() * item.size;
        self.element = self.element.filter(|_| self.element == item.element);
        self.pair = self.pair.filter(|_| self.pair == item.pair);
        self.raw |= item.raw;
        self.alignment = self.alignment.max(item.alignment);
        self.signature = self.signature.then(item.signature.times(part.items()));
        Ok(())
    }

    pub(super) fn at_depth(self, depth: u32) -> Result<Self> {
        if depth > MAX_DEPTH {
            let text = format_args!("datatypes can be nested only {MAX_DEPTH} deep");
            return Err(Error::new(abi::ERR_TYPE, text));
        }
        Ok(Self { depth: self.depth.max(depth), ..self })
    }

    fn bounded(self, lower: i64, upper: i64) -> Result<Self> {
        narrow((upper - lower).into())?;
        Ok(Self { lower: narrow(lower.into())?, upper: narrow(upper.into())?, ..self })
    }

    /// With the extent rounded up as a C compiler rounds that of a struct.
    pub(super) fn padded(self) -> Result<Self> {
        let fill =
            if self.fixed_upper { 0 } else { (-self.extent()).rem_euclid(self.alignment.max(1)) };
        let (lower, upper) = (self.lower, self.upper + fill);
        self.bounded(lower, upper)
    }

    pub(super) fn resized(self, lower: i64, extent: i64) -> Result<Self> {
        Self { fixed_lower: true, fixed_upper: true, ..self }.bounded(lower, lower + extent)
    }

    /// The distance from one item to the next.
    #[inline]
    pub fn extent(&self) -> i64 {
        self.upper - self.lower
    }

    /// Whether the data of `count` items is one run of bytes, in order.
    #[inline]
    pub fn is_contiguous(&self, count: usize) -> bool {
        self.dense && (count <= 1 || self.extent() == self.size as i64)
    }

    /// Calls `visit` with the offset and length of each run of bytes in `count` items at `base`, in
    /// the order of the message, until it fails. `count` items must have at most 4 GiB of data.
    pub fn for_each_run<E>(
        &self,
        base: i64,
        count: usize,
        visit: &mut impl FnMut(i64, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.size == 0 || count == 0 {
            return Ok(());
        }
        if self.is_contiguous(count) {
            return visit(base.wrapping_add(self.true_lower), count * self.size);
        }
        for item in 0..count as i64 {
            let base = base.wrapping_add(item.wrapping_mul(self.extent()));
            if self.dense {
                visit(base.wrapping_add(self.true_lower), self.size)?;
                continue;
            }
            for part in &self.parts {
                let (inner, whole) = (&*part.datatype, part.datatype.is_contiguous(part.length));
                for block in 0..part.blocks as i64 {
                    let base = base.wrapping_add(part.offset + block * part.stride);
                    if whole {
                        visit(base.wrapping_add(inner.true_lower), part.length * inner.size)?;
                    } else {
                        inner.for_each_run(base, part.length, visit)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.handle.and_then(handle_name), self.element) {
            (Some(name), _) => f.write_str(name),
            (None, Some(element)) => {
                write!(f, "a datatype of {} {element}", self.size / element.size())
            }
            (None, None) => write!(f, "a datatype of {} bytes", self.size),
        }
    }
}
