//! Communicators and groups.
//!
//! A communicator lists its members. Those of an intercommunicator are both of its groups, in an order
//! that both agree on, so that the collectives which make communicators need no second form.

mod create;
mod group;
mod inquiry;
mod inter;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::group::Group;
use crate::Host;
use crate::abi::{self, Kind};
use crate::call::Call;
use crate::charge::Charge;
use crate::collective::Teams;
use crate::datatype::Stamp;
use crate::diagnosis::Site;
use crate::error::{Error, Result};
use crate::link::Import;
use crate::table::Table;
use crate::transport::{Channel, Context, Envelope, Terms};

pub(crate) const IMPORTS: &[&[Import]] =
    &[inquiry::IMPORTS, create::IMPORTS, inter::IMPORTS, group::IMPORTS];

/// Names a communicator by its first member: that rank, and what it numbers it.
pub(crate) type Identity = (u16, u32);

#[derive(Clone, Copy)]
struct Member {
    /// In `MPI_COMM_WORLD`.
    rank: u16,
    /// What that rank numbers the communicator.
    number: u32,
}

/// One rank's view of a communicator. Positions are among the members, which in all but an
/// intercommunicator makes them ranks.
pub(crate) struct Comm {
    members: Vec<Member>,
    me: usize,
    local: Range<usize>,
    /// Those that a rank in a call stands for.
    peers: Range<usize>,
    channel: Channel,
    /// Its members are on more than one machine.
    pub is_spread: bool,
    /// They are on one, and take turns on its processors.
    pub is_crowded: bool,
    pub teams: Option<Arc<Teams>>,
    /// Only its own rank uses it, one thread at a time.
    next_tag: AtomicI32,
    _charge: Charge,
}

/// A rank's communicators.
pub(crate) struct Comms {
    /// `MPI_COMM_WORLD` and `MPI_COMM_SELF`, from `MPI_Init` on. Their numbers are their positions.
    predefined: Vec<Arc<Comm>>,
    made: Table<Arc<Comm>>,
    next_number: u32,
}

impl Comms {
    /// Whether the rank holds any but the predefined ones.
    pub fn any_made(&self) -> bool {
        self.made.iter().next().is_some()
    }

    pub fn new(host: &Arc<dyn Host>) -> Self {
        Self { predefined: Vec::new(), made: Table::new(Kind::Comm, host), next_number: 2 }
    }
}

impl Comm {
    /// An intracommunicator of `members`, if the caller is one.
    fn of(call: &Call<'_>, members: Vec<Member>) -> Result<Self> {
        let me = members.iter().position(|member| member.rank == call.rank.number);
        let me = me.ok_or_else(|| Error::new(abi::ERR_GROUP, "the rank is not in the group"))?;
        let job = call.job;
        let is_spread = members.iter().any(|member| job.link_to(member.rank).is_some());
        let machines = members.iter().map(|member| job.machine_of(member.rank));
        let copies = 1 + usize::from(is_spread);
        Ok(Self {
            _charge: call.charge(size_of::<Self>() + copies * size_of_val(&members[..]))?,
            is_spread,
            is_crowded: job.is_crowded() && !is_spread,
            teams: is_spread.then(|| Teams::of(machines)).flatten(),
            local: 0..members.len(),
            peers: 0..members.len(),
            members,
            me,
            channel: Channel::Collective,
            next_tag: AtomicI32::new(0),
        })
    }

    /// Makes it an intercommunicator, whose first group has `first` members.
    fn divided(self, first: usize) -> Self {
        let (low, high) = (0..first, first..self.members.len());
        let (local, peers) = if self.me < first { (low, high) } else { (high, low) };
        Self { local, peers, ..self }
    }

    /// Makes it a stand-in for one exchange among some ranks of another communicator.
    fn for_setup(self, tag: i32) -> Arc<Self> {
        Arc::new(Self { channel: Channel::Setup, next_tag: AtomicI32::new(tag), ..self })
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.me - self.local.start
    }

    /// Of the caller's own group.
    #[inline]
    pub fn size(&self) -> usize {
        self.local.len()
    }

    #[inline]
    pub fn me(&self) -> usize {
        self.me
    }

