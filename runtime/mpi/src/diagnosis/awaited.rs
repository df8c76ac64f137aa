//! What a waiting rank waits for: as a formula for the monitor, and in words for a report.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Need;
use crate::abi;
use crate::call::Call;
use crate::collective::Running;
use crate::exchange::{Pattern, Sender};
use crate::transport::{Channel, Envelope};

/// A list in a report names this many things, and counts the rest.
const MAX_NAMED: usize = 3;
const MAX_RANGES: usize = 8;

const SEND_ADVICE: &str = "A send may wait until its receiver has posted a receive, and a large or \
    synchronous one always does. Let one side receive first, or use MPI_Sendrecv or MPI_Isend.";
const RECEIVE_ADVICE: &str = "A receive waits for a send with the same communicator and tag. Check \
    that one exists, and that its rank does not have to receive first.";
const COLLECTIVE_ADVICE: &str =
    "Every rank of a communicator must call each collective, in the same order.";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Awaited {
    pub need: Need,
    /// Follows "waits in `MPI_Recv`", as in "for a message from rank 1".
    pub what: String,
    pub advice: Option<Cow<'static, str>>,
}

/// Such as `rank 3`, or `ranks 0-2, 5`.
pub(crate) fn ranks_in_words(ranks: impl IntoIterator<Item = u16>) -> String {
    let mut ranks: Vec<u16> = ranks.into_iter().collect();
    ranks.sort_unstable();
    ranks.dedup();
    let range = |run: &[u16]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u16::to_string).collect::<Vec<_>>().join(", "),
    };
    let mut ranges: Vec<String> = ranks.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    if ranges.len() > MAX_RANGES {
        ranges.splice(MAX_RANGES.., ["and more".to_owned()]);
    }
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, ranges.join(", "))
}

impl Call<'_> {
    /// For each request, the ranks that its unfinished parts wait for.
    fn needs(&mut self) -> HashMap<i32, Vec<Need>> {
        // No rank can move these on, for as long as the callback itself waits.
        let held_up = self.in_callbacks().into_iter().map(|owner| (owner, Need::Any(Vec::new())));
        let queues = &self.state().queues;
        let receives = queues.posted.iter().map(|posted| (posted.owner, posted.pattern.need()));
        let sends = queues.offered.iter().map(|(_, sent)| (sent.owner, Need::Rank(sent.to)));
        let mut needs = HashMap::<_, Vec<_>>::new();
        for (owner, need) in receives.chain(sends).chain(held_up) {
            needs.entry(owner).or_default().push(need);
        }
        needs
    }

    /// The requests of the collectives that have called a function of the guest's.
    fn in_callbacks(&mut self) -> Vec<i32> {
        let requests = self.state().requests.iter();
        requests
            .filter(|(_, one)| one.collective.as_ref().is_some_and(Running::is_in_callback))
            .map(|(handle, _)| handle)
            .collect()
    }

    /// What would let a collective of this rank take its next step, even while the rank waits.
    pub fn relays(&mut self) -> Need {
        let requests = self.state().requests.iter();
        let running: Vec<i32> = requests
            .filter(|(_, one)| one.collective.is_some())
            .map(|(handle, _)| handle)
            .collect();
        let mut needs = self.needs();
        Need::Any(
            running
                .iter()
                .map(|handle| Need::All(needs.remove(handle).unwrap_or_default()))
                .collect(),
        )
    }

    /// A wait for requests, all or any as `combine` says.
    pub fn awaited(&mut self, handles: &[i32], combine: fn(Vec<Need>) -> Need) -> Awaited {
        let mut needs = self.needs();
        let parts: HashMap<i32, _> =
            handles.iter().filter_map(|handle| needs.remove_entry(handle)).collect();
        let (mut named, mut in_collective, mut advice) = (Vec::new(), Vec::new(), None);
        if self.in_callbacks().iter().any(|handle| parts.contains_key(handle)) {
            named.push("a collective whose callback has not returned".to_owned());
        }
        let queues = &self.state().queues;
        for (_, sent) in queues.offered.iter().filter(|(_, sent)| parts.contains_key(&sent.owner)) {
            let Envelope { context, tag, bytes, stamp, .. } = sent.envelope;
            if context.is(Channel::User) {
                let data = stamp.describe(bytes as usize);
                named.push(format!("rank {} to receive {data} with tag {tag}", sent.to));
                advice = Some(SEND_ADVICE);
            } else {
                in_collective.push(sent.to);
            }
        }
        for (_, landing) in queues.landings.iter().filter(|(_, one)| handles.contains(&one.owner)) {
            named.push(format!("the rest of a message from rank {}", landing.sender));
        }
        let receives = queues.posted.iter().filter(|posted| parts.contains_key(&posted.owner));
        for pattern in receives.map(|posted| posted.pattern.clone()).collect::<Vec<_>>() {
            match pattern.sender {
                Sender::Rank(rank) if !pattern.context.is(Channel::User) => {
                    in_collective.push(rank)
                }
                _ => {
                    named.push(if named.len() < MAX_NAMED {
                        self.in_words(&pattern)
                    } else {
                        String::new()
                    });
                    advice.get_or_insert(RECEIVE_ADVICE);
                }
            }
        }
        if !in_collective.is_empty() {
            named.insert(0, ranks_in_words(in_collective));
            advice = Some(COLLECTIVE_ADVICE);
        }
        if named.len() > MAX_NAMED {
            let rest = format!("{} more", named.len() - MAX_NAMED);
            named.splice(MAX_NAMED.., [rest]);
        }
        let each = |handle| Need::All(parts.get(handle).cloned().unwrap_or_default());
        let need = combine(handles.iter().map(each).collect());
        let joint = if matches!(need, Need::Any(_)) { " or " } else { " and " };
        Awaited { need, what: format!("for {}", named.join(joint)), advice: advice.map(Cow::from) }
    }

    pub fn awaited_message(&mut self, pattern: &Pattern) -> Awaited {
        let what = format!("for {}", self.in_words(pattern));
        Awaited { need: pattern.need(), what, advice: Some(RECEIVE_ADVICE.into()) }
    }

    /// Also names a message that has come and nearly matches, since that is often the mistake.
    fn in_words(&mut self, pattern: &Pattern) -> String {
        let from_sender = |came: &&Envelope| {
            Pattern { context: came.context, tag: abi::ANY_TAG, ..pattern.clone() }.matches(came)
        };
        let came = self
            .state()
            .queues
            .early()
            .filter(from_sender)
            .min_by_key(|came| came.context != pattern.context);
        let Some(&Envelope { context, sender, tag, function, .. }) = came else {
            return pattern.to_string();
        };
        if context == pattern.context {
            format!("{pattern} (rank {sender} has sent one with tag {tag})")
        } else if context.is(Channel::User) {
            format!("{pattern} (rank {sender} has sent one on another communicator)")
        } else {
            format!(
                "{pattern} (rank {sender} has called {function}, which only {function} receives)"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_listed_in_ranges() {
        assert_eq!(ranks_in_words([3, 3]), "rank 3");
        assert_eq!(ranks_in_words([5, 1, 0, 2, 7, 8]), "ranks 0-2, 5, 7, 8");
        assert!(ranks_in_words((0..1000).step_by(2)).ends_with("14, and more"));
    }
}
