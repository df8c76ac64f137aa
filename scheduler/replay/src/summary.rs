use serde::Serialize;

use crate::Trace;

/// Shorter jobs count as this long in a bounded slowdown.
const SLOWDOWN_BOUND_SECONDS: u64 = 10;

/// How well a replay served its jobs. The fields are the JSON that scripts read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The mean time from submission to start.
    pub mean_wait_seconds: f64,
    /// The time that half of the jobs waited at most.
    pub median_wait_seconds: u64,
    /// The same for 95 in 100.
    pub p95_wait_seconds: u64,
    /// The longest.
    pub max_wait_seconds: u64,
    /// The mean of `max(1, (wait + run) / max(run, 10 s))`.
    pub mean_bounded_slowdown: f64,
    /// From the first submission to the last end.
    pub makespan_seconds: u64,
    /// The share of the processors' time in which they ran jobs, over the makespan.
    pub utilisation: f64,
}

impl Summary {
    /// `starts` has the second at which each of the trace's jobs started.
    pub fn of(trace: &Trace, starts: &[u64]) -> Self {
        let (mut waits, mut slowdown, mut work, mut last_end) = (Vec::new(), 0.0, 0.0, 0);
        for (job, start) in trace.jobs.iter().zip(starts) {
            let wait = start - job.submit;
            waits.push(wait);
            slowdown +=
                ((wait + job.run) as f64 / job.run.max(SLOWDOWN_BOUND_SECONDS) as f64).max(1.0);
            work += job.run as f64 * f64::from(job.processors);
            last_end = last_end.max(start + job.run);
        }
        waits.sort_unstable();
        let percentile = |percent: usize| {
            let rank = (waits.len() * percent).div_ceil(100);
            waits.get(rank.saturating_sub(1)).copied().unwrap_or(0)
        };
        let jobs = waits.len() as f64;
        let makespan_seconds = last_end - trace.jobs.first().map_or(0, |job| job.submit);
        Self {
            mean_wait_seconds: waits.iter().map(|&wait| wait as f64).sum::<f64>() / jobs,
            median_wait_seconds: percentile(50),
            p95_wait_seconds: percentile(95),
            max_wait_seconds: percentile(100),
            mean_bounded_slowdown: slowdown / jobs,
            makespan_seconds,
            utilisation: work / (f64::from(trace.processors) * makespan_seconds as f64),
        }
    }
}
