//! The compact form in which listings travel.
//!
//! A long queue is mostly jobs that differ only in id, name and time of submission, so a job is sent
//! once as a model and later rows refer to it. Values are MessagePack without field names, which
//! is safe because both ends have the same protocol version.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasq_core::{Job, JobId, Resources, Status, Timestamp};

use crate::{ClientError, JobView, Part, Private};

/// A piece is closed once it is this long. Even with the largest row more, it fits a frame.
const PIECE_BYTES: usize = 256 << 10;

/// Some rows of a listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedRows(#[serde(with = "serde_bytes")] Vec<u8>);

#[derive(Serialize, Deserialize)]
struct Row<'a> {
    /// A model that is new. They are numbered from 0 within the piece.
    new_model: Option<Arc<Job>>,
    model: usize,
    /// Where the row's job differs from the model.
    differences: Option<(JobId, Cow<'a, str>, Timestamp)>,
    part: Cow<'a, Part>,
    status: Cow<'a, Status>,
    private: Option<Cow<'a, Private>>,
}

/// The models of one piece. Each owner's latest for each shape is the one that is tried.
#[derive(Default)]
struct Models {
    count: usize,
    latest: HashMap<(u32, *const Resources), (usize, Arc<Job>)>,
}

impl Models {
    fn row<'a>(&mut self, view: &'a JobView) -> Row<'a> {
        let job = &view.job;
        let key = (job.owner.uid, Arc::as_ptr(&job.resources));
        let differences = (job.id, Cow::from(&job.name), job.submitted_at);
        let (new_model, model, differences) = match self.latest.get(&key) {
            Some((number, model)) if Arc::ptr_eq(model, job) => (None, *number, None),
            Some((number, model)) if varied(model, differences.clone()) == **job => {
                (None, *number, Some(differences))
            }
            _ => {
                self.latest.insert(key, (self.count, job.clone()));
                self.count += 1;
                (Some(job.clone()), self.count - 1, None)
            }
        };
        let (part, status) = (Cow::Borrowed(&view.part), Cow::Borrowed(&view.status));
        let private = view.private.as_deref().map(Cow::Borrowed);
        Row { new_model, model, differences, part, status, private }
    }
}

fn varied(model: &Job, (id, name, submitted_at): (JobId, Cow<'_, str>, Timestamp)) -> Job {
    Job { id, name: name.into_owned(), submitted_at, ..model.clone() }
}

impl PackedRows {
    /// Packs `rows` into pieces that each fit a frame.
    pub fn pack(rows: &[JobView]) -> Vec<Self> {
        let (mut pieces, mut rows) = (Vec::new(), rows.iter().peekable());
        while rows.peek().is_some() {
            let (mut bytes, mut models) = (Vec::new(), Models::default());
            while let Some(view) = rows.next_if(|_| bytes.len() < PIECE_BYTES) {
                rmp_serde::encode::write(&mut bytes, &models.row(view))
                    .expect("plain values always encode into memory");
            }
            pieces.push(Self(bytes));
        }
        pieces
    }

    /// Hands over each row in turn.
    pub fn unpack(&self, mut on_row: impl FnMut(JobView)) -> Result<(), ClientError> {
        let garbled = |cause: String| ClientError::Garbled { cause };
        let mut models: Vec<Arc<Job>> = Vec::new();
        let mut reader = rmp_serde::Deserializer::new(self.0.as_slice());
        while !reader.get_ref().is_empty() {
            let row = Row::deserialize(&mut reader).map_err(|error| garbled(error.to_string()))?;
            models.extend(row.new_model);
            let model = models.get(row.model).ok_or_else(|| garbled("a row has no job".into()))?;
            let job = row.differences.map_or_else(|| model.clone(), |by| varied(model, by).into());
            let private = row.private.map(|private| Box::new(private.into_owned()));
            let (part, status) = (row.part.into_owned(), row.status.into_owned());
            on_row(JobView { job, part, status, private });
        }
        Ok(())
    }
}
