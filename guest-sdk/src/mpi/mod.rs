//! Message passing between the ranks of a job: a safe, typed face on wasq's MPI.
//!
//! ```no_run
//! use wasq_guest::mpi::{self, Op};
//!
//! let mpi = mpi::init();
//! let world = mpi.world();
//! let total = world.all_reduce(&world.rank(), Op::Sum);
//! println!("the {} ranks add up to {total}", world.size());
//! ```
//!
//! No call returns an error. A mistake, such as a rank that does not exist, a message of another
//! type or a deadlock, ends the job with a report that names the calls involved.
//!
//! MPI exists only in a wasm program that wasq runs. Built for any other target, [`init`] panics.

#![expect(unsafe_code, reason = "the host is called through imports, with raw addresses")]

mod collectives;
mod data;
mod messages;
mod scope;
mod sys;

use std::marker::PhantomData;
use std::ptr::null_mut;

pub use collectives::Op;
pub use data::{Buffer, Element, Scalar};
pub use messages::{ANY_TAG, Peer, Status};
pub use scope::{Receiving, Scope, Sending};

/// Starts MPI. Every rank calls this once.
pub fn init() -> Mpi {
    // SAFETY: both pointers may be null.
    unsafe { sys::MPI_Init(null_mut(), null_mut()) };
    Mpi { one_thread: PhantomData }
}

/// MPI, started. Dropping it ends MPI for this rank.
#[derive(Debug)]
pub struct Mpi {
    one_thread: PhantomData<*const ()>,
}

impl Mpi {
    /// All the ranks of the job.
    pub fn world(&self) -> Communicator<'_> {
        Communicator::new(sys::COMM_WORLD)
    }

    /// The name of the node that this rank runs on.
    pub fn processor_name(&self) -> String {
        let mut name = [0; sys::MAX_PROCESSOR_NAME];
        let mut length = 0;
        // SAFETY: `name` holds the longest name that MPI gives.
        unsafe { sys::MPI_Get_processor_name(name.as_mut_ptr(), &mut length) };
        String::from_utf8_lossy(&name[..from_int(length)]).into_owned()
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        // SAFETY: it takes no address.
        unsafe { sys::MPI_Finalize() };
    }
}

/// Some ranks, numbered from zero, whose messages to one another mix with no others.
#[derive(Debug)]
pub struct Communicator<'mpi> {
    handle: sys::Handle,
    rank: usize,
    size: usize,
    mpi: PhantomData<&'mpi Mpi>,
}

impl Communicator<'_> {
    fn new(handle: sys::Handle) -> Self {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: each writes one integer.
        unsafe {
            sys::MPI_Comm_rank(handle, &mut rank);
            sys::MPI_Comm_size(handle, &mut size);
        }
        Self { handle, rank: from_int(rank), size: from_int(size), mpi: PhantomData }
    }

    /// The caller's number, below [`size`](Self::size).
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Divides the ranks by `colour`, and orders each part by `key` and then by rank. Every rank
    /// calls this, and one that gives no colour gets no communicator.
    pub fn split(&self, colour: Option<usize>, key: i32) -> Option<Self> {
        let colour = colour.map_or(sys::UNDEFINED, to_int);
        let mut part = sys::COMM_NULL;
        // SAFETY: it writes one handle.
        unsafe { sys::MPI_Comm_split(self.handle, colour, key, &mut part) };
        (part != sys::COMM_NULL).then(|| Self::new(part))
    }

    /// The same ranks, with messages of their own. Every rank calls this.
    pub fn duplicate(&self) -> Self {
        let mut copy = sys::COMM_NULL;
        // SAFETY: it writes one handle.
        unsafe { sys::MPI_Comm_dup(self.handle, &mut copy) };
        Self::new(copy)
    }

    /// Ends the whole job with this exit code.
    pub fn abort(&self, code: i32) -> ! {
        // SAFETY: it takes no address.
        unsafe { sys::MPI_Abort(self.handle, code) };
        unreachable!("MPI_Abort returned")
    }
}

impl Drop for Communicator<'_> {
    fn drop(&mut self) {
        if self.handle != sys::COMM_WORLD {
            // SAFETY: it reads and writes one handle.
            unsafe { sys::MPI_Comm_free(&mut self.handle) };
        }
    }
}

fn to_int(number: usize) -> i32 {
    i32::try_from(number).expect("MPI takes no rank or count above 2^31 - 1")
}

fn from_int(number: i32) -> usize {
    usize::try_from(number).expect("MPI gives no negative rank or count")
}
