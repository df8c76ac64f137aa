//! The names and states of jobs, and what has run lately, so that a search never holds up the engine.
//!
//! It holds only what every account may see, and can always be built again from the controller.

mod keeper;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wasq_controller::{News, Run};
use wasq_core::{ArraySpec, Granted, Job, JobId, JobState, Selector, Timestamp};
use wasq_task::Verdict;

pub use self::keeper::{Keeper, keep_current};

/// The most ended jobs that can be searched, and the most bars of the past. The oldest give way.
const MAX_ENDED: usize = 200_000;
const MAX_PAST: usize = 50_000;
/// Short tasks of one array that follow each other this closely on the same cores make one bar.
const SEAM: Duration = Duration::from_millis(500);
/// The order of a listing.
const STATES: [JobState; 5] =
    [JobState::Running, JobState::Suspended, JobState::Pending, JobState::Held, JobState::Ended];
const ENDED: usize = STATES.len() - 1;

/// What a job is called.
#[derive(Debug)]
pub struct Label {
    /// Its id.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Its owner's name.
    pub user: Arc<str>,
    /// Its queue.
    pub queue: Arc<str>,
    /// Its project.
    pub project: Option<Arc<str>>,
    array: Option<Box<ArraySpec>>,
    /// All of the above in lower case, for searching.
    words: Box<str>,
}

impl Label {
    fn of(job: &Job) -> Self {
        let Job { id, name, user, queue, project, .. } = job;
        let words =
            format!("{id} {name} {user} {queue} {}", project.as_deref().unwrap_or_default());
        Self {
            id: *id,
            name: name.clone(),
            user: user.clone(),
            queue: queue.clone(),
            project: project.clone(),
            array: job.array.clone().map(Box::new),
            words: words.to_lowercase().into(),
        }
    }

    /// What names its task of that number, or all of it.
    pub(crate) fn selector(&self, task: Option<u32>) -> Selector {
        let index = self.array.as_ref().zip(task).map(|(array, task)| array.index_of(task));
        Selector { id: self.id, index }
    }
}

/// A task on some cores, for a stretch of time.
#[derive(Clone, Debug)]
pub struct Bar {
    /// Its job.
    pub job: Arc<Label>,
    /// What names the task. For one that is planned, or a run of short ones, it names the job.
    pub selector: Selector,
    /// When it started, or should.
    pub start: Timestamp,
    /// When it ended, or its walltime will.
    pub end: Timestamp,
    /// Whether it is past, present or to come.
    pub kind: BarKind,
    /// Its nodes and cores.
    pub granted: Arc<Granted>,
}

/// Whether a bar is past, present or to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarKind {
    /// It has ended so.
    Past(Verdict),
    /// It has its cores.
    Running,
    /// The planner has put it there.
    Planned {
        /// The cores are promised to it.
        reserved: bool,
    },
}

impl Bar {
    pub(crate) fn touches(&self, window: &Range<Timestamp>) -> bool {
        self.start < window.end && window.start <= self.end
    }
}

/// Which jobs to list.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Each word must be in the job's id, name, user, queue or project, in either case.
    pub text: String,
    /// Only this user's.
    pub user: Option<String>,
    /// Only this queue's.
    pub queue: Option<String>,
    /// Only those in these states. With none, all that have not ended.
    pub states: Vec<JobState>,
    /// How many to skip.
    pub offset: usize,
    /// How many to give, up to [`MAX_LIMIT`](Self::MAX_LIMIT).
    pub limit: usize,
}

impl Search {
    /// The most rows of one page.
    pub const MAX_LIMIT: usize = 500;
    /// The longest text.
    pub const MAX_TEXT_BYTES: usize = 200;
}

#[derive(Default)]
pub struct Catalogue {
    /// In the order of [`STATES`].
    by_state: [BTreeMap<JobId, Arc<Label>>; 5],
    /// Roughly in the order in which they ended.
    past: VecDeque<Arc<Bar>>,
    /// Set once some of the past has given way.
    complete_since: Option<Timestamp>,
    /// When news was last asked for.
    asked_at: Option<Instant>,
}

