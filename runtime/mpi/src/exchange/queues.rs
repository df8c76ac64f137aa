//! What waits to be matched: receives without a message, and messages without a receive.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use crate::Host;
use crate::abi::{self, Kind};
use crate::charge::Charge;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::diagnosis::Need;
use crate::error::Result;
use crate::table::Table;
use crate::transport::{Body, Context, Envelope, Offer, Packet};

/// Which messages a receive takes.
#[derive(Clone)]
pub(crate) struct Pattern {
    pub context: Context,
    pub sender: Sender,
    pub tag: i32,
}

#[derive(Clone)]
pub(crate) enum Sender {
    /// In `MPI_COMM_WORLD`.
    Rank(u16),
    Any(Arc<Comm>),
}

pub(crate) struct Posted {
    pub pattern: Pattern,
    pub buffer: Buffer,
    /// The request that it is a part of.
    pub owner: i32,
}

/// An offer that its receiver has yet to take.
pub(crate) struct Offered {
    /// `None` if the receiver is on another machine.
    pub offer: Option<Arc<Offer>>,
    pub to: u16,
    pub envelope: Envelope,
    pub owner: i32,
}

/// A receive whose data is on its way from another machine.
pub(crate) struct Landing {
    pub sender: u16,
    pub owner: i32,
    /// Where it lands first and where it belongs, if that is scattered.
    pub detour: Option<(Buffer, Buffer)>,
}

pub(crate) struct Arrival {
    pub packet: Packet,
    order: u64,
}

pub(crate) struct Queues {
    pub posted: VecDeque<Posted>,
    pub offered: Table<Offered>,
    pub landings: Table<Landing>,
    /// By sender, so that a receive from one rank does not pass over what the others have sent.
    early: BTreeMap<(Context, u16), VecDeque<Arrival>>,
    arrivals: u64,
    backlog: usize,
    charge: Charge,
}

impl Pattern {
    #[inline]
    pub fn matches(&self, envelope: &Envelope) -> bool {
        self.context == envelope.context
            && (self.tag == envelope.tag || self.tag == abi::ANY_TAG)
            && !matches!(self.sender, Sender::Rank(rank) if rank != envelope.sender)
    }

    /// Who must act before a message can match.
    pub fn need(&self) -> Need {
        match &self.sender {
            Sender::Rank(rank) => Need::Rank(*rank),
            Sender::Any(comm) => {
                Need::Any(comm.peers().map(|peer| Need::Rank(comm.world_rank(peer))).collect())
            }
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.sender {
            Sender::Rank(rank) => write!(f, "a message from rank {rank}")?,
            Sender::Any(_) => f.write_str("a message from any rank")?,
        }
        if self.tag == abi::ANY_TAG { Ok(()) } else { write!(f, " with tag {}", self.tag) }
    }
}

impl Arrival {
    pub fn is_cancelled(&self) -> bool {
        matches!(&self.packet.body, Body::Offer(offer) if offer.is_claimed())
    }
}

impl Queues {
    pub fn new(host: &Arc<dyn Host>) -> Self {
        Self {
            posted: VecDeque::new(),
            offered: Table::new(Kind::Request, host),
            landings: Table::new(Kind::Request, host),
            early: BTreeMap::new(),
            arrivals: 0,
            backlog: 0,
            charge: Charge::none(host),
        }
    }

    /// The bytes that early messages take.
    #[inline]
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn keep(&mut self, packet: Packet) -> Result<()> {
        self.charge.follow(self.backlog + packet.weight())?;
        self.backlog += packet.weight();
        self.arrivals += 1;
        let queue =
            self.early.entry((packet.envelope.context, packet.envelope.sender)).or_default();
        queue.push_back(Arrival { packet, order: self.arrivals });
        Ok(())
    }

    /// The earliest message that matches, and its place in its sender's queue.
    #[inline]
    pub fn find(&self, pattern: &Pattern) -> Option<(usize, &Arrival)> {
        if self.backlog == 0 {
            return None;
        }
        let (first, last) =
            if let Sender::Rank(rank) = pattern.sender { (rank, rank) } else { (0, u16::MAX) };
        let fits = |arrival: &Arrival| {
            pattern.matches(&arrival.packet.envelope) && !arrival.is_cancelled()
        };
        (self.early.range((pattern.context, first)..=(pattern.context, last)))
            .filter_map(|(_, queue)| queue.iter().enumerate().find(|(_, arrival)| fits(arrival)))
            .min_by_key(|(_, arrival)| arrival.order)
    }

    /// Removes the earliest message that matches. Its sender can no longer cancel it.
    #[inline]
    pub fn take(&mut self, pattern: &Pattern) -> Option<Arrival> {
        loop {
            let (index, found) = self.find(pattern)?;
            let key = (pattern.context, found.packet.envelope.sender);
            let queue = self.early.get_mut(&key)?;
            let arrival = queue.remove(index)?;
            if queue.capacity() > 64 + 4 * queue.len() {
                queue.shrink_to(2 * queue.len());
            }
            self.backlog -= arrival.packet.weight();
            self.charge.follow(self.backlog).ok();
            if arrival.packet.claim() {
                return Some(arrival);
            }
        }
    }

    /// The oldest early message of each sender in `context`.
    pub fn oldest(&self, context: Context) -> impl Iterator<Item = &Envelope> {
        let queues = self.early.range((context, 0)..=(context, u16::MAX));
        queues.filter_map(|(_, queue)| Some(&queue.front()?.packet.envelope))
    }

    pub fn early(&self) -> impl Iterator<Item = &Envelope> {
        let wanted = self.early.values().flatten().filter(|arrival| !arrival.is_cancelled());
        wanted.map(|arrival| &arrival.packet.envelope)
    }

    /// Drops the empty queues of a communicator that has been freed.
    pub fn forget(&mut self, comm: u32) {
        self.early.retain(|(context, _), queue| context.comm() != comm || !queue.is_empty());
    }
}
