//! Accepting a job. [`admit`] judges the request; this makes a job of it.

use std::cell::Cell;
use std::sync::Arc;

use wasq_task::printable;
use wasq_task::units::Time;

use crate::admission::{Admitted, Capacity, admit};
use crate::board::Sizes;
use crate::line::{Class, ClassKey};
use crate::live::LiveJob;
use crate::marks::{HeldBy, Marks};
use crate::{
    Asked, Change, Job, JobId, JobRequest, Labels, Mark, Progress, Queue, Rejection, Reservation,
    Resources, Scheduler, Start, Submission, Submitter, Timestamp, WaitReason, fit,
};

/// The nodes as admission sees them. A class that exists has the answer already.
struct EmptyNodes<'a> {
    state: &'a Scheduler,
    owner: Option<u32>,
    last_class: Cell<Option<u32>>,
}

impl Capacity for EmptyNodes<'_> {
    fn check(&self, queue: &Queue, held: Option<&Reservation>, resources: &Resources) -> Sizes {
        let Scheduler { policy, board, line, .. } = self.state;
        // Only now, since a node that a waiting job avoids may well go for good.
        fit::check_excluded(&board.cluster, resources)?;
        let reservation = held.map(|held| held.name.as_str());
        let key = ClassKey { queue: &queue.name, reservation, resources, owner: self.owner };
        self.last_class.set(line.find_class(key));
        match self.last_class.get() {
            Some(class) => line.class(class).sizes.clone(),
            None => Class::new(policy, &board.cluster, key).0.sizes,
        }
    }
}

pub(crate) fn printable_labels(labels: &Labels) -> Labels {
    labels.iter().map(|(key, text)| (printable(key), printable(text))).collect()
}

/// A job that has passed every check, and is not in the queue yet.
pub(crate) struct Draft {
    pub job: Job,
    pub progress: Progress,
    pub messages: Vec<String>,
}

impl Scheduler {
    /// The job that `request` would become. It has the next id.
    pub(crate) fn admitted(
        &self,
        by: &Submitter,
        request: JobRequest,
        now: Timestamp,
    ) -> Result<(Job, Vec<String>), Rejection> {
        request.validate()?;
        let owner = self.board.cluster.owner(by.account.uid);
        let empty = EmptyNodes { state: self, owner, last_class: Cell::new(None) };
        let Admitted { queue, project, resources, cores, nodes, limits, profile, messages } =
            admit(&self.policy, by, &request, now, &empty)?;
        // A queue's limit on nodes changes the resources after they are checked.
        let reservation = request.reservation.as_deref();
        let key = ClassKey { queue: &queue, reservation, resources: &resources, owner };
        let alike = empty.last_class.get().or_else(|| self.line.find_class(key));
        let alike = alike.map(|class| self.line.class(class));
        let same_queue = alike.map(|class| &class.queue).filter(|name| ***name == *queue);
        let same_resources = alike.map(|class| &class.resources).filter(|old| ***old == resources);
        let asked = Asked::of(&request, &resources, alike.and_then(|class| class.asked.as_ref()));
        let job = Job {
            id: JobId(self.counters.last_job + 1),
            owner: by.account,
            user: by.user.clone(),
            name: printable(&request.name),
            dialect: request.dialect,
            queue: same_queue.cloned().unwrap_or_else(|| queue.into()),
            project: project.map(|project| printable(&project).into()),
            types: request.types.iter().map(|word| printable(word)).collect(),
            labels: printable_labels(&request.labels),
            resources: same_resources.cloned().unwrap_or_else(|| Arc::new(resources)),
            asked,
            cores,
            nodes,
            limits,
            profile,
            array: request.array,
            requeue: request.requeue,
            start: request.start,
            reservation: request.reservation.map(Arc::from),
            dependencies: request.dependencies,
            nice: request.nice,
            mail_on: request.mail_on,
            copy_of: None,
            submitted_at: now,
        };
        Ok((job, messages))
    }

    pub(crate) fn draft(&self, submission: Submission, now: Timestamp) -> Result<Draft, Rejection> {
        let (job, messages) = self.admitted(&submission.by, submission.request, now)?;
        let answers = self.first_answers(&job, &submission.past)?;
        let booking = match job.start {
            Start::At(start) => Some(Box::new(self.book(&job, &submission.by, start, now)?)),
            Start::Soon | Start::NotBefore(_) => None,
        };
        Ok(Draft { job, progress: Progress { answers, booking, ..Progress::default() }, messages })
    }

    pub(crate) fn submit(&mut self, submission: Submission) -> Result<(), Rejection> {
        let (past, held) = (submission.past.clone(), submission.request.held);
        let Draft { job, progress, mut messages } = self.draft(submission, self.now)?;
        let (job, has_dependencies) = (Arc::new(job), !progress.answers.is_empty());
        let mark = Mark { held: held.then_some(HeldBy::Owner), ..Mark::default() };
        self.enqueue(job.clone(), progress, mark);
        if has_dependencies {
            self.await_by_task(job.id, &past);
        }
        if let Some(WaitReason::NodeLifetime { longest }) =
            self.lacks_nodes(&self.jobs[&job.id], self.now)
        {
            messages.push(format!(
                "The job asks for {}, and the nodes that could run it have at most {} before they \
                 end. It waits until it is shortened or another node comes.",
                Time(job.limits.walltime),
                Time(longest)
            ));
        }
        (self.out.accepted, self.out.messages) = (Some(job), messages);
        Ok(())
    }

    /// Takes in a job that has the next id.
    pub(crate) fn enqueue(&mut self, job: Arc<Job>, progress: Progress, mark: Mark) {
        let (id, tasks) = (job.id, job.tasks());
        self.counters.last_job += u64::from(tasks);
        self.out.changes.push(Change::Job(job.clone()));
        self.jobs.insert(id, LiveJob::new(job, progress, Marks::new(tasks, [])));
        self.enrol(id);
        self.mark(id, 0..tasks, mark);
    }
}
