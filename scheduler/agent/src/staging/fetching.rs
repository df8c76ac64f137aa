//! Bringing a lease's program and files into the store, each once however many leases want it.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};
use wasq_bundle::{Entry, Kind, Manifest};
use wasq_content::Draft;
use wasq_core::LeaseId;
use wasq_protocol::node::Assignment;
use wasq_protocol::node::shipping::{Failure, Layout, Shipment, Want};
use wasq_task::ContentHash;

use super::carrier::{Trouble, persist};
use super::store::{Claim, Hold, Key, Store};
use super::{Remote, blocking, broken};

/// A lease's files, all in the store.
pub struct Files {
    pub manifest: Manifest,
    pub layout: Layout,
    hold: Hold,
}

pub async fn program(remote: &Remote, assignment: &Assignment) -> Result<Option<Hold>, Failure> {
    let Some(hash) = assignment.payload.launch.program.content() else { return Ok(None) };
    let (key, store) = ((assignment.job.owner.uid, hash), &remote.store);
    let hold = store.hold([key]);
    loop {
        let claim = claim(store, HashMap::from([(key, 0)])).await?;
        if !claim.keys.is_empty() {
            persist(|| fetch_program(remote, assignment.lease.id, key)).await?;
        }
        if store.has(key) {
            return Ok(Some(hold));
        }
        drop(claim);
        store.await_others(&[key]).await;
    }
}

async fn fetch_program(remote: &Remote, lease: LeaseId, key: Key) -> Result<(), Trouble> {
    let (mut client, _turn) = remote.carrier.turn_to_fetch().await;
    let mut inbound = client.fetch(tokio_stream::once(Want::Program(lease))).await?.into_inner();
    match receive_file(&mut inbound, &mut remote.store.hold([]), &remote.store, key.0).await? {
        Some((hash, bytes)) if hash == key.1 => {
            tracing::info!(lease = lease.0, bytes, "fetched a program");
            Ok(())
        }
        _ => Err(Failure::Broken("the controller's copy of its program is damaged".into()).into()),
    }
}

pub async fn files(remote: &Remote, assignment: &Assignment) -> Result<Files, Failure> {
    let (lease, uid) = (assignment.lease.id, assignment.job.owner.uid);
    loop {
        let files = persist(|| fetch_files(remote, lease, uid)).await?;
        let keys = files.manifest.entries.iter().filter_map(|entry| key_of(entry, uid));
        let missing: Vec<_> = keys.filter(|&key| !remote.store.has(key)).collect();
        remote.store.await_others(&missing).await;
        // Another lease may have given up, or found that a file had changed.
        if missing.iter().all(|&key| remote.store.has(key)) {
            return Ok(files);
        }
    }
}

async fn fetch_files(remote: &Remote, lease: LeaseId, uid: u32) -> Result<Files, Trouble> {
    let (mut client, _turn) = remote.carrier.turn_to_fetch().await;
    let (wants, outbound) = mpsc::channel(2);
    // A call that has broken shows on the way in.
    let _ = wants.try_send(Want::Listing(lease));
    let mut inbound = client.fetch(ReceiverStream::new(outbound)).await?.into_inner();
    let mut files = receive_listing(&mut inbound, &remote.store).await?;
    let entries = &mut files.manifest.entries;

    let sizes = entries.iter().filter_map(|entry| entry.kind.file());
    let sizes: HashMap<_, _> = sizes.map(|file| ((uid, file.hash), file.bytes)).collect();
    sizes.keys().for_each(|&key| files.hold.add(key));
    let claim = claim(&remote.store, sizes).await?;
    let mut unasked = claim.keys.clone();
    let is_wanted =
        |(_, entry): &(u32, &Entry)| key_of(entry, uid).is_some_and(|key| unasked.remove(&key));
    let numbers: Vec<u32> =
        (0..).zip(&*entries).filter(is_wanted).map(|(number, _)| number).collect();
    let _ = wants.try_send(Want::Files(numbers.clone()));

    let (mut gone, mut total) = (Vec::new(), 0);
    for &number in &numbers {
        let received = receive_file(&mut inbound, &mut files.hold, &remote.store, uid).await?;
        match (received, &mut entries[number as usize].kind) {
            (Some((hash, bytes)), Kind::File(facts)) => {
                (facts.hash, facts.bytes, total) = (hash, bytes, total + bytes);
            }
            _ => gone.push(number as usize),
        }
    }
    gone.into_iter().rev().for_each(|number| drop(entries.remove(number)));
    // Hanging up first could cut off the request that lets the controller finish.
    let _ = inbound.message().await;
    if !numbers.is_empty() {
        tracing::info!(lease = lease.0, files = numbers.len(), bytes = total, "fetched files");
    }
    Ok(files)
}

fn key_of(entry: &Entry, uid: u32) -> Option<Key> {
    entry.kind.file().map(|file| (uid, file.hash))
}

async fn claim(store: &Arc<Store>, wanted: HashMap<Key, u64>) -> Result<Claim, Failure> {
    let store = store.clone();
    blocking(move || Ok(store.claim(&wanted))).await
}

async fn receive_listing(
    inbound: &mut Streaming<Shipment>,
    store: &Arc<Store>,
) -> Result<Files, Trouble> {
    let mut manifest = Manifest::default();
    loop {
        match receive(inbound).await? {
            Shipment::Entries(more) => manifest.entries.extend(more),
            Shipment::Layout(layout) => {
                return Ok(Files { manifest, layout, hold: store.hold([]) });
            }
            _ => return Err(out_of_turn()),
        }
    }
}

/// Stores the next file and adds it to `hold`. Gives its hash and length, unless it is gone.
async fn receive_file(
    inbound: &mut Streaming<Shipment>,
    hold: &mut Hold,
    store: &Arc<Store>,
    uid: u32,
) -> Result<Option<(ContentHash, u64)>, Trouble> {
    let append = |draft: Option<Draft>, piece: Vec<u8>| {
        let content = store.of(uid);
        move || {
            let mut draft = draft.map_or_else(|| content.draft(), Ok).map_err(broken)?;
            draft.append(&piece).map(|()| draft).map_err(broken)
        }
    };
    // One piece is held back, so that a small file takes a single trip to another thread.
    let (mut draft, mut last, mut bytes) = (None, Vec::new(), 0);
    let hash = loop {
        match receive(inbound).await? {
            Shipment::Bytes(piece) => {
                bytes += piece.len() as u64;
                let earlier = std::mem::replace(&mut last, piece);
                if !earlier.is_empty() {
                    draft = Some(blocking(append(draft, earlier)).await?);
                }
            }
            Shipment::End(Some(hash)) => break hash,
            Shipment::End(None) => return Ok(None),
            _ => return Err(out_of_turn()),
        }
    };
    hold.add((uid, hash));
    let (finish, store) = (append(draft, last), store.clone());
    let keep = move || {
        let draft = Some(finish()?).filter(|draft| draft.hash() == hash);
        let draft = draft.ok_or_else(|| broken("one arrived damaged"))?;
        draft.keep_unsynced().map(|()| store.record((uid, hash), bytes)).map_err(broken)
    };
    blocking(keep).await?;
    Ok(Some((hash, bytes)))
}

async fn receive(inbound: &mut Streaming<Shipment>) -> Result<Shipment, Trouble> {
    match inbound.message().await? {
        Some(Shipment::Failed(failure)) => Err(failure.into()),
        Some(shipment) => Ok(shipment),
        None => Err(Status::aborted("the call was cut short").into()),
    }
}

fn out_of_turn() -> Trouble {
    Failure::Broken("the controller sent a message out of turn".into()).into()
}
