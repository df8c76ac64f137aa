//! What the store holds, for those who trim it and back it up.

use std::fs::File;
use std::io::BufWriter;

use wasq_core::{Job, JobId, Timestamp};
use wasq_protocol::Refusal;
use wasq_task::{ContentHash, codec};

use super::Views;
use super::payloads::Variables;
use super::views::stored;

const JOBS_AT_ONCE: usize = 64;

pub struct Surveyed {
    pub job: Job,
    /// `None` if it had not ended when the survey began.
    pub ended_at: Option<Timestamp>,
    /// What it needs of its owner's content. That is its program only until it has ended.
    pub content: Vec<ContentHash>,
    /// What its own record and that of its payload take.
    pub record_bytes: u64,
}

impl Views<'_> {
    /// The highest id that a job has.
    pub fn last_id(&self) -> Result<JobId, Refusal> {
        let last = stored(self.store.jobs_before(JobId(u64::MAX), 1))?.pop();
        Ok(last.map_or(JobId(0), |job| job.task_id(job.tasks() - 1)))
    }

    /// Some of the jobs before `later`, the latest first.
    ///
    /// One that has ended since the survey `began` may have left a copy that the survey never sees.
    pub fn survey(&self, later: JobId, began: Timestamp) -> Result<Vec<Surveyed>, Refusal> {
        let survey = |job: Job| {
            let ended_at = match self.scheduler.job(job.id) {
                Some(_) => None,
                None => stored(self.store.progress(job.id))?.last_ended_at(),
            };
            let ended_at = ended_at.filter(|&at| at < began);
            let packed = stored(self.store.payload(job.payload_id()))?;
            let record_bytes = codec::encode(&(&job, &packed)).len() as u64;
            let mut content: Vec<_> = packed.content().collect();
            if ended_at.is_none() {
                let payload = self.payload(&job, 0..0, Variables::Without)?;
                content.extend(payload.launch.program.content());
            }
            Ok(Surveyed { job, ended_at, content, record_bytes })
        };
        stored(self.store.jobs_before(later, JOBS_AT_ONCE))?.into_iter().map(survey).collect()
    }

    /// Writes all records to `file`. Nothing else happens meanwhile.
    pub fn export(&self, file: File) -> Result<(), Refusal> {
        stored(self.store.export(&mut BufWriter::new(file)))
    }
}
