//! What was left undone by a job that ran to its end.

use super::conclusion::Writer;
use super::ranks_in_words;
use crate::sync::lock;
use crate::transport::{Body, Channel, Envelope, Packet};
use crate::world::{Phase, Rank};

/// Beyond this many pairs of sender and receiver, lost messages are only counted.
const MAX_PAIRS: usize = 8;

pub(super) fn of(writer: &Writer<'_>) -> Vec<String> {
    let (mut warnings, mut unnamed) = (Vec::new(), 0);
    for rank in &writer.job.ranks {
        let mut lost = never_received(rank);
        lost.sort_by_key(|envelope| (envelope.sender, envelope.context.is(Channel::User)));
        let alike = |a: &Envelope, b: &Envelope| {
            a.sender == b.sender && a.context.is(Channel::User) == b.context.is(Channel::User)
        };
        for messages in lost.chunk_by(alike) {
            if warnings.len() < MAX_PAIRS {
                warnings.push(describe(writer, rank.number, messages));
            } else {
                unnamed += messages.len();
            }
        }
    }
    if unnamed > 0 {
        warnings.push(format!("{unnamed} more messages were never received"));
    }
    let finalized = writer.job.ranks.iter().filter(|rank| rank.is_in(Phase::Finalized));
    warnings.extend(finalized.filter_map(|rank| never_completed(writer, rank)).take(MAX_PAIRS));
    let forgot = |rank: &&Rank| {
        rank.is_in(Phase::Initialized)
            && writer.ranks[usize::from(rank.number)].exit_code == Some(0)
    };
    let forgetful: Vec<u16> =
        writer.job.ranks.iter().filter(forgot).map(|rank| rank.number).collect();
    if !forgetful.is_empty() {
        warnings.push(format!("{} exited without calling MPI_Finalize", ranks_in_words(forgetful)));
    }
    warnings
}

fn never_completed(writer: &Writer<'_>, rank: &Rank) -> Option<String> {
    let (first, more) = {
        let state = lock(&rank.state);
        let mut owed = state.requests.iter().filter(|(_, request)| request.is_owed());
        (owed.next()?.1.party, owed.count())
    };
    let more = if more > 0 { format!(", and {more} more") } else { String::new() };
    Some(format!(
        "rank {} never waited for its request from {}{more}",
        rank.number,
        writer.call(first)
    ))
}

fn never_received(rank: &Rank) -> Vec<Envelope> {
    let state = &mut *lock(&rank.state);
    let unread = std::iter::from_fn(|| rank.inbox.pop(&mut state.reader));
    let is_message = |packet: &Packet| !matches!(packet.body, Body::Taken(_)) && packet.claim();
    state
        .queues
        .early()
        .copied()
        .chain(unread.filter(is_message).map(|packet| packet.envelope))
        .collect()
}

fn describe(writer: &Writer<'_>, receiver: u16, messages: &[Envelope]) -> String {
    let first = &messages[0];
    let (sender, call) = (first.sender, writer.call(first.party()));
    if !first.context.is(Channel::User) {
        return format!("rank {receiver} never joined a collective of rank {sender}: {call}");
    }
    let data = format!(
        "{} with tag {}, sent by {call}",
        first.stamp.describe(first.bytes as usize),
        first.tag
    );
    match messages.len() {
        1 => format!("a message from rank {sender} to rank {receiver} was never received: {data}"),
        many => format!(
            "{many} messages from rank {sender} to rank {receiver} were never received; the first is {data}"
        ),
    }
}
