//! A listing, made a page at a time so that the engine is never held up for long.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wasq_core::{Job, JobId, JobState, Selector, Status, Timestamp};
use wasq_protocol::{ArrayRows, JobView, Part, Query, Refusal};

use super::Views;
use super::payloads::Variables;
use super::views::stored;
use crate::peer::Caller;

/// A page is closed once it has taken this long, or has this many rows.
const PAGE_TIME: Duration = Duration::from_millis(4);
const PAGE_ROWS: usize = 4096;
/// How many records one read of the store takes.
const RECORDS_AT_ONCE: usize = 64;

/// The jobs and tasks that are still to be looked at.
enum Source {
    /// The query's selectors, which are being put in order.
    Named(BTreeSet<(JobId, Option<u32>)>),
    /// These were chosen at one moment, so a job that ends meanwhile is not missed.
    Chosen(VecDeque<JobId>),
    /// All of the history: those that are read already, and the id after them.
    Everything(VecDeque<Job>, JobId),
}

pub struct Listing {
    caller: Caller,
    query: Query,
    source: Option<Source>,
    /// An array that is being listed task by task, and its next task.
    array: Option<(Arc<Job>, u32)>,
    rows: Vec<JobView>,
    page_ends_at: Instant,
}

impl Listing {
    pub fn new(caller: Caller, mut query: Query) -> Self {
        [&mut query.users, &mut query.queues, &mut query.names].into_iter().for_each(|l| l.sort());
        let (source, array, rows) = Default::default();
        Self { caller, query, source, array, rows, page_ends_at: Instant::now() }
    }

    /// The next rows, which may be none, and whether more may follow.
    pub fn page(&mut self, views: &Views<'_>) -> Result<(Vec<JobView>, bool), Refusal> {
        self.page_ends_at = Instant::now() + PAGE_TIME;
        let mut source = match self.source.take() {
            Some(source) => source,
            None => self.choose(views)?,
        };
        let mut more = true;
        while more {
            more = self.step(&mut source, views)?;
            if self.is_full() {
                break;
            }
        }
        // By the next page these may have been archived.
        if let Source::Everything(read, _) = &mut source {
            read.clear();
        }
        self.source = Some(source);
        Ok((std::mem::take(&mut self.rows), more))
    }

    fn is_full(&self) -> bool {
        self.rows.len() >= PAGE_ROWS || Instant::now() >= self.page_ends_at
    }

    fn choose(&self, views: &Views<'_>) -> Result<Source, Refusal> {
        if !self.query.selectors.is_empty() {
            return Ok(Source::Named(BTreeSet::new()));
        }
        let mut ids = match self.query.ended_since {
            Some(Timestamp(0)) => return Ok(Source::Everything(VecDeque::new(), JobId(0))),
            Some(since) => stored(views.store.ended_since(since))?,
            None => Vec::new(),
        };
        ids.extend(views.scheduler.jobs_from(JobId(0)).map(|job| job.id));
        ids.sort();
        Ok(Source::Chosen(ids.into()))
    }

    /// Does a little of the work, and says whether any is left.
    fn step(&mut self, source: &mut Source, views: &Views<'_>) -> Result<bool, Refusal> {
        if let Some((job, next)) = self.array.take() {
            let next = self.add_tasks(&job, next, views)?;
            self.array = (next < job.tasks()).then_some((job, next));
            return Ok(true);
        }
        let (job, task) = match source {
            Source::Named(named) => {
                if let Some(selector) = self.query.selectors.pop() {
                    named.extend(resolved(selector, views)?);
                    return Ok(true);
                }
                let Some((id, task)) = named.pop_first() else { return Ok(false) };
                // The whole job comes before its tasks, and covers them.
                while task.is_none() && named.first().is_some_and(|(next, _)| *next == id) {
                    named.pop_first();
                }
                (views.job(id)?, task)
            }
            Source::Chosen(ids) => match ids.pop_front() {
                None => return Ok(false),
                Some(id) => match views.scheduler.job(id) {
                    Some(job) => (job.clone(), None),
                    None if self.query.ended_since.is_none() => return Ok(true),
                    None => match views.job(id) {
                        // It has been archived since.
                        Err(Refusal::Queue(_)) => return Ok(true),
                        job => (job?, None),
                    },
                },
            },
            Source::Everything(read, next) => {
                if read.is_empty() {
                    *read = stored(views.store.jobs(*next, RECORDS_AT_ONCE))?.into();
                }
                let Some(job) = read.pop_front() else { return Ok(false) };
                *next = job.task_id(job.tasks());
                (views.scheduler.job(job.id).cloned().unwrap_or_else(|| job.into()), None)
            }
        };
        self.add_job(job, task, views).map(|()| true)
    }

