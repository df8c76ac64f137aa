//! Checks that ranks make the same collective calls, in the same order, with the same arguments.
//!
//! A disagreement shows in one of three ways: a message arrives with other terms, a message is left
//! that no step asks for, or ranks wait for each other in different calls.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::abi;
use crate::call::Call;
use crate::comm::{Comm, Identity};
use crate::datatype::Buffer;
use crate::diagnosis::{Party, Site};
use crate::error::{Error, Mistake, Result};
use crate::op::Op;
use crate::transport::{Channel, Context, Envelope, Terms};

/// How many collectives a rank remembers, beyond those that are under way.
const REMEMBERED: usize = 16;

const ORDER_ADVICE: &str =
    "Every rank of a communicator must call the same collectives, in the same order.";
const SIZE_ADVICE: &str = "Both ends of a collective must give the same amount of data. In a gather \
    or a scatter, the root's count is for one rank, not for all together.";

/// One collective, named alike by all its ranks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Occasion {
    pub(super) comm: Identity,
    pub(super) tag: i32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Joined {
    context: Context,
    occasion: Occasion,
    terms: Terms,
    site: Site,
    finished: bool,
}

/// A rank's latest collectives, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct History(VecDeque<Joined>);

impl Joined {
    #[inline]
    fn is(&self, context: Context, tag: i32) -> bool {
        self.occasion.tag == tag && self.context == context
    }

    fn party(&self, rank: u16) -> Party {
        Party { rank, function: self.terms.function, site: self.site }
    }
}

impl History {
    #[inline]
    fn add(&mut self, joined: Joined) {
        if self.0.len() >= REMEMBERED {
            match self.0.iter().position(|one| one.finished) {
                Some(0) => self.0.pop_front(),
                oldest => oldest.and_then(|oldest| self.0.remove(oldest)),
            };
        }
        self.0.push_back(joined);
    }

    #[inline]
    pub fn finish(&mut self, context: Context, tag: i32) {
        if let Some(joined) = self.0.iter_mut().rfind(|one| one.is(context, tag)) {
            joined.finished = true;
        }
    }

    fn find(&self, envelope: &Envelope) -> Option<&Joined> {
        self.0.iter().rfind(|one| one.is(envelope.context, envelope.tag))
    }
}

impl Call<'_> {
    /// Enters the next collective on `comm`, and gives its tag.
    #[inline(always)]
    pub(super) fn join(&mut self, comm: &Comm, terms: Terms, site: Site) -> Result<i32> {
        let me = Party { function: terms.function, ..self.party(site) };
        let state = self.state();
        let (tag, context) = (comm.next_tag(), comm.collective_context());
        if !context.is(Channel::Collective) {
            return Ok(tag);
        }
        let history = &mut state.collectives.history;
        let occasion = Occasion { comm: comm.identity(), tag };
        history.add(Joined { context, occasion, terms, site, finished: false });
        if state.queues.backlog() > 0 {
            // Tags wrap, so the past is the half of them that ends with this one.
            let is_due =
                |envelope: &&Envelope| tag.wrapping_sub(envelope.tag) & i32::MAX <= i32::MAX / 2;
            for envelope in state.queues.oldest(context).filter(is_due) {
                match history.find(envelope) {
                    Some(joined) => check_early(me.rank, joined, envelope)?,
                    None => return Err(unexpected(me, envelope)),
                }
            }
        }
        Ok(tag)
    }

    /// Checks, once every rank has finished, that none made a collective which this one did not.
    pub fn check_all_joined(&mut self) -> Result<()> {
        let me = self.party(Site::PRESENT);
        let left =
            self.state().queues.early().find(|envelope| envelope.context.is(Channel::Collective));
        left.map_or(Ok(()), |envelope| {
            let (sender, function, rank) = (envelope.sender, envelope.function, me.rank);
            let text = format_args!(
                "collective mismatch: rank {sender} calls {function}, but rank {rank} never does"
            );
            Err(Error::new(abi::ERR_NOT_SAME, text)
                .advise(ORDER_ADVICE)
                .between(envelope.party(), me)
                .fatal())
        })
    }

    /// Checks a collective's message that no receive was waiting for.
    pub fn audit(&mut self, envelope: &Envelope) -> Result<()> {
        let rank = self.rank.number;
        let joined = self.state().collectives.history.find(envelope);
        joined.map_or(Ok(()), |joined| check_early(rank, joined, envelope))
    }
}

fn check_early(rank: u16, joined: &Joined, envelope: &Envelope) -> Result<()> {
    // A receive may yet take it, and then its error handler decides about the size.
    let bytes = if joined.finished { envelope.agreed_bytes } else { joined.terms.bytes };
    let theirs = (envelope.party(), Terms { bytes, ..envelope.terms() });
    check_terms((joined.party(rank), joined.terms), theirs).map_err(Error::fatal)?;
    if joined.finished { Err(unexpected(joined.party(rank), envelope)) } else { Ok(()) }
}

