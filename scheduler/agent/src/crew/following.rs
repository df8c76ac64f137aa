//! A follower's side of a crew: its part of each task, for as long as the lead says.
//!
//! It reports nothing to the controller, and leaves by closing its link.

use std::io;
use std::time::Duration;

use tokio::sync::mpsc::{self, Receiver, UnboundedReceiver};
use tokio::time::{Instant, timeout};
use wasq_protocol::node::{Assignment, Steering};
use wasq_task::supervision::{Job, Order, Word};
use wasq_task::{Outcome, Program, Verdict};

use super::link::Link;
use super::message::{Errand, ToFollower, ToLead};
use super::port;
use super::seat::Seated;
use crate::bridge::Door;
use crate::lease::{Run, Update, at};
use crate::orders;
use crate::staging::{Staged, Staging};
use crate::supervisor::{GRACE, Supervisor};

/// How long ranks have to end by themselves, and write their last lines, after the lead's have.
const LAST_LINES: Duration = Duration::from_secs(5);
/// How long a broken wire is put down to whatever the lead may yet say has ended its far end.
const EXPLANATION: Duration = Duration::from_secs(3);
const INBOX: usize = 16;

pub async fn follow(
    run: Run,
    seated: Seated,
    mut supervisor: Supervisor,
    cpus: Vec<usize>,
    staging: Staging,
) {
    let Run { assignment, mut steering, updates, .. } = run;
    let dialled = tokio::select! {
        dialled = port::dial(&seated.seat, 0, Errand::Follow) => dialled,
        () = recall(&mut steering) => Err("it was called off".into()),
    };
    let mut kept = None;
    match dialled {
        Ok(peer) => {
            let (inbox, heard) = mpsc::channel(INBOX);
            let link = Link::open(peer.stream, seated.crew().patience, (), inbox);
            let mut lead = Lead { link, heard, steering, is_gone: false, is_recalled: false };
            let job = orders::job(&assignment, cpus, Some(seated.crew()));
            let part =
                Part { assignment: &assignment, seated: &seated, supervisor: &mut supervisor };
            kept = Some((part.serve(&mut lead, job, &staging).await, lead));
        }
        Err(cause) => tracing::warn!(lease = assignment.lease.id.0, "cannot join a job: {cause}"),
    }
    drop(seated);
    if let Err(cause) = supervisor.retire().await {
        tracing::warn!(%cause, "cannot wait for a supervisor");
    }
    // The stage outlasts the job's processes, and the lead sees the link close only after both.
    drop(kept);
    // The agent listens for as long as any lease runs.
    let _ = updates.send(Update::Followed(assignment.lease.id));
}

/// Returns when this agent is leaving, or the controller has given the lease up.
async fn recall(steering: &mut UnboundedReceiver<Steering>) {
    while !matches!(steering.recv().await, Some(Steering::Recall(_)) | None) {}
}

struct Lead {
    link: Link<ToLead>,
    heard: Receiver<((), io::Result<ToFollower>)>,
    steering: UnboundedReceiver<Steering>,
    is_gone: bool,
    /// It is this machine that leaves, and the link still holds.
    is_recalled: bool,
}

impl Lead {
    /// `None` once there is no lead to follow any more. Safe to cancel.
    async fn next(&mut self) -> Option<ToFollower> {
        if self.is_gone {
            return None;
        }
        let message = tokio::select! {
            heard = self.heard.recv() => heard.and_then(|((), message)| message.ok()),
            () = recall(&mut self.steering) => {
                self.is_recalled = true;
                None
            }
        };
        self.is_gone = message.is_none();
        message
    }

    /// Until a task has started, anything but its start calls it off.
    async fn unless_called_off<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            _ = self.next() => None,
        }
    }

    /// Returns once the task is known to be ending on all its machines.
    async fn await_ending(&mut self) {
        while !matches!(self.next().await, Some(ToFollower::End | ToFollower::Stop(..)) | None) {}
    }

    /// Says that this part is done with a task, and returns whether another follows.
    async fn clear(&mut self, outcome: Outcome) -> bool {
        self.link.send(ToLead::Cleared(outcome));
        while let Some(message) = self.next().await {
            if matches!(message, ToFollower::Next) {
                return true;
            }
        }
        false
    }
}

struct Part<'a> {
    assignment: &'a Assignment,
    seated: &'a Seated,
    supervisor: &'a mut Supervisor,
}

