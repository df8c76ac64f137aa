//! The way into a running job from outside it, whichever machine its first node is.

use std::time::{Duration, Instant};

use wasq_protocol::{Client, ClientError, JobView};
use wasq_supervisor::session::{Door, DoorError};
use wasq_task::Profile;

use crate::failure::Failure;
use crate::instance::Instance;

/// Before asking again for a node that is away, or has not started the task yet.
const PAUSE: Duration = Duration::from_millis(50);

/// The door of one of the caller's own tasks, which is given a moment to appear.
pub fn open(instance: &Instance, task: &JobView) -> Result<Door, Failure> {
    match open_within(instance, task, Door::PATIENCE)? {
        Err(DoorError::Lost { .. }) => {
            let cause = format!("job {} cannot be entered: its node does not answer", task.id());
            Err(Failure::new(cause, "it may still be fetching the job's files; see `wasq nodes`"))
        }
        door => Ok(door?),
    }
}

/// The outer error is the controller's refusal.
pub fn open_within(
    instance: &Instance,
    task: &JobView,
    patience: Duration,
) -> Result<Result<Door, DoorError>, Failure> {
    let deadline = Instant::now() + patience;
    let profile = task.private.as_ref().map_or(Profile::Strict, |it| it.payload.launch.profile);
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let reach = |client: Client| client.reach(task.selector());
        let door = match Client::connect(&instance.home).and_then(reach) {
            Ok(Some(stream)) => Door::open_over(stream, profile, left),
            Err(refused @ ClientError::Refused(_)) => return Err(refused.into()),
            // A door on this machine needs no controller.
            Ok(None) | Err(_) => Door::open_within(&instance.home, task.id().0, left),
        };
        if !matches!(door, Err(DoorError::Lost { .. })) || left.is_zero() {
            return Ok(door);
        }
        std::thread::sleep(PAUSE);
    }
}