fn unexpected(me: Party, envelope: &Envelope) -> Error {
    let (sender, rank) = (envelope.sender, me.rank);
    let text = format_args!(
        "collective mismatch: rank {sender} sent data that rank {rank} did not expect"
    );
    Error::new(abi::ERR_NOT_SAME, text).advise(ORDER_ADVICE).between(me, envelope.party()).fatal()
}

#[inline]
fn check_terms(one: (Party, Terms), other: (Party, Terms)) -> Result<()> {
    if one.1 == other.1 { Ok(()) } else { Err(disagreement(one, other)) }
}

#[cold]
fn disagreement(one: (Party, Terms), other: (Party, Terms)) -> Error {
    let ((a, of_a), (b, of_b)) =
        if one.0.rank <= other.0.rank { (one, other) } else { (other, one) };
    let (class, advice, says): (_, _, fn(Terms) -> String) = if a.function != b.function {
        (abi::ERR_NOT_SAME, ORDER_ADVICE, |terms| format!("calls {}", terms.function))
    } else if of_a.root != of_b.root {
        (abi::ERR_ROOT, "Every rank must name the same root.", |terms| {
            format!("names root {}", terms.root)
        })
    } else if of_a.op != of_b.op {
        (abi::ERR_OP, "Every rank must name the same operation.", |terms| {
            format!("reduces with {}", Op::name_of(terms.op))
        })
    } else {
        (abi::ERR_COUNT, "Every rank must give the same count and datatype.", |terms| {
            format!("gives a size of {} bytes", terms.bytes)
        })
    };
    let text = format_args!(
        "collective mismatch: rank {} {}, but rank {} {}",
        a.rank,
        says(of_a),
        b.rank,
        says(of_b)
    );
    let error = Error::new(class, text).advise(advice).between(a, b);
    match class {
        abi::ERR_COUNT if one.1.bytes < other.1.bytes => error.of_class(abi::ERR_TRUNCATE),
        abi::ERR_COUNT => error,
        _ => error.fatal(),
    }
}

#[inline]
pub(super) fn check_message(
    receiver: Party,
    terms: Terms,
    envelope: &Envelope,
    buffer: &Buffer,
) -> Result<()> {
    check_terms((receiver, terms), (envelope.party(), envelope.terms()))?;
    let bytes = envelope.bytes as usize;
    if bytes == buffer.bytes() && buffer.datatype.accepts(envelope.stamp, bytes) {
        return Ok(());
    }
    let (sender, rank, sent) = (envelope.sender, receiver.rank, envelope.stamp.describe(bytes));
    let text = format!("rank {sender} sends {sent}, but rank {rank} expects {buffer}");
    Err(misfit(bytes, buffer, &text).between(receiver, envelope.party()))
}

/// Checks what a rank sends to itself.
pub(super) fn check_own(sent: &Buffer, buffer: &Buffer) -> Result<()> {
    if sent.bytes() == buffer.bytes() && buffer.datatype.accepts(sent.stamp(), sent.bytes()) {
        return Ok(());
    }
    Err(misfit(
        sent.bytes(),
        buffer,
        &format!("the rank sends itself {sent}, but expects {buffer}"),
    ))
}

fn misfit(bytes: usize, buffer: &Buffer, text: &str) -> Error {
    let (class, what, advice) = match bytes.cmp(&buffer.bytes()) {
        std::cmp::Ordering::Equal => (
            abi::ERR_TYPE,
            "datatype",
            "MPI does not convert values. Give both ends the same datatype.",
        ),
        std::cmp::Ordering::Greater => (abi::ERR_TRUNCATE, "size", SIZE_ADVICE),
        std::cmp::Ordering::Less => (abi::ERR_COUNT, "size", SIZE_ADVICE),
    };
    Error::new(class, format_args!("collective mismatch in {what}: {text}")).advise(advice)
}

/// The reason for a deadlock, if it is that one of the `dead` ranks disagrees with any other.
pub(crate) fn find_disagreement<'a>(
    histories: impl Iterator<Item = &'a History>,
    dead: &[u16],
) -> Option<Box<Mistake>> {
    let mut all: Vec<(u16, Joined)> = Vec::new();
    for (rank, history) in (0..).zip(histories) {
        all.extend(history.0.iter().map(|&joined| (rank, joined)));
    }
    let mut first_unfinished = std::collections::HashMap::new();
    for (rank, joined) in
        all.iter().filter(|(rank, joined)| !joined.finished && dead.contains(rank))
    {
        first_unfinished.entry(joined.occasion).or_insert((joined.party(*rank), joined.terms));
    }
    all.iter().find_map(|(rank, joined)| {
        match check_terms(
            *first_unfinished.get(&joined.occasion)?,
            (joined.party(*rank), joined.terms),
        ) {
            Err(Error::Mistake(mistake)) => Some(mistake),
            _ => None,
        }
    })
}
