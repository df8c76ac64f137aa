//! A large input on its way to a node that does not share the files, and a large output back.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wasq_protocol::Client;

use crate::bench::{Bench, timed};
use crate::row::{Row, Target};
use crate::size::scaled;

/// It stops by itself soon after the last job.
fn join(bench: &Bench, client: &mut Client) -> Result<Child> {
    let address = client.info()?.listen.context("it does not listen")?.to_string();
    let mut command = Command::new(std::env::current_exe()?.with_file_name("wasq"));
    command.args(["node", "join", &address, "--no-shared-fs", "--idle-exit", "5s"]);
    command.env("WASQ_TOKEN", bench.run("wasq node token")?.trim());
    command.env("WASQ_HOME", bench.work().with_file_name("node"));
    let (node, start) =
        (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, Instant::now());
    while client.info()?.nodes.is_empty() {
        ensure!(start.elapsed() < Duration::from_secs(30), "the node has not joined");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(node)
}

/// A figure of a file in `/proc/PID`, times `unit`.
fn figure(pid: u32, file: &str, name: &str, unit: f64) -> Result<f64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value.with_context(|| format!("no {name}"))?.parse::<f64>()? * unit)
}

pub fn large_files(bench: &Bench) -> Result<Vec<Row>> {
    let size = scaled(1024);
    bench.run(&format!("head -c {size}M /dev/urandom | cat > large"))?;
    let copy = timed(|| bench.run("cp --reflink=never large copied"))?;
    std::fs::remove_file(bench.work().join("copied"))?;
    let site = format!("[local_node]\ncores = 0\n[cluster]\nship_limit = '{}M'\n", 2 * size);
    std::fs::write(bench.work().join("site.toml"), site)?;
    bench.run("wasq up --config site.toml --listen 127.0.0.1:0")?;
    let mut client = Client::connect(&bench.home())?;
    let mut node = join(bench, &mut client)?;
    let ends = [client.info()?.controller_pid, node.id()];
    bench.run("wasq submit --wait --input site.toml true")?;

    let memory = |pid, name| figure(pid, "status", name, 1024.0 / 1e6);
    let idle = [memory(ends[0], "VmRSS:")?, memory(ends[1], "VmRSS:")?];
    let job = |command| timed(|| bench.run(&format!("wasq submit --wait --input large {command}")));
    let first = job("test -s large")?;
    // Whatever it hashes or sends, it must read.
    let read = || figure(ends[0], "io", "rchar:", 1e-6);
    let before = read()?;
    let second = job("test -s large")?;
    let read_again = read()? - before;
    let back = job("mv large moved")?;
    ensure!(bench.work().join("moved").exists(), "the output is not back");
    let extra = [memory(ends[0], "VmHWM:")? - idle[0], memory(ends[1], "VmHWM:")? - idle[1]];
    node.wait()?;

    let time = |work: &str, seconds| Row::new(work, "cp", "s", [seconds, copy], Target::None);
    let within =
        |work, figures| Row::new(work, "the allowance", "MB", figures, Target::AtMost(1.0));
    Ok(vec![
        time(&format!("a job that ships an input of {size} MiB"), first),
        time("a second job with that input", second),
        time("a third, which sends as much back", back),
        within("what the controller reads for the second", [read_again, 1.0]),
        within("the controller's extra memory, at its peak", [extra[0], 100.0]),
        within("the agent's extra memory, at its peak", [extra[1], 100.0]),
    ])
}
