//! The disk and the start of a controller that has run a million separate jobs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::runtime::Runtime;

use crate::bench::{Bench, median, timed};
use crate::fleet::{self, Front};
use crate::memory::own_megabytes;
use crate::row::{Row, Target};
use crate::size::scaled;

const AGENTS: u32 = 50;
const VARIABLES: &[(&str, &str)] =
    &[("HOME", "/home/student"), ("LANG", "C.UTF-8"), ("PATH", "/usr/local/bin:/usr/bin:/bin")];

pub fn million(_: &Bench) -> Result<Vec<Row>> {
    let (kept, early, all) = (scaled(100_000), scaled(200_000), scaled(1_000_000));
    let mut front = Front::with_site(AGENTS, &format!("[history]\njobs = {kept}\nmin_age = '1s'"))?;
    let runtime = Runtime::new()?;
    front.simulate_agents(&runtime)?;
    run_jobs(&mut front, early, kept)?;

    // The agents' links must stay up, so the start is timed on a copy.
    let before = measure(&front)?;
    run_jobs(&mut front, all - early, kept)?;
    let after = measure(&front)?;

    let peer = format!("after {early}");
    let kinds = [("the database", "MB"), ("a start", "ms"), ("the controller's memory", "MB")];
    let row = |((what, unit), figures): ((&str, _), (f64, f64))| {
        let work = format!("{what} after {all} jobs");
        Row::new(&work, &peer, unit, figures.into(), Target::AtMost(1.5))
    };
    let mut rows: Vec<_> = kinds.into_iter().zip(after.into_iter().zip(before)).map(row).collect();
    let archive = [megabytes(&front.bench, "archive")?, f64::from(1 << 30) / 1e6];
    rows.push(Row::new("their archive", "its limit", "MB", archive, Target::AtMost(1.0)));
    Ok(rows)
}

/// Returns once they have ended, and all but the latest are in the archive.
fn run_jobs(front: &mut Front, count: u32, kept: u32) -> Result<()> {
    let mut spec = fleet::job(Duration::ZERO);
    let variables = VARIABLES.iter().map(|&(name, value)| (name.into(), value.into()));
    spec.payload.launch.env.extend(variables);
    let mut last = 0;
    for done in (0..count).step_by(10_000) {
        front.bench.submit_all((count - done).min(10_000), |_| spec.clone())?;
        let id = front.client.submit(&spec, None)?.job.id;
        front.client.wait(id.into(), |_| {})?;
        last = id.0;
    }
    // A sweep is due whenever the history has grown by a tenth.
    let archived = wasq_core::JobId(last - u64::from(kept + kept / 5));
    for _ in 0..6000 {
        if front.client.show(archived.into()).is_err() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    anyhow::bail!("the history is not trimmed")
}

fn measure(front: &Front) -> Result<[f64; 3]> {
    let (copy, state) = (Bench::new()?, front.bench.home().state);
    // The sweep and the compaction are over once the log is left alone.
    let (log, draft) = (state.join("db/db"), state.join("db/draft"));
    while draft.exists() || log.metadata()?.modified()?.elapsed()?.as_secs() < 15 {
        std::thread::sleep(Duration::from_secs(1));
    }
    let start = || {
        let (from, to) = (state.display(), copy.home().state);
        copy.run(&format!(
            "rm -rf {0} && mkdir -m 700 {0} && cp -a {from}/db {0} && sync | cat",
            to.display()
        ))?;
        let seconds = timed(|| copy.run("wasq up"))?;
        ensure!(copy.run("wasq submit --hold true")?.trim() != "1", "the copy is empty");
        copy.run("wasq down").map(|_| seconds * 1e3)
    };
    let starts = (0..3).map(|_| start()).collect::<Result<_>>()?;
    Ok([megabytes(&front.bench, "db")?, median(starts), own_megabytes(front.pid)?])
}

fn megabytes(bench: &Bench, folder: &str) -> Result<f64> {
    let printed = bench.run(&format!("du -sB1 {}", bench.home().state.join(folder).display()))?;
    Ok(printed.split_whitespace().next().context("du said nothing")?.parse::<f64>()? / 1e6)
}
