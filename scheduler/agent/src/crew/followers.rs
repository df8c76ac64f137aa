//! The lead's side of a crew.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use wasq_task::supervision::{Job, Order, Spent};
use wasq_task::units::Time;
use wasq_task::{Limits, Outcome, Recipients, Verdict};

use super::MUSTER;
use super::message::{ToFollower, ToLead};
use super::seat::Seated;
use super::tally::Tally;
use crate::bridge::Door;
use crate::lease::at;

/// How long after a stopped task's grace the followers have to clear up and deliver their files.
const CLEARING: Duration = Duration::from_secs(60);
/// The same where a node has been given up, which may be the one that is awaited.
const CLEARING_AFTER_LOSS: Duration = Duration::from_secs(3);

/// From a follower, by its place in the crew.
pub(super) type Heard = (usize, io::Result<ToLead>);

/// Why a task did not start.
pub enum Hitch {
    /// It gets another chance.
    HandedBack,
    /// This is its result.
    Failed(Outcome),
}

/// How far a follower is with the present task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Preparing,
    Prepared,
    Ready,
    Cleared,
    Lost,
}

pub struct Followers {
    seated: Seated,
    /// By place in the crew, where the lead's own counts as lost, so that nothing waits for it.
    progress: Vec<Progress>,
    tally: Tally,
    limits: Limits,
    muster_by: Instant,
    /// When those that have not cleared a stopped task are given up.
    clear_by: Option<Instant>,
    is_first_task: bool,
}

impl Followers {
    pub fn new(seated: Seated, limits: Limits) -> Self {
        let mut progress = vec![Progress::Preparing; seated.crew().members.len()];
        progress[0] = Progress::Lost;
        let (tally, muster_by) = (Tally::new(limits, progress.len()), Instant::now() + MUSTER);
        Self { seated, progress, tally, limits, muster_by, clear_by: None, is_first_task: true }
    }

    pub fn seated(&self) -> &Seated {
        &self.seated
    }

    /// Has every follower prepare a task and stand ready for it. The lead's own part is prepared.
    pub async fn line_up(&mut self, job: &Job, door: Door) -> Result<(), Hitch> {
        if std::mem::take(&mut self.is_first_task) {
            self.muster().await?;
        } else {
            let cleared = self.progress.iter_mut().filter(|it| **it == Progress::Cleared);
            cleared.for_each(|progress| *progress = Progress::Preparing);
            (self.tally, self.clear_by) = (Tally::new(self.limits, self.progress.len()), None);
            self.tell(&ToFollower::Next);
        }
        self.seated.begin(job, door);
        self.reach(Progress::Prepared).await?;
        self.tell(&ToFollower::Start);
        self.reach(Progress::Ready).await
    }

    async fn muster(&self) -> Result<(), Hitch> {
        let seat = &self.seated.seat;
        let mut links = seat.links.subscribe();
        let all = links.wait_for(|links| links.len() + 1 == self.progress.len());
        if timeout_at(self.muster_by, all).await.is_ok() {
            return Ok(());
        }
        let absent = (1..self.progress.len()).filter(|it| !seat.links.borrow().contains_key(it));
        let absent: Vec<_> = absent.map(|member| seat.node(member)).collect();
        let (lease, port) = (seat.lease.0, seat.crew.members[0].address);
        tracing::warn!(lease, "{} did not reach {port} in {}", absent.join(", "), Time(MUSTER));
        Err(Hitch::HandedBack)
    }

    async fn reach(&mut self, goal: Progress) -> Result<(), Hitch> {
        loop {
            let has_loss = self.progress[1..].contains(&Progress::Lost);
            match self.tally.cause() {
                Some(cause) if cause.verdict != Verdict::NodeLost => {
                    return Err(Hitch::Failed(cause.clone()));
                }
                None if !has_loss && self.have(goal) => return Ok(()),
                None if !has_loss => self.hear().await,
                _ => return Err(Hitch::HandedBack),
            }
        }
    }

    fn have(&self, goal: Progress) -> bool {
        self.progress.iter().all(|&progress| progress >= goal)
    }

