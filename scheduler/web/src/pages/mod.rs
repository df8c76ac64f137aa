//! The dashboard's pages.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use maud::{DOCTYPE, Markup, html};

use crate::{App, Problem, Viewer};

pub fn routes() -> Router<App> {
    Router::new().route("/", get(nodes))
}

pub fn assets() -> Router<App> {
    Router::new()
}

pub fn problem(problem: &Problem, base: &str) -> Markup {
    html! { (DOCTYPE) base href=(base); title { (problem.status) } p { (problem.message) } }
}

async fn nodes(viewer: Viewer) -> Result<Html<String>, Problem> {
    let snapshot = viewer.snapshot().await?;
    let page = html! {
        (DOCTYPE) base href=(viewer.base()); title { (viewer.site_name()) }
        ul { @for node in &snapshot.nodes { li { (node.name) ": " (node.used_cores) } } }
    };
    Ok(Html(page.into_string()))
}
