//! What is done to every response.

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use serde_json::json;

use crate::{Problem, pages};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'";
const ALWAYS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // A session's key is in the path. With no referrer at all, a form would send no origin either.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];
/// The longest of the framework's own error texts that is passed on.
const MAX_CAUSE_BYTES: usize = 1000;

pub struct Finish {
    pub base: String,
    is_for_scripts: bool,
    known_tag: Option<HeaderValue>,
}

impl Finish {
    pub fn of(request: &Request) -> Self {
        let path = request.uri().path();
        Self {
            base: "/".into(),
            is_for_scripts: path.starts_with("/api/") || ["/metrics", "/healthz"].contains(&path),
            known_tag: request.headers().get(header::IF_NONE_MATCH).cloned(),
        }
    }

    pub async fn apply(self, mut response: Response) -> Response {
        let kind = response.headers().get(header::CONTENT_TYPE);
        let is_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        let status = response.status();
        if is_page && status == StatusCode::OK {
            response = self.tagged(response).await;
        } else if !is_page && (status.is_client_error() || status.is_server_error()) {
            response = self.explained(response).await;
        }
        let headers = response.headers_mut();
        for (name, value) in ALWAYS {
            headers.insert(name, HeaderValue::from_static(value));
        }
        headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        response
    }

    /// A page that polls is not sent what it has already.
    async fn tagged(&self, response: Response) -> Response {
        let (head, body) = response.into_parts();
        let Ok(page) = to_bytes(body, usize::MAX).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        let tag = format!("\"{:.32}\"", blake3::hash(&page).to_hex().as_str());
        match self.known_tag.as_ref().is_some_and(|known| *known == *tag) {
            true => (StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response(),
            false => (head, [(header::ETAG, tag)], Body::from(page)).into_response(),
        }
    }

    /// The router's and the extractors' failures get the same form as ours.
    async fn explained(&self, response: Response) -> Response {
        let (mut head, body) = response.into_parts();
        let problem = match head.extensions.remove::<Problem>() {
            Some(problem) => problem,
            None => match to_bytes(body, MAX_CAUSE_BYTES).await.unwrap_or_default() {
                cause if cause.is_empty() => {
                    Problem::new(head.status, head.status.canonical_reason().unwrap_or_default())
                }
                cause => Problem::new(head.status, String::from_utf8_lossy(&cause)),
            },
        };
        head.headers.remove(header::CONTENT_TYPE);
        head.headers.remove(header::CONTENT_LENGTH);
        let advice = match head.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        head.headers.extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        if self.is_for_scripts {
            let error = json!({ "error": { "code": problem.code, "message": problem.message } });
            (head, Json(error)).into_response()
        } else {
            (head, Html(pages::problem(&problem, &self.base).into_string())).into_response()
        }
    }
}
