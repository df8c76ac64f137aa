//! Calls that every rank of a communicator makes together, in the same order.
//!
//! Each sizes the result itself, from the same counts that it gives the host, so the host never
//! writes past it. Ranks that disagree about a length end the job with a report.

use std::ptr::without_provenance;

use super::data::{scalars_in, source, target, zeroed};
use super::{Buffer, Communicator, Element, sys, to_int};

const IN_PLACE: sys::In = without_provenance(sys::IN_PLACE.cast_unsigned());

/// How a reduction combines two scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Op {
    /// Their sum. Integers wrap.
    Sum = sys::SUM,
    /// Their product. Integers wrap.
    Product = sys::PROD,
    /// The smaller.
    Min = sys::MIN,
    /// The larger.
    Max = sys::MAX,
    /// `&`, for integers.
    BitAnd = sys::BAND,
    /// `|`, for integers.
    BitOr = sys::BOR,
    /// `^`, for integers.
    BitXor = sys::BXOR,
}

/// Parts of different lengths, one for each rank, laid end to end.
struct Parts<T> {
    items: Vec<T>,
    lengths: Vec<usize>,
    /// In scalars, as the host takes them.
    counts: Vec<i32>,
    offsets: Vec<i32>,
}

impl<T: Element> Parts<T> {
    fn new(lengths: Vec<usize>, items: impl FnOnce(usize) -> Vec<T>) -> Self {
        let counts = lengths.iter().map(|&length| scalars_in::<T>(length)).collect();
        let (mut offsets, mut total) = (Vec::new(), 0_usize);
        for &length in &lengths {
            offsets.push(scalars_in::<T>(total));
            total = total.saturating_add(length);
        }
        Self { items: items(total), lengths, counts, offsets }
    }

    fn room(lengths: Vec<usize>) -> Self {
        Self::new(lengths, zeroed)
    }

    fn joined(parts: &[impl AsRef<[T]>], ranks: usize) -> Self {
        assert_eq!(parts.len(), ranks, "there must be one part for each rank");
        let parts: Vec<&[T]> = parts.iter().map(AsRef::as_ref).collect();
        Self::new(parts.iter().map(|part| part.len()).collect(), |_| parts.concat())
    }

    fn source(&self) -> (sys::In, *const i32, *const i32) {
        (source(&self.items).0, self.counts.as_ptr(), self.offsets.as_ptr())
    }

    fn target(&mut self) -> (sys::Out, *const i32, *const i32) {
        (target(&mut self.items).0, self.counts.as_ptr(), self.offsets.as_ptr())
    }

    fn split(self) -> Vec<Vec<T>> {
        let mut items = self.items.into_iter();
        self.lengths.iter().map(|&length| items.by_ref().take(length).collect()).collect()
    }
}

