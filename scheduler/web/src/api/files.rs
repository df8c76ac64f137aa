//! A job's output and files. They are sent as downloads or plain text, never as a page.

use std::fs;
use std::io;
use std::path::PathBuf;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use wasq_controller::open_plain;
use wasq_core::{JobState, Selector};
use wasq_protocol::{Part, Reply, Request, Stream};
use wasq_task::Profile;

use super::folders::JobFolder;
use super::form::inner_path;
use super::{Id, Params};
use crate::viewer::{expect_reply, unreadable};
use crate::{Problem, Viewer};

/// The most files and folders that a listing looks at.
const MAX_ENTRIES: usize = 10_000;
const PIECE_BYTES: usize = 256 << 10;

type Pieces = mpsc::Sender<io::Result<Bytes>>;

/// A body that `produce` fills as fast as the client reads. If it fails, the body is cut off, so that
/// a part cannot pass for the whole.
fn streamed<F>(produce: impl FnOnce(Pieces) -> F) -> Body
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let (pieces, body) = mpsc::channel(1);
    let producing = produce(pieces.clone());
    tokio::spawn(async move {
        if let Err(error) = producing.await {
            let _ = pieces.send(Err(error)).await;
        }
    });
    Body::from_stream(ReceiverStream::new(body))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogPart {
    #[serde(default)]
    offset: u64,
    #[serde(default)]
    errors: bool,
}

pub async fn log(
    viewer: Viewer,
    Id(selector): Id,
    Params(LogPart { mut offset, errors }): Params<LogPart>,
) -> Result<Response, Problem> {
    let stream = if errors { Stream::Errors } else { Stream::Output };
    let mut piece = log_piece(&viewer, selector, stream, offset).await?;
    let body = streamed(|pieces| async move {
        loop {
            offset += piece.len() as u64;
            if piece.is_empty() || pieces.send(Ok(piece.into())).await.is_err() {
                return Ok(());
            }
            let next = log_piece(&viewer, selector, stream, offset).await;
            piece = next.map_err(|problem| io::Error::other(problem.message))?;
        }
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}

async fn log_piece(
    viewer: &Viewer,
    selector: Selector,
    stream: Stream,
    offset: u64,
) -> Result<Vec<u8>, Problem> {
    let reply = viewer.ask(Request::ReadLog { selector, stream, offset }).await?;
    expect_reply!(reply, Reply::Log(chunk) => chunk.bytes)
}

#[derive(Serialize)]
struct Listing {
    files: Vec<Entry>,
    truncated: bool,
}

#[derive(Serialize)]
struct Entry {
    path: String,
    bytes: u64,
}

pub async fn list(viewer: Viewer, Id(selector): Id) -> Result<Response, Problem> {
    let folder = JobFolder::of(&viewer, &viewer.job(selector).await?).await?;
    let top = folder.path().to_owned();
    let listing = viewer.session.as_itself(move || walk(&top)).await?;
    Ok(Json(listing.map_err(unreadable(folder.path()))?).into_response())
}

/// Links and whatever else is no plain file are left out.
fn walk(top: &std::path::Path) -> io::Result<Listing> {
    let (mut files, mut folders, mut room) = (Vec::new(), vec![PathBuf::new()], MAX_ENTRIES);
    let mut truncated = false;
    'walk: while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(top.join(&folder)) {
            // One that the job has closed, or put too deep, must not hide its other files.
            Err(_) if folder.file_name().is_some() => {
                truncated = true;
                continue;
            }
            entries => entries?,
        };
        for entry in entries {
            if room == 0 {
                truncated = true;
                break 'walk;
            }
            room -= 1;
            let entry = entry?;
            let path = folder.join(entry.file_name());
            // A running job may have removed it since.
            let Ok(found) = entry.metadata() else { continue };
            if found.is_dir() {
                folders.push(path);
            } else if found.is_file() {
                files.push(Entry { path: path.to_string_lossy().into_owned(), bytes: found.len() });
            }
        }
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(Listing { files, truncated })
}

pub async fn download(
    viewer: Viewer,
    Id(selector): Id,
    Path((_, path)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let (view, path) = (viewer.job(selector).await?, inner_path(&path)?);
    let whole = JobFolder::of(&viewer, &view).await?.path().join(&path);
    let open = move || {
        let file = open_plain(&whole, Profile::Strict)?;
        Ok((file.metadata()?.len(), file))
    };
    let (length, file) = viewer.session.as_itself(open).await?.map_err(unreadable(&path))?;
    Ok(attachment(file, length, "attachment".into()))
}

/// The first `length` bytes of `file`, read as fast as the caller takes them.
pub fn attachment(file: std::fs::File, length: u64, disposition: String) -> Response {
    let mut file = tokio::fs::File::from_std(file).take(length);
    let body = streamed(|pieces| async move {
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            if file.read_buf(&mut piece).await? == 0 || pieces.send(Ok(piece.into())).await.is_err()
            {
                return Ok(());
            }
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, disposition),
        (header::CONTENT_LENGTH, length.to_string()),
    ];
    (headers, body).into_response()
}

pub async fn delete(viewer: Viewer, Id(selector): Id) -> Result<StatusCode, Problem> {
    let uid = viewer.session.writer()?.uid;
    let whole = viewer.job(selector).await?;
    let (id, folder) = (whole.job.id, JobFolder::of(&viewer, &whole).await?);
    if ![whole.job.owner.uid, 0].contains(&uid) {
        return Err(Problem::forbidden(format_args!("job {id}'s files are another account's")));
    }
    if whole.part != Part::Whole {
        let cause = format_args!("an array's tasks share one folder; name job {id} to remove it");
        return Err(Problem::bad_request(cause));
    }
    if whole.status.state != JobState::Ended {
        return Err(Problem::new(StatusCode::CONFLICT, format_args!("job {id} has not ended")));
    }
    let removed = viewer.session.blocking(move || folder.remove()).await?;
    removed.map_err(|cause| Problem::internal(format_args!("cannot remove the files: {cause}")))?;
    Ok(StatusCode::NO_CONTENT)
}
