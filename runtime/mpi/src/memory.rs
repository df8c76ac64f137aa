//! Checked access to a rank's linear memory, and to host buffers, from any thread.
//!
//! A guest may change bytes while we copy them, so no Rust reference to them is ever made: they are
//! reached through [`Source`] and [`Target`], which only copy. A race garbles the guest's own data
//! and nothing else, since no length or index is read twice.
//!
//! A memory never moves and never shrinks. It is reached either in a call of its own rank, which
//! keeps it alive, or under a [`Lease`], which [`Memory::close`] waits for.

#![expect(unsafe_code, reason = "ranks copy straight between their memories")]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use wasmtime::SharedMemory;

use crate::abi;
use crate::charge::Charge;
use crate::error::{Error, Result};
use crate::sync::Padded;

pub(crate) struct Memory {
    base: AtomicPtr<u8>,
    /// The greatest length seen. It is zero before the first call and after the end.
    len: AtomicUsize,
    /// Addresses below this are taken for NULL.
    null_guard: usize,
    /// Keeps a shared memory alive for as long as the job.
    shared: OnceLock<SharedMemory>,
    leases: Padded<RwLock<()>>,
}

impl Memory {
    pub fn new(null_guard: u32) -> Self {
        Self {
            base: AtomicPtr::default(),
            len: AtomicUsize::new(0),
            null_guard: null_guard.max(1) as usize,
            shared: OnceLock::new(),
            leases: Padded::default(),
        }
    }

    /// Notes where the memory is and how long it has grown. `false` if it is another than before.
    ///
    /// # Safety
    ///
    /// The bytes must stay valid until [`close`](Self::close) has returned.
    #[inline]
    pub unsafe fn observe(&self, base: *mut u8, len: usize) -> bool {
        if self.base.load(Acquire) != base {
            let first = self.base.compare_exchange(ptr::null_mut(), base, Release, Acquire);
            if first.is_err_and(|known| known != base) {
                return false;
            }
        }
        if len > self.len.load(Acquire) {
            self.len.fetch_max(len, Release);
        }
        true
    }

    /// As [`observe`](Self::observe), for a memory that threads share.
    #[inline]
    pub fn observe_shared(&self, memory: &SharedMemory) -> bool {
        let data = self.shared.get_or_init(|| memory.clone()).data();
        // SAFETY: `self.shared` keeps the bytes for as long as `self`.
        data.as_ptr() == memory.data().as_ptr()
            && unsafe { self.observe(UnsafeCell::raw_get(data.as_ptr()), data.len()) }
    }

    /// Ends all access, once no other rank is copying.
    pub fn close(&self) {
        let _alone = self.leases.write().unwrap_or_else(PoisonError::into_inner);
        self.len.store(0, Release);
    }

    /// Access for another rank. `None` once the memory is gone.
    pub fn lease(&self) -> Option<Lease<'_>> {
        let guard = self.leases.read().unwrap_or_else(PoisonError::into_inner);
        (self.len.load(Acquire) > 0).then_some(Lease { memory: self, _guard: guard })
    }

    /// The `len` bytes at `address`. With no bytes, any address will do.
    #[inline(always)]
    pub fn bytes(&self, address: i64, len: usize) -> Result<Target<'_>> {
        self.find(address, len).ok_or_else(|| self.bad_address(address, len))
    }

    /// As [`bytes`](Self::bytes), without the reason.
    #[inline(always)]
    pub fn find(&self, address: i64, len: usize) -> Option<Target<'_>> {
        if len == 0 {
            return Some(Target::from(&mut [][..]));
        }
        let (start, room) =
            (usize::try_from(address).ok()?, self.len.load(Acquire).checked_sub(len)?);
        let target =
            Target { start: self.base.load(Acquire).wrapping_add(start), len, _bytes: PhantomData };
        (self.null_guard..=room).contains(&start).then_some(target)
    }

    #[cold]
    fn bad_address(&self, address: i64, len: usize) -> Error {
        match usize::try_from(address) {
            Ok(0) => Error::new(abi::ERR_BUFFER, "a pointer is NULL")
                .advise("Check that this rank, and not only the root, has allocated the buffer."),
            Ok(start) if start < self.null_guard => Error::new(
                abi::ERR_BUFFER,
                format_args!("a pointer is {start}, which is no address"),
            )
            .advise("A value may have been passed without `&`, or an offset added to NULL."),
            _ => Error::new(
                abi::ERR_BUFFER,
                format_args!("{len} bytes at address {address:#x} are not in the rank's memory"),
            )
            .advise("Check the pointer, and that the count is in items and not in bytes."),
        }
    }
}

