//! The way into a running job from outside it, whichever machine its first node is.

use std::time::Duration;

use wasq_protocol::JobView;
use wasq_supervisor::session::{Door, DoorError};

use crate::failure::Failure;
use crate::instance::Instance;

/// The door of one of the caller's own tasks, which is given a moment to appear.
pub fn open(instance: &Instance, task: &JobView) -> Result<Door, Failure> {
    Ok(open_within(instance, task, Door::PATIENCE)??)
}

/// The outer error is the controller's.
pub fn open_within(
    instance: &Instance,
    task: &JobView,
    patience: Duration,
) -> Result<Result<Door, DoorError>, Failure> {
    Ok(Door::open_within(&instance.home, task.id().0, patience))
}
