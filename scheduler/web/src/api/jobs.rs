//! Listing, following and changing jobs.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::de::IntoDeserializer;
use serde::de::value::Error as ValueError;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wasq_core::{Control, JobState, Selector};
use wasq_protocol::{JobView, Reply, Request, Until, json};

use super::{Id, Params};
use crate::viewer::{expect_reply, named};
use crate::{JobPage, Problem, Search, Viewer};

const DEFAULT_LIMIT: usize = 100;
const LONGEST_WAIT_SECONDS: u64 = 60;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    #[serde(default)]
    search: String,
    user: Option<String>,
    queue: Option<String>,
    state: Option<String>,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    #[serde(default)]
    offset: u32,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Following {
    #[serde(default)]
    wait: u64,
}

fn checked(limit: Option<usize>) -> Result<usize, Problem> {
    let too_many = || Problem::bad_request(format!("`limit` is at most {}", Search::MAX_LIMIT));
    Some(limit.unwrap_or(DEFAULT_LIMIT)).filter(|&it| it <= Search::MAX_LIMIT).ok_or_else(too_many)
}

fn states(list: Option<&str>) -> Result<Vec<JobState>, ValueError> {
    let list = list.map(|it| if it == "all" { "pending,held,running,suspended,ended" } else { it });
    let names = list.into_iter().flat_map(|list| list.split(','));
    names.map(|name| JobState::deserialize(name.into_deserializer())).collect()
}

fn page(JobPage { total, rows }: JobPage) -> Response {
    #[derive(Serialize)]
    struct Page<'a> {
        total: usize,
        jobs: Vec<json::Job<'a>>,
    }
    Json(Page { total, jobs: rows.iter().map(json::Job::new).collect() }).into_response()
}

pub async fn list(viewer: Viewer, Params(listing): Params<Listing>) -> Result<Response, Problem> {
    let Listing { search: text, user, queue, state, offset, limit } = listing;
    let states = states(state.as_deref()).map_err(Problem::bad_request)?;
    let search = Search { text, user, queue, states, offset, limit: checked(limit)? };
    viewer.jobs(&search).await.map(page)
}

pub async fn tasks(
    viewer: Viewer,
    Id(selector): Id,
    Params(paging): Params<Paging>,
) -> Result<Response, Problem> {
    let job = viewer.job(selector).await?.job;
    let tasks = (paging.offset..job.tasks()).take(checked(paging.limit)?);
    let selectors: Vec<_> = tasks.map(|task| job.selector_of(task)).collect();
    let rows = match selectors.is_empty() {
        true => Vec::new(),
        false => viewer.list(named(selectors), usize::MAX).await?,
    };
    Ok(page(JobPage { total: job.tasks() as usize, rows }))
}

pub async fn show(
    viewer: Viewer,
    Id(selector): Id,
    Params(Following { wait }): Params<Following>,
) -> Result<Response, Problem> {
    if wait > LONGEST_WAIT_SECONDS {
        return Err(Problem::bad_request(format!(
            "`wait` is at most {LONGEST_WAIT_SECONDS} seconds"
        )));
    }
    if wait > 0 {
        let ended = tokio::time::timeout(Duration::from_secs(wait), await_end(&viewer, selector));
        ended.await.unwrap_or(Ok(()))?;
    }
    detail(&viewer, selector).await
}

async fn await_end(viewer: &Viewer, selector: Selector) -> Result<(), Problem> {
    let mut exchange = viewer.session.connect()?;
    let mut reply = exchange.ask(&Request::Watch(selector, Until::Ended)).await?;
    while matches!(&reply, Reply::Job(view) if !Until::Ended.is_reached_by(view)) {
        reply = exchange.next().await?;
    }
    Ok(())
}

pub async fn detail(viewer: &Viewer, selector: Selector) -> Result<Response, Problem> {
    // A full `show` has the planner hurry, which is not for strangers to ask.
    let view: JobView = match viewer.user() {
        Some(_) => {
            expect_reply!(viewer.ask(Request::Show(selector)).await?, Reply::Job(it) => *it)?
        }
        None => viewer.job(selector).await?,
    };
    Ok(Json(json::Detail::new(&view)).into_response())
}

pub async fn events(viewer: Viewer, Id(selector): Id) -> Result<Response, Problem> {
    let events = viewer.events(selector).await?.into_iter();
    let events = events.map(|it| json!({ "at": json::moment(it.at).to_string(), "what": it.what }));
    Ok(Json(events.collect::<Vec<_>>()).into_response())
}

pub async fn control(
    viewer: Viewer,
    Id(selector): Id,
    control: Control,
) -> Result<Response, Problem> {
    viewer.control(selector, control).await?;
    Ok(Json(json::Job::new(&viewer.job(selector).await?)).into_response())
}
