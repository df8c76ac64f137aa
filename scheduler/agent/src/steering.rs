//! A running task: what the controller, its supervisor and its other machines do to its course.

use tokio::time::Instant;
use wasq_core::Cancellation;
use wasq_protocol::node::Steering;
use wasq_task::Outcome;
use wasq_task::supervision::{Order, Word};

use crate::crew::Followers;
use crate::lease::{Run, at};
use crate::supervisor::{GRACE, Supervisor};

/// The supervisor gave no outcome. This holds the stop that it was asked for, if any.
pub struct Unanswered(pub Option<Outcome>);

pub struct Running<'a> {
    run: &'a mut Run,
    supervisor: &'a mut Supervisor,
    task: u32,
    stopping: Option<Outcome>,
    give_up_at: Option<Instant>,
    /// How the lead's part has ended, and whether its supervisor has had the whole outcome.
    over: Option<(Outcome, bool)>,
}

impl<'a> Running<'a> {
    pub fn new(run: &'a mut Run, supervisor: &'a mut Supervisor, task: u32) -> Self {
        Self { run, supervisor, task, stopping: None, give_up_at: None, over: None }
    }

    /// Waits until the task has ended on all its machines. Past `budget`, later ones are handed back.
    /// `None` is a lookup that has missed.
    pub async fn outcome(
        mut self,
        budget: &mut Option<Instant>,
    ) -> Result<Option<Outcome>, Unanswered> {
        while let Some(steering) = self.run.early.pop_front() {
            self.steer(steering).await;
        }
        loop {
            tokio::select! {
                biased;
                word = self.supervisor.word() => match word {
                    Some(Word::Ended(outcome)) => return Ok(Some(self.conclude(outcome).await)),
                    Some(Word::Miss) => return Ok(None),
                    Some(word) => self.heed(word),
                    None => return Err(Unanswered(self.stopping)),
                },
                Some(steering) = self.run.steering.recv() => self.steer(steering).await,
                () = at(*budget) => {
                    *budget = None;
                    self.run.hand_back_after(self.task);
                }
                () = at(self.give_up_at) => {
                    self.supervisor.kill();
                    return Err(Unanswered(self.stopping));
                }
                () = hear(&mut self.run.followers) => {}
            }
            self.keep_in_step().await;
        }
    }

    async fn steer(&mut self, steering: Steering) {
        if matches!(steering, Steering::Recall(_) | Steering::Suspend) {
            self.run.hand_back_after(self.task);
        }
        let order = match steering {
            Steering::Recall(stops) => {
                let stop = stops.into_iter().find(|stop| stop.tasks.contains(&self.task));
                let Some(Cancellation { verdict, message, .. }) = stop else { return };
                return self.stop(Outcome::new(verdict, message)).await;
            }
            Steering::Suspend => Order::Suspend,
            Steering::Resume => Order::Resume,
            Steering::Signal(tasks, signal) if tasks.contains(&self.task) => Order::Signal(signal),
            Steering::Signal(..) => return,
            Steering::Walltime(walltime) => Order::Walltime(*self.run.walltime.insert(walltime)),
        };
        self.order(&order).await;
    }

    async fn order(&mut self, order: &Order) {
        if self.over.is_none() {
            self.run.followers.iter_mut().for_each(|followers| followers.mirror(order));
            self.supervisor.send([order]).await;
        }
    }

    async fn stop(&mut self, stop: Outcome) {
        let grace = self.run.assignment.payload.conduct.bounded_grace();
        self.run.followers.iter_mut().for_each(|followers| followers.hurry(stop.verdict, grace));
        if self.stopping.is_none() && self.over.is_none() {
            self.give_up_at = Some(Instant::now() + GRACE + grace);
            let Outcome { verdict, message, .. } = self.stopping.insert(stop).clone();
            self.order(&Order::Stop { verdict, message }).await;
        }
    }

    fn heed(&mut self, word: Word) {
        let Some(followers) = &mut self.run.followers else { return };
        match word {
            Word::Stopping { verdict, message } => {
                followers.mirror(&Order::Stop { verdict, message });
            }
            Word::Warned(signal) => followers.mirror(&Order::Signal(signal)),
            Word::Spent(spent) => followers.spend(spent),
            Word::Over(outcome) => {
                followers.dismiss();
                (self.over, self.give_up_at) = (Some((outcome, false)), None);
            }
            Word::Ended(_) | Word::Miss | Word::Ready => {}
        }
    }

    /// Stops the lead's part for a cause elsewhere, or gives it the whole outcome.
    async fn keep_in_step(&mut self) {
        let Some(followers) = &self.run.followers else { return };
        match &mut self.over {
            Some((lead, is_settled @ false)) => {
                let Some(whole) = followers.whole(lead) else { return };
                (*is_settled, self.give_up_at) = (true, Some(Instant::now() + 2 * GRACE));
                self.stopping = Some(whole.clone());
                self.supervisor.send([&Order::Settle(whole)]).await;
            }
            None if self.stopping.is_none() => {
                if let Some(cause) = followers.cause().cloned() {
                    self.stop(cause).await;
                }
            }
            _ => {}
        }
    }

    /// A supervisor that could not take the job on ends its task without waiting for the others.
    async fn conclude(self, outcome: Outcome) -> Outcome {
        match &mut self.run.followers {
            Some(followers) if self.over.is_none() => followers.disband(&outcome).await,
            _ => outcome,
        }
    }
}

async fn hear(followers: &mut Option<Followers>) {
    match followers {
        Some(followers) => followers.hear().await,
        None => std::future::pending().await,
    }
}
