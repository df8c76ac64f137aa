//! The arithmetic of the predefined operations, on packed little-endian items.

use std::ops::{Add, Mul, Sub};

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use crate::abi;
use crate::datatype::{Layout, Number};
use crate::memory::{Source, Target};

/// Sets each item of the third to `first op second`.
pub(crate) type Kernel = fn(Source<'_>, Source<'_>, Target<'_>);

/// A value as a message holds it.
trait Item<const N: usize>: Copy {
    fn read(bytes: [u8; N]) -> Self;
    fn bytes(self) -> [u8; N];
}

macro_rules! items {
    ($($Type:ty)+) => {$(
        impl Item<{ size_of::<$Type>() }> for $Type {
            #[inline]
            fn read(bytes: [u8; size_of::<$Type>()]) -> Self {
                Self::from_le_bytes(bytes)
            }

            #[inline]
            fn bytes(self) -> [u8; size_of::<$Type>()] {
                self.to_le_bytes()
            }
        }
    )+};
}

items!(i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);

/// A guest's `long double`, which is IEEE binary128.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct LongDouble(Quad);

impl Item<16> for LongDouble {
    fn read(bytes: [u8; 16]) -> Self {
        Self(Quad::from_bits(u128::from_le_bytes(bytes)))
    }

    fn bytes(self) -> [u8; 16] {
        self.0.to_bits().to_le_bytes()
    }
}

macro_rules! arithmetic {
    ($($Trait:ident $method:ident)+) => {$(
        impl $Trait for LongDouble {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0).value)
            }
        }
    )+};
}

arithmetic!(Add add Sub sub Mul mul);

/// Two values side by side, with no padding.
macro_rules! pairs {
    ($($First:ty, $Second:ty, $bytes:literal;)+) => {$(
        impl Item<$bytes> for ($First, $Second) {
            #[inline]
            fn read(bytes: [u8; $bytes]) -> Self {
                let whole = "a pair holds both";
                (Item::read(*bytes.first_chunk().expect(whole)), Item::read(*bytes.last_chunk().expect(whole)))
            }

            #[inline]
            fn bytes(self) -> [u8; $bytes] {
                let (first, second, mut bytes) = (self.0.bytes(), self.1.bytes(), [0; $bytes]);
                bytes[..first.len()].copy_from_slice(&first);
                bytes[first.len()..].copy_from_slice(&second);
                bytes
            }
        }
    )+};
}

pairs! {
    i16, i32, 6; i32, i32, 8; f32, i32, 8; f64, i32, 12; LongDouble, i32, 20;
    f32, f32, 8; f64, f64, 16; LongDouble, LongDouble, 32;
}

macro_rules! kernel {
    ($Type:ty, |$a:ident, $b:ident| $result:expr) => {
        Some(|left, right, into| {
            into.combine(left, right, |a, b| {
                let ($a, $b) = (<$Type as Item<_>>::read(a), <$Type as Item<_>>::read(b));
                <$Type as Item<_>>::bytes($result)
            });
        })
    };
}

/// What does not depend on the sign is done on the unsigned type.
macro_rules! integer {
    ($op:expr, $signed:expr, $Signed:ty, $Bits:ty) => {
        match $op {
            abi::MAX if $signed => kernel!($Signed, |a, b| a.max(b)),
            abi::MIN if $signed => kernel!($Signed, |a, b| a.min(b)),
            abi::MAX => kernel!($Bits, |a, b| a.max(b)),
            abi::MIN => kernel!($Bits, |a, b| a.min(b)),
            abi::SUM => kernel!($Bits, |a, b| a.wrapping_add(b)),
            abi::PROD => kernel!($Bits, |a, b| a.wrapping_mul(b)),
            abi::LAND => kernel!($Bits, |a, b| (a != 0 && b != 0).into()),
            abi::LOR => kernel!($Bits, |a, b| (a != 0 || b != 0).into()),
            abi::LXOR => kernel!($Bits, |a, b| ((a != 0) != (b != 0)).into()),
            abi::BAND => kernel!($Bits, |a, b| a & b),
            abi::BOR => kernel!($Bits, |a, b| a | b),
            abi::BXOR => kernel!($Bits, |a, b| a ^ b),
            _ => None,
        }
    };
}

macro_rules! real {
    ($op:expr, $Type:ty) => {
        match $op {
            abi::MAX => kernel!($Type, |a, b| if a > b { a } else { b }),
            abi::MIN => kernel!($Type, |a, b| if a < b { a } else { b }),
            abi::SUM => kernel!($Type, |a, b| a + b),
            abi::PROD => kernel!($Type, |a, b| a * b),
            _ => None,
        }
    };
}

macro_rules! complex {
    ($op:expr, $Type:ty) => {
        match $op {
            abi::SUM => kernel!(($Type, $Type), |a, b| (a.0 + b.0, a.1 + b.1)),
            abi::PROD => {
                kernel!(($Type, $Type), |a, b| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0))
            }
            _ => None,
        }
    };
}

/// Of equal values, the one with the lower index wins.
macro_rules! located {
    ($op:expr, $Type:ty) => {
        if $op == abi::MAXLOC {
            kernel!(($Type, i32), |a, b| if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) { a } else { b })
        } else {
            kernel!(($Type, i32), |a, b| if a < b { a } else { b })
        }
    };
}

pub(super) fn find(op: i32, datatype: &Layout) -> Option<Kernel> {
    match op {
        abi::REPLACE => return Some(|_, right, into| into.copy_from(right)),
        abi::NO_OP => return Some(|left, _, into| into.copy_from(left)),
        abi::MAXLOC | abi::MINLOC => {
            return match datatype.pair?.handle() {
                abi::SHORT => located!(op, i16),
                abi::FLOAT => located!(op, f32),
                abi::DOUBLE => located!(op, f64),
                abi::LONG_DOUBLE => located!(op, LongDouble),
                _ => located!(op, i32),
            };
        }
        _ => {}
    }
    let element = datatype.element?;
    let signed = element.number() == Number::Signed;
    match (element.number(), element.size()) {
        (Number::Real, 4) => real!(op, f32),
        (Number::Real, 8) => real!(op, f64),
        (Number::Real, _) => real!(op, LongDouble),
        (Number::Complex, 8) => complex!(op, f32),
        (Number::Complex, 16) => complex!(op, f64),
        (Number::Complex, _) => complex!(op, LongDouble),
        (Number::Bool, _) if ![abi::LAND, abi::LOR, abi::LXOR].contains(&op) => None,
        (_, 1) => integer!(op, signed, i8, u8),
        (_, 2) => integer!(op, signed, i16, u16),
        (_, 4) => integer!(op, signed, i32, u32),
        _ => integer!(op, signed, i64, u64),
    }
}
