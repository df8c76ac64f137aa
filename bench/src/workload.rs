//! A large cluster, and a seeded stream of jobs for it.

use std::time::Duration;

use wasq_core::{Group, JobRequest, Memory, RequestedLimits, Shape};

pub const NODES: u32 = 1000;
pub const CORES_PER_NODE: u32 = 32;
pub const GIB_PER_NODE: u64 = 128;

/// Job `number` of the stream, and how long it really runs. It has one of 100 shapes, from one core to
/// 100 whole nodes, and any walltime from ten minutes to a day.
pub fn job(number: u64) -> (JobRequest, Duration) {
    let mut random = fastrand::Rng::with_seed(number);
    let size = random.u32(1..=25);
    let group = match random.u32(..4) {
        0 => Shape::anywhere(1, size).into(),
        1 => {
            Group { memory: Some(Memory::PerCore(6 << 30)), ..Shape::anywhere(size * 4, 1).into() }
        }
        2 => Shape::nodes_with(size, 8).into(),
        _ => Group::from(Shape::whole_nodes(size * 4)),
    };
    let walltime = Duration::from_secs(60 * random.u64(10..=24 * 60));
    let request = JobRequest {
        name: format!("job-{number}"),
        resources: group.into(),
        limits: RequestedLimits { walltime: Some(walltime), ..RequestedLimits::default() },
        ..JobRequest::default()
    };
    (request, walltime * random.u32(10..=100) / 100)
}
