//! The JSON API. `openapi.json` describes it, and a route or field once released stays.

mod files;
mod folders;
mod form;
mod jobs;
mod submit;

use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wasq_core::{Control, JobId, Selector, Timestamp};
use wasq_protocol::json;
use wasq_task::Verdict;

pub use self::files::attachment;
pub use self::folders::{sweep_folders, top_folder};
pub use self::submit::Uploads;
use crate::{App, Bar, BarKind, Problem, Viewer};

const DESCRIPTION: &str = include_str!("../../openapi.json");

pub fn routes() -> Router<App> {
    let control = |control: Control| post(move |viewer, id| jobs::control(viewer, id, control));
    Router::new()
        .route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], DESCRIPTION)))
        .route("/info", get(info))
        .route("/nodes", get(nodes))
        .route("/usage", get(usage))
        .route("/plan", get(plan))
        .route("/jobs", get(jobs::list).post(submit::submit))
        .route("/jobs/{id}", get(jobs::show))
        .route("/jobs/{id}/tasks", get(jobs::tasks))
        .route("/jobs/{id}/events", get(jobs::events))
        .route("/jobs/{id}/log", get(files::log))
        .route("/jobs/{id}/files", get(files::list).delete(files::delete))
        .route("/jobs/{id}/files/{*path}", get(files::download))
        .route("/jobs/{id}/cancel", control(Control::Cancel))
        .route("/jobs/{id}/hold", control(Control::Hold))
        .route("/jobs/{id}/release", control(Control::Release))
}

/// The job or task in a path.
struct Id(Selector);

impl FromRequestParts<App> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Named {
            id: String,
        }
        let path = Path::<Named>::from_request_parts(parts, app).await;
        path.map_err(Problem::bad_request)?.id.parse().map(Self).map_err(Problem::bad_request)
    }
}

/// A query, in which a parameter with no value is as good as absent.
struct Params<T>(T);

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given: Vec<_> =
            pairs.filter(|pair| !matches!(pair.split_once('='), Some((_, "")))).collect();
        let uri: Uri = format!("/?{}", given.join("&")).parse().map_err(Problem::bad_request)?;
        let Query(given) =
            Query::try_from_uri(&uri).map_err(|it| Problem::bad_request(it.body_text()))?;
        Ok(Self(given))
    }
}

async fn info(viewer: Viewer) -> Result<Response, Problem> {
    let snapshot = viewer.snapshot().await?;
    let queue = |(name, jobs): &(String, _)| json!({ "name": name, "default": *name == snapshot.policy.default_queue, "jobs": jobs });
    let info = json!({
        "version": wasq_protocol::VERSION,
        "site": viewer.site_name(),
        "user": viewer.user(),
        "administrator": viewer.is_administrator(),
        "read_only": viewer.session.writer().is_err(),
        "upload_limit_bytes": viewer.app.portal.site().web.upload_limit_bytes,
        "jobs": snapshot.counts,
        "queues": snapshot.queues.iter().map(queue).collect::<Vec<_>>(),
    });
    Ok(Json(info).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Where {
    #[serde(default)]
    r#where: String,
}

async fn nodes(viewer: Viewer, Params(filter): Params<Where>) -> Result<Response, Problem> {
    let snapshot = viewer.snapshot().await?;
    let nodes = snapshot.nodes_where(&filter.r#where)?.into_iter().map(json::Node::new);
    Ok(Json(nodes.collect::<Vec<_>>()).into_response())
}

async fn usage(viewer: Viewer) -> Result<Response, Problem> {
    Ok(Json(&viewer.snapshot().await?.usage).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LookBack {
    /// Seconds.
    past: Option<u64>,
}

async fn plan(
    viewer: Viewer,
    Params(LookBack { past }): Params<LookBack>,
) -> Result<Response, Problem> {
    let since = viewer.snapshot().await?.now - Duration::from_secs(past.unwrap_or(0));
    let bars = viewer.gantt(since..Timestamp::NEVER).await?.bars;
    Ok(Json(bars.iter().map(|bar| Placed::new(bar)).collect::<Vec<_>>()).into_response())
}

#[derive(Serialize)]
struct Placed<'a> {
    job: JobId,
    array_index: Option<u32>,
    state: &'static str,
    verdict: Option<Verdict>,
    start: String,
    end: String,
    nodes: Vec<Place<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    name: &'a str,
    cores: u32,
}

impl<'a> Placed<'a> {
    fn new(bar: &'a Bar) -> Self {
        let (state, verdict) = match bar.kind {
            BarKind::Past(verdict) => ("ended", Some(verdict)),
            BarKind::Running => ("running", None),
            BarKind::Planned { reserved: true } => ("reserved", None),
            BarKind::Planned { reserved: false } => ("expected", None),
        };
        let nodes = bar.granted.nodes.iter();
        let nodes = nodes.map(|it| Place { name: &it.node, cores: it.cores.count() }).collect();
        let [start, end] = [bar.start, bar.end].map(|time| json::moment(time).to_string());
        Self { job: bar.job.id, array_index: bar.selector.index, state, verdict, start, end, nodes }
    }
}
