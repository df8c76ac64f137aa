//! Joins the two ends of each message, and the timelines of several machines.

use std::collections::{BTreeMap, HashSet};

use crate::{Call, Message, Timeline, Track};

/// The call that sent or received a message.
#[derive(Clone, Copy)]
pub(crate) struct End<'a> {
    pub track: &'a Track,
    pub call: &'a Call,
    pub message: &'a Message,
}

/// Each message of which both ends are recorded, with the sender's first.
pub(crate) fn pairs<'a>(tracks: impl IntoIterator<Item = &'a Track>) -> Vec<[End<'a>; 2]> {
    let mut streams = BTreeMap::<_, [Vec<End>; 2]>::new();
    for track in tracks {
        for call in &track.calls {
            for message in &call.messages {
                let Message { is_sent, peer, context, tag, .. } = *message;
                let ranks = if is_sent { (track.rank, peer) } else { (peer, track.rank) };
                let ends = streams.entry((ranks, context, tag)).or_default();
                ends[usize::from(!is_sent)].push(End { track, call, message });
            }
        }
    }
    let pair = |[mut sent, mut received]: [Vec<End<'a>>; 2]| {
        // Several threads of a rank may share a stream.
        sent.sort_by_key(|end| end.call.start);
        received.sort_by_key(|end| end.call.end);
        sent.into_iter().zip(received).map(Into::into)
    };
    streams.into_values().flat_map(pair).collect()
}

impl Timeline {
    /// Takes in the ranks of another machine, whose clock has a zero of its own.
    pub fn add(&mut self, mut other: Self) {
        let offset = self.offset_of(&other);
        self.delay((-offset).try_into().unwrap_or(0));
        other.delay(offset.try_into().unwrap_or(0));
        self.end = self.end.max(other.end);
        self.tracks.append(&mut other.tracks);
        self.tracks.sort_by_key(|track| (track.rank, track.thread));
    }

    /// What to add to the other's times, so that no message arrives before it has left. Where
    /// messages leave that open, the two are taken to have ended together.
    fn offset_of(&self, other: &Self) -> i64 {
        let theirs: HashSet<u16> = other.tracks.iter().map(|track| track.rank).collect();
        let (mut least, mut most) = (None, None::<i64>);
        for [sent, received] in pairs(self.tracks.iter().chain(&other.tracks)) {
            let flight = received.call.end.cast_signed() - sent.call.start.cast_signed();
            match [sent, received].map(|end| theirs.contains(&end.track.rank)) {
                [false, true] => least = least.max(Some(-flight)),
                [true, false] => most = Some(most.map_or(flight, |most| most.min(flight))),
                _ => {}
            }
        }
        let by_ends = self.end.cast_signed() - other.end.cast_signed();
        match (least, most) {
            (Some(least), Some(most)) => least.midpoint(most),
            _ => by_ends.max(least.unwrap_or(i64::MIN)).min(most.unwrap_or(i64::MAX)),
        }
    }

    fn delay(&mut self, nanos: u64) {
        let later = |time: &mut u64| *time = (*time + nanos).min(crate::END_OF_TIME - 1);
        later(&mut self.end);
        for Track { start, end, calls, last, .. } in &mut self.tracks {
            let calls = calls.iter_mut().chain(last);
            let times = calls.flat_map(|call| [&mut call.start, &mut call.end]);
            times.chain([start, end]).for_each(later);
        }
    }
}
