//! Reads a trace file back for drawing. Its owner may have put anything into it.

use std::collections::HashMap;

use serde::Deserialize;

use crate::format::{About, Activity, Event, Phase, Summary, VERSION};
use crate::{END_OF_TIME, MAX_FILE_BYTES, MAX_NAME_BYTES, MAX_TRACKS};

/// A trace file's content. Every time is in microseconds, from zero to about `duration`.
#[derive(Debug, PartialEq)]
pub struct Chart {
    /// The job that wrote it, if it was queued.
    pub job: Option<u64>,
    /// The times are those of a reproducible run.
    pub is_modelled: bool,
    /// How long the run took. It is above zero.
    pub duration: f64,
    /// One for each thread.
    pub lanes: Vec<Lane>,
    /// The messages.
    pub arrows: Vec<Arrow>,
}

/// One thread.
#[derive(Debug, PartialEq)]
pub struct Lane {
    /// Who it is, and its totals.
    pub summary: Summary,
    /// What it did, in order.
    pub slices: Vec<Slice>,
}

/// A call, or the stretch between two.
#[derive(Debug, PartialEq)]
pub struct Slice {
    /// The function, or the activity in words.
    pub name: Box<str>,
    /// What kind of time it is.
    pub activity: Activity,
    /// When it began.
    pub start: f64,
    /// When it ended, which is no earlier.
    pub end: f64,
    /// The job ended in it.
    pub never_returned: bool,
}

/// A message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrow {
    /// The sender's lane, and when it left.
    pub from: (usize, f64),
    /// The receiver's, and when it had it.
    pub to: (usize, f64),
    /// Its size.
    pub bytes: u64,
    /// It is a part of a collective.
    pub is_collective: bool,
}

/// Why a file cannot be drawn.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It passes a bound that wasq keeps to.
    #[error("it is larger than any trace that wasq writes")]
    TooLarge,
    /// It is of a later version.
    #[error("it has format {version}, and this wasq reads format {VERSION}")]
    Version {
        /// What it says of itself.
        version: u32,
    },
    /// It is something else. The parser's own words would quote the file.
    #[error("it is not a trace as wasq writes them: see line {}", .0.line())]
    Malformed(#[from] serde_json::Error),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    #[serde(borrow)]
    trace_events: Vec<Event<'a>>,
    other_data: About,
}

impl Chart {
    /// Events that belong to no thread are left out.
    pub fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(ReadError::TooLarge);
        }
        let File { trace_events, other_data: about } = serde_json::from_slice(bytes)?;
        if about.wasq_trace != VERSION {
            return Err(ReadError::Version { version: about.wasq_trace });
        }
        if about.threads.len() > MAX_TRACKS {
            return Err(ReadError::TooLarge);
        }
        let duration = about.duration_us.clamp(0.001, END_OF_TIME as f64 / 1000.0);
        let within = |time: f64| time.clamp(0.0, duration);
        let lane_of: HashMap<u32, usize> = about.threads.iter().map(|it| it.tid).zip(0..).collect();
        let lane = |summary: Summary| Lane {
            summary: Summary { node: short(&summary.node).into(), ..summary },
            slices: Vec::new(),
        };
        let mut lanes: Vec<Lane> = about.threads.into_iter().map(lane).collect();
        let (mut tails, mut arrows) = (HashMap::new(), Vec::new());
        for event in trace_events {
            let Some((&lane, activity)) = lane_of.get(&event.tid).zip(event.cat) else { continue };
            let (start, details) = (within(event.ts), event.args.unwrap_or_default());
            match event.ph {
                Phase::Metadata => {}
                Phase::Slice => lanes[lane].slices.push(Slice {
                    name: short(&event.name).into(),
                    activity,
                    start,
                    end: within(start + event.dur.unwrap_or(0.0).max(0.0)),
                    never_returned: details.never_returned == Some(true),
                }),
                Phase::ArrowTail => {
                    tails.insert(event.id, ((lane, start), details.bytes.unwrap_or(0)));
                }
                Phase::ArrowHead => arrows.extend(tails.remove(&event.id).map(|(from, bytes)| {
                    let is_collective = activity == Activity::Collective;
                    Arrow { from, to: (lane, start), bytes, is_collective }
                })),
            }
        }
        lanes.iter_mut().for_each(Lane::put_in_order);
        Ok(Self { job: about.job, is_modelled: about.modelled, duration, lanes, arrows })
    }
}

impl Lane {
    /// Also cuts off what overlaps, so that drawing a lane costs no more than its slices and its width.
    fn put_in_order(&mut self) {
        self.slices.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut next = f64::INFINITY;
        for slice in self.slices.iter_mut().rev() {
            (slice.end, next) = (slice.end.min(next), slice.start);
        }
    }
}

fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}
