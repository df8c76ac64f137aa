//! Taking in a job and its program. Whatever a job's records name is on disk before they are.

use std::fmt;

use wasq_content::{ContentStore, Draft};
use wasq_core::{JobId, JobSpec};
use wasq_protocol::{Answer, MAX_CONTENT_BYTES, Refusal, Reply};
use wasq_store::PackedPayload;

use super::requests::Client;
use crate::engine::Command;

/// A program that is arriving in pieces. Dropping it stores nothing.
pub struct Upload {
    draft: Draft,
    bytes: u64,
}

pub async fn submit(client: &Client, spec: JobSpec) -> Result<JobId, Refusal> {
    let (request, payload) = spec.split()?;
    let (owner, root) = (client.caller.account, client.shared.home.content());
    if let Some(hash) = payload.launch.program.content()
        && !ContentStore::new(&root, owner.uid).contains(hash)
    {
        return Err(Refusal::ContentMissing { hash });
    }
    let payload = match PackedPayload::inline(&payload) {
        Some(packed) => packed,
        None => {
            let spill = move || PackedPayload::spill(payload, &root, owner.uid).map_err(storage);
            client.seat.blocking(spill).await?
        }
    };
    let request = Box::new(request);
    client.shared.engine.request(|reply| Command::Submit { owner, request, payload, reply }).await
}

/// Adds a piece to the connection's upload. Any failure abandons the whole of it.
pub async fn upload(
    client: &Client,
    current: &mut Option<Upload>,
    piece: Vec<u8>,
    last: bool,
) -> Answer {
    let content = ContentStore::new(&client.shared.home.content(), client.caller.account.uid);
    let so_far = current.take();
    let add = move || {
        let mut upload = match so_far {
            Some(upload) => upload,
            None => Upload { draft: content.draft().map_err(storage)?, bytes: 0 },
        };
        upload.bytes += piece.len() as u64;
        if upload.bytes > MAX_CONTENT_BYTES {
            return Err(Refusal::ContentTooLarge);
        }
        upload.draft.append(&piece).map_err(storage)?;
        if last {
            return Ok((None, Reply::Stored(upload.draft.keep().map_err(storage)?)));
        }
        Ok((Some(upload), Reply::Done))
    };
    let (unfinished, reply) = client.seat.blocking(add).await?;
    *current = unfinished;
    Ok(reply)
}

fn storage(cause: impl fmt::Display) -> Refusal {
    Refusal::Storage { cause: cause.to_string() }
}