    #[inline]
    pub fn members(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub fn peers(&self) -> Range<usize> {
        self.peers.clone()
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.local != self.peers
    }

    pub fn check_intra(&self) -> Result<()> {
        if self.is_inter() {
            return Err(Error::new(abi::ERR_COMM, "an intercommunicator cannot be used here"));
        }
        Ok(())
    }

    /// The member that a guest means by `rank`, which is the `role` in its call.
    #[inline]
    pub fn peer(&self, rank: i32, role: &str) -> Result<usize> {
        self.find_peer(rank).ok_or_else(|| self.invalid_rank(rank, role))
    }

    #[inline(always)]
    pub fn find_peer(&self, rank: i32) -> Option<usize> {
        self.peers().nth(rank.try_into().ok()?)
    }

    #[cold]
    fn invalid_rank(&self, rank: i32, role: &str) -> Error {
        let valid = match self.peers.len() {
            1 => "only rank 0".into(),
            size => format!("ranks 0 to {}", size - 1),
        };
        let text =
            format_args!("invalid rank: the {role} is {rank}, but the communicator has {valid}");
        Error::new(abi::ERR_RANK, text).advise(
            "Check how many ranks the program needs. Where a rank has no neighbour, wrap around with \
             `% size` or use MPI_PROC_NULL.",
        )
    }

    #[inline]
    pub fn world_rank(&self, member: usize) -> u16 {
        self.members[member].rank
    }

    /// The same in all its ranks, and in no other communicator.
    #[inline]
    pub fn identity(&self) -> Identity {
        (self.members[0].rank, self.members[0].number)
    }

    /// In which this rank receives.
    #[inline]
    pub fn context(&self, channel: Channel) -> Context {
        Context::new(self.members[self.me].number, channel)
    }

    #[inline]
    pub fn collective_channel(&self) -> Channel {
        self.channel
    }

    #[inline]
    pub fn collective_context(&self) -> Context {
        self.context(self.channel)
    }

    /// Counts a collective.
    #[inline]
    pub fn next_tag(&self) -> i32 {
        let tag = self.next_tag.load(Relaxed);
        self.next_tag.store(tag.wrapping_add(1) & i32::MAX, Relaxed);
        tag
    }

    #[inline(always)]
    pub fn envelope(
        &self,
        to: usize,
        channel: Channel,
        tag: i32,
        (bytes, stamp): (u32, Stamp),
        terms: Terms,
        site: Site,
    ) -> Envelope {
        Envelope {
            context: Context::new(self.members[to].number, channel),
            sender: self.members[self.me].rank,
            source: self.rank().try_into().unwrap_or_default(),
            tag,
            bytes,
            stamp,
            function: terms.function,
            root: terms.root,
            op: terms.op,
            agreed_bytes: terms.bytes,
            site,
        }
    }

    /// Of the caller's own group.
    pub fn world_ranks(&self) -> Vec<u16> {
        self.ranks(&self.local)
    }

    fn ranks(&self, members: &Range<usize>) -> Vec<u16> {
        self.members[members.clone()].iter().map(|member| member.rank).collect()
    }
}

impl Call<'_> {
    /// The communicator of a call, whose error handler then applies.
    #[inline]
    pub fn comm(&mut self, handle: i32) -> Result<Arc<Comm>> {
        self.comm_in_place(handle).cloned()
    }

    /// As [`comm`](Self::comm), without the cost of a clone.
    #[inline(always)]
    pub fn comm_in_place(&mut self, handle: i32) -> Result<&Arc<Comm>> {
        self.concern(handle);
        self.find_comm(handle).ok_or_else(|| Kind::Comm.invalid(handle))
    }

    #[inline(always)]
    pub fn find_comm(&mut self, handle: i32) -> Option<&Arc<Comm>> {
        let comms = &self.state().comms;
        match Kind::Comm.predefined(handle) {
            Some(index) => comms.predefined.get(usize::from(index)),
            None => comms.made.get(handle).ok(),
        }
    }

    pub fn make_predefined_comms(&mut self) -> Result<()> {
        let world =
            self.job.ranks.iter().map(|rank| Member { rank: rank.number, number: 0 }).collect();
        let own = vec![Member { rank: self.rank.number, number: 1 }];
        self.state().comms.predefined =
            vec![Arc::new(Comm::of(self, world)?), Arc::new(Comm::of(self, own)?)];
        for handle in [abi::COMM_WORLD, abi::COMM_SELF] {
            self.adopt(handle, abi::ERRORS_ARE_FATAL);
        }
        Ok(())
    }

    /// Gives the guest a new communicator, or `MPI_COMM_NULL`, with the error handler of `parent`.
    pub fn put_comm(&mut self, address: u32, comm: Option<Comm>, parent: i32) -> Result<i32> {
        self.put(address, abi::COMM_NULL)?;
        let Some(comm) = comm else { return Ok(abi::COMM_NULL) };
        let (handle, handler) =
            (self.state().comms.made.insert(Arc::new(comm))?, self.handler_of(parent));
        self.adopt(handle, handler);
        self.put(address, handle).map(|()| handle)
    }

    /// This rank's number for a new communicator, as it travels.
    fn new_number(&mut self) -> Result<i32> {
        let next = &mut self.state().comms.next_number;
        if *next == Context::MAX_COMMS {
            return Err(Error::new(
                abi::ERR_OTHER,
                "the rank has made all the communicators it can",
            )
            .fatal());
        }
        *next += 1;
        Ok((*next - 1).cast_signed())
    }
}