impl Communicator<'_> {
    /// Waits until every rank has called this.
    pub fn barrier(&self) {
        // SAFETY: it takes no address.
        unsafe { sys::MPI_Barrier(self.handle) };
    }

    /// Overwrites every rank's `data` with that of `root`. All must have the same length.
    pub fn broadcast<B: Buffer + ?Sized>(&self, root: usize, data: &mut B) {
        let (data, count, datatype) = target(data.items_mut());
        // SAFETY: the host stays within the slice.
        unsafe { sys::MPI_Bcast(data, count, datatype, to_int(root), self.handle) };
    }

    /// As [`broadcast`](Self::broadcast), where only `root` knows the length.
    pub fn broadcast_vec<T: Element>(&self, root: usize, data: &mut Vec<T>) {
        let mut length = data.len();
        self.broadcast(root, &mut length);
        if self.rank != root {
            *data = zeroed(length);
        }
        self.broadcast(root, data);
    }

    /// Gives `root` every rank's `data`, in rank order. All must have the same length.
    pub fn gather<B: Buffer + ?Sized>(&self, root: usize, data: &B) -> Option<Vec<B::Item>> {
        let (data, is_root) = (data.items(), self.rank == root);
        let mut all = self.room_for_all(if is_root { data.len() } else { 0 });
        let ((data, count, datatype), room) = (source(data), target(&mut all).0);
        let root = to_int(root);
        // SAFETY: the host writes only at the root, which has room for every rank's count.
        unsafe { sys::MPI_Gather(data, count, datatype, room, count, datatype, root, self.handle) };
        is_root.then_some(all)
    }

    /// As [`gather`](Self::gather), with lengths that may differ.
    pub fn gather_varying<T: Element>(&self, root: usize, data: &[T]) -> Option<Vec<Vec<T>>> {
        let mut parts = Parts::room(self.gather(root, &data.len()).unwrap_or_default());
        let ((data, count, datatype), (room, counts, offsets)) = (source(data), parts.target());
        let (to, comm) = (to_int(root), self.handle);
        // SAFETY: the host uses `parts` only at the root, where it has a part for each rank.
        unsafe {
            sys::MPI_Gatherv(data, count, datatype, room, counts, offsets, datatype, to, comm)
        };
        (self.rank == root).then(|| parts.split())
    }

    /// Cuts `root`'s `all` into equal parts, and writes each rank's to its `own`. Other ranks' `all`
    /// is ignored.
    ///
    /// # Panics
    ///
    /// At `root`, unless `all` is as long as `own` times the number of ranks.
    pub fn scatter<B: Buffer + ?Sized>(&self, root: usize, all: &[B::Item], own: &mut B) {
        let own = own.items_mut();
        if self.rank == root {
            assert_eq!(self.share_of(all), own.len(), "each rank's part must fill its buffer");
        }
        let (all, (own, count, datatype)) = (source(all).0, target(own));
        let root = to_int(root);
        // SAFETY: the host reads only at the root, whose length was just checked.
        unsafe { sys::MPI_Scatter(all, count, datatype, own, count, datatype, root, self.handle) };
    }

    /// Gives each rank one of `root`'s `parts`, whose lengths may differ. Other ranks' are ignored.
    ///
    /// # Panics
    ///
    /// At `root`, unless there is one part for each rank.
    pub fn scatter_varying<T: Element>(&self, root: usize, parts: &[impl AsRef<[T]>]) -> Vec<T> {
        let parts =
            if self.rank == root { Parts::joined(parts, self.size) } else { Parts::room(vec![]) };
        let mut length = 0;
        self.scatter(root, &parts.lengths, &mut length);
        let mut own = zeroed(length);
        let ((all, counts, offsets), (room, count, datatype)) = (parts.source(), target(&mut own));
        let (root, comm) = (to_int(root), self.handle);
        // SAFETY: the host uses `parts` only at the root, where it has a part for each rank.
        unsafe {
            sys::MPI_Scatterv(all, counts, offsets, datatype, room, count, datatype, root, comm)
        };
        own
    }

    /// Gives every rank every rank's `data`, in rank order. All must have the same length.
    pub fn all_gather<B: Buffer + ?Sized>(&self, data: &B) -> Vec<B::Item> {
        let data = data.items();
        let mut all = self.room_for_all(data.len());
        let ((data, count, datatype), room) = (source(data), target(&mut all).0);
        // SAFETY: there is room for every rank's count.
        unsafe { sys::MPI_Allgather(data, count, datatype, room, count, datatype, self.handle) };
        all
    }

    /// As [`all_gather`](Self::all_gather), with lengths that may differ.
    pub fn all_gather_varying<T: Element>(&self, data: &[T]) -> Vec<Vec<T>> {
        let mut parts = Parts::room(self.all_gather(&data.len()));
        let ((data, count, datatype), (room, counts, offsets)) = (source(data), parts.target());
        // SAFETY: there is a part for each rank.
        unsafe {
            sys::MPI_Allgatherv(data, count, datatype, room, counts, offsets, datatype, self.handle)
        };
        parts.split()
    }

    /// Sends each rank an equal part of `data`, and returns what each sent here, in rank order.
    ///
    /// # Panics
    ///
    /// Unless the length of `data` is a multiple of the number of ranks.
    pub fn all_to_all<T: Element>(&self, data: &[T]) -> Vec<T> {
        let count = scalars_in::<T>(self.share_of(data));
        let mut all = zeroed::<T>(data.len());
        let (data, (room, _, datatype)) = (source(data).0, target(&mut all));
        // SAFETY: both slices hold `count` scalars for each rank.
        unsafe { sys::MPI_Alltoall(data, count, datatype, room, count, datatype, self.handle) };
        all
    }

    /// As [`all_to_all`](Self::all_to_all), with lengths that may differ.
    ///
    /// # Panics
    ///
    /// Unless there is one part for each rank.
    pub fn all_to_all_varying<T: Element>(&self, parts: &[impl AsRef<[T]>]) -> Vec<Vec<T>> {
        let sent = Parts::joined(parts, self.size);
        let mut received = Parts::room(self.all_to_all(&sent.lengths));
        let ((data, sizes, starts), (room, counts, offsets)) = (sent.source(), received.target());
        let (datatype, comm) = (source(&sent.items).2, self.handle);
        // SAFETY: both have a part for each rank.
        unsafe {
            sys::MPI_Alltoallv(data, sizes, starts, datatype, room, counts, offsets, datatype, comm)
        };
        received.split()
    }

    /// Combines every rank's `data`, scalar by scalar, and gives `root` the result.
    pub fn reduce<B>(&self, root: usize, data: &B, op: Op) -> Option<B::Owned>
    where
        B: ToOwned<Owned: Buffer> + ?Sized,
    {
        let (mut result, is_root) = (data.to_owned(), self.rank == root);
        let (room, count, datatype) = target(result.items_mut());
        let data = if is_root { IN_PLACE } else { room.cast_const() };
        let room = if is_root { room } else { std::ptr::null_mut() };
        // SAFETY: the host stays within the slice, and writes only at the root.
        unsafe {
            sys::MPI_Reduce(data, room, count, datatype, op as i32, to_int(root), self.handle)
        };
        is_root.then_some(result)
    }

    /// As [`reduce`](Self::reduce), giving every rank the result.
    pub fn all_reduce<B: ToOwned<Owned: Buffer> + ?Sized>(&self, data: &B, op: Op) -> B::Owned {
        let mut result = data.to_owned();
        let (room, count, datatype) = target(result.items_mut());
        // SAFETY: the host stays within the slice.
        unsafe { sys::MPI_Allreduce(IN_PLACE, room, count, datatype, op as i32, self.handle) };
        result
    }

    /// Combines the `data` of the ranks up to and including this one.
    pub fn scan<B: ToOwned<Owned: Buffer> + ?Sized>(&self, data: &B, op: Op) -> B::Owned {
        let mut result = data.to_owned();
        let (room, count, datatype) = target(result.items_mut());
        // SAFETY: the host stays within the slice.
        unsafe { sys::MPI_Scan(IN_PLACE, room, count, datatype, op as i32, self.handle) };
        result
    }

    /// Combines the `data` of the ranks before this one. Rank 0 gets `None`.
    pub fn exclusive_scan<B>(&self, data: &B, op: Op) -> Option<B::Owned>
    where
        B: ToOwned<Owned: Buffer> + ?Sized,
    {
        let mut result = data.to_owned();
        let (room, count, datatype) = target(result.items_mut());
        // SAFETY: the host stays within the slice.
        unsafe { sys::MPI_Exscan(IN_PLACE, room, count, datatype, op as i32, self.handle) };
        (self.rank > 0).then_some(result)
    }

    /// Combines every rank's `data`, and gives each rank an equal part of the result.
    ///
    /// # Panics
    ///
    /// Unless the length of `data` is a multiple of the number of ranks.
    pub fn reduce_scatter<T: Element>(&self, data: &[T], op: Op) -> Vec<T> {
        let mut own = zeroed(self.share_of(data));
        let (data, (room, count, datatype)) = (source(data).0, target(&mut own));
        // SAFETY: `data` holds `count` scalars for each rank, and `own` for one.
        unsafe {
            sys::MPI_Reduce_scatter_block(data, room, count, datatype, op as i32, self.handle)
        };
        own
    }

    fn room_for_all<T: Element>(&self, each: usize) -> Vec<T> {
        zeroed(each.saturating_mul(self.size))
    }

    fn share_of<T>(&self, all: &[T]) -> usize {
        let (length, ranks) = (all.len(), self.size);
        assert!(length % ranks == 0, "{length} elements do not divide evenly among {ranks} ranks");
        length / ranks
    }
}
