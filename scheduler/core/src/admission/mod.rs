//! Deciding which queue takes a request and with what defaults, or why none ever could.
//!
//! Nothing here depends on what is running. Admitting a request that was already admitted changes
//! nothing, so an amended job simply goes through again.

mod access;
mod limits;
mod queue;
mod rules;
#[cfg(test)]
mod tests;

use wasq_task::{Limits, Profile, printable};

pub use self::rules::RULE_FACTS;
use crate::{
    JobRequest, Policy, Queue, Rejection, Reservation, Resources, Start, Submitter, Timestamp,
};

/// What the nodes could give a job if they were empty.
pub trait Capacity {
    /// One entry for each alternative, `None` if it never fits. Fails if none does.
    fn check(
        &self,
        queue: &Queue,
        reservation: Option<&Reservation>,
        resources: &Resources,
    ) -> Result<Vec<Option<Nominal>>, Rejection>;
}

/// The size of an alternative on the smallest nodes that serve it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nominal {
    /// Its cores.
    pub cores: u32,
    /// Its nodes.
    pub nodes: u32,
    /// Its memory.
    pub memory_bytes: u64,
}

/// A request that a queue takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admitted {
    /// The queue, which is no routing queue.
    pub queue: String,
    /// What its use is charged to.
    pub project: Option<String>,
    /// Every alternative has its groups and walltime, and every group its memory. Alternatives that
    /// never fit stay, so that the others keep their numbers.
    pub resources: Resources,
    /// The cores of the first alternative that fits.
    pub cores: u32,
    /// Its nodes.
    pub nodes: u32,
    /// Its limits.
    pub limits: Limits,
    /// The sandbox that the job gets.
    pub profile: Profile,
    /// What the rules had to say.
    pub messages: Vec<String>,
}

/// What stays the same while rules change a request and queues are tried.
struct Context<'a> {
    policy: &'a Policy,
    submitter: &'a Submitter,
    reservation: Option<&'a Reservation>,
    earliest_start: Timestamp,
    nodes: &'a dyn Capacity,
}

/// Applies the site's rules to a request, and finds the queue that takes it.
pub fn admit(
    policy: &Policy,
    submitter: &Submitter,
    request: &JobRequest,
    now: Timestamp,
    nodes: &impl Capacity,
) -> Result<Admitted, Rejection> {
    if request.nice < 0 && !submitter.is_administrator {
        return Err(Rejection::ForAdministrators { action: "raise a job's priority".into() });
    }
    let wanted_start = match request.start {
        Start::Soon => now,
        Start::NotBefore(time) | Start::At(time) => time.max(now),
    };
    let named = |name| access::reservation(policy, submitter, name, wanted_start);
    let reservation = request.reservation.as_deref().map(named).transpose()?;
    let earliest_start = reservation.map_or(wanted_start, |held| held.start.max(wanted_start));
    let context = Context { policy, submitter, reservation, earliest_start, nodes };

    let (request, messages) = rules::apply(&context, request)?;
    if let Some(filter) = &request.resources.filter {
        filter.check_size().map_err(|cause| Rejection::ByRule { message: cause.to_string() })?;
    }
    let admitted = match &request.queues[..] {
        [] => context.enter(context.queue(&policy.default_queue)?, &request, &mut Vec::new()),
        [only] => context.enter(context.queue(only)?, &request, &mut Vec::new()),
        several => context.first_of(&several.join(","), several, &request, &mut Vec::new()),
    };
    Ok(Admitted { messages, ..admitted? })
}

impl<'a> Context<'a> {
    fn queue(&self, name: &str) -> Result<&'a Queue, Rejection> {
        self.policy.queue(name).ok_or_else(|| Rejection::UnknownQueue {
            queue: printable(name),
            known: self.policy.queues.iter().map(|queue| queue.name.clone()).collect(),
        })
    }

    /// `tried` keeps routes that meet again from being followed twice.
    fn enter(
        &self,
        queue: &'a Queue,
        request: &JobRequest,
        tried: &mut Vec<&'a str>,
    ) -> Result<Admitted, Rejection> {
        tried.push(&queue.name);
        if !queue.access.allows(self.submitter) {
            let (queue, allowed) = (queue.name.clone(), queue.access.to_string());
            return Err(Rejection::QueueClosed { queue, allowed });
        }
        if queue.routes.is_empty() {
            return queue::enter(self, queue, request);
        }
        let admitted = self.first_of(&queue.name, &queue.routes, request, tried)?;
        limits::check_walltimes(queue, &admitted.resources)?;
        limits::check_size(queue, admitted.cores, admitted.nodes)?;
        Ok(admitted)
    }

    fn first_of(
        &self,
        title: &str,
        names: &[String],
        request: &JobRequest,
        tried: &mut Vec<&'a str>,
    ) -> Result<Admitted, Rejection> {
        let queues: Vec<_> = names.iter().map(|name| self.queue(name)).collect::<Result<_, _>>()?;
        let mut refusals = Vec::new();
        for queue in queues {
            if !tried.contains(&queue.name.as_str()) {
                match self.enter(queue, request, tried) {
                    Ok(admitted) => return Ok(admitted),
                    Err(refusal) => refusals.push(refusal),
                }
            }
        }
        Err(summarise(title, refusals))
    }
}

/// Queues that differ only in walltime all lack the same nodes, and saying so once is enough.
fn summarise(title: &str, refusals: Vec<Rejection>) -> Rejection {
    let is_walltime = |refusal: &&Rejection| matches!(refusal, Rejection::WalltimeOverLimit { .. });
    let mut others = refusals.iter().filter(|refusal| !is_walltime(refusal));
    let alike = |first: &Rejection, other: &Rejection| match (first, other) {
        (Rejection::NeverFits { lack, .. }, Rejection::NeverFits { lack: same, .. }) => {
            lack == same
        }
        _ => first == other,
    };
    match others.next() {
        Some(first) if others.all(|other| alike(first, other)) => first.clone(),
        _ => Rejection::NoRoute {
            queue: title.to_owned(),
            causes: refusals.iter().map(Rejection::to_string).collect(),
        },
    }
}
