//! What can be sent: numbers, and values made of one kind of number.

use super::{sys, to_int};

mod sealed {
    pub trait Datatype {
        const HANDLE: i32;
    }
}

/// A number that MPI has a datatype for.
pub trait Scalar: sealed::Datatype {}

/// A value that travels as a fixed number of scalars. Numbers and arrays of elements are elements.
///
/// ```
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Body {
///     place: [f64; 3],
///     mass: f64,
/// }
///
/// // SAFETY: it is four `f64`s.
/// unsafe impl wasq_guest::mpi::Element for Body {
///     type Scalar = f64;
/// }
/// ```
///
/// # Safety
///
/// Every bit pattern must be a valid value, and the size must be a multiple of the scalar's. A
/// struct of several kinds of number can travel as `u8`s.
pub unsafe trait Element: Copy {
    /// What it is made of, and what a reduction works on.
    type Scalar: Scalar;
}

macro_rules! scalars {
    ($($number:ty => $datatype:ident),*) => {$(
        impl sealed::Datatype for $number {
            const HANDLE: i32 = sys::$datatype;
        }

        impl Scalar for $number {}

        // SAFETY: every bit pattern is a number.
        unsafe impl Element for $number {
            type Scalar = Self;
        }
    )*};
}

scalars! {
    i8 => INT8_T, i16 => INT16_T, i32 => INT32_T, i64 => INT64_T, isize => INT32_T,
    u8 => UINT8_T, u16 => UINT16_T, u32 => UINT32_T, u64 => UINT64_T, usize => UINT32_T,
    f32 => FLOAT, f64 => DOUBLE
}

// SAFETY: an array is its elements and nothing else.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    type Scalar = T::Scalar;
}

/// One element, or a slice or vector of them.
pub trait Buffer {
    /// The element.
    type Item: Element;

    /// The elements.
    fn items(&self) -> &[Self::Item];

    /// The elements, to be overwritten.
    fn items_mut(&mut self) -> &mut [Self::Item];
}

impl<T: Element> Buffer for T {
    type Item = T;

    fn items(&self) -> &[T] {
        std::slice::from_ref(self)
    }

    fn items_mut(&mut self) -> &mut [T] {
        std::slice::from_mut(self)
    }
}

impl<T: Element> Buffer for [T] {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }

    fn items_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Element> Buffer for Vec<T> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }

    fn items_mut(&mut self) -> &mut [T] {
        self
    }
}

/// The address, count and datatype that describe exactly `items`.
pub(super) fn source<T: Element>(items: &[T]) -> (sys::In, i32, sys::Handle) {
    (items.as_ptr().cast(), scalars_in::<T>(items.len()), <T::Scalar as sealed::Datatype>::HANDLE)
}

/// As [`source`], for the host to write. Whatever it writes there is a valid `T`.
pub(super) fn target<T: Element>(items: &mut [T]) -> (sys::Out, i32, sys::Handle) {
    let (_, count, datatype) = source(items);
    (items.as_mut_ptr().cast(), count, datatype)
}

pub(super) fn scalars_in<T: Element>(items: usize) -> i32 {
    to_int(items.saturating_mul(size_of::<T>() / size_of::<T::Scalar>()))
}

pub(super) fn zeroed<T: Element>(items: usize) -> Vec<T> {
    // SAFETY: every bit pattern is a valid element.
    vec![unsafe { std::mem::zeroed() }; items]
}
