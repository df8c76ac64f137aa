//! C programs under wasq, against the same source built natively.

use anyhow::{Context, Result, ensure};

use crate::bench::{Bench, median};
use crate::row::{Row, Target};

/// By Debian's names for them, which wasq's own `mpicc` and `mpirun` cannot shadow.
pub const MPICC: &str = "mpicc.openmpi";
pub const MPIRUN: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe";
pub const KERNELS: [&str; 5] = ["matmul", "pi", "stencil", "sort", "queens"];

/// Builds `programs/NAME.c` as `NAME.wasm`, and with `compiler` as `NAME`.
pub fn build(bench: &Bench, name: &str, compiler: &str, flags: &str) -> Result<()> {
    bench.add(&format!("programs/{name}.c"))?;
    bench.run(&format!("wasq cc {flags} {name}.c -o {name}.wasm"))?;
    bench.run(&format!("{compiler} {flags} {name}.c -o {name}")).map(drop)
}

/// The median of the figures that `pingpong.c` has printed under `name`.
pub fn figure(printed: &str, name: &str) -> Result<f64> {
    let figures = printed.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let figures = figures.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    (!figures.is_empty()).then(|| median(figures)).with_context(|| format!("no {name}"))
}

pub fn messages(bench: &Bench) -> Result<Vec<Row>> {
    build(bench, "pingpong", MPICC, "-O2")?;
    let lines = ["wasq run -n 2 pingpong.wasm", &format!("{MPIRUN} -n 2 ./pingpong")];
    let mut printed = [String::new(), String::new()];
    for _ in 0..7 {
        for (line, printed) in lines.iter().zip(&mut printed) {
            *printed += &bench.run(line)?;
        }
    }
    let row = |name: &str| {
        let figures = [figure(&printed[0], name)?, figure(&printed[1], name)?];
        Ok(Row::new(&format!("ping-pong, {name}"), "Open MPI", "µs", figures, Target::AtMost(1.0)))
    };
    ["send-8", "send-4096", "send-1048576", "allreduce-8"].into_iter().map(row).collect()
}

pub fn start(bench: &Bench) -> Result<Vec<Row>> {
    build(bench, "hello", MPICC, "-O2")?;
    let times =
        bench.seconds(15, ["wasq run -n 4 hello.wasm", &format!("{MPIRUN} -n 4 ./hello")])?;
    let times = times.map(|seconds| seconds * 1e3);
    Ok(vec![Row::new("4-rank hello, start to exit", "Open MPI", "ms", times, Target::AtMost(0.1))])
}

pub fn kernels(bench: &Bench) -> Result<Vec<Row>> {
    build(bench, "kernels", "clang", "-O2")?;
    let (mut rows, mut products) = (Vec::new(), [1.0; 3]);
    for kernel in KERNELS {
        let wasm = |limits| format!("wasq run {limits} kernels.wasm {kernel}");
        let lines = [&wasm("--time 1h"), &wasm("--fuel 1e15"), &format!("./kernels {kernel}")];
        ensure!(bench.run(lines[0])? == bench.run(lines[2])?, "{kernel} gives another result");
        let times = bench.seconds(5, lines.map(String::as_str))?.map(|seconds| seconds * 1e3);
        products.iter_mut().zip(times).for_each(|(product, time)| *product *= time);
        rows.push(Row::new(
            &format!("kernel {kernel}"),
            "clang -O2",
            "ms",
            [times[0], times[2]],
            Target::None,
        ));
    }
    let [plain, fuel, native] = products.map(|product| product.powf(1.0 / KERNELS.len() as f64));
    let mean =
        |work, ours, most| Row::new(work, "clang -O2", "ms", [ours, native], Target::AtMost(most));
    rows.push(mean("kernels, geometric mean", plain, 1.15));
    rows.push(mean("kernels with fuel, geometric mean", fuel, 1.25));
    Ok(rows)
}

pub fn openmp(bench: &Bench) -> Result<Vec<Row>> {
    build(bench, "openmp", "gcc", "-O2 -fopenmp")?;
    let [one, two, native_one, native_two] = bench.seconds(
        7,
        [
            "wasq run -c 1 openmp.wasm",
            "wasq run -c 2 openmp.wasm",
            "env OMP_NUM_THREADS=1 ./openmp",
            "env OMP_NUM_THREADS=2 ./openmp",
        ],
    )?;
    let speed_ups = [one / two, native_one / native_two];
    Ok(vec![Row::new("OpenMP speed-up on 2 threads", "gcc", "x", speed_ups, Target::AtLeast(0.9))])
}
