//! Taking in a job and its program. Whatever a job's records name is on disk before they are.

use wasq_content::{BLOCK_BYTES, ContentStore, Draft};
use wasq_core::{JobSpec, Payload, Trial};
use wasq_protocol::{Accepted, Answer, MAX_CONTENT_BYTES, Refusal, Reply};
use wasq_store::PackedPayload;
use wasq_task::{OsText, Profile, printable};

use super::requests::Client;
use super::{platform, tightening};
use crate::engine::{Command, require_room};
use crate::error::storage;
use crate::{Charge, mail};

/// A program that is arriving in pieces. Dropping it stores nothing.
pub struct Upload {
    draft: Draft,
    bytes: u64,
    charge: Charge,
}

pub async fn submit(client: &Client, mut spec: JobSpec) -> Result<Accepted, Refusal> {
    check(client, &spec)?;
    platform::fill_in(client, &mut spec).await?;
    let JobSpec { request, payload } = spec;
    let by = client.submitter(payload.launch.profile).await?;
    let (uid, root) = (by.account.uid, client.shared.home.content());
    if let Some(hash) = payload.launch.program.content()
        && !ContentStore::new(&root, uid).renew(hash)
    {
        return Err(Refusal::ContentMissing { hash });
    }
    let attended = payload.conduct.attended;
    let (payload, hidden_if_strict) = match payload.launch.profile {
        Profile::Strict => (pack(client, payload).await?, None),
        Profile::Account => ready_for_strict(client, payload).await?,
    };
    let request = Box::new(request);
    let command = |reply| Command::Submit { by, request, payload, reply };
    let mut accepted = client.shared.engine.request(command).await?;
    if attended {
        client.shared.ties.tie(accepted.job.id, client.connection);
    }
    if let Some(folder) = hidden_if_strict.filter(|_| accepted.job.profile == Profile::Strict) {
        accepted.messages.push(format!(
            "Queue {} runs jobs in the strict sandbox, which keeps {folder} from them, so the job \
             starts in an empty folder. Start it in a folder of its own instead.",
            accepted.job.queue
        ));
    }
    Ok(accepted)
}

pub async fn trial(client: &Client, mut spec: JobSpec) -> Result<Accepted, Refusal> {
    check(client, &spec)?;
    platform::fill_in(client, &mut spec).await?;
    let by = client.submitter(spec.payload.launch.profile).await?;
    let _turn = client.seat.trial().await;
    let trial = client.ask(move |views| views.trial(by, spec.request)).await?;
    let Trial { job, messages, snapshot } = trial;
    let plan = move || Ok(Accepted { estimate: snapshot.plan().estimate(job.id), job, messages });
    client.seat.blocking(plan).await
}

fn check(client: &Client, spec: &JobSpec) -> Result<(), Refusal> {
    spec.validate()?;
    let sends_mail = client.shared.sites.current().site.mail_command.is_some();
    match spec.payload.mail_to.iter().find(|address| sends_mail && !mail::is_address(address)) {
        Some(address) => Err(Refusal::BadMailAddress { address: printable(address) }),
        None => Ok(()),
    }
}

async fn pack(client: &Client, payload: Payload) -> Result<PackedPayload, Refusal> {
    if let Some(packed) = PackedPayload::inline(&payload) {
        return Ok(packed);
    }
    let (root, uid) = (client.shared.home.content(), client.caller.account.uid);
    require_room(&root)?;
    client.seat.blocking(move || PackedPayload::spill(payload, &root, uid).map_err(storage)).await
}

/// Packs the payload of an `account` job, and gives its working folder if `strict` would hide that.
async fn ready_for_strict(
    client: &Client,
    mut payload: Payload,
) -> Result<(PackedPayload, Option<OsText>), Refusal> {
    let (person, instance) = (client.person().await?, client.shared.home.clone());
    let account = client.caller.account;
    let decide = move || {
        let home_folder = person.home_folder.as_deref();
        let hide = tightening::must_hide_work_dir(&payload.launch, account, home_folder, &instance);
        payload.launch.hide_work_dir = hide.map_err(storage)?;
        Ok(payload)
    };
    let payload = client.seat.blocking(decide).await?;
    let hidden = payload.launch.hide_work_dir.then(|| payload.launch.work_dir.clone());
    Ok((pack(client, payload).await?, hidden))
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
    require_room(&client.shared.home.state)?;
    let (shared, uid) = (client.shared.clone(), client.caller.account.uid);
    let add = move || {
        let site = shared.sites.current().site;
        let mut upload = match so_far {
            Some(upload) => upload,
            None => {
                let charge = shared.storage.charge(uid, BLOCK_BYTES, &site)?;
                Upload { draft: content.draft().map_err(storage)?, bytes: 0, charge }
            }
        };
        upload.bytes += piece.len() as u64;
        if upload.bytes > MAX_CONTENT_BYTES {
            return Err(Refusal::ContentTooLarge);
        }
        upload.charge.add(piece.len() as u64, &site)?;
        upload.draft.append(&piece).map_err(storage)?;
        if last {
            let kept = upload.draft.keep();
            upload.charge.keep();
            return Ok((None, Reply::Stored(kept.map_err(storage)?)));
        }
        Ok((Some(upload), Reply::Done))
    };
    let (unfinished, reply) = client.seat.blocking(add).await?;
    *current = unfinished;
    Ok(reply)
}
