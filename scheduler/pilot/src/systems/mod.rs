//! What each batch system's commands are given, and what their answers mean. No IO.

mod oar;
mod pbs;
mod slurm;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use wasq_protocol::pilot::{BatchSystem, PoolSpec};

use crate::Output;

/// How a job stands at the site.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobState {
    /// It has not started, for this reason if the site gives one.
    Queued(Option<String>),
    /// It has started, and the site is not done with it.
    Running,
    /// It is over, in the site's word if the site still knows it.
    Ended(Option<String>),
}

/// The state of each job that was asked about, by its id.
pub type Listing = BTreeMap<String, JobState>;

/// Reads one of the variables of a running job.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One batch system.
pub trait Batch {
    /// The commands that submit, list and end jobs.
    fn commands(&self) -> [&'static str; 3];

    /// The arguments that ask for one pilot, whose output goes to `log` in the current folder.
    fn request(&self, spec: &PoolSpec, log: &str) -> Vec<String>;

    /// The id in what the submit command printed.
    fn job_id(&self, stdout: &str) -> Option<String>;

    /// The arguments that list these jobs.
    fn question(&self, jobs: &[String]) -> Vec<String>;

    /// The states of all of `jobs`. `None` if the site failed to say, which must not pass for their end.
    fn listing(&self, jobs: &[String], answer: &Output) -> Option<Listing>;

    /// The arguments that end this job.
    fn cancellation(&self, job: &str) -> Vec<String> {
        vec![job.to_owned()]
    }

    /// The most time that the job with these variables has left. `ask` runs the listing command,
    /// which not every node can.
    fn time_left(
        &self,
        variable: Variables<'_>,
        ask: &dyn Fn(&[&str]) -> Option<String>,
        now: SystemTime,
    ) -> Option<Duration>;

    /// The memory that the job with these variables was given on its node, if they say.
    fn memory_bytes(&self, _variable: Variables<'_>, _cores: u32) -> Option<u64> {
        None
    }
}

/// What knows `system`.
pub fn batch(system: BatchSystem) -> &'static dyn Batch {
    match system {
        BatchSystem::Slurm => &slurm::Slurm,
        BatchSystem::Oar => &oar::Oar,
        BatchSystem::Pbs => &pbs::Pbs,
    }
}

fn job_name(spec: &PoolSpec) -> String {
    format!("wasq-{}", spec.name)
}

fn is_number(text: &str) -> bool {
    (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` can be part of an id, which is passed to commands and shown to people.
fn is_host_like(text: &str) -> bool {
    text.len() <= 255 && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

fn mebibytes(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 20)
}

/// As `HH:MM:SS`, rounded up.
fn clock_time(time: Duration) -> String {
    let seconds = time.as_millis().div_ceil(1000);
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Reads `[[[D-]H:]M:]S`.
fn read_clock_time(text: &str) -> Option<Duration> {
    let mut parts = text.trim().rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    let add =
        |sum, (part, unit): (&str, u64)| Some(sum + unit * u64::from(part.parse::<u32>().ok()?));
    parts.try_fold(0, add).map(Duration::from_secs)
}

fn seconds(text: Option<String>) -> Option<Duration> {
    text?.trim().parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()))
}

fn until(seconds_since_1970: Duration, now: SystemTime) -> Duration {
    (SystemTime::UNIX_EPOCH + seconds_since_1970).duration_since(now).unwrap_or_default()
}

fn least<const N: usize>(times: [Option<Duration>; N]) -> Option<Duration> {
    times.into_iter().flatten().min()
}
