//! Takes in a wasm job with its inputs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Bytes;
use axum::extract::Multipart;
use axum::extract::multipart::MultipartRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasq_content::BLOCK_BYTES;
use wasq_controller::Charge;
use wasq_core::JobSpec;
use wasq_protocol::{Accepted, Refusal, Reply, Request, json};
use wasq_task::ContentHash;
use wasq_task::units::Size;

use super::folders::JobFolder;
use super::form::Form;
use crate::viewer::expect_reply;
use crate::{Problem, Viewer};

/// A submission is held in memory, so only so many are read at once. The others wait.
const AT_ONCE: usize = 16;
const AT_ONCE_EACH: usize = 4;
const PIECE_BYTES: usize = 1 << 20;

pub struct Uploads {
    all: Arc<Semaphore>,
    by_account: Mutex<HashMap<u32, Arc<Semaphore>>>,
}

impl Default for Uploads {
    fn default() -> Self {
        Self { all: Semaphore::new(AT_ONCE).into(), by_account: Mutex::default() }
    }
}

impl Uploads {
    async fn turn(&self, uid: u32) -> [Option<OwnedSemaphorePermit>; 2] {
        let own = (wasq_task::lock(&self.by_account).entry(uid))
            .or_insert_with(|| Semaphore::new(AT_ONCE_EACH).into())
            .clone();
        [own.acquire_owned().await.ok(), self.all.clone().acquire_owned().await.ok()]
    }
}

#[derive(Serialize)]
struct Submitted<'a> {
    #[serde(flatten)]
    job: json::Job<'a>,
    notes: &'a [String],
}

pub async fn submit(
    viewer: Viewer,
    parts: Result<Multipart, MultipartRejection>,
) -> Result<Response, Problem> {
    let parts = parts.map_err(|_| {
        Problem::bad_request(
            "the body must be multipart/form-data, with the wasm in a part `program`",
        )
    })?;
    let turn = viewer.app.uploads.turn(viewer.session.writer()?.uid).await;
    let form = Form::read(parts, viewer.app.portal.site().web.upload_limit_bytes).await?;
    // Once begun it is finished even if the client hangs up, so that no job is without its folder.
    let finished = tokio::spawn(async move {
        let Accepted { job, messages, .. } = take_in(&viewer, form).await?;
        drop(turn);
        let view = viewer.job(job.id.into()).await?;
        let place = [(header::LOCATION, format!("{}api/v1/jobs/{}", viewer.base(), job.id))];
        let body = Json(Submitted { job: json::Job::new(&view), notes: &messages });
        Ok((StatusCode::CREATED, place, body).into_response())
    });
    finished.await.map_err(Problem::internal)?
}

async fn take_in(viewer: &Viewer, form: Form) -> Result<Accepted, Problem> {
    let (program, module_in) = (form.program.clone(), viewer.app.module_in);
    let check = move || module_in(&program).map(|it| (ContentHash::of(it), program.slice_ref(it)));
    let (hash, module) = viewer.session.blocking(check).await?.map_err(|cause| {
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, format_args!("the program: {cause}"))
    })?;
    let charge = charge(viewer, &form)?;
    let folder = JobFolder::make(viewer).await?;
    let queued = async {
        let spec = form.spec(hash, folder.path())?;
        spec.validate().map_err(Refusal::from)?;
        folder.fill(viewer, form.files).await?;
        queue(viewer, spec, module).await
    };
    let accepted = queued.await;
    folder.settle(viewer, accepted.as_ref().ok().map(|accepted| accepted.job.id)).await;
    accepted.inspect(|_| charge.keep())
}

/// Sets room aside for the job's folder and its inputs.
fn charge(viewer: &Viewer, form: &Form) -> Result<Charge, Problem> {
    let (storage, site) = (&viewer.app.storage, viewer.app.portal.site());
    let inputs = form
        .files
        .iter()
        .map(|(path, bytes)| bytes.len() as u64 + path.components().count() as u64 * BLOCK_BYTES);
    let bytes = BLOCK_BYTES + inputs.sum::<u64>();
    storage.charge(viewer.session.writer()?.uid, bytes, &site).map_err(|_| {
        let cause = format!(
            "the files of your jobs would take more than the {} that one account may keep here; \
             delete those of some that have ended",
            Size(storage.limit_bytes(&site))
        );
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, cause)
    })
}

async fn queue(viewer: &Viewer, spec: JobSpec, module: Bytes) -> Result<Accepted, Problem> {
    let (mut exchange, request) = (viewer.session.connect()?, Request::Submit(Box::new(spec)));
    let mut answer = exchange.ask(&request).await;
    if let Err(Refusal::ContentMissing { .. }) = answer {
        let mut pieces = module.chunks(PIECE_BYTES);
        while let Some(piece) = pieces.next() {
            exchange
                .ask(&Request::Upload { bytes: piece.to_vec(), last: pieces.len() == 0 })
                .await?;
        }
        answer = exchange.ask(&request).await;
    }
    expect_reply!(answer?, Reply::Accepted(accepted) => *accepted)
}