impl Part<'_> {
    async fn serve(mut self, lead: &mut Lead, mut job: Job, staging: &Staging) -> Option<Staged> {
        let mut staged = match lead.unless_called_off(staging.prepare(self.assignment)).await? {
            Ok(staged) => staged,
            Err(outcome) => {
                lead.clear(outcome).await;
                return None;
            }
        };
        staged.adjust(&mut job);
        for task in self.assignment.lease.tasks.clone() {
            let outcome = self.take_part(lead, &job, &mut staged, task).await;
            self.seated.end();
            let Some(outcome) = outcome else { break };
            if !lead.clear(outcome).await {
                break;
            }
        }
        Some(staged)
    }

    /// `None` if it never started, or has nobody left to tell.
    async fn take_part(
        &mut self,
        lead: &mut Lead,
        job: &Job,
        staged: &mut Staged,
        task: u32,
    ) -> Option<Outcome> {
        let mut order = orders::task(self.assignment, task);
        if let Err(outcome) = lead.unless_called_off(staged.before(task, &mut order)).await? {
            return Some(outcome);
        }
        self.seated.begin(job, Door { task_id: order.identity.id, account: job.account });
        lead.link.send(ToLead::Prepared);
        let ToFollower::Start = lead.next().await? else { return None };
        self.supervisor.run(job, order, None).await;
        let mut outcome = self.outcome(lead, job).await;
        if lead.is_recalled {
            let lost = Outcome::new(Verdict::NodeLost, "was stopped with that node's agent");
            outcome = Outcome { verdict: lost.verdict, message: lost.message, ..outcome };
        } else if lead.is_gone {
            return None;
        }
        lead.link.send(ToLead::Ended(outcome.clone()));
        Some(staged.after(task, outcome).await)
    }

    async fn outcome(&mut self, lead: &mut Lead, job: &Job) -> Outcome {
        let is_wasm = matches!(job.launch.program, Program::Wasm(_));
        let (mut is_stopping, mut dismiss_at, mut give_up_at) = (false, None, None);
        let outcome = loop {
            let order = tokio::select! {
                biased;
                word = self.supervisor.word() => {
                    match word {
                        Some(Word::Ended(outcome)) => break outcome,
                        Some(Word::Ready) => lead.link.send(ToLead::Ready),
                        Some(Word::Spent(spent)) => lead.link.send(ToLead::Spent(spent)),
                        Some(_) => {}
                        None => break Outcome::new(Verdict::Error, "lost its supervisor"),
                    }
                    continue;
                }
                () = at(give_up_at) => {
                    self.supervisor.kill();
                    give_up_at = None;
                    continue;
                }
                () = at(dismiss_at) => Order::Dismiss,
                message = lead.next(), if !lead.is_gone => match message {
                    Some(ToFollower::Suspend) => Order::Suspend,
                    Some(ToFollower::Resume) => Order::Resume,
                    Some(ToFollower::Signal(signal)) => Order::Signal(signal),
                    // A second one, like the end, would cut its grace short.
                    Some(_) if is_stopping => continue,
                    Some(ToFollower::Stop(verdict, message)) => Order::Stop { verdict, message },
                    Some(ToFollower::End) if is_wasm => {
                        dismiss_at.get_or_insert(Instant::now() + LAST_LINES);
                        Order::Resume
                    }
                    Some(ToFollower::End) | None => Order::Dismiss,
                    Some(ToFollower::Next | ToFollower::Start) => continue,
                },
            };
            if matches!(order, Order::Stop { .. } | Order::Dismiss) {
                is_stopping |= matches!(order, Order::Stop { .. });
                dismiss_at = None;
                give_up_at.get_or_insert(Instant::now() + GRACE + job.conduct.bounded_grace());
            }
            self.supervisor.send([&order]).await;
        };
        let is_explained = match outcome.verdict {
            _ if is_stopping => true,
            Verdict::NodeLost if dismiss_at.or(give_up_at).is_some() => true,
            // The far end of a wire may never notice that it has broken.
            Verdict::NodeLost => timeout(EXPLANATION, lead.await_ending()).await.is_ok(),
            _ => false,
        };
        if !is_explained {
            return outcome;
        }
        // The lead knows why the task has ended.
        Outcome { verdict: Verdict::Completed, ..outcome }
    }
}
