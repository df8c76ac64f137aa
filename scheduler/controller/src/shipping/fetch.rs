//! Giving a node the program and the files of its lease.

use std::fs::File;
use std::io::Read;
use std::num::NonZero;
use std::path::PathBuf;

use tokio::sync::mpsc::Sender;
use tonic::Status;
use wasq_bundle::{BundleError, Entry, IGNORE_FILE, Kind, Limits, Manifest, Scanner, Tree};
use wasq_content::ContentStore;
use wasq_core::LeaseId;
use wasq_protocol::Stream;
use wasq_protocol::node::shipping::{Failure, MAX_ENTRIES, PIECE_BYTES, Shipment, Want};

use super::call::{Call, Halt, broken, out_of_turn};
use super::logs::{self, Piece};
use super::scope::Scope;
use super::{Shared, lock, shared_entry};

/// With the longest paths and links, this many still fit a message.
const ENTRIES_PER_MESSAGE: usize = 256;
/// The most threads that hash one file. The controller's machine has other work.
const HASHING_THREADS: usize = 4;

type Outbound = Sender<Result<Shipment, Status>>;

pub fn serve(call: &mut Call<Want>, outbound: &Outbound) -> Result<(), Halt> {
    match call.receive()? {
        Want::Program(lease) => send_program(call, outbound, lease),
        Want::Listing(lease) => {
            let held = call.hold(lease)?;
            let scope = call.scope(held)?;
            call.as_owner(scope.held.job.owner, |call| send_files(call, outbound, &scope))
        }
        Want::Files(_) => Err(out_of_turn()),
    }
}

fn send_program(call: &mut Call<Want>, outbound: &Outbound, lease: LeaseId) -> Result<(), Halt> {
    let held = call.hold(lease)?;
    let hash = held.payload.launch.program.content().ok_or_else(out_of_turn)?;
    let store = ContentStore::new(&call.shared.home.content(), held.job.owner.uid);
    send_file(call, outbound, store.open(hash).map_err(broken)?, &mut { u64::MAX })
}

fn send_files(call: &mut Call<Want>, outbound: &Outbound, scope: &Scope) -> Result<(), Halt> {
    let tree = Tree::host().map_err(broken)?;
    let (roots, layout) = scope.plan(&tree);
    let work_dir = &scope.held.payload.launch.work_dir;
    if !layout.hide_work_dir && work_dir.as_path().try_exists().is_ok_and(|exists| !exists) {
        return Err(files(format!("its working folder {work_dir} is not there any more")));
    }
    let Manifest { entries } = scan(&call.shared, &tree, scope, &roots).map_err(|error| {
        let cause = explain(&error);
        if scope.held.lease.agent == call.agent {
            tell_owner(scope, &cause);
        }
        files(cause)
    })?;
    for part in entries.chunks(ENTRIES_PER_MESSAGE) {
        send(call, outbound, Shipment::Entries(part.to_vec()))?;
    }
    send(call, outbound, Shipment::Layout(layout))?;

    let Want::Files(numbers) = call.receive()? else { return Err(out_of_turn()) };
    if !numbers.is_sorted_by(|earlier, later| earlier < later) {
        return Err(out_of_turn());
    }
    let mut allowance = scope.held.ship_limit_bytes;
    for number in numbers {
        let Some(Entry { path, kind: Kind::File(_) }) = entries.get(number as usize) else {
            return Err(broken("the node asked for a file that its lease does not list"));
        };
        let file = match tree.open_file(path.as_path()) {
            Err(BundleError::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
                None
            }
            other => Some(other.map_err(|error| files(explain(&error)))?),
        };
        send_file(call, outbound, file, &mut allowance)?;
    }
    Ok(())
}

fn scan(
    shared: &Shared,
    tree: &Tree,
    scope: &Scope,
    roots: &[PathBuf],
) -> Result<Manifest, BundleError> {
    let scanner = Scanner {
        limits: Limits { bytes: scope.held.ship_limit_bytes, entries: MAX_ENTRIES },
        honours_ignore_files: true,
        skip: &|path| scope.stays_here(path),
        hashes: &shared.hashes,
        threads: std::thread::available_parallelism().map_or(1, NonZero::get).min(HASHING_THREADS),
    };
    let scan = shared_entry(&shared.scans, scope.held.job.id);
    let _turn = lock(&scan);
    scanner.scan(tree, roots)
}

/// The log is where people look when a job has not run.
fn tell_owner(scope: &Scope, cause: &str) {
    let task = scope.held.lease.tasks.start;
    let path = [Stream::Errors, Stream::Output].into_iter().find_map(|it| scope.log_path(task, it));
    let line = format!("wasq: the job could not be started: {cause}\n");
    let piece = Piece { offset: 0, append: true, bytes: line.as_bytes() };
    // The outcome says the same.
    let _ = path.map(|path| logs::write(scope.log_terms, &path, &piece, &mut None));
}

/// Sends what the file holds now. A log may grow all the time, so its listed hash is not insisted on.
fn send_file(
    call: &mut Call<Want>,
    outbound: &Outbound,
    file: Option<File>,
    allowance: &mut u64,
) -> Result<(), Halt> {
    let Some(file) = file else { return send(call, outbound, Shipment::End(None)) };
    let bytes = file.metadata().map_err(broken)?.len();
    let grown = || files("its files grew past the ship limit while they were being sent".into());
    *allowance = allowance.checked_sub(bytes).ok_or_else(grown)?;
    let (mut rest, mut hasher) = (file.take(bytes), blake3::Hasher::new());
    loop {
        let room = usize::try_from(rest.limit()).unwrap_or(usize::MAX).min(PIECE_BYTES);
        let mut piece = Vec::with_capacity(room);
        if (&mut rest).take(room as u64).read_to_end(&mut piece).map_err(broken)? == 0 {
            return send(call, outbound, Shipment::End(Some(hasher.finalize().into())));
        }
        hasher.update(&piece);
        send(call, outbound, Shipment::Bytes(piece))?;
    }
}

fn send(call: &mut Call<Want>, outbound: &Outbound, shipment: Shipment) -> Result<(), Halt> {
    call.check_lease()?;
    let sent = call.patiently(outbound.send(Ok(shipment)))?;
    sent.map_err(|_| Halt::Cut(Status::cancelled("the node hung up")))
}

fn explain(error: &BundleError) -> String {
    match error {
        // The advice comes first, because a long message is cut.
        BundleError::TooLarge { .. } | BundleError::TooMany { .. } => format!(
            "too much would be shipped to its node; list what it does not need in {IGNORE_FILE}, \
             or name what it does with --input: {error}"
        ),
        _ => format!("cannot ship {error}"),
    }
}

fn files(cause: String) -> Halt {
    Halt::Failed(Failure::Files(cause))
}
