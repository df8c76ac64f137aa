//! The files that are built into the binary.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;

use crate::App;

const STYLE: &str =
    concat!(include_str!("../../assets/page.css"), include_str!("../../assets/charts.css"));
/// The name, type and content of each.
const FILES: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("live.js", "text/javascript; charset=utf-8", include_str!("../../assets/live.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

pub(crate) fn assets() -> Router<App> {
    FILES.into_iter().fold(Router::new(), |router, (name, kind, content)| {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=86400")];
        router.route(&format!("/assets/{name}"), get(async move || (headers, content)))
    })
}

/// It changes with the content, so that a browser keeps no file across an upgrade.
pub(super) fn address(name: &str) -> String {
    static VERSION: LazyLock<blake3::Hash> =
        LazyLock::new(|| blake3::hash(FILES.map(|(.., content)| content).concat().as_bytes()));
    format!("assets/{name}?{:.8}", VERSION.to_hex())
}
