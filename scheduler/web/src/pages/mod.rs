//! The dashboard's pages. All are drawn here, as HTML and SVG, and work without the script.
//!
//! Links are relative, because a session lives under a path of its own. No page has an inline
//! script or style, and each bounds what it draws, whatever the size of the cluster.

mod assets;
mod drawing;
mod gantt;
mod job;
mod layout;
mod nodes;
mod paging;
mod parts;
mod queue;
mod timeline;
mod usage;

use axum::Router;
use axum::routing::{get, post};

pub(crate) use self::assets::assets;
pub(crate) use self::layout::problem;
use crate::App;

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/", get(nodes::all))
        .route("/node", get(nodes::one))
        .route("/jobs", get(queue::page))
        .route("/jobs/{id}", get(job::page))
        .route("/jobs/{id}/log", get(job::log))
        .route("/jobs/{id}/trace.json", get(timeline::file))
        .route("/jobs/{id}/{action}", post(job::act))
        .route("/gantt", get(gantt::page))
        .route("/usage", get(usage::page))
}
