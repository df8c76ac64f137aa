//! The first call on every connection, by which an agent is let in.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::OsText;
use wasq_trust::{Denial, Secret, Token};

use super::Landmarks;
use crate::{PROTOCOL_VERSION, VERSION};

/// The port of an address that names none.
pub const DEFAULT_PORT: u16 = 7600;

/// An agent's request to be let in. Every version must be able to read every other's, so a field
/// keeps its type, and all may be missing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Knock {
    /// The agent's [`PROTOCOL_VERSION`].
    pub protocol: u32,
    /// Its version of wasq.
    pub version: String,
    /// Its token, if its certificate is new.
    pub secret: Option<Secret>,
    /// What a new node wants to be called.
    pub name: String,
    /// If that name is taken, the same with a number after it will do.
    pub takes_like_name: bool,
    /// It wants to find out whether it has the controller's files.
    pub wants_landmarks: bool,
}

impl Knock {
    /// That of this version of wasq.
    pub fn new(name: impl Into<String>, token: Option<&Token>) -> Self {
        Self {
            protocol: PROTOCOL_VERSION,
            version: VERSION.into(),
            secret: token.map(Token::secret),
            name: name.into(),
            ..Self::default()
        }
    }
}

/// Answers a [`Knock`].
pub type JoinAnswer = Result<Admission, Rebuff>;

/// The terms on which an agent is let in, for as long as this connection lasts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Admission {
    /// What its node is called.
    pub name: String,
    /// How often each side gives a sign of life. A Unix socket needs none.
    pub heartbeat: Option<Duration>,
    /// Where it is to listen for other nodes. `None` while the instance is one machine.
    pub peer_host: Option<IpAddr>,
    /// Its token does not let it run jobs in place, whatever files it has.
    pub is_kept_apart: bool,
    /// The controller's state folder and its folder of sockets, which jobs must not see even where
    /// a node does.
    pub controller_folders: [OsText; 2],
    /// Set if they were asked for, and could be found in time.
    pub landmarks: Option<Landmarks>,
}

/// Why an agent is not let in. To ask again would not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Rebuff {
    /// The two would misread each other. This variant is the same in every version.
    #[error(
        "the controller is wasq {version} (protocol {protocol}), \
         and this node is wasq {VERSION} (protocol {PROTOCOL_VERSION})"
    )]
    OtherVersion {
        /// The controller's version of wasq.
        version: String,
        /// Its version of the protocol.
        protocol: u32,
    },
    /// The certificate, the token or the name is no good.
    #[error(transparent)]
    Denied(#[from] Denial),
    /// The site's nodes are virtual.
    #[error("the controller plays a site of virtual nodes, which real ones cannot join")]
    VirtualSite,
}

/// `address` with a port, which is the default one if it names none.
pub fn with_port(address: &str) -> String {
    let bare = address.trim_start_matches('[').trim_end_matches(']');
    match bare.parse::<IpAddr>() {
        Ok(host) => std::net::SocketAddr::new(host, DEFAULT_PORT).to_string(),
        Err(_) if address.contains(':') => address.to_owned(),
        Err(_) => format!("{address}:{DEFAULT_PORT}"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use wasq_task::codec;

    use super::*;

    #[test]
    fn an_address_without_a_port_gets_the_default_one() {
        let given = ["front", "front:1", "10.0.0.1", "::1", "[::1]", "[::1]:1"];
        let whole =
            ["front:7600", "front:1", "10.0.0.1:7600", "[::1]:7600", "[::1]:7600", "[::1]:1"];
        assert_eq!(given.map(with_port), whole);
    }

    #[test]
    fn the_knock_of_a_version_with_other_fields_still_gives_its_protocol() {
        let later = codec::encode(&BTreeMap::from([("protocol", 99), ("colour", 1)]));
        assert_eq!(codec::decode::<Knock>(&later).unwrap().protocol, 99);
    }
}