    /// Takes in the next news. Safe to cancel.
    pub async fn hear(&mut self) {
        let (member, heard) = tokio::select! {
            Some(heard) = self.seated.heard.recv() => heard,
            () = at(self.clear_by) => {
                self.clear_by = None;
                for member in 1..self.progress.len() {
                    self.lose(member, &io::ErrorKind::TimedOut.into());
                }
                return;
            }
        };
        let reached = match heard {
            Err(cause) => return self.lose(member, &cause),
            Ok(_) if self.progress[member] >= Progress::Cleared => return,
            Ok(ToLead::Spent(spent)) => return self.tally.spend(member, spent),
            Ok(ToLead::Prepared) => Progress::Prepared,
            Ok(ToLead::Ready) => Progress::Ready,
            Ok(ToLead::Ended(outcome)) => {
                return self.tally.ended(member, self.seated.seat.node(member), outcome);
            }
            Ok(ToLead::Cleared(outcome)) => {
                self.tally.ended(member, self.seated.seat.node(member), outcome);
                Progress::Cleared
            }
        };
        self.progress[member] = reached.max(self.progress[member]);
    }

    fn lose(&mut self, member: usize, cause: &io::Error) {
        let seat = &self.seated.seat;
        if std::mem::replace(&mut self.progress[member], Progress::Lost) < Progress::Cleared {
            tracing::info!(lease = seat.lease.0, %cause, "{} has left a job", seat.node(member));
            self.tally.lost(seat.node(member));
        }
        seat.links.send_modify(|links| drop(links.insert(member, None)));
    }

    fn tell(&self, message: &ToFollower) {
        self.seated.seat.links.borrow().values().flatten().for_each(|it| it.send(message.clone()));
    }

    /// Has the followers do what the lead's supervisor does.
    pub fn mirror(&mut self, order: &Order) {
        if let Order::Stop { verdict, message } = order {
            self.tally.stopped(*verdict, message);
        }
        let kill = rustix::process::Signal::KILL.as_raw();
        self.tell(&match order {
            Order::Suspend => ToFollower::Suspend,
            Order::Resume => ToFollower::Resume,
            Order::Stop { verdict, message } => ToFollower::Stop(*verdict, message.clone()),
            Order::Signal(signal) => match signal.to {
                Recipients::Script => return,
                // That ends the lead's part, and so the others.
                Recipients::All if signal.number == kill => return,
                Recipients::All | Recipients::Steps => ToFollower::Signal(*signal),
            },
            _ => return,
        });
    }

    /// The task is being stopped with this verdict, so no follower is awaited for long.
    pub fn hurry(&mut self, verdict: Verdict, grace: Duration) {
        let more = if verdict == Verdict::NodeLost { CLEARING_AFTER_LOSS } else { CLEARING };
        let deadline = Instant::now() + grace + more;
        self.clear_by = Some(self.clear_by.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// What the lead's own part has used.
    pub fn spend(&mut self, spent: Spent) {
        self.tally.spend(0, spent);
    }

    /// Why the task must end on all its machines, if it must.
    pub fn cause(&self) -> Option<&Outcome> {
        self.tally.cause()
    }

    /// The lead's part is over.
    pub fn dismiss(&self) {
        self.tell(&ToFollower::End);
    }

    /// Once every follower has cleared its part or is lost, the outcome of the whole task.
    pub fn whole(&self, lead: &Outcome) -> Option<Outcome> {
        self.have(Progress::Cleared).then(|| {
            self.seated.end();
            self.tally.whole(lead.clone())
        })
    }

    /// Dismisses the followers, and waits until those that have come have cleared their parts.
    pub async fn disband(&mut self, lead: &Outcome) -> Outcome {
        self.dismiss();
        self.hurry(Verdict::Error, Duration::ZERO);
        for member in 1..self.progress.len() {
            if !self.seated.seat.links.borrow().contains_key(&member) {
                self.lose(member, &io::ErrorKind::NotConnected.into());
            }
        }
        loop {
            match self.whole(lead) {
                Some(whole) => return whole,
                None => self.hear().await,
            }
        }
    }
}
