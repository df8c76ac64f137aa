//! What the cache saves, and what a reproducible run costs.

use anyhow::Result;

use crate::bench::Bench;
use crate::parallel::KERNELS;
use crate::row::{Row, Target};
use crate::size::scaled;

const FUEL: &str = "wasq run --fuel 1e15";
const FRESH: &str = "wasq run --reproducible --no-cache";

fn build(bench: &Bench, source: &str, name: &str) -> Result<()> {
    bench.add(&format!("{source}/{name}.c"))?;
    bench.run(&format!("wasq cc -O2 {name}.c -o {name}.wasm")).map(drop)
}

fn milliseconds<const N: usize>(bench: &Bench, lines: [String; N]) -> Result<[f64; N]> {
    Ok(bench.seconds(3, lines.each_ref().map(String::as_str))?.map(|seconds| seconds * 1e3))
}

pub fn hits(bench: &Bench) -> Result<Vec<Row>> {
    build(bench, "programs", "kernels")?;
    build(bench, "programs", "checksum")?;
    let size = scaled(1024);
    bench.run(&format!("head -c {size}M /dev/urandom | cat > large"))?;
    let large = format!("a hit with {size} MiB of input");
    let cached = |rest| format!("wasq run --reproducible {rest}");
    let short =
        milliseconds(bench, [cached("kernels.wasm sort"), format!("{FRESH} kernels.wasm sort")])?;
    let native = "wasq run --cache --input large cksum large".into();
    let [hit, native, b3sum] =
        milliseconds(bench, [cached("checksum.wasm large"), native, "b3sum large".into()])?;
    Ok(vec![
        Row::new("a hit on the sort kernel", "its run", "ms", short, Target::AtMost(0.02)),
        Row::new(&large, "b3sum", "ms", [hit, b3sum], Target::AtMost(1.5)),
        Row::new("the same, for a native job", "b3sum", "ms", [native, b3sum], Target::AtMost(1.5)),
    ])
}

pub fn exactness(bench: &Bench) -> Result<Vec<Row>> {
    build(bench, "programs", "kernels")?;
    build(bench, "../examples/mpi", "heat")?;
    let mut means = [1.0; 3];
    for kernel in KERNELS {
        let lines = [FRESH, &format!("{FRESH} --portable"), FUEL];
        let times = milliseconds(bench, lines.map(|run| format!("{run} kernels.wasm {kernel}")))?;
        means
            .iter_mut()
            .zip(times)
            .for_each(|(mean, time)| *mean *= time.powf(1.0 / KERNELS.len() as f64));
    }
    let [exact, portable, fuel] = means;
    let ranks = |rest| milliseconds(bench, [FRESH, FUEL].map(|run| format!("{run} -n 2 {rest}")));
    let row =
        |work, figures, target| Row::new(work, "a plain run with fuel", "ms", figures, target);
    Ok(vec![
        row("reproducible kernels, geometric mean", [exact, fuel], Target::AtMost(1.2)),
        row("the same, portable", [portable, fuel], Target::None),
        row(
            "2 reproducible ranks of the stencil kernel",
            ranks("kernels.wasm stencil")?,
            Target::AtMost(1.2),
        ),
        row("2 reproducible ranks of heat.c", ranks("heat.wasm")?, Target::AtMost(1.2)),
    ])
}
