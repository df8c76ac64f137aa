//! Who is looking, and what they can ask. A handler that takes a [`Viewer`] runs only for someone
//! who has shown a token, or in the public view.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use wasq_controller::{Session, open_plain};
use wasq_core::{Control, Job, JobEvent, JobId, Rejection, Selector, Timestamp};
use wasq_protocol::{ArrayRows, JobView, LogTail, Query, Refusal, Reply, Request, Stream};
use wasq_task::OsText;
use wasq_task::units::Size;

use crate::guard::Visitor;
use crate::{App, Bar, Problem, Search, Snapshot};

/// One account with its rights, or the public.
pub struct Viewer {
    pub(crate) app: App,
    pub(crate) session: Arc<Session>,
    base: String,
}

/// One page of a search.
#[derive(Debug)]
pub struct JobPage {
    /// How many jobs match.
    pub total: usize,
    /// Running, suspended, pending and held ones by id, and then ended ones, the latest first.
    pub rows: Vec<JobView>,
}

/// What is on the nodes during some time.
#[derive(Debug)]
pub struct Gantt {
    /// The nodes, and the present.
    pub snapshot: Arc<Snapshot>,
    /// Past, then running, then planned.
    pub bars: Vec<Arc<Bar>>,
    /// Set if tasks that ended before this are left out.
    pub complete_since: Option<Timestamp>,
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let visitor = parts.extensions.get::<Visitor>().cloned();
        let Visitor { session, base } = visitor.expect("the guard lets in every request");
        let session = session.map_or_else(|| app.portal.public_view().map(Arc::new), Ok)?;
        Ok(Self { app: app.clone(), session, base })
    }
}

/// Takes the expected variant out of a [`Reply`].
macro_rules! expect_reply {
    ($reply:expr, $variant:pat => $value:expr) => {
        match $reply {
            $variant => Ok($value),
            _ => Err($crate::Problem::other_reply()),
        }
    };
}
pub(crate) use expect_reply;

impl Viewer {
    /// What links start with: `/`, or the path of a browser's session. It ends in a slash.
    pub fn base(&self) -> &str {
        &self.base
    }

    /// The account's name. `None` is the public.
    pub fn user(&self) -> Option<&str> {
        self.session.user()
    }

    /// Whether it is an administrator.
    pub fn is_administrator(&self) -> bool {
        self.session.is_administrator()
    }

    /// Whether it may see what `job` runs and prints.
    pub fn sees_inside(&self, job: &Job) -> bool {
        self.session.controls(job)
    }

    /// Whether it may cancel, hold and release `job`.
    pub fn may_change(&self, job: &Job) -> bool {
        self.sees_inside(job) && self.session.writer().is_ok()
    }

    /// What the cluster is called.
    pub fn site_name(&self) -> String {
        self.app.portal.site_name()
    }

    /// The cluster, a few seconds ago at most.
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>, Problem> {
        Ok(self.app.snapshot().await?)
    }

    /// Searches the jobs.
    pub async fn jobs(&self, search: &Search) -> Result<JobPage, Problem> {
        if search.text.len() > Search::MAX_TEXT_BYTES {
            let cause = format!("a search is at most {} bytes long", Search::MAX_TEXT_BYTES);
            return Err(Problem::bad_request(cause));
        }
        let (total, ids) = self.app.catalogue.current(&self.app.portal).await?.search(search);
        if ids.is_empty() {
            return Ok(JobPage { total, rows: Vec::new() });
        }
        let named = named(ids.iter().map(|&id| id.into()).collect());
        let mut rows = self.list(named, usize::MAX).await?;
        rows.sort_by_cached_key(|row| ids.iter().position(|id| *id == row.job.id));
        Ok(JobPage { total, rows })
    }

