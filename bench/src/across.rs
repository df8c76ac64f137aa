//! MPI between two nodes, against Open MPI over TCP on the same link: this machine's loopback.

use anyhow::Result;

use crate::bench::Bench;
use crate::fleet::{Front, RealAgent};
use crate::parallel::{MPICC, MPIRUN, build, figure};
use crate::row::{Row, Target};

const OVER_TCP: &str = "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo";
/// `pingpong.c` makes this many times fewer rounds. A debug build only shows that this works.
const SHORTER: u32 = if cfg!(debug_assertions) { 500 } else { 10 };

/// A node on each of the first two processors, which is where Open MPI binds its ranks.
fn two_nodes(encrypts: bool) -> Result<(Vec<RealAgent>, Front)> {
    let mut front = Front::with_site(2, &format!("[cluster]\nencrypt_mpi = {encrypts}"))?;
    build(&front.bench, "pingpong", MPICC, "-O2")?;
    let join = |cpu: u32| RealAgent::start(&mut front, cpu, &["taskset", "-c", &cpu.to_string()]);
    Ok(((0..2).map(join).collect::<Result<_>>()?, front))
}

pub fn messages(_: &Bench) -> Result<Vec<Row>> {
    let clusters = [two_nodes(false)?, two_nodes(true)?];
    let benches = clusters.each_ref().map(|(_, front)| &front.bench);
    let mut printed = [const { String::new() }; 3];
    for _ in 0..7 {
        for (bench, printed) in benches.into_iter().zip(&mut printed) {
            bench.run(&format!("wasq submit --wait -N 2 -n 2 -o times pingpong.wasm {SHORTER}"))?;
            *printed += &std::fs::read_to_string(bench.work().join("times"))?;
        }
        printed[2] += &benches[0].run(&format!("{MPIRUN} {OVER_TCP} -n 2 ./pingpong {SHORTER}"))?;
    }
    let mut rows = Vec::new();
    for name in ["send-8", "send-4096", "send-32768", "send-1048576", "allreduce-8"] {
        let [clear, sealed, theirs] = printed.each_ref().map(|printed| figure(printed, name));
        let (work, clear) = (format!("two nodes, {name}"), clear?);
        rows.push(Row::new(&work, "Open MPI, TCP", "µs", [clear, theirs?], Target::AtMost(1.2)));
        let work = format!("{work}, encrypted");
        rows.push(Row::new(&work, "not encrypted", "µs", [sealed?, clear], Target::None));
    }
    Ok(rows)
}
