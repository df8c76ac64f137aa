//! Which machine runs each rank of a wasm task, and the connections between those machines.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::net::{RecvFlags, SendFlags, recv, send};
use serde::{Deserialize, Serialize};
use wasq_task::switchboard::Purpose;
use wasq_task::{Limits, Verdict, Wire};

use super::Gathering;
use super::switchboard::{await_connection, dial};
use crate::brief::Brief;
use crate::course::{Course, Duty};
use crate::setting::Setting;
use crate::waiting::{Interest, wait};
use crate::{Stop, TaskError};

/// Every machine works this out for itself, from what they all were told.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// Those that have a rank, in the order of their first.
    machines: Vec<String>,
    pub machine_of: Vec<u32>,
    pub here: u32,
}

impl Layout {
    /// `None` if all the ranks are on one machine, or none is on this one.
    pub(crate) fn of(setting: &Setting, brief: &Brief) -> Option<Self> {
        let part = setting.job.part.as_ref().filter(|_| setting.repeat().is_none())?;
        let slots = setting.slots(brief);
        let places = slots.iter().flat_map(|(node, count)| (0..*count).map(move |_| node));
        let mut machines = Vec::new();
        let number = |machines: &[String], node: &String| {
            (0..).zip(machines).find_map(|(number, name)| (name == node).then_some(number))
        };
        let mut machine_of = Vec::new();
        for node in places.cycle().take(setting.job.launch.ranks.count as usize) {
            if !machines.contains(node) {
                machines.push(node.clone());
            }
            machine_of.push(number(&machines, node)?);
        }
        let here = number(&machines, &part.node).filter(|_| machines.len() > 1)?;
        Some(Self { machines, machine_of, here })
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = &str> {
        let numbered = (0..).zip(&self.machines);
        numbered.filter(|&(number, _)| number != self.here).map(|(_, node)| node.as_str())
    }
}

/// What a runner needs to take part.
pub(crate) struct Links {
    pub layout: Layout,
    /// One to each of [`Layout::others`].
    pub wires: Vec<Wire>,
    /// A follower's stdout, and its stderr if that goes elsewhere.
    to_lead: Vec<OwnedFd>,
}

impl Links {
    /// Returns once every machine has all its wires. The lead's `course` then gathers what the
    /// followers print, into `streams`.
    pub(crate) fn make(
        setting: &Setting,
        layout: Layout,
        streams: [Option<BorrowedFd>; 3],
        course: &mut Course,
    ) -> Result<Result<Self, Stop>, TaskError> {
        let joins_streams = setting.job.part.as_ref().is_some_and(|part| part.joins_streams);
        let printed = &[Purpose::Output, Purpose::Errors][..if joins_streams { 1 } else { 2 }];
        let lead = setting.job.part.as_ref().filter(|part| !part.leads()).map(|part| part.lead());
        let far_ends: Vec<&str> = lead.map_or_else(|| layout.others().collect(), |lead| vec![lead]);
        let for_text = far_ends.iter().flat_map(|&node| printed.iter().map(move |&it| (node, it)));
        let wanted = layout.others().map(|node| (node, Purpose::Ranks)).chain(for_text);
        let lines: Result<Vec<_>, _> = wanted.map(|(node, it)| dial(setting, node, it)).collect();
        let mut wires = Vec::new();
        for line in lines.map_err(unreachable)? {
            if let Some(stop) = await_readable(line.as_fd(), course)? {
                return Ok(Err(stop));
            }
            wires.push(await_connection(line).map_err(unreachable)?);
        }
        if let Some(stop) = call_the_roll(&far_ends, &wires, lead.is_none(), course)? {
            return Ok(Err(stop));
        }
        let text = wires.split_off(layout.others().count()).into_iter().map(|wire| wire.socket);
        if lead.is_some() {
            return Ok(Ok(Self { layout, wires, to_lead: text.collect() }));
        }
        let [_, stdout, stderr] = streams;
        course.gathering = Gathering::new([stdout, stderr], text.zip((0..printed.len()).cycle()))?;
        Ok(Ok(Self { layout, wires, to_lead: Vec::new() }))
    }

    /// A follower's stdin, stdout and stderr.
    pub(crate) fn streams(&self) -> Option<[Option<BorrowedFd<'_>>; 3]> {
        Some([None, Some(self.to_lead.first()?.as_fd()), Some(self.to_lead.last()?.as_fd())])
    }
}

fn unreachable(reason: String) -> TaskError {
    TaskError::Unreachable { reason }
}

/// Each follower sends the lead one byte, and gets one back when all have. The first `wires` lead
/// to `far_ends`.
fn call_the_roll(
    far_ends: &[&str],
    wires: &[Wire],
    leads: bool,
    course: &mut Course,
) -> Result<Option<Stop>, TaskError> {
    let wires = &wires[..far_ends.len()];
    // Nothing has been sent yet, so there is room. A wire that has broken shows when it is read.
    let speak = || wires.iter().for_each(|it| _ = send(&it.socket, &[0], SendFlags::NOSIGNAL));
    if !leads {
        speak();
    }
    for (node, wire) in far_ends.iter().zip(wires) {
        if let Some(stop) = await_readable(wire.socket.as_fd(), course)? {
            return Ok(Some(stop));
        }
        if recv(&wire.socket, &mut [0], RecvFlags::DONTWAIT) != Ok((1, 1)) {
            let message = format_args!("the connection to {node} was closed before the start");
            return Ok(Some(Stop::new(Verdict::NodeLost, message)));
        }
    }
    if leads {
        speak();
    }
    Ok(None)
}

/// There is no time limit, because the agent stops a task that has lost a machine.
fn await_readable(socket: BorrowedFd, course: &mut Course) -> Result<Option<Stop>, TaskError> {
    loop {
        let mut interests = course.interests(Some);
        interests.push(Interest::readable(socket, None));
        let ready = wait(&interests, course.stopwatch.when(Limits::MAX_WALLTIME))?;
        let Some(&Some(source)) = ready.first() else { return Ok(None) };
        if let Some(stop) = course.hear(source, None).and_then(Duty::without_handlers) {
            return Ok(Some(stop));
        }
    }
}
