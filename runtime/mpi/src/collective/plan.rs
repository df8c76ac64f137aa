//! One rank's steps in a collective, and the engine that takes them.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::Teams;
use super::agreement::{self, History};
use crate::call::Call;
use crate::charge::Charge;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::diagnosis::{Party, Site};
use crate::error::{Error, Result};
use crate::exchange::{Pattern, Posted, Sender};
use crate::op::Op;
use crate::transport::{Envelope, Terms};

/// A plan with more steps than this pays for them. The others are covered by their request.
const FREE_STEPS: usize = 16;

/// Steps are taken in order. Sends and receives only start, and go on until the next wait.
pub(crate) struct Plan {
    pub comm: Arc<Comm>,
    pub(super) terms: Terms,
    /// No rank can finish before every rank has begun.
    pub(super) synchronizes: bool,
    /// Set if the rank has entered the collective already.
    pub(super) tag: Option<i32>,
    /// Set while steps are laid out [`among`](Self::among) some members: its place, and their number.
    narrowed: Option<(usize, usize)>,
    op: Option<Op>,
    steps: VecDeque<Step>,
}

type Finish = Box<dyn FnOnce(&mut Call<'_>) -> Result<()> + Send>;

/// A peer is a member of the plan's communicator.
enum Step {
    Send(usize, Buffer),
    Receive(usize, Buffer),
    Wait,
    Copy(Buffer, Buffer),
    Reduce([Buffer; 3]),
    Finish(Finish),
}

/// A plan that has begun.
pub(crate) struct Running {
    /// `None` while a thread is taking its steps.
    plan: Option<Plan>,
    terms: Terms,
    tag: i32,
    _charge: Option<Charge>,
}

#[derive(Default)]
pub(crate) struct Collectives {
    /// The requests whose plans can take their next step.
    pub ready: VecDeque<i32>,
    pub history: History,
    /// The room of the last plan, so that the next allocates nothing.
    spare: VecDeque<Step>,
}

impl Plan {
    #[inline]
    pub fn new(call: &mut Call<'_>, comm: &Arc<Comm>) -> Self {
        let steps = mem::take(&mut call.state().collectives.spare);
        Self {
            comm: Arc::clone(comm),
            terms: Terms::of(call.function),
            synchronizes: false,
            tag: None,
            narrowed: None,
            op: None,
            steps,
        }
    }

    /// This rank among all members, and how many they are.
    #[inline]
    pub(super) fn seat(&self) -> (usize, usize) {
        self.narrowed.unwrap_or((self.comm.me(), self.comm.members()))
    }

    /// Set if the steps should follow the machines of the members.
    #[inline]
    pub(super) fn teams(&self) -> Option<Arc<Teams>> {
        self.comm.teams.as_ref().filter(|_| self.narrowed.is_none()).cloned()
    }

    /// Lays out steps as if `members` were all there are. `None` if this rank is not one of them.
    pub(super) fn among<T>(
        &mut self,
        members: &[usize],
        lay_out: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let place = members.iter().position(|&member| member == self.comm.me())?;
        let before = self.steps.len();
        self.narrowed = Some((place, members.len()));
        let result = lay_out(self);
        self.narrowed = None;
        for step in self.steps.range_mut(before..) {
            if let Step::Send(peer, _) | Step::Receive(peer, _) = step {
                *peer = members[*peer];
            }
        }
        Some(result)
    }

    #[inline]
    pub fn send(&mut self, peer: usize, buffer: &Buffer) {
        self.steps.push_back(Step::Send(peer, buffer.clone()));
    }

    #[inline]
    pub fn receive(&mut self, peer: usize, buffer: &Buffer) {
        self.steps.push_back(Step::Receive(peer, buffer.clone()));
    }

    /// Waits for the sends and receives so far. A plan also ends with that.
    #[inline]
    pub fn wait(&mut self) {
        self.steps.push_back(Step::Wait);
    }

    pub fn copy(&mut self, from: &Buffer, to: &Buffer) {
        self.steps.push_back(Step::Copy(from.clone(), to.clone()));
    }

    /// Sets the operation of [`reduce`](Self::reduce), and the size that all ranks must give.
    #[inline]
    pub(super) fn reduces(&mut self, op: Op, bytes: u32) {
        (self.op, self.terms.op, self.terms.bytes) = (Some(op), op.code(), bytes);
    }

    /// Waits, and then sets `into` to `left op right`.
    #[inline]
    pub(super) fn reduce(&mut self, left: &Buffer, right: &Buffer, into: &Buffer) {
        self.wait();
        self.steps.push_back(Step::Reduce([left.clone(), right.clone(), into.clone()]));
    }

    #[inline]
    fn envelope(&self, peer: usize, tag: i32, buffer: &Buffer, site: Site) -> Envelope {
        self.comm.envelope(
            peer,
            self.comm.collective_channel(),
            tag,
            buffer.label(),
            self.terms,
            site,
        )
    }

    #[inline]
    fn pattern(&self, peer: usize, tag: i32) -> Pattern {
        let sender = Sender::Rank(self.comm.world_rank(peer));
        Pattern { context: self.comm.collective_context(), sender, tag }
    }

    /// Waits, and then runs `finish`, which must not wait itself.
    pub fn then(&mut self, finish: impl FnOnce(&mut Call<'_>) -> Result<()> + Send + 'static) {
        self.wait();
        self.steps.push_back(Step::Finish(Box::new(finish)));
    }
}

impl Running {
    /// Whether a call is taking its steps, which to any other call means that it is in a callback.
    pub fn is_in_callback(&self) -> bool {
        self.plan.is_none()
    }

    /// Whether a message is what a receive of this collective expects.
    #[inline]
    pub fn check(&self, receiver: Party, envelope: &Envelope, buffer: &Buffer) -> Result<()> {
        agreement::check_message(receiver, self.terms, envelope, buffer)
    }
}

impl Call<'_> {
    /// Runs a plan to its end.
    #[inline]
    pub fn perform(&mut self, plan: Plan) -> Result<()> {
        let site = if plan.synchronizes { Site::PRESENT } else { self.site_of(&plan) };
        let handle = self.begin_at(plan, site)?;
        self.complete(handle, 0)
    }

    /// Starts a plan, and gives its request.
    pub fn begin(&mut self, plan: Plan) -> Result<i32> {
        let site = self.site_of(&plan);
        self.begin_at(plan, site)
    }

    fn site_of(&mut self, plan: &Plan) -> Site {
        self.site_of_shape((plan.terms.bytes, plan.terms.root.into()))
    }

    #[inline]
    fn begin_at(&mut self, plan: Plan, site: Site) -> Result<i32> {
        let steps = plan.steps.capacity();
        let _charge =
            (steps > FREE_STEPS).then(|| self.charge(steps * size_of::<Step>())).transpose()?;
        let handle = self.new_request(site)?;
        let tag = plan.tag.map_or_else(|| self.join(&plan.comm, plan.terms, site), Ok)?;
        let running = Running { terms: plan.terms, plan: Some(plan), tag, _charge };
        self.state().requests.get_mut(handle)?.collective = Some(running);
        self.advance(handle).map(|()| handle)
    }

    /// Takes the steps of a request's plan as far as the next wait.
    pub fn advance(&mut self, handle: i32) -> Result<()> {
        let request = self.state().requests.get_mut(handle)?;
        let Some(running) = &mut request.collective else { return Ok(()) };
        let Some(mut plan) = running.plan.take() else { return Ok(()) };
        let (tag, site) = (running.tag, request.party.site);
        // This keeps the request from being queued again while its plan is out.
        request.pending += 1;
        while let Some(step) = plan.steps.pop_front() {
            if matches!(step, Step::Wait) && self.state().requests.get(handle)?.pending > 1 {
                break;
            }
            // The other ranks count on this one, so there is no going on after a failed step.
            if let Err(error) = self.take(step, &plan, handle, tag, site) {
                return self.blame(handle, error.fatal());
            }
        }
        let state = self.state();
        let request = state.requests.get_mut(handle)?;
        request.pending -= 1;
        if request.pending > 0
            && let Some(running) = &mut request.collective
        {
            running.plan = Some(plan);
            return Ok(());
        }
        request.collective = None;
        state.collectives.history.finish(plan.comm.collective_context(), tag);
        state.collectives.spare = plan.steps;
        Ok(())
    }

    #[inline]
    fn take(&mut self, step: Step, plan: &Plan, owner: i32, tag: i32, site: Site) -> Result<()> {
        match step {
            Step::Send(peer, buffer) => {
                let envelope = plan.envelope(peer, tag, &buffer, site);
                let to = plan.comm.world_rank(peer);
                if !self.job.options.synchronous_sends
                    && self.send_eagerly(to, envelope, &buffer)?
                {
                    return Ok(());
                }
                self.offer(to, envelope, &buffer, owner)
            }
            Step::Receive(peer, buffer) => {
                self.post(Posted { pattern: plan.pattern(peer, tag), buffer, owner })
            }
            Step::Wait => Ok(()),
            Step::Copy(from, to) => self.copy(&from, &to),
            Step::Reduce([left, right, into]) => {
                let op = plan.op.ok_or_else(|| {
                    Error::new(crate::abi::ERR_INTERN, "a reduction has no operation")
                })?;
                self.reduce(op, &left, &right, &into)
            }
            Step::Finish(finish) => finish(self),
        }
    }
}
