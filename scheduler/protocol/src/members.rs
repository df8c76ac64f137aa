//! What an administrator asks and is told about the machines that may join.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;
use wasq_task::ContentHash;
use wasq_trust::TokenId;

use crate::client::expect_reply;
use crate::{Client, ClientError, Reply, Request};

/// The most nodes that one token admits.
pub const MAX_TOKEN_NODES: u32 = 100_000;
/// The longest that a token lasts.
pub const MAX_TOKEN_LIFE: Duration = Duration::from_secs(366 * 24 * 3600);

/// A request that only an administrator may make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberRequest {
    /// Starts to listen for nodes.
    Listen(SocketAddr),
    /// Answered with [`Reply::Token`].
    Token {
        /// How many nodes it admits.
        nodes: u32,
        /// For how long.
        valid_for: Duration,
        /// Its nodes never run jobs in place, nor pass commands on to the queue.
        keeps_apart: bool,
    },
    /// Ends every token.
    WithdrawTokens,
    /// Answered with [`Reply::Members`].
    List,
    /// Ends the certificates of these nodes.
    Revoke(Vec<String>),
    /// Drops all trace of these nodes, which must not be connected.
    Forget(Vec<String>),
}

/// Why such a request was not served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum MemberRefusal {
    /// A token would be of no use.
    #[error("the controller does not listen for nodes")]
    NotListening,
    /// It listens at one address only.
    #[error("the controller already listens at {0}")]
    AlreadyListening(SocketAddr),
    /// The address cannot be had.
    #[error("cannot listen at {address}: {cause}")]
    CannotListen {
        /// The address.
        address: SocketAddr,
        /// Why not.
        cause: String,
    },
    /// No node has joined under this name.
    #[error("no node called {0} has joined")]
    NoSuchMember(String),
    /// The node's agent is running.
    #[error("node {0} is connected")]
    Connected(String),
}

/// A node that has joined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberView {
    /// Its name.
    pub name: String,
    /// The hash of its certificate.
    pub certificate: ContentHash,
    /// The token that admitted it.
    pub token: TokenId,
    /// When that was.
    pub joined_at: Timestamp,
    /// Its certificate is ended.
    pub revoked: bool,
    /// Where it is connected from.
    pub connected: Option<IpAddr>,
}

/// Who has joined, and who still could.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Members {
    /// In the order of their names.
    pub nodes: Vec<MemberView>,
    /// For each token that is still good, how many more nodes it admits and when it ends.
    pub tokens: Vec<(u32, Timestamp)>,
}

impl Client {
    /// Makes a join token.
    pub fn issue_token(&mut self, nodes: u32, valid_for: Duration) -> Result<String, ClientError> {
        self.issue_token_for(nodes, valid_for, false)
    }

    /// The same, for nodes that are kept apart or not.
    pub fn issue_token_for(
        &mut self,
        nodes: u32,
        valid_for: Duration,
        keeps_apart: bool,
    ) -> Result<String, ClientError> {
        let request = Request::Member(MemberRequest::Token { nodes, valid_for, keeps_apart });
        expect_reply!(self.ask(&request)?, Reply::Token(token) => token)
    }

    /// Who has joined, and who still could.
    pub fn members(&mut self) -> Result<Members, ClientError> {
        expect_reply!(self.ask(&Request::Member(MemberRequest::List))?, Reply::Members(all) => all)
    }

    /// Makes one of the requests that give nothing back.
    pub fn change_members(&mut self, request: MemberRequest) -> Result<(), ClientError> {
        expect_reply!(self.ask(&Request::Member(request))?, Reply::Done => ())
    }
}