    fn add_job(
        &mut self,
        job: Arc<Job>,
        task: Option<u32>,
        views: &Views<'_>,
    ) -> Result<(), Refusal> {
        let Query { users, queues, names, arrays, .. } = &self.query;
        let lets_pass = |wanted: &[String], text: &str| {
            wanted.is_empty() || wanted.binary_search_by(|one| one.as_str().cmp(text)).is_ok()
        };
        if !(lets_pass(users, &job.user)
            && lets_pass(queues, &job.queue)
            && lets_pass(names, &job.name))
        {
            return Ok(());
        }
        if task.is_some() || job.array.is_none() || *arrays == ArrayRows::Whole {
            let status = views.status(&job, task)?;
            self.add(&job, task.map_or(Part::Whole, Part::Task), status, views);
        } else {
            if *arrays == ArrayRows::Grouped {
                self.add_waiting_groups(&job, views);
            }
            self.array = Some((job, 0));
        }
        Ok(())
    }

    fn add_waiting_groups(&mut self, job: &Arc<Job>, views: &Views<'_>) {
        let mut groups: Vec<(Status, Vec<Range<u32>>)> = Vec::new();
        let runs = views.scheduler.task_runs(job.id, 0, views.now);
        for (tasks, status) in runs.filter(|(_, status)| waits(status)) {
            match groups.iter_mut().find(|(alike, _)| stand_alike(alike, &status)) {
                Some((_, ranges)) => match ranges.last_mut().filter(|last| last.end == tasks.start)
                {
                    Some(last) => last.end = tasks.end,
                    None => ranges.push(tasks),
                },
                None => groups.push((status, vec![tasks])),
            }
        }
        for (status, ranges) in groups {
            self.add(job, part_of(ranges), status, views);
        }
    }

    /// Adds the tasks from `next` on until the page is full, and gives the first that is left.
    fn add_tasks(
        &mut self,
        job: &Arc<Job>,
        mut next: u32,
        views: &Views<'_>,
    ) -> Result<u32, Refusal> {
        let mut live = views.scheduler.task_runs(job.id, next, views.now).peekable();
        let mut ended = VecDeque::new();
        while next < job.tasks() {
            let (end, status) = match live.next_if(|(tasks, _)| tasks.start <= next) {
                Some((tasks, status)) => (tasks.end, status),
                None if self.query.ended_since.is_none() || !self.wants(JobState::Ended) => {
                    next = live.peek().map_or(job.tasks(), |(tasks, _)| tasks.start);
                    continue;
                }
                None => {
                    if ended.is_empty() {
                        ended = stored(views.store.results(job.id, next, RECORDS_AT_ONCE))?.into();
                    }
                    let lost =
                        || Refusal::Storage { cause: format!("job {} lacks a result", job.id) };
                    let result = ended.pop_front().ok_or_else(lost)?;
                    (result.tasks.end, Status::of_ended_task(&result))
                }
            };
            next = self.add_run(job, next..end, status, views);
            if self.is_full() {
                break;
            }
        }
        Ok(next)
    }

    /// Adds tasks that stand alike, and gives the first that the page had no room for.
    fn add_run(
        &mut self,
        job: &Arc<Job>,
        tasks: Range<u32>,
        mut status: Status,
        views: &Views<'_>,
    ) -> u32 {
        let (grouped, end) = (self.query.arrays == ArrayRows::Grouped, tasks.end);
        if !self.shows(&status) || (grouped && waits(&status)) {
            return end;
        }
        if grouped && status.started_at.is_none() {
            self.add(job, part_of(vec![tasks]), status, views);
            return end;
        }
        for task in tasks {
            self.add(job, Part::Task(task), status.clone(), views);
            status.estimate = None;
            if self.is_full() {
                return task + 1;
            }
        }
        end
    }

    fn add(&mut self, job: &Arc<Job>, part: Part, status: Status, views: &Views<'_>) {
        if self.shows(&status) {
            let private = self.query.private.then_some(Variables::Without);
            self.rows.push(views.row(self.caller, job, part, status, private));
        }
    }

    fn shows(&self, status: &Status) -> bool {
        let is_recent = |since| status.ended_at.is_none_or(|ended_at| ended_at >= since);
        self.wants(status.state)
            && (status.state != JobState::Ended || self.query.ended_since.is_some_and(is_recent))
    }

    fn wants(&self, state: JobState) -> bool {
        self.query.states.is_empty() || self.query.states.contains(&state)
    }
}

fn resolved(
    selector: Selector,
    views: &Views<'_>,
) -> Result<Option<(JobId, Option<u32>)>, Refusal> {
    match views.resolve(selector) {
        Ok((job, task)) => Ok(Some((job.id, task))),
        Err(Refusal::Queue(_)) => Ok(None),
        Err(other) => Err(other),
    }
}

fn waits(status: &Status) -> bool {
    matches!(status.state, JobState::Pending | JobState::Held)
}

/// Only the next task has an estimate, and that does not set it apart.
fn stand_alike(one: &Status, other: &Status) -> bool {
    (one.state, &one.waiting, one.restarts, one.stopping)
        == (other.state, &other.waiting, other.restarts, other.stopping)
}

fn part_of(ranges: Vec<Range<u32>>) -> Part {
    match &ranges[..] {
        [only] if only.len() == 1 => Part::Task(only.start),
        _ => Part::Tasks(ranges),
    }
}
