//! A real controller with 1,000 nodes and 100,000 jobs waiting.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use wasq_core::{JobSpec, Payload};
use wasq_protocol::{Client, Query};
use wasq_task::{Launch, Program};

use crate::bench::{Bench, percentile, timed};
use crate::row::{Row, Target};
use crate::size::scaled;
use crate::workload::{self, CORES_PER_NODE, GIB_PER_NODE, NODES};

/// More than can run at once, or start while this is measured.
const SPARE: u32 = 6000;
const ROUNDS: u64 = 300;

pub fn site() -> String {
    format!(
        "[[nodes]]\nnames = 'n[0001-{NODES}]'\ncores = {CORES_PER_NODE}\nsockets = 2\n\
         memory = '{GIB_PER_NODE}G'\n"
    )
}

pub fn controller(bench: &Bench) -> Result<Vec<Row>> {
    std::fs::write(bench.work().join("large.toml"), site())?;
    bench.run("wasq up --practice large.toml")?;
    let mut client = Client::connect(&bench.home())?;
    let idle = latencies(&mut client)?;
    let waiting = scaled(100_000);
    bench.submit_all(waiting + scaled(SPARE), job)?;

    let listed = bench.run("wasq squeue")?.lines().count();
    ensure!(listed > waiting as usize, "squeue lists only {listed} jobs");
    let [squeue] = bench.seconds(5, ["wasq squeue"])?;
    let crowded = while_planning(bench, || latencies(&mut client))?;
    ensure!(client.info()?.jobs.pending >= waiting.into(), "the queue has drained");

    let (work, allowed) =
        (&format!("`squeue` of {waiting} jobs"), [squeue * 1e3, scaled(1000).into()]);
    let mut rows = vec![Row::new(work, "the allowance", "ms", allowed, Target::AtMost(1.0))];
    for ((request, crowded), idle) in
        ["a submission", "listing one job"].iter().zip(crowded).zip(idle)
    {
        for (percent, statistic) in [(50, "median"), (99, "99th percentile")] {
            let millis = [&crowded, &idle].map(|times| percentile(times.clone(), percent) * 1e3);
            let work = format!("{request} while the planner works, {statistic}");
            rows.push(Row::new(&work, "a short queue", "ms", millis, Target::None));
        }
    }
    Ok(rows)
}

/// The job only holds its cores, for a thousandth of its length, so that several end every second.
pub fn job(number: u64) -> JobSpec {
    let (request, length) = workload::job(number);
    let launch = Launch::new(Program::Binary, "/bin/true", "/");
    JobSpec { request, payload: Payload { pretend: Some(length / 1000), ..Payload::new(launch) } }
}

/// The seconds of each submission, and of each listing of that job.
fn latencies(client: &mut Client) -> Result<[Vec<f64>; 2]> {
    let (mut submissions, mut listings) = (Vec::new(), Vec::new());
    for number in 0..ROUNDS {
        std::thread::sleep(Duration::from_millis(10));
        let (spec, mut query) = (job(number), Query::default());
        submissions.push(timed(|| {
            query.selectors.push(client.submit(&spec, None)?.job.id.into());
            Ok(())
        })?);
        listings.push(timed(|| Ok(client.list(&query)?))?);
    }
    Ok([submissions, listings])
}

/// Keeps asking when new jobs would start, which plans the whole queue each time.
fn while_planning<T>(bench: &Bench, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_done = AtomicBool::new(false);
    let mut client = Client::connect(&bench.home())?;
    std::thread::scope(|scope| {
        let asker = scope.spawn(|| -> Result<()> {
            while !is_done.load(Ordering::Relaxed) {
                client.trial(&job(0))?;
            }
            Ok(())
        });
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        asker.join().expect("it returns its errors").and(result)
    })
}
