//! What was left undone by a job that ran to its end.

use super::conclusion::Writer;
use super::ranks_in_words;
use crate::transport::{Channel, Envelope};
use crate::world::Phase;

/// Beyond this many pairs of sender and receiver, lost messages are only counted.
const MAX_PAIRS: usize = 8;

pub(super) fn of(writer: &Writer<'_>) -> Vec<String> {
    let (mut warnings, mut unnamed) = (Vec::new(), 0);
    let ranks = || (0..).zip(writer.ranks);
    for (rank, account) in ranks() {
        for (first, count) in &account.unreceived {
            if warnings.len() < MAX_PAIRS {
                warnings.push(never_received(writer, rank, first, *count));
            } else {
                unnamed += u64::from(*count);
            }
        }
    }
    if unnamed > 0 {
        warnings.push(format!("{unnamed} more messages were never received"));
    }
    let finalized = ranks().filter(|(_, account)| account.phase == Phase::Finalized);
    let owed = finalized.filter_map(|(rank, account)| Some((rank, account.owed?)));
    for (rank, (first, more)) in owed.take(MAX_PAIRS) {
        let more = if more > 0 { format!(", and {more} more") } else { String::new() };
        let call = writer.call(first);
        warnings.push(format!("rank {rank} never waited for its request from {call}{more}"));
    }
    let forgetful = ranks().filter(|(_, account)| {
        account.phase == Phase::Initialized && account.last.exit_code == Some(0)
    });
    let forgetful: Vec<u16> = forgetful.map(|(rank, _)| rank).collect();
    if !forgetful.is_empty() {
        warnings.push(format!("{} exited without calling MPI_Finalize", ranks_in_words(forgetful)));
    }
    warnings
}

fn never_received(writer: &Writer<'_>, receiver: u16, first: &Envelope, count: u32) -> String {
    let (sender, call) = (first.sender, writer.call(first.party()));
    if !first.context.is(Channel::User) {
        return format!("rank {receiver} never joined a collective of rank {sender}: {call}");
    }
    let data = format!(
        "{} with tag {}, sent by {call}",
        first.stamp.describe(first.bytes as usize),
        first.tag
    );
    match count {
        1 => format!("a message from rank {sender} to rank {receiver} was never received: {data}"),
        many => format!(
            "{many} messages from rank {sender} to rank {receiver} were never received; the first is {data}"
        ),
    }
}