impl Catalogue {
    pub fn label(&self, id: JobId) -> Option<&Arc<Label>> {
        self.by_state.iter().find_map(|jobs| jobs.get(&id))
    }

    pub fn is_live(&self, id: JobId) -> bool {
        self.by_state[..ENDED].iter().any(|jobs| jobs.contains_key(&id))
    }

    /// How many jobs match, and those of the page.
    pub fn search(&self, search: &Search) -> (usize, Vec<JobId>) {
        let Search { user, queue, states, offset, .. } = search;
        let text = search.text.to_lowercase();
        let mut words: Vec<&str> = text.split_whitespace().collect();
        words.sort_unstable();
        words.dedup();
        let matches = |label: &Label| {
            user.as_deref().is_none_or(|user| *label.user == *user)
                && queue.as_deref().is_none_or(|queue| *label.queue == *queue)
                && words.iter().all(|word| label.words.contains(word))
        };
        let takes_all = user.is_none() && queue.is_none() && words.is_empty();
        let page = *offset..offset.saturating_add(search.limit.min(Search::MAX_LIMIT));
        let (mut total, mut ids) = (0, Vec::new());
        for (state, jobs) in STATES.iter().zip(&self.by_state) {
            let is_ended = *state == JobState::Ended;
            if !(states.contains(state) || (states.is_empty() && !is_ended)) {
                continue;
            }
            let (before, mut jobs) = (total, jobs.iter());
            let count = jobs.len();
            while let Some((id, label)) = if is_ended { jobs.next_back() } else { jobs.next() } {
                if takes_all && total >= page.end {
                    total = before + count;
                    break;
                }
                if takes_all || matches(label) {
                    ids.extend(page.contains(&total).then_some(id));
                    total += 1;
                }
            }
        }
        (total, ids)
    }

    /// The bars of the past that touch `window`, and since when none is missing.
    pub fn past(&self, window: &Range<Timestamp>) -> (Vec<Arc<Bar>>, Option<Timestamp>) {
        (self.past.iter().filter(|bar| bar.touches(window)).cloned().collect(), self.complete_since)
    }

    fn add(&mut self, News { jobs, states, runs }: News) {
        let mut fresh: HashMap<_, _> = jobs.iter().map(|job| (job.id, Label::of(job))).collect();
        for (id, state) in states {
            let known = self.by_state.iter_mut().find_map(|jobs| jobs.remove(&id));
            let place = STATES.iter().position(|one| *one == state).unwrap_or(ENDED);
            self.by_state[place]
                .extend(fresh.remove(&id).map(Arc::new).or(known).map(|it| (id, it)));
        }
        let bars = self.bars(runs);
        self.past.extend(bars);
        while self.by_state[ENDED].len() > MAX_ENDED {
            self.by_state[ENDED].pop_first();
        }
        let gone = self.past.drain(..self.past.len().saturating_sub(MAX_PAST));
        self.complete_since = self.complete_since.max(gone.map(|bar| bar.end).max());
    }

    fn bars(&self, runs: Vec<Run>) -> Vec<Arc<Bar>> {
        let (mut bars, mut latest) = (Vec::<Bar>::new(), HashMap::new());
        for Run { job, task, start, end, verdict, granted } in runs {
            let (Some(label), Some(first)) = (self.label(job), granted.nodes.first()) else {
                continue;
            };
            let (kind, lane) =
                (BarKind::Past(verdict), (job, first.node.clone(), first.cores.iter().next()));
            let earlier = latest.get(&lane).and_then(|&place: &usize| bars.get_mut(place));
            let is_short = end.since(start) < SEAM;
            match earlier.filter(|bar| bar.kind == kind && bar.granted == granted) {
                Some(bar) if is_short && (bar.start..bar.end + SEAM).contains(&start) => {
                    (bar.end, bar.selector) = (bar.end.max(end), label.selector(None));
                }
                _ => {
                    latest.insert(lane, bars.len());
                    let (job, selector) = (label.clone(), label.selector(Some(task)));
                    bars.push(Bar { job, selector, start, end, kind, granted });
                }
            }
        }
        bars.into_iter().map(Arc::new).collect()
    }
}
