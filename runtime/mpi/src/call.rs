//! One call from a guest: who makes it, and checked access to its arguments.

use std::sync::MutexGuard;

use crate::abi::{self, Kind};
use crate::charge::Charge;
use crate::error::{Result, int};
use crate::link::{FunctionId, Guest};
use crate::memory::{Memory, Target};
use crate::state::State;
use crate::sync::lock;
use crate::tracing::Pen;
use crate::world::{Job, Rank};

/// An array argument this large is counted against the memory limit before it is copied.
const LARGE_ARRAY_BYTES: usize = 64 << 10;

pub(crate) struct Call<'a> {
    pub job: &'a Job,
    pub rank: &'a Rank,
    pub memory: &'a Memory,
    pub function: FunctionId,
    pub guest: &'a mut dyn Guest,
    /// Set in a traced job.
    pub pen: Option<&'a Pen>,
    /// Taken when first needed, and let go for a sleep or a callback.
    state: Option<MutexGuard<'a, State>>,
    /// The handle of the object whose error handler hears of a mistake.
    subject: Option<i32>,
}

/// A number as guest memory holds it.
pub(crate) trait Scalar: Copy {
    fn load(bytes: Target<'_>) -> Self;
    fn store(self, bytes: Target<'_>);
}

macro_rules! scalars {
    ($($Type:ty)+) => {$(
        impl Scalar for $Type {
            #[inline]
            fn load(bytes: Target<'_>) -> Self {
                let mut copy = [0; size_of::<Self>()];
                Target::from(&mut copy[..]).copy_from(bytes.source());
                Self::from_le_bytes(copy)
            }

            #[inline]
            fn store(self, bytes: Target<'_>) {
                bytes.copy_from(self.to_le_bytes()[..].into());
            }
        }
    )+};
}

scalars!(u8 i32 u32 i64);

impl<'a> Call<'a> {
    #[inline]
    pub fn new(
        job: &'a Job,
        rank: &'a Rank,
        function: FunctionId,
        guest: &'a mut dyn Guest,
        pen: Option<&'a Pen>,
    ) -> Self {
        Self { job, rank, memory: &rank.memory, function, guest, pen, state: None, subject: None }
    }

    #[inline(always)]
    pub fn state(&mut self) -> &mut State {
        self.state.get_or_insert_with(|| lock(&self.rank.state))
    }

    /// Lets the rank's other threads in. The next [`state`](Self::state) may find it changed.
    #[inline]
    pub fn unlock(&mut self) {
        self.state = None;
    }

    /// Names the object whose error handler applies, unless one has been named already.
    #[inline]
    pub fn concern(&mut self, handle: i32) {
        self.subject.get_or_insert(handle);
    }

    #[inline]
    pub fn subject(&self) -> i32 {
        self.subject.unwrap_or(abi::COMM_WORLD)
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        Charge::new(&self.job.host, bytes)
    }

    #[inline]
    pub fn get<T: Scalar>(&self, address: u32) -> Result<T> {
        self.memory.bytes(address.into(), size_of::<T>()).map(T::load)
    }

    #[inline]
    pub fn put<T: Scalar>(&self, address: u32, value: T) -> Result<()> {
        self.memory.bytes(address.into(), size_of::<T>()).map(|bytes| value.store(bytes))
    }

    pub fn put_flag(&self, address: u32, flag: bool) -> Result<()> {
        self.put(address, i32::from(flag))
    }

    pub fn get_all<T: Scalar>(&self, address: u32, count: usize) -> Result<Vec<T>> {
        let size = size_of::<T>();
        let bytes = self.memory.bytes(address.into(), count.saturating_mul(size))?;
        if bytes.len() > LARGE_ARRAY_BYTES {
            self.charge(bytes.len())?;
        }
        Ok((0..count).map(|index| T::load(bytes.part(index * size, size))).collect())
    }

    pub fn put_all<T: Scalar>(&self, address: u32, values: &[T]) -> Result<()> {
        let size = size_of::<T>();
        let bytes = self.memory.bytes(address.into(), size_of_val(values))?;
        for (index, value) in values.iter().enumerate() {
            value.store(bytes.part(index * size, size));
        }
        Ok(())
    }

    /// The C string at `address`, cut to `most` bytes.
    pub fn get_text(&self, address: u32, most: usize) -> Result<Vec<u8>> {
        let bytes = (i64::from(address)..).map(|at| self.memory.bytes(at, 1).map(u8::load));
        bytes.take(most).take_while(|byte| !matches!(byte, Ok(0))).collect()
    }

    /// Writes as much of `text` as fits in `room` bytes with its NUL, and gives that length.
    pub fn put_text(&self, address: u32, room: i32, text: &[u8]) -> Result<i32> {
        let room = usize::try_from(room).unwrap_or(0);
        let kept = &text[..text.len().min(room.saturating_sub(1))];
        self.put_all(address, &[kept, &[0]].concat())?;
        Ok(int(kept.len()))
    }

    /// Reads the handle at `address` and sets it to null, for a call that frees an object.
    pub fn free<T>(
        &mut self,
        address: u32,
        free: impl FnOnce(&mut Self, i32) -> Result<T>,
    ) -> Result<T> {
        let freed = free(self, self.get(address)?)?;
        self.put(address, 0)?;
        Ok(freed)
    }

    /// Checks that `handle` is a live object of `kind`, which must be one that has extras.
    pub fn check(&mut self, kind: Kind, handle: i32) -> Result<()> {
        match kind {
            Kind::Datatype => self.any_datatype(handle).map(drop),
            _ if Kind::of(handle) == Some(kind) && self.state().extras.contains_key(&handle) => {
                self.concern(handle);
                Ok(())
            }
            _ => Err(kind.invalid(handle)),
        }
    }
}
