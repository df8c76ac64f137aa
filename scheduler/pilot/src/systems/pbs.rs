//! Torque and PBS Pro. They differ in how cores are asked for, and in how a job's end shows.

use std::time::{Duration, SystemTime};

use wasq_protocol::pilot::PoolSpec;

use super::{Batch, JobState, Listing, Variables};
use crate::Output;

/// The longest name of a job that every version takes.
const MAX_NAME_BYTES: usize = 15;

pub struct Pbs;

impl Batch for Pbs {
    fn commands(&self) -> [&'static str; 3] {
        ["qsub", "qstat", "qdel"]
    }

    fn request(&self, spec: &PoolSpec, log: &str) -> Vec<String> {
        let usual = format!("nodes=1:ppn={}", spec.cores);
        let mut resources = spec.resources.clone().unwrap_or(usual);
        if let Some(bytes) = spec.memory_bytes.filter(|_| !resources.contains("mem=")) {
            // PBS Pro takes memory only as a part of the chunk.
            let separator = if resources.starts_with("select=") { ':' } else { ',' };
            resources += &format!("{separator}mem={}mb", super::mebibytes(bytes));
        }
        let name = format!("{:.MAX_NAME_BYTES$}", super::job_name(spec));
        let walltime = format!("walltime={}", super::clock_time(spec.walltime));
        let fixed = ["-S", "/bin/sh", "-r", "n", "-m", "n", "-j", "oe"].into_iter();
        let own = ["-N", &name, "-o", log, "-l", &resources, "-l", &walltime];
        fixed.chain(own).map(Into::into).collect()
    }

    fn job_id(&self, stdout: &str) -> Option<String> {
        let is_id = |line: &&str| super::is_number(number(line)) && super::is_host_like(line);
        stdout.lines().map(str::trim).rfind(is_id).map(str::to_owned)
    }

    fn question(&self, jobs: &[String]) -> Vec<String> {
        ["-f".into()].into_iter().chain(jobs.iter().cloned()).collect()
    }

    fn listing(&self, jobs: &[String], answer: &Output) -> Option<Listing> {
        // It fails if it lacks any one job, and still lists the others.
        let is_gone = |job: &str| {
            let says_so =
                |line: &&str| line.contains("Unknown Job") || line.contains("has finished");
            let mut words = answer.stderr.lines().filter(says_so).flat_map(str::split_whitespace);
            words.any(|word| number(word) == number(job))
        };
        let state = |job: &str| {
            let mut records = answer.stdout.split("Job Id:").map(str::trim_start);
            let record = records.find(|record| number(record) == number(job));
            match record.and_then(|record| attribute(record, "job_state")) {
                None => is_gone(job).then_some(JobState::Ended(None)),
                Some("Q" | "W" | "T") => Some(JobState::Queued(None)),
                Some("H") => Some(JobState::Queued(Some("held".into()))),
                Some("C" | "F" | "X") => Some(JobState::Ended(None)),
                Some(_) => Some(JobState::Running),
            }
        };
        jobs.iter().map(|job| Some((job.clone(), state(job)?))).collect()
    }

    fn time_left(
        &self,
        variable: Variables<'_>,
        ask: &dyn Fn(&[&str]) -> Option<String>,
        _now: SystemTime,
    ) -> Option<Duration> {
        let record = variable("PBS_JOBID").and_then(|job| ask(&["-f", &job])).unwrap_or_default();
        let time = |name| attribute(&record, name).and_then(super::read_clock_time);
        let used = time("resources_used.walltime").unwrap_or_default();
        let unused = time("Resource_List.walltime").map(|all| all.saturating_sub(used));
        super::least([super::seconds(variable("PBS_WALLTIME")), time("Walltime.Remaining"), unused])
    }
}

/// The server's name after it is not spelled the same everywhere.
fn number(job: &str) -> &str {
    job.split(['.', '\n', ' ']).next().unwrap_or_default()
}

fn attribute<'a>(record: &'a str, name: &str) -> Option<&'a str> {
    record.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "))
}