    /// The tasks that touch `window`.
    pub async fn gantt(&self, window: Range<Timestamp>) -> Result<Gantt, Problem> {
        let snapshot = self.snapshot().await?;
        let catalogue = self.app.catalogue.as_of(&self.app.portal, snapshot.taken_at).await?;
        let (mut bars, complete_since) = catalogue.past(&window);
        // The snapshot still has the later ones as running.
        bars.retain(|bar| bar.end <= snapshot.now);
        let others = snapshot.running.iter().chain(&snapshot.planned);
        bars.extend(others.filter(|bar| bar.touches(&window)).cloned());
        Ok(Gantt { snapshot, bars, complete_since })
    }

    /// One job or task, without its variables. It never waits for the planner.
    pub async fn job(&self, selector: Selector) -> Result<JobView, Problem> {
        let found = self.list(Query { private: true, ..named(vec![selector]) }, 1).await?.pop();
        let missing = match selector.index {
            Some(_) => Rejection::NoSuchTask { selector },
            None => Rejection::NoSuchJob { id: selector.id },
        };
        found.ok_or_else(|| Refusal::from(missing).into())
    }

    /// What has happened to it, oldest first.
    pub async fn events(&self, selector: Selector) -> Result<Vec<JobEvent>, Problem> {
        expect_reply!(self.ask(Request::Events(selector)).await?, Reply::Events(all) => all)
    }

    /// The first rows of an array. Tasks that wait alike share one.
    pub async fn tasks(&self, id: JobId, most: usize) -> Result<Vec<JobView>, Problem> {
        let query = Query { arrays: ArrayRows::Grouped, ..named(vec![id.into()]) };
        self.list(query, most).await
    }

    /// The end of its output, 256 KiB at most.
    pub async fn log_tail(
        &self,
        selector: Selector,
        stream: Stream,
        bytes: u32,
    ) -> Result<LogTail, Problem> {
        let reply = self.ask(Request::ReadLogTail { selector, stream, bytes }).await?;
        expect_reply!(reply, Reply::LogTail(tail) => tail)
    }

    /// A file that the job's own request names as an output, read as its log is.
    pub async fn job_file(
        &self,
        view: &JobView,
        path: &Path,
        most_bytes: u64,
    ) -> Result<(File, u64), Problem> {
        let (owned, profile) = (path.to_owned(), view.job.profile);
        let open = move || {
            let file = open_plain(&owned, profile)?;
            let length = file.metadata()?.len();
            if length > most_bytes {
                let cause = format!("it is over the limit of {}", Size(most_bytes));
                return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
            }
            Ok((file, length))
        };
        self.session.as_owner_of(&view.job, open).await?.map_err(unreadable(path))
    }

    /// Changes a job or task.
    pub async fn control(&self, selector: Selector, control: Control) -> Result<(), Problem> {
        expect_reply!(self.ask(Request::Control(selector, control)).await?, Reply::Done => ())
    }

    pub(crate) async fn ask(&self, request: Request) -> Result<Reply, Refusal> {
        self.session.connect()?.ask(&request).await
    }

    pub(crate) async fn list(&self, query: Query, most: usize) -> Result<Vec<JobView>, Problem> {
        let (mut exchange, mut rows) = (self.session.connect()?, Vec::new());
        let mut reply = exchange.ask(&Request::List(Box::new(query))).await?;
        while let Reply::Rows(piece) = reply {
            piece.unpack(|row| rows.push(row)).map_err(Problem::internal)?;
            if rows.len() >= most {
                break;
            }
            reply = exchange.next().await?;
        }
        rows.truncate(most);
        Ok(rows)
    }
}

/// These, whether they have ended or not.
pub(crate) fn named(selectors: Vec<Selector>) -> Query {
    Query { selectors, ended_since: Some(Timestamp(0)), ..Query::default() }
}

pub(crate) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Problem {
    move |cause| {
        let status = match cause.kind() {
            io::ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            io::ErrorKind::FileTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::NOT_FOUND,
        };
        Problem::new(status, format_args!("cannot read {}: {cause}", OsText::from(path)))
    }
}
