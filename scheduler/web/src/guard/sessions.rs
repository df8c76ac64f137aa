//! A browser's session.
//!
//! A browser sends a host's cookies to all its ports, and another account can listen at one. So a
//! session's pages lie under `/s/KEY/`, and its cookie is sent only there. The key is a hash of the
//! cookie: nobody can guess it, and it is of no use alone.

use std::time::SystemTime;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use crate::{App, Problem, Viewer};

const COOKIE: &str = "wasq";
const PREFIX: &str = "/s/";
const KEY_DIGITS: usize = 20;

fn key_of(secret: &str) -> String {
    let hash = blake3::derive_key("wasq web session path 1", secret.as_bytes());
    blake3::Hash::from_bytes(hash).to_hex()[..KEY_DIGITS].to_owned()
}

pub fn base(key: Option<&str>) -> String {
    key.map_or("/".into(), |key| format!("{PREFIX}{key}/"))
}

/// Takes a session's part off the front of the path.
pub fn take_key(request: &mut Request) -> Option<String> {
    let whole = request.uri().path_and_query()?.as_str().strip_prefix(PREFIX)?;
    let (key, rest) = whole.split_at_checked(KEY_DIGITS).filter(|it| it.1.starts_with('/'))?;
    let (key, rest) = (key.to_owned(), rest.parse().ok()?);
    *request.uri_mut() = rest;
    Some(key)
}

/// The secret that goes with `key`, or none. Another port may have set cookies of the same name.
pub fn cookie_for<'a>(headers: &'a HeaderMap, key: &str) -> &'a str {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let pairs = cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='));
    let mut ours = pairs.filter(|(name, _)| *name == COOKIE).map(|(_, secret)| secret);
    ours.find(|secret| key_of(secret) == key).unwrap_or_default()
}

/// Sends a browser whose session has ended to the same page outside it.
pub fn to_signed_out(uri: &Uri) -> Response {
    // With two slashes it would name another host.
    let path = uri.path().trim_start_matches(['/', '\\']);
    Redirect::to(&format!("/{path}?signed-out")).into_response()
}

fn set_cookie(
    app: &App,
    secret: &str,
    base: &str,
    seconds: u64,
) -> [(header::HeaderName, String); 1] {
    let is_secure = app.portal.site().web.url.as_ref().is_some_and(|url| url.starts_with("https:"));
    let secure = if is_secure { "; Secure" } else { "" };
    let rules = format!("Path={base}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    [(header::SET_COOKIE, format!("{COOKIE}={secret}; {rules}"))]
}

#[derive(Deserialize)]
pub struct Link {
    #[serde(default)]
    token: String,
}

pub async fn sign_in(
    State(app): State<App>,
    Query(link): Query<Link>,
) -> Result<Response, Problem> {
    let (secret, token) = app.portal.redeem(link.token).await?;
    let (base, life) =
        (base(Some(&key_of(&secret))), token.expires_at.since(SystemTime::now().into()));
    Ok((set_cookie(&app, &secret, &base, life.as_secs()), Redirect::to(&base)).into_response())
}

pub async fn sign_out(State(app): State<App>, viewer: Viewer) -> Result<Response, Problem> {
    viewer.session.sign_out().await?;
    Ok((set_cookie(&app, "", viewer.base(), 0), to_signed_out(&Uri::default())).into_response())
}
