//! What clients ask and are told about the dashboard and its tokens.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;

use crate::client::expect_reply;
use crate::{Client, ClientError, Reply, Request};

/// How long a link waits to be opened.
pub const LINK_LIFE: Duration = Duration::from_secs(10 * 60);
/// The most tokens of one account.
pub const MAX_TOKENS: usize = 100;

/// Where the dashboard is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebAddress {
    /// What the controller listens at.
    pub socket: SocketAddr,
    /// What users open, with no slash at its end.
    pub url: String,
}

/// A request that is served only on the controller's own socket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WebRequest {
    /// Starts to serve. For administrators.
    Open(SocketAddr),
    /// Makes a token for the caller's account. Answered with [`Reply::Token`].
    Issue(TokenTerms),
    /// Answered with [`Reply::WebTokens`]: the caller's, or for an administrator everyone's.
    List,
    /// Ends the tokens with these ids, and answers with them. An administrator may name anyone's.
    Revoke(Vec<String>),
    /// The same for all of the caller's.
    RevokeAll,
}

/// How a token is shown to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// In a link that works once, and then becomes a browser's.
    Link,
    /// In a browser's cookie.
    Browser,
    /// In the `Authorization` header.
    Api,
}

impl fmt::Display for TokenKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a new token is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenTerms {
    /// It comes as a link for a browser.
    pub is_link: bool,
    /// What listings call it.
    pub name: Option<String>,
    /// It cannot submit or change anything.
    pub read_only: bool,
    /// How long it lasts.
    pub valid_for: Duration,
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebToken {
    /// What revokes it.
    pub id: String,
    /// How it is shown.
    pub kind: TokenKind,
    /// What its owner calls it.
    pub name: Option<String>,
    /// Whom it stands for.
    pub user: String,
    /// It cannot submit or change anything.
    pub read_only: bool,
    /// When it was made.
    pub issued_at: Timestamp,
    /// When it ends.
    pub expires_at: Timestamp,
}

/// Why such a request was not served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum WebRefusal {
    /// It has not been asked for.
    #[error("the controller does not serve the dashboard")]
    Off,
    /// It is served at one address only.
    #[error("the dashboard is already served at {0}")]
    AlreadyOpen(SocketAddr),
    /// The address cannot be had.
    #[error("cannot serve the dashboard at {address}: {cause}")]
    CannotOpen {
        /// The address.
        address: SocketAddr,
        /// Why not.
        cause: String,
    },
    /// The caller is on a node.
    #[error("tokens are handled only on the controller's machine")]
    NotLocal,
    /// No token that the caller may see has this id.
    #[error("you have no token with the id {0}")]
    NoSuchToken(String),
    /// The account has [`MAX_TOKENS`].
    #[error("the limit of {MAX_TOKENS} tokens for one account is reached")]
    TooManyTokens,
    /// The token was never issued, or has been used up, has ended or was revoked.
    #[error("the token is not valid: it may have expired or been revoked")]
    BadToken,
    /// The request has no token, and needs one.
    #[error("this needs a token")]
    TokenNeeded,
    /// The token is for reading only.
    #[error("this token can only read")]
    ReadOnly,
}

impl Client {
    /// Has the controller serve the dashboard.
    pub fn open_web(&mut self, address: SocketAddr) -> Result<(), ClientError> {
        expect_reply!(self.ask(&Request::Web(WebRequest::Open(address)))?, Reply::Done => ())
    }

    /// Makes a token, or a link that holds one.
    pub fn issue_web_token(&mut self, terms: TokenTerms) -> Result<String, ClientError> {
        let reply = self.ask(&Request::Web(WebRequest::Issue(terms)))?;
        expect_reply!(reply, Reply::Token(token) => token)
    }

    /// Lists or revokes tokens.
    pub fn web_tokens(&mut self, request: WebRequest) -> Result<Vec<WebToken>, ClientError> {
        expect_reply!(self.ask(&Request::Web(request))?, Reply::WebTokens(tokens) => tokens)
    }
}
