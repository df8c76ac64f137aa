//! The text that lets a machine join.

use std::str::FromStr;
use std::{fmt, io};

use data_encoding::BASE32_DNSSEC as BASE32;
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};
use wasq_task::ContentHash;

const PREFIX: &str = "wasq1-";
const SECRET_BYTES: usize = 20;
/// They tell a slip in copying from a token that is refused.
const CHECK_BYTES: usize = 3;

/// Names a controller, and proves to it that an administrator wants the bearer to join.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    controller: ContentHash,
    secret: Secret,
}

/// The part of a token that is shown to the controller, once that has proved who it is.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret([u8; SECRET_BYTES]);

/// The hash of a token's secret, which is all that the controller keeps of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TokenId(ContentHash);

/// The text is no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    /// It does not start as one.
    #[error("that is not a join token, which starts with {PREFIX}")]
    NotAToken,
    /// It does, and the rest is wrong.
    #[error("the token is cut short or mistyped")]
    Damaged,
}

impl Token {
    pub(crate) fn generate(controller: ContentHash) -> io::Result<Self> {
        let random = ring::rand::generate(&SystemRandom::new());
        let random = random.map_err(|_| io::Error::other("the system gives no random bytes"))?;
        Ok(Self { controller, secret: Secret(random.expose()) })
    }

    /// The hash of the controller's certificate.
    pub fn controller(&self) -> ContentHash {
        self.controller
    }

    /// What the controller is shown.
    pub fn secret(&self) -> Secret {
        self.secret.clone()
    }

    /// What the controller keeps.
    pub fn id(&self) -> TokenId {
        self.secret.id()
    }
}

impl Secret {
    pub(crate) fn id(&self) -> TokenId {
        TokenId(ContentHash::of(&self.0))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = [&self.controller.as_bytes()[..], &self.secret.0].concat();
        bytes.extend(check_of(&bytes));
        write!(f, "{PREFIX}{}", BASE32.encode(&bytes))
    }
}

impl FromStr for Token {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let rest = text.trim().strip_prefix(PREFIX).ok_or(TokenError::NotAToken)?;
        let parse = || {
            let bytes = BASE32.decode(rest.as_bytes()).ok()?;
            let (body, check) = bytes.split_last_chunk::<CHECK_BYTES>()?;
            let (controller, secret) = body.split_first_chunk::<32>()?;
            let controller = blake3::Hash::from_bytes(*controller).into();
            let secret = Secret(secret.try_into().ok()?);
            (check_of(body) == *check).then_some(Self { controller, secret })
        };
        parse().ok_or(TokenError::Damaged)
    }
}

fn check_of(body: &[u8]) -> [u8; CHECK_BYTES] {
    let hash = ContentHash::of(body);
    std::array::from_fn(|place| hash.as_bytes()[place])
}
