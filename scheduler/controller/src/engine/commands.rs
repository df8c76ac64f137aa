//! What each command does to the scheduler, and what its sender hears after the commit.

use wasq_core::{
    Control, Dependencies, Event, JobId, JobState, Past, Rejection, Selector, Submission, Submitter,
};
use wasq_protocol::{Accepted, Refusal};
use wasq_store::{PackedPayload, Store, StoreError};

use super::dispatch::Dispatch;
use super::views::stored;
use super::{Command, Engine};
use crate::peer::Caller;

impl<S: Store> Engine<S> {
    pub(super) fn apply(&mut self, command: Command) -> Result<(), StoreError> {
        match command {
            Command::Submit { by, request, payload, reply } => {
                let past = self.past(&request.dependencies)?;
                let submission = past.map(|past| Submission { by, request: *request, past });
                let accepted = submission.and_then(|submission| self.submit(submission, payload));
                self.round.answers.push(reply.after_commit(|_| accepted));
            }
            Command::Control { by, selector, control, reply } => {
                let dependencies = match &control {
                    Control::Amend(amendment) => amendment.dependencies.as_ref(),
                    _ => None,
                };
                let past = dependencies.map_or(Ok(Ok(Vec::new())), |wanted| self.past(wanted))?;
                let caller = Caller::from(&by);
                let answer = match past.and_then(|past| self.control(by, selector, control, past)) {
                    // It may have ended in this very round, so only the committed store can tell.
                    Err(Refusal::Queue(Rejection::NoSuchJob { .. })) => {
                        reply.after_commit(move |views| Err(views.why_not_live(caller, selector)))
                    }
                    done => reply.after_commit(|_| done),
                };
                self.round.answers.push(answer);
            }
            Command::Abandon { by, job } => self.abandon(by, job),
            Command::Drain { nodes, drain, reply } => {
                let done = self.handle(Event::Drain { nodes, drain }).map(drop);
                self.round.answers.push(reply.after_commit(|_| Ok(done?)));
            }
            Command::Configure { site, reply } => {
                self.configure(site);
                self.round.answers.push(reply.after_commit(|_| Ok(())));
            }
            Command::Forget { jobs, reply } => {
                let has_more = self.store.forget(&jobs)?;
                self.round.answers.push(reply.after_commit(move |_| Ok(has_more)));
            }
            Command::Compact(reply) => {
                let has_more = self.store.compact()?;
                self.round.answers.push(reply.after_commit(move |_| Ok(has_more)));
            }
            Command::Ask(question) => self.round.answers.push(question),
            Command::TakeNews(reply) => {
                let gathered = self.gathered.replace(Default::default()).unwrap_or_else(|| {
                    self.scheduler.keep_plans();
                    Default::default()
                });
                self.round.answers.push(reply.after_commit(|views| Ok(gathered.into_news(views))));
            }
            Command::Watch(watcher) => self.round.new_watchers.push(watcher),
            Command::Unwatch(job) => self.watchers.prune(job),
            Command::AwaitForecast(waiter) => self.forecasts.tell_when_fresh(waiter),
            Command::Planned(forecast) => {
                self.forecasts.finish(forecast, &mut self.scheduler);
                self.round.touched.extend(self.watchers.waiting_jobs());
            }
            Command::AgentJoined { agent, link, hello, contact } => {
                self.welcome(agent, link, *hello, contact);
            }
            Command::Retire { agent, cause, reply } => {
                self.retire(agent, cause);
                self.round.answers.push(reply.after_commit(|_| Ok(())));
            }
            Command::Expect { prospects, reply } => {
                self.expect(prospects);
                self.round.answers.push(reply.after_commit(|_| Ok(())));
            }
            Command::Tell { agent, message } => {
                let link = self.agents.get(&agent).map(|agent| agent.link.clone());
                self.round.dispatches.extend(link.map(|link| Dispatch::Plain(link, message)));
            }
            Command::AgentLeft { agent, link } if self.is_current(agent, &link) => {
                self.observe(Event::AgentLeft { agent });
            }
            Command::Report { agent, link, report } if self.is_current(agent, &link) => {
                self.observe(Event::Report { agent, report });
            }
            Command::AgentLeft { .. } | Command::Report { .. } => {}
            Command::Shutdown => self.observe(Event::Shutdown),
            Command::Stop => self.stopping = true,
        }
        Ok(())
    }

    /// What the store knows of the jobs that `dependencies` name. One of them may have ended in
    /// this round, so that is committed first; the outer error is that commit's.
    fn past(
        &mut self,
        dependencies: &Dependencies,
    ) -> Result<Result<Vec<Past>, Refusal>, StoreError> {
        if dependencies.conditions.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        while !self.round.batch.changes.is_empty() {
            self.conclude()?;
        }
        Ok(stored(self.store.past(dependencies)))
    }

    fn submit(
        &mut self,
        submission: Submission,
        payload: PackedPayload,
    ) -> Result<Accepted, Refusal> {
        let (job, messages) = self.handle(Event::Submit(Box::new(submission)))?;
        let job = job.expect("a submission that is not rejected gives a job");
        tracing::debug!(job = %job.id, owner = job.owner.uid, "accepted a job");
        self.round.batch.payloads.push((job.id, payload));
        Ok(Accepted { job, messages, estimate: None })
    }

    fn control(
        &mut self,
        mut by: Submitter,
        selector: Selector,
        control: Control,
        past: Vec<Past>,
    ) -> Result<(), Refusal> {
        if let Some(job) = self.scheduler.job(selector.id) {
            if !Caller::from(&by).controls(job) {
                return Err(Refusal::NotOwner { id: selector.id });
            }
            by.profile = job.profile;
        }
        self.handle(Event::Control { by, selector, control, past })?;
        Ok(())
    }

    fn abandon(&mut self, by: Submitter, job: JobId) {
        if matches!(self.scheduler.job_state(job), Some(JobState::Pending | JobState::Held))
            && let Err(cause) = self.control(by, job.into(), Control::Cancel, Vec::new())
        {
            tracing::warn!(%job, %cause, "cannot cancel a job that was abandoned");
        }
    }
}