pub(crate) struct Lease<'a> {
    memory: &'a Memory,
    _guard: RwLockReadGuard<'a, ()>,
}

impl Deref for Lease<'_> {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        self.memory
    }
}

/// Host bytes that several threads may reach.
pub(crate) struct Scratch {
    bytes: Box<[UnsafeCell<u8>]>,
    _charge: Option<Charge>,
}

// SAFETY: the bytes are only copied in and out, like those of a shared memory.
unsafe impl Sync for Scratch {}

impl Scratch {
    pub fn new(len: usize, charge: Option<Charge>) -> Self {
        // SAFETY: zero is a byte. Zeroed pages cost nothing until they are touched.
        Self { bytes: unsafe { Box::new_zeroed_slice(len).assume_init() }, _charge: charge }
    }

    #[inline(always)]
    pub fn bytes(&self) -> Target<'_> {
        let start = UnsafeCell::raw_get(self.bytes.as_ptr());
        Target { start, len: self.bytes.len(), _bytes: PhantomData }
    }
}

/// Bytes that can be copied from.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a>(Target<'a>);

/// Bytes that can be copied to and from.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    start: *mut u8,
    len: usize,
    _bytes: PhantomData<&'a [u8]>,
}

impl<'a> From<&'a [u8]> for Source<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self(Target { start: bytes.as_ptr().cast_mut(), len: bytes.len(), _bytes: PhantomData })
    }
}

impl<'a> From<&'a mut [u8]> for Target<'a> {
    #[inline]
    fn from(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), _bytes: PhantomData }
    }
}

impl Source<'_> {
    #[inline]
    pub fn len(self) -> usize {
        self.0.len
    }

    /// For the kernel to copy from, or to if this was a [`Target`].
    #[inline]
    pub fn as_ptr(self) -> *const u8 {
        self.0.start
    }

    /// As [`Target::part`].
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Self {
        Self(self.0.part(offset, len))
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut copy = vec![0; self.len()];
        Target::from(&mut copy[..]).copy_from(self);
        copy
    }
}

impl<'a> Target<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn source(self) -> Source<'a> {
        Source(self)
    }

    /// How many bytes come before the first that is aligned to `alignment`.
    pub fn padding_to(self, alignment: usize) -> usize {
        self.start.addr().next_multiple_of(alignment) - self.start.addr()
    }

    /// `len` bytes from `offset` on, or as many as there are.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Self {
        let offset = offset.min(self.len);
        Self { start: self.start.wrapping_add(offset), len: len.min(self.len - offset), ..self }
    }

    /// Copies as many bytes as both have. They may overlap.
    #[inline(always)]
    pub fn copy_from(self, source: Source<'_>) {
        match self.len.min(source.len()) {
            // One or two numbers, which a call of `memmove` would take longer over.
            len @ 4..8 => self.copy_ends::<4>(source, len),
            len @ 8..=16 => self.copy_ends::<8>(source, len),
            // SAFETY: each is valid for its length.
            len => unsafe { ptr::copy(source.0.start, self.start, len) },
        }
    }

    /// Copies the first and the last `N` of `len` bytes.
    #[inline(always)]
    fn copy_ends<const N: usize>(self, source: Source<'_>, len: usize) {
        assert!(N <= len && len <= self.len.min(source.len()));
        let ends = |start: *mut u8| {
            (start.cast::<[u8; N]>(), start.wrapping_add(len - N).cast::<[u8; N]>())
        };
        let (from, to) = (ends(source.0.start), ends(self.start));
        // SAFETY: all four lie within `len` bytes, and need no alignment.
        unsafe { (*to.0, *to.1) = (*from.0, *from.1) }
    }

    /// Sets each item of `N` bytes to `combine` of the items at its place in `left` and `right`.
    #[inline]
    pub fn combine<const N: usize>(
        self,
        left: Source<'_>,
        right: Source<'_>,
        combine: impl Fn([u8; N], [u8; N]) -> [u8; N],
    ) {
        let items = self.len.min(left.len()).min(right.len()) / N;
        let [left, right, into] =
            [left.0, right.0, self].map(|bytes| bytes.start.cast::<[u8; N]>());
        // The compiler vectorises only where it knows how the operands overlap.
        let each = |left: *mut [u8; N], right: *mut [u8; N], into: *mut [u8; N]| {
            for item in 0..items {
                // SAFETY: all three hold `items` items, which need no alignment.
                unsafe { *into.add(item) = combine(*left.add(item), *right.add(item)) }
            }
        };
        if into == left {
            each(into, right, into);
        } else if into == right {
            each(left, into, into);
        } else {
            each(left, right, into);
        }
    }
}
