//! Slurm. A job that `--clusters` sent elsewhere has the id `NUMBER;CLUSTER`.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use wasq_protocol::pilot::PoolSpec;

use super::{Batch, JobState, Listing, Variables};
use crate::Output;
use crate::command::last_words;

const FINAL_STATES: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

pub struct Slurm;

impl Batch for Slurm {
    fn commands(&self) -> [&'static str; 3] {
        ["sbatch", "squeue", "scancel"]
    }

    fn request(&self, spec: &PoolSpec, log: &str) -> Vec<String> {
        let mut arguments = vec![
            "--parsable".into(),
            // Its token would be spent.
            "--no-requeue".into(),
            "--nodes=1".into(),
            "--ntasks=1".into(),
            format!("--cpus-per-task={}", spec.cores),
            format!("--time={}", super::clock_time(spec.walltime)),
            format!("--job-name={}", super::job_name(spec)),
            format!("--output={log}"),
        ];
        arguments.extend(spec.memory_bytes.map(|it| format!("--mem={}M", super::mebibytes(it))));
        arguments
    }

    fn job_id(&self, stdout: &str) -> Option<String> {
        let is_id = |line: &&str| {
            let (number, cluster) = split(line);
            super::is_number(number) && cluster.is_none_or(super::is_host_like)
        };
        stdout.lines().map(str::trim).rfind(is_id).map(str::to_owned)
    }

    fn question(&self, jobs: &[String]) -> Vec<String> {
        let numbers: Vec<_> = jobs.iter().map(|job| split(job).0).collect();
        let clusters: BTreeSet<_> = jobs.iter().filter_map(|job| split(job).1).collect();
        let clusters = Vec::from_iter(clusters).join(",");
        let fixed = ["--noheader", "--all", "--states=all", "--format=%i %T %r"].map(String::from);
        let jobs = format!("--jobs={}", numbers.join(","));
        let clusters = (!clusters.is_empty()).then(|| format!("--clusters={clusters}"));
        fixed.into_iter().chain([jobs]).chain(clusters).collect()
    }

    fn listing(&self, jobs: &[String], answer: &Output) -> Option<Listing> {
        // That is what it says when the only job asked for has been forgotten.
        if !answer.status.success() && !answer.stderr.contains("Invalid job id") {
            return None;
        }
        let state = |job: &str| {
            let mut rows = answer.stdout.lines().filter_map(|line| line.trim().split_once(' '));
            let row = rows.find(|(number, _)| *number == split(job).0);
            match row.map(|(_, rest)| rest.split_once(' ').unwrap_or((rest, "None"))) {
                None => JobState::Ended(None),
                Some(("PENDING", "None")) => JobState::Queued(None),
                Some(("PENDING", reason)) => JobState::Queued(Some(last_words(reason))),
                Some((word, _)) if FINAL_STATES.contains(&word) => {
                    JobState::Ended(Some(word.into()))
                }
                Some(_) => JobState::Running,
            }
        };
        Some(jobs.iter().map(|job| (job.clone(), state(job))).collect())
    }

    fn cancellation(&self, job: &str) -> Vec<String> {
        let (number, cluster) = split(job);
        cluster
            .map(|name| format!("--clusters={name}"))
            .into_iter()
            .chain([number.into()])
            .collect()
    }

    fn time_left(
        &self,
        variable: Variables<'_>,
        ask: &dyn Fn(&[&str]) -> Option<String>,
        now: SystemTime,
    ) -> Option<Duration> {
        // Slurm has set this since 23.02.
        let told = super::seconds(variable("SLURM_JOB_END_TIME")).map(|end| super::until(end, now));
        told.or_else(|| {
            let job = format!("--jobs={}", variable("SLURM_JOB_ID")?);
            super::read_clock_time(&ask(&["--noheader", "--format=%L", &job])?)
        })
    }

    fn memory_bytes(&self, variable: Variables<'_>, cores: u32) -> Option<u64> {
        // Zero stands for all that the node has.
        let mebibytes = |name| variable(name)?.parse::<u64>().ok().filter(|&it| it > 0);
        let for_cores = || mebibytes("SLURM_MEM_PER_CPU")?.checked_mul(cores.into());
        mebibytes("SLURM_MEM_PER_NODE").or_else(for_cores)?.checked_mul(1 << 20)
    }
}

fn split(job: &str) -> (&str, Option<&str>) {
    job.split_once(';').map_or((job, None), |(number, cluster)| (number, Some(cluster)))
}
