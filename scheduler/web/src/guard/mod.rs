//! What every request goes through before it is routed, and every response after.

mod finish;
mod origin;
mod rates;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;
use wasq_controller::Session;
use wasq_protocol::Refusal;
use wasq_protocol::web::{TokenKind, WebRefusal};
use wasq_task::units::{Size, Time};

use self::finish::Finish;
use self::rates::Payer;
pub use self::rates::Rates;
pub use self::sessions::{sign_in, sign_out};
use crate::server::Connection;
use crate::{App, Problem};

/// For every request but a submission.
const MAX_BODY_BYTES: u64 = 16 << 10;
/// From a request's head to its answer's, which includes an upload.
const TIMEOUT: Duration = Duration::from_secs(300);
const SUBMISSION_PATH: &str = "/api/v1/jobs";

/// Who has sent a request.
#[derive(Clone)]
pub struct Visitor {
    /// `None` if it has shown no token.
    pub session: Option<Arc<Session>>,
    /// What its links start with.
    pub base: String,
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn answer(
    app: &App,
    router: &Router,
    connection: &Connection,
    mut request: Request,
) -> Response {
    let key = sessions::take_key(&mut request);
    let mut finish = Finish::of(&request);
    let response = match admit(app, connection, key, &mut request).await {
        Err(refusal) => refusal,
        Ok(visitor) => {
            finish.base.clone_from(&visitor.base);
            request.extensions_mut().insert(visitor);
            tokio::time::timeout(TIMEOUT, router.clone().oneshot(request)).await.map_or_else(
                |_| {
                    let cause = format!("the request took over {}", Time(TIMEOUT));
                    Problem::new(StatusCode::REQUEST_TIMEOUT, cause).into_response()
                },
                IntoResponse::into_response,
            )
        }
    };
    finish.apply(response).await
}

async fn admit(
    app: &App,
    connection: &Connection,
    key: Option<String>,
    request: &mut Request,
) -> Result<Visitor, Response> {
    let (site, headers) = (app.portal.site(), request.headers());
    let refuse = IntoResponse::into_response;
    origin::check_host(headers, &site.web, connection.local, &app.portal).map_err(refuse)?;

    let bearer = text_of(headers, header::AUTHORIZATION).map(bearer_token);
    let key = key.filter(|_| bearer.is_none());
    let shown = match (bearer, &key) {
        (Some(token), _) => Some((token, TokenKind::Api)),
        (None, Some(key)) => Some((sessions::cookie_for(headers, key), TokenKind::Browser)),
        (None, None) => None,
    };
    let session = match shown {
        Some((secret, kind)) => app.portal.sign_in(secret, kind).await.map(Some),
        None => Ok(None),
    };
    let account = session.as_ref().ok().and_then(|session| session.as_ref()?.account());
    // Wrong tokens are charged to the address, so nobody can use up an account's rate.
    let payer = account.map_or(Payer::address(connection.peer), |it| Payer::Account(it.uid));
    if !is_free(request.uri().path()) {
        app.rates.charge(payer, site.web.requests_per_second).map_err(refuse)?;
    }
    let session = session.map_err(|refusal| match refusal {
        Refusal::Web(WebRefusal::BadToken) if key.is_some() && request.method().is_safe() => {
            sessions::to_signed_out(request.uri())
        }
        refusal => refuse(Problem::from(refusal)),
    })?;
    if let Some(account) = account {
        connection.claim(account.uid).map_err(refuse)?;
    }
    if !request.method().is_safe() {
        origin::check_origin(headers, &site.web, key.is_some()).map_err(refuse)?;
    }
    let is_submission = request.uri().path() == SUBMISSION_PATH && !request.method().is_safe();
    if is_submission && account.is_none() {
        return Err(refuse(Refusal::from(WebRefusal::TokenNeeded).into()));
    }
    let most = if is_submission { site.web.upload_limit_bytes } else { MAX_BODY_BYTES };
    limit_body(request, most).map_err(refuse)?;
    Ok(Visitor { session: session.map(Arc::new), base: sessions::base(key.as_deref()) })
}

/// These cost next to nothing, and behind a proxy everyone has the same address.
fn is_free(path: &str) -> bool {
    path.starts_with("/assets/") || path == "/healthz"
}

fn bearer_token(authorization: &str) -> &str {
    let parts = authorization.split_once(' ');
    parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |it| it.1.trim())
}

fn limit_body(request: &mut Request, most: u64) -> Result<(), Problem> {
    if request.body().size_hint().lower() > most {
        return Err(too_large(most));
    }
    DefaultBodyLimit::max(most.try_into().unwrap_or(usize::MAX)).apply(request);
    Ok(())
}

pub fn too_large(most: u64) -> Problem {
    let cause = format!("the request's body is over the limit of {}", Size(most));
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
}
