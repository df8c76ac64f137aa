//! Times the `wasq` binary beside it against its peers, in one run, and prints a Markdown table.

#![expect(clippy::print_stdout, reason = "the table is this program's product")]

mod across;
mod bench;
mod crowded;
mod dashboard;
mod fleet;
mod grading;
mod history;
mod memory;
mod parallel;
mod peers;
mod planner;
mod queue;
mod repeat;
mod row;
mod shipping;
mod size;
mod workload;

use anyhow::{Context, Result};

use bench::Bench;
use row::Row;

type Benchmark = fn(&Bench) -> Result<Vec<Row>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("arrays", queue::arrays),
    ("latency", queue::latency),
    ("accepting", queue::accepting),
    ("memory", memory::daemons),
    ("slurm", peers::slurm),
    ("oar", peers::oar),
    ("hyperqueue", peers::hyperqueue),
    ("parallel", peers::gnu_parallel),
    ("history", history::million),
    ("trace", planner::trace),
    ("events", planner::events),
    ("crowded", crowded::controller),
    ("dashboard", dashboard::pages),
    ("fleet", fleet::simulated),
    ("agents", fleet::real),
    ("shipping", shipping::large_files),
    ("messages", parallel::messages),
    ("across", across::messages),
    ("start", parallel::start),
    ("kernels", parallel::kernels),
    ("openmp", parallel::openmp),
    ("grading", grading::class),
    ("hits", repeat::hits),
    ("exactness", repeat::exactness),
];

fn main() -> Result<()> {
    let names: Vec<String> = BENCHMARKS.iter().map(|&(name, _)| name.to_owned()).collect();
    let asked: Vec<String> = std::env::args().skip(1).collect();
    println!("| Work | wasq | Peer | Peer's figure | Ratio | Target |\n|---|--:|---|--:|--:|---|");
    for name in if asked.is_empty() { &names[..] } else { &asked } {
        let found = BENCHMARKS.iter().find(|(known, _)| known == name);
        let (_, benchmark) = found.with_context(|| format!("{name} is not one of {names:?}"))?;
        for row in benchmark(&Bench::new()?).with_context(|| format!("in {name}"))? {
            println!("{row}");
        }
    }
    Ok(())
}
