//! What pretend users ask for: a few wide jobs that must wait, and small ones that can pass them.

use std::time::Duration;

use fastrand::Rng;
use wasq_core::{Group, JobRequest, RequestedLimits, Shape};
use wasq_site::Practice;

/// The nodes that pretend jobs can use.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub nodes: u32,
    pub cores: u32,
}

#[derive(Clone, Copy)]
enum Size {
    Nodes(u32),
    Cores(u32),
}

pub struct Wish {
    /// Which of the site's pretend users.
    pub user: usize,
    pub queue: String,
    /// How long the job lasts. As on real sites, that is less than its walltime.
    pub length: Duration,
    walltime: Duration,
    size: Size,
}

impl Wish {
    pub fn draw(practice: &Practice, room: Room, random: &mut Rng) -> Self {
        let mut between = |low: u32, high: u32| random.u32(low.max(1)..=high.max(low).max(1));
        let size = match between(1, 10) {
            1..=2 => Size::Nodes(between(room.nodes / 4, room.nodes / 2)),
            3..=6 => Size::Cores(between(room.cores / 16, room.cores / 6)),
            _ => Size::Cores(between(1, room.cores / 24)),
        };
        // Earlier users submit more, which gives fair-share something to even out.
        let user = random.usize(..practice.users.len()).min(random.usize(..practice.users.len()));
        let queue = practice.queues[random.usize(..practice.queues.len())].clone();
        let (shortest, longest) = (practice.shortest.as_secs().max(1), practice.longest.as_secs());
        let mut seconds = || random.u64(shortest..=longest.max(shortest));
        let walltime = Duration::from_secs(seconds().min(seconds()));
        let length = walltime * random.u32(40..=95) / 100;
        Self { user, length, walltime, queue, size }
    }

    pub fn smaller(self) -> Option<Self> {
        let size = match self.size {
            Size::Cores(1) => return None,
            Size::Cores(cores) => Size::Cores(cores / 2),
            Size::Nodes(1) => Size::Cores(4),
            Size::Nodes(nodes) => Size::Nodes(nodes / 2),
        };
        Some(Self { size, ..self })
    }

    pub fn request(&self) -> JobRequest {
        let shape = match self.size {
            Size::Nodes(nodes) => Shape::whole_nodes(nodes),
            Size::Cores(cores) => Shape::anywhere(cores, 1),
        };
        JobRequest {
            name: "pretend".into(),
            queues: vec![self.queue.clone()],
            resources: Group::from(shape).into(),
            limits: RequestedLimits { walltime: Some(self.walltime), ..RequestedLimits::default() },
            ..JobRequest::default()
        }
    }
}
