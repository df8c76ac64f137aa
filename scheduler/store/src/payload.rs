//! A job's launch, made small enough for one record.
//!
//! A small one stays in the record, and costs no sync of its own. Of a large one the environment
//! goes to the content store first, because it is what most often repeats from job to job.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasq_content::ContentStore;
use wasq_core::Payload;
use wasq_task::{ContentHash, codec};

use crate::{MAX_VALUE_BYTES, StoreError};

/// Leaves room for the rest of the record.
const MAX_INLINE_BYTES: usize = MAX_VALUE_BYTES - 128;

/// A [`Payload`] in the form that the store keeps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedPayload {
    body: Body,
    /// Where the environment is, if not in the body.
    env: Option<ContentHash>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Body {
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
    Content(ContentHash),
}

impl PackedPayload {
    /// Packs a payload without any IO, if it is small enough.
    pub fn inline(payload: &Payload) -> Option<Self> {
        let bytes = codec::encode(payload);
        (bytes.len() <= MAX_INLINE_BYTES).then_some(Self { body: Body::Inline(bytes), env: None })
    }

    /// Packs a payload through the content store of account `uid`, under `root`.
    pub fn spill(mut payload: Payload, root: &Path, uid: u32) -> Result<Self, StoreError> {
        let content = ContentStore::new(root, uid);
        let env = std::mem::take(&mut payload.launch.env);
        let env = Some(content.put(&codec::encode(&env))?);
        let body = match Self::inline(&payload) {
            Some(small) => small.body,
            None => Body::Content(content.put(&codec::encode(&payload))?),
        };
        Ok(Self { body, env })
    }

    /// The entries of the content store that hold parts of it.
    pub fn content(&self) -> impl Iterator<Item = ContentHash> + use<> {
        let body = if let Body::Content(hash) = self.body { Some(hash) } else { None };
        body.into_iter().chain(self.env)
    }

    /// The payload as it was submitted by account `uid`.
    pub fn unpack(&self, root: &Path, uid: u32) -> Result<Payload, StoreError> {
        let content = ContentStore::new(root, uid);
        let mut payload: Payload = match &self.body {
            Body::Inline(bytes) => decode(bytes)?,
            Body::Content(hash) => decode(&content.read(*hash)?)?,
        };
        if let Some(hash) = self.env {
            payload.launch.env = decode(&content.read(hash)?)?;
        }
        Ok(payload)
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    codec::decode(bytes).map_err(|error| StoreError::Damaged {
        key: "of the job's command".into(),
        problem: format!("holds {error}"),
    })
}
