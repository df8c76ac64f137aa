//! wasq's `srun` against Slurm's own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::bench::{Bench, in_turns};
use crate::row::{Row, Target};

pub fn srun(bench: &Bench) -> Result<Vec<Row>> {
    let folder = bench.work().join("slurm");
    std::fs::create_dir(&folder)?;
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/slurm.sh"));
    let mut slurm = command.arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut orders = slurm.stdin.take().context("no stdin")?;
    let mut answers = BufReader::new(slurm.stdout.take().context("no stdout")?).lines();
    let mut expect = |word: &str| {
        let answer = answers.next().transpose()?;
        ensure!(answer.as_deref() == Some(word), "Slurm failed; it needs root, and its packages");
        Ok(())
    };
    let times = expect("ready").and_then(|()| {
        in_turns(51, |which| match which {
            0 => bench.run("wasq srun /bin/true").map(drop),
            _ => writeln!(orders).map_err(Into::into).and_then(|()| expect("done")),
        })
    });
    drop(orders);
    slurm.wait()?;
    let millis = times?.map(|seconds| seconds * 1e3);
    Ok(vec![Row::new("`srun /bin/true`", "Slurm", "ms", millis, Target::AtMost(0.33))])
}
