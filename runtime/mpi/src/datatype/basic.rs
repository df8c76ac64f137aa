//! The predefined datatypes, as the wasm32 C ABI lays them out.

use std::fmt;
use std::sync::LazyLock;

use super::Datatype;
use super::layout::{Layout, Part};
use crate::abi::{self, Kind};
use crate::table::handle_name;

/// How the bytes of an element are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Signed,
    Unsigned,
    Real,
    Complex,
    Bool,
    /// Bytes with no meaning, which match any others.
    Raw,
}

/// A predefined datatype of one value, by its position among the handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element(pub(super) u8);

/// Each element's kind of number, size, and the handle of the family that it matches. Types that
/// differ only in sign or in name match, because programs that mix them work on every MPI. `long`
/// does not match `int`, though both have 32 bits here: elsewhere it has 64.
const ELEMENTS: [(i32, Number, u8, i32); 32] = {
    use Number::{Bool, Complex, Raw, Real, Signed, Unsigned};
    use abi::*;
    [
        (CHAR, Signed, 1, CHAR),
        (SIGNED_CHAR, Signed, 1, CHAR),
        (UNSIGNED_CHAR, Unsigned, 1, CHAR),
        (BYTE, Raw, 1, BYTE),
        (WCHAR, Signed, 4, INT),
        (SHORT, Signed, 2, SHORT),
        (UNSIGNED_SHORT, Unsigned, 2, SHORT),
        (INT, Signed, 4, INT),
        (UNSIGNED, Unsigned, 4, INT),
        (LONG, Signed, 4, LONG),
        (UNSIGNED_LONG, Unsigned, 4, LONG),
        (LONG_LONG, Signed, 8, LONG_LONG),
        (UNSIGNED_LONG_LONG, Unsigned, 8, LONG_LONG),
        (FLOAT, Real, 4, FLOAT),
        (DOUBLE, Real, 8, DOUBLE),
        (LONG_DOUBLE, Real, 16, LONG_DOUBLE),
        (INT8_T, Signed, 1, CHAR),
        (INT16_T, Signed, 2, SHORT),
        (INT32_T, Signed, 4, INT),
        (INT64_T, Signed, 8, LONG_LONG),
        (UINT8_T, Unsigned, 1, CHAR),
        (UINT16_T, Unsigned, 2, SHORT),
        (UINT32_T, Unsigned, 4, INT),
        (UINT64_T, Unsigned, 8, LONG_LONG),
        (C_BOOL, Bool, 1, CHAR),
        (C_FLOAT_COMPLEX, Complex, 8, C_FLOAT_COMPLEX),
        (C_DOUBLE_COMPLEX, Complex, 16, C_DOUBLE_COMPLEX),
        (C_LONG_DOUBLE_COMPLEX, Complex, 32, C_LONG_DOUBLE_COMPLEX),
        (AINT, Signed, 4, LONG),
        (OFFSET, Signed, 8, LONG_LONG),
        (COUNT, Signed, 8, LONG_LONG),
        (PACKED, Raw, 1, BYTE),
    ]
};

/// The pairs of a value and an `int`, whose handles follow those of the elements.
const PAIRS: [(i32, i32); 6] = [
    (abi::FLOAT_INT, abi::FLOAT),
    (abi::DOUBLE_INT, abi::DOUBLE),
    (abi::LONG_INT, abi::LONG),
    (abi::SHORT_INT, abi::SHORT),
    (abi::TWO_INT, abi::INT),
    (abi::LONG_DOUBLE_INT, abi::LONG_DOUBLE),
];

static SINGLES: LazyLock<Vec<Layout>> =
    LazyLock::new(|| (0..).take(ELEMENTS.len()).map(|at| Layout::single(Element(at))).collect());

static OTHERS: LazyLock<Vec<Layout>> = LazyLock::new(|| {
    let pair = |(handle, value)| {
        let value = Datatype::named(value);
        let index = Part::block(value.extent().max(4), 1, Datatype::named(abi::INT));
        let layout =
            Layout::of(vec![Part::block(0, 1, value.clone()), index]).and_then(Layout::padded);
        Layout { handle: Some(handle), pair: value.element, ..layout.expect("a pair is small") }
    };
    PAIRS.map(pair).into_iter().chain([abi::LB, abi::UB].map(Layout::marker)).collect()
});

#[inline]
pub(super) fn layout(index: u8) -> Option<&'static Layout> {
    let index = usize::from(index);
    SINGLES.get(index).or_else(|| OTHERS.get(index - ELEMENTS.len()))
}

impl Element {
    /// `None` for a code that is no element's.
    #[inline]
    pub(super) fn from_code(code: u8) -> Option<Self> {
        (usize::from(code) < ELEMENTS.len()).then_some(Self(code))
    }

    pub fn handle(self) -> i32 {
        Kind::Datatype.first_handle() + i32::from(self.0)
    }

    #[inline]
    pub fn number(self) -> Number {
        ELEMENTS[usize::from(self.0)].1
    }

    #[inline]
    pub fn size(self) -> usize {
        ELEMENTS[usize::from(self.0)].2.into()
    }

    #[inline]
    pub(super) fn family(self) -> i32 {
        ELEMENTS[usize::from(self.0)].3
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(handle_name(self.handle()).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_stands_at_its_handle() {
        for (index, element) in (0..).zip(ELEMENTS) {
            assert_eq!(Element(index).handle(), element.0);
        }
        for handle in abi::CHAR..=abi::UB {
            assert_eq!(Datatype::named(handle).handle, Some(handle));
        }
        assert!(Datatype::predefined(abi::UB + 1).is_none());
    }
}
