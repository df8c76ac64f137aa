//! Writes a timeline as JSON, with one event on each line.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use crate::format::{About, Activity, Details, Event, Phase, Summary, VERSION};
use crate::joining::pairs;
use crate::{Call, MAX_NAME_BYTES, Message, Timeline, Track};

const PROCESS: u32 = 1;
/// Viewers round times, and then drop slices that overlap and arrows that miss theirs. So this many
/// nanoseconds are left between slices, and between an arrow and the edge of its slice.
const MARGIN: u64 = 2;

impl Timeline {
    /// Writes the trace file of `job`, or of a run outside the queue. It must be
    /// [sound](Self::is_sound).
    pub fn write(&self, job: Option<u64>, file: impl Write) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        let title = job.map_or("wasq run".into(), |id| format!("wasq job {id}"));
        file.write_all(b"{\"traceEvents\":[\n")?;
        serde_json::to_writer(&mut file, &label("process_name", PROCESS, title))?;
        let slices = self.tracks.iter().flat_map(|track| self.slices(track));
        for event in slices.chain(self.arrows()) {
            file.write_all(b",\n")?;
            serde_json::to_writer(&mut file, &event)?;
        }
        file.write_all(b"\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":")?;
        let about = About {
            wasq_trace: VERSION,
            job,
            modelled: self.is_modelled,
            duration_us: micros(self.end),
            threads: self.tracks.iter().map(Track::summary).collect(),
        };
        serde_json::to_writer(&mut file, &about)?;
        file.write_all(b"}\n")?;
        file.flush()
    }

    fn slices(&self, track: &Track) -> Vec<Event<'_>> {
        let slice = |name, activity, time: Range<u64>| Event {
            dur: Some(micros(time.end - time.start)),
            ..event(Phase::Slice, name, Some(activity), track.tid(), time.start)
        };
        let between = |name, activity, time: Range<u64>| {
            let time = time.start + MARGIN..time.end.saturating_sub(MARGIN);
            (!time.is_empty()).then(|| slice(name, activity, time))
        };
        let mut events = vec![label("thread_name", track.tid(), track.name())];
        let mut reached = track.start;
        for (index, call) in track.all_calls().enumerate() {
            let time = call.shown();
            events.extend(if index < track.calls.len() {
                between("computing", Activity::Computing, reached..time.start)
            } else {
                between("not recorded", Activity::Unrecorded, reached..time.start)
            });
            reached = time.end;
            let activity = if call.waits { Activity::Waiting } else { Activity::Mpi };
            let name = &self.functions[usize::from(call.function)];
            events.push(Event { args: call.details(), ..slice(name, activity, time) });
        }
        events.extend(between("computing", Activity::Computing, reached..track.end));
        events
    }

    /// Each leads from the start of the call that sent to the end of the one that received.
    fn arrows(&self) -> impl Iterator<Item = Event<'_>> {
        let arrows = (1..).zip(pairs(&self.tracks)).filter_map(|(id, [sent, received])| {
            let (left, came) =
                (sent.call.shown().start + MARGIN, received.call.shown().end - MARGIN);
            let kind =
                if sent.message.is_collective { Activity::Collective } else { Activity::Message };
            let end = |phase, track: &Track, time| Event {
                id: Some(id),
                ..event(phase, "message", Some(kind), track.tid(), time)
            };
            let args = Some(Details::of(&[*sent.message]));
            (left < came).then(|| {
                [
                    Event { args, ..end(Phase::ArrowTail, sent.track, left) },
                    Event { bp: Some('e'), ..end(Phase::ArrowHead, received.track, came) },
                ]
            })
        });
        arrows.flatten()
    }
}

impl Track {
    fn tid(&self) -> u32 {
        100 * (u32::from(self.rank) + 1) + u32::from(self.thread)
    }

    fn short_node(&self) -> String {
        let node = &self.node[..self.node.floor_char_boundary(MAX_NAME_BYTES)];
        node.replace(char::is_control, "?")
    }

    fn name(&self) -> String {
        match self.thread {
            0 => format!("rank {} on {}", self.rank, self.short_node()),
            thread => format!("rank {}, thread {thread}", self.rank),
        }
    }

    fn summary(&self) -> Summary {
        let in_mpi = self.totals.waiting.saturating_add(self.totals.calling);
        Summary {
            tid: self.tid(),
            rank: self.rank,
            thread: self.thread,
            node: self.short_node(),
            computing_us: micros(self.end.saturating_sub(self.start).saturating_sub(in_mpi)),
            waiting_us: micros(self.totals.waiting),
            mpi_us: micros(self.totals.calling),
            sent_messages: self.totals.messages,
            sent_bytes: self.totals.bytes,
        }
    }
}

impl Call {
    /// A modelled call may take no time, and must still hold its arrows.
    fn shown(&self) -> Range<u64> {
        self.start..self.end.max(self.start + 3 * MARGIN)
    }

    fn details(&self) -> Option<Details> {
        let details = Details {
            calls: (self.count > 1).then_some(self.count),
            never_returned: self.is_stuck.then_some(true),
            ..Details::of(&self.messages)
        };
        (details != Details::default()).then_some(details)
    }
}

impl Details {
    fn of(messages: &[Message]) -> Self {
        let bytes = messages.iter().map(|message| u64::from(message.bytes)).reduce(|a, b| a + b);
        let only = if let [message] = messages { Some(message) } else { None };
        Self {
            to: only.filter(|it| it.is_sent).map(|it| it.peer),
            from: only.filter(|it| !it.is_sent).map(|it| it.peer),
            tag: only.filter(|it| !it.is_collective).map(|it| it.tag),
            bytes,
            ..Self::default()
        }
    }
}

fn event(ph: Phase, name: &str, cat: Option<Activity>, tid: u32, time: u64) -> Event<'_> {
    let (name, ts) = (name.into(), micros(time));
    Event { ph, name, cat, pid: PROCESS, tid, ts, dur: None, id: None, bp: None, args: None }
}

fn label(what: &str, tid: u32, name: String) -> Event<'_> {
    let args = Some(Details { name: Some(name), ..Details::default() });
    Event { args, ..event(Phase::Metadata, what, None, tid, 0) }
}

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1000.0
}
