//! Why a request failed. The guard turns it into a page or into JSON, as the path calls for.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use wasq_core::Rejection;
use wasq_protocol::Refusal;
use wasq_protocol::web::WebRefusal;

/// A request's failure.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Its HTTP status.
    pub status: StatusCode,
    /// What scripts tell it by.
    pub code: &'static str,
    /// The cause, for people. It is plain text.
    pub message: String,
}

impl Problem {
    /// One with the code that goes with its status.
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED => "unauthorized",
            StatusCode::FORBIDDEN => "forbidden",
            StatusCode::NOT_FOUND => "not_found",
            StatusCode::METHOD_NOT_ALLOWED => "method_not_allowed",
            StatusCode::REQUEST_TIMEOUT => "timeout",
            StatusCode::CONFLICT => "conflict",
            StatusCode::PAYLOAD_TOO_LARGE => "too_large",
            StatusCode::UNPROCESSABLE_ENTITY => "rejected",
            StatusCode::TOO_MANY_REQUESTS => "too_many_requests",
            StatusCode::SERVICE_UNAVAILABLE => "unavailable",
            _ if status.is_server_error() => "internal",
            _ => "bad_request",
        };
        Self { status, code, message: message.to_string() }
    }

    /// The request is malformed.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// What it names does not exist.
    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// The fault is wasq's.
    pub fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(crate) fn other_reply() -> Self {
        Self::internal("the controller answered another request")
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match &refusal {
            Refusal::Web(WebRefusal::TokenNeeded | WebRefusal::BadToken) => {
                let next =
                    "`wasq web` prints a link for a browser, and `wasq web token` one for the API";
                return Self::new(StatusCode::UNAUTHORIZED, format_args!("{refusal}; {next}"));
            }
            Refusal::Web(_)
            | Refusal::NotOwner { .. }
            | Refusal::NotAdministrator { .. }
            | Refusal::OtherAccount
            | Refusal::Queue(Rejection::ForAdministrators { .. } | Rejection::QueueClosed { .. }) => {
                StatusCode::FORBIDDEN
            }
            Refusal::Queue(Rejection::NoSuchJob { .. } | Rejection::NoSuchTask { .. })
            | Refusal::NoOutput { .. }
            | Refusal::LogUnreadable { .. } => StatusCode::NOT_FOUND,
            Refusal::Queue(
                Rejection::AlreadyEnded { .. }
                | Rejection::AlreadyRunning { .. }
                | Rejection::NotHeld { .. }
                | Rejection::WrongState { .. },
            ) => StatusCode::CONFLICT,
            Refusal::Queue(_) | Refusal::Spec(_) | Refusal::StorageLimit { .. } => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Refusal::ContentTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::TooManyConnections { .. } | Refusal::AnswersUnread { .. } => {
                StatusCode::TOO_MANY_REQUESTS
            }
            Refusal::ShuttingDown => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::DiskFull { .. } => StatusCode::INSUFFICIENT_STORAGE,
            Refusal::Storage { .. } => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, refusal)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}
