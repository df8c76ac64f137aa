//! Non-blocking messages.
//!
//! The host uses a buffer until its request completes, and a value that borrows the buffer could be
//! forgotten before that. So, as with scoped threads, the borrow lasts for a whole scope, and the
//! scope waits for every request before it ends.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::ptr::null_mut;

use super::data::{source, target};
use super::{Buffer, Communicator, Element, Peer, Status, sys};

impl Communicator<'_> {
    /// Runs `work`, which may start messages that go on while it computes. All of them are
    /// complete when this returns.
    ///
    /// ```no_run
    /// # let mpi = wasq_guest::mpi::init();
    /// # let world = mpi.world();
    /// let (mine, mut theirs) = (vec![1.0; 100], vec![0.0; 100]);
    /// let other = world.size() - 1 - world.rank();
    /// world.scope(|scope| {
    ///     scope.receive_into(other, 0, &mut theirs);
    ///     scope.send(other, 0, &mine);
    /// });
    /// ```
    ///
    /// A buffer cannot be touched, or dropped, while the host may use it:
    ///
    /// ```compile_fail,E0597
    /// # let mpi = wasq_guest::mpi::init();
    /// mpi.world().scope(|scope| {
    ///     let mut short_lived = 0;
    ///     scope.receive_into(0, 0, &mut short_lived);
    /// });
    /// ```
    pub fn scope<'data, R>(&self, work: impl FnOnce(&Scope<'data>) -> R) -> R {
        work(&Scope { comm: self.handle, pending: RefCell::default(), data: PhantomData })
    }
}

/// Starts messages whose buffers live for `'data`. See [`Communicator::scope`].
#[derive(Debug)]
pub struct Scope<'data> {
    comm: sys::Handle,
    pending: RefCell<BTreeSet<sys::Handle>>,
    /// Invariant, so that `'data` cannot be shortened to fit a buffer inside the scope.
    data: PhantomData<*mut &'data ()>,
}

impl<'data> Scope<'data> {
    /// Starts to send `data`.
    pub fn send<B: Buffer + ?Sized>(
        &self,
        to: impl Into<Peer>,
        tag: i32,
        data: &'data B,
    ) -> Sending<'_, 'data> {
        let (to, mut request) = (to.into().number(), 0);
        let (data, count, datatype) = source(data.items());
        // SAFETY: the slice is borrowed for `'data`, which outlasts the scope's last wait.
        unsafe { sys::MPI_Isend(data, count, datatype, to, tag, self.comm, &mut request) };
        self.pending.borrow_mut().insert(request);
        Sending { scope: self, request }
    }

    /// Starts to receive into `room`.
    pub fn receive_into<B: Buffer + ?Sized>(
        &self,
        from: impl Into<Peer>,
        tag: i32,
        room: &'data mut B,
    ) -> Receiving<'_, 'data, B::Item> {
        let (from, mut request) = (from.into().number(), 0);
        let items = room.items_mut();
        let capacity = items.len();
        let (room, count, datatype) = target(items);
        // SAFETY: the slice is borrowed for `'data`, which outlasts the scope's last wait.
        unsafe { sys::MPI_Irecv(room, count, datatype, from, tag, self.comm, &mut request) };
        self.pending.borrow_mut().insert(request);
        Receiving { scope: self, request, room: room.cast(), capacity }
    }

    fn wait(&self, mut request: sys::Handle) -> Status {
        let mut status = sys::Status::default();
        self.pending.borrow_mut().remove(&request);
        // SAFETY: it writes the handle and the status.
        unsafe { sys::MPI_Wait(&mut request, &mut status) };
        Status::new(&status)
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        for request in self.pending.take() {
            self.wait(request);
        }
    }
}

fn is_complete(request: sys::Handle) -> bool {
    let mut complete = 0;
    // SAFETY: it writes the flag, and a null status is ignored.
    unsafe { sys::MPI_Request_get_status(request, &mut complete, null_mut()) };
    complete != 0
}

/// A send that was started. If this is dropped, its scope waits for it.
#[derive(Debug)]
pub struct Sending<'scope, 'data> {
    scope: &'scope Scope<'data>,
    request: sys::Handle,
}

impl Sending<'_, '_> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        is_complete(self.request)
    }

    /// Waits until the data has left its buffer.
    pub fn wait(self) {
        self.scope.wait(self.request);
    }
}

/// A receive that was started. If this is dropped, its scope waits for it.
#[derive(Debug)]
pub struct Receiving<'scope, 'data, T> {
    scope: &'scope Scope<'data>,
    request: sys::Handle,
    /// No reference to the buffer may exist while the host writes it.
    room: *mut T,
    capacity: usize,
}

impl<'data, T: Element> Receiving<'_, 'data, T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        is_complete(self.request)
    }

    /// Waits for the message, and gives back the part of the buffer that it filled.
    pub fn wait(self) -> (&'data mut [T], Status) {
        let status = self.scope.wait(self.request);
        // SAFETY: this is the slice that was lent for `'data`, and the host is done with it.
        let room = unsafe { std::slice::from_raw_parts_mut(self.room, self.capacity) };
        (&mut room[..status.count::<T>()], status)
    }
}
