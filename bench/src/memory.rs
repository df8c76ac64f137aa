//! The resident memory of the controller and all that it has started.

use anyhow::{Context, Result, ensure};
use wasq_core::JobSpec;
use wasq_protocol::Client;

use crate::bench::Bench;
use crate::row::{Row, Target};
use crate::size::scaled;

pub fn daemons(bench: &Bench) -> Result<Vec<Row>> {
    let id = bench.run("wasq submit --wait hello.wasm")?.trim().parse()?;
    let mut client = Client::connect(&bench.home())?;
    let info = client.info()?;
    // For the spare supervisor to start.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let idle = megabytes(info.controller_pid, usize::MAX)?;
    let daemons = megabytes(info.controller_pid, 1)?;

    // One job holds every core, so that the rest wait.
    bench.run(&format!("wasq submit -c {} sleep 1h", info.nodes[0].cores))?;
    let payload = client.show(id)?.private.context("the job is ours")?.payload;
    let template = JobSpec::new("waiting", payload.launch.clone());
    let template = JobSpec { payload, ..template };
    let jobs = scaled(100_000);
    bench.submit_all(jobs, |number| {
        let mut spec = template.clone();
        spec.payload.launch.command.push(number.to_string().into());
        spec
    })?;
    ensure!(client.info()?.jobs.pending == jobs.into(), "not every job is waiting");
    let full = megabytes(info.controller_pid, usize::MAX)?;

    let row =
        |work: &str, figures| Row::new(work, "the allowance", "MB", figures, Target::AtMost(1.0));
    Ok(vec![
        row("memory of the controller and the agent when idle", [daemons, 40.0]),
        row("with the spare supervisor", [idle, 40.0]),
        row(&format!("memory with {jobs} jobs waiting"), [full, scaled(300).into()]),
    ])
}

pub fn own_megabytes(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let resident =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(resident.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// With so many generations of its descendants. Pages that they share are counted for each.
fn megabytes(pid: u32, generations: usize) -> Result<f64> {
    let mut total = own_megabytes(pid)?;
    let Some(further) = generations.checked_sub(1) else { return Ok(total) };
    for thread in std::fs::read_dir(format!("/proc/{pid}/task"))? {
        for child in std::fs::read_to_string(thread?.path().join("children"))?.split_whitespace() {
            total += megabytes(child.parse()?, further)?;
        }
    }
    Ok(total)
}
