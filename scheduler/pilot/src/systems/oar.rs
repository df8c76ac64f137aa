//! OAR. It reads a script only when the job starts, and does not allot memory.

use std::time::{Duration, SystemTime};

use wasq_protocol::pilot::PoolSpec;

use super::{Batch, JobState, Listing, Variables};
use crate::Output;

pub struct Oar;

impl Batch for Oar {
    fn commands(&self) -> [&'static str; 3] {
        ["oarsub", "oarstat", "oardel"]
    }

    fn request(&self, spec: &PoolSpec, log: &str) -> Vec<String> {
        let usual = format!("/nodes=1/core={}", spec.cores);
        let cores = spec.resources.as_ref().unwrap_or(&usual);
        let resources = format!("{cores},walltime={}", super::clock_time(spec.walltime));
        ["-n", &super::job_name(spec), "-l", &resources, "-O", log, "-E", log]
            .map(Into::into)
            .into()
    }

    fn job_id(&self, stdout: &str) -> Option<String> {
        let mut ids = stdout.lines().filter_map(|line| line.trim().strip_prefix("OAR_JOB_ID="));
        // A refusal gives a negative one.
        ids.next().filter(|id| super::is_number(id)).map(str::to_owned)
    }

    fn question(&self, jobs: &[String]) -> Vec<String> {
        let each = jobs.iter().flat_map(|job| ["-j", job]);
        ["-s"].into_iter().chain(each).map(Into::into).collect()
    }

    fn listing(&self, jobs: &[String], answer: &Output) -> Option<Listing> {
        let state = |job: &str| {
            let mut rows = answer.stdout.lines().filter_map(|line| line.trim().split_once(": "));
            match rows.find(|(id, _)| *id == job).map(|(_, word)| word) {
                None => JobState::Ended(None),
                Some("Waiting" | "toAckReservation") => JobState::Queued(None),
                Some("Hold") => JobState::Queued(Some("held".into())),
                Some(word @ ("Terminated" | "Error")) => JobState::Ended(Some(word.into())),
                Some(_) => JobState::Running,
            }
        };
        answer.status.success().then(|| jobs.iter().map(|job| (job.clone(), state(job))).collect())
    }

    fn time_left(
        &self,
        variable: Variables<'_>,
        ask: &dyn Fn(&[&str]) -> Option<String>,
        now: SystemTime,
    ) -> Option<Duration> {
        let walltime = super::seconds(variable("OAR_JOB_WALLTIME_SECONDS"))?;
        // The clock has been running since before the site's prologue.
        let started = || {
            let job = variable("OAR_JOB_ID")?;
            let all: serde_json::Value = serde_json::from_str(&ask(&["-J", "-j", &job])?).ok()?;
            let start = all[&job].get("startTime").or(all[&job].get("start_time"))?;
            super::seconds(Some(start.to_string().replace('"', ""))).filter(|it| !it.is_zero())
        };
        super::least([Some(walltime), started().map(|start| super::until(start + walltime, now))])
    }
}
