//! MPI between two nodes, against Open MPI over TCP on the same link: this machine's loopback.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::parallel::{MPICC, MPIRUN, build, figure};
use crate::row::{Row, Target};

const OVER_TCP: &str = "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo";
/// `pingpong.c` makes this many times fewer rounds.
const SHORTER: u32 = 10;

/// A node of one core. It stops when this is dropped.
struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

/// Starts a controller with no cores, and a node on each of the first two.
fn two_nodes(bench: &Bench, encrypts: bool) -> Result<Vec<Node>> {
    let site = format!("[local_node]\ncores = 0\n[cluster]\nencrypt_mpi = {encrypts}\n");
    std::fs::write(bench.work().join("site.toml"), site)?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    bench.run(&format!("wasq up --listen {address} --config site.toml"))?;
    let token = bench.run("wasq node token --nodes 2")?;
    let wasq = std::env::current_exe()?.with_file_name("wasq");
    let join = |core: u32| {
        let (name, mut command) = (format!("pc{core}"), Command::new("taskset"));
        command
            .args(["-c", &core.to_string()])
            .arg(&wasq)
            .args(["node", "join", &address, "--name", &name]);
        command
            .env("WASQ_TOKEN", token.trim())
            .env("WASQ_HOME", bench.work().with_file_name(&name));
        command.current_dir("/").stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Node).context("taskset")
    };
    let (nodes, start) = ((0..2).map(join).collect::<Result<_>>()?, Instant::now());
    while bench.run("wasq nodes")?.matches("idle").count() < 2 {
        ensure!(start.elapsed() < Duration::from_secs(30), "the nodes have not joined");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(nodes)
}

pub fn messages(plain: &Bench) -> Result<Vec<Row>> {
    let encrypted = &Bench::new()?;
    let mut nodes = Vec::new();
    for (bench, encrypts) in [(plain, false), (encrypted, true)] {
        build(bench, "pingpong", MPICC, "-O2")?;
        nodes.push(two_nodes(bench, encrypts)?);
    }
    let mut printed = [const { String::new() }; 3];
    for _ in 0..7 {
        for (bench, printed) in [plain, encrypted].into_iter().zip(&mut printed) {
            bench.run(&format!("wasq submit --wait -N 2 -n 2 -o times pingpong.wasm {SHORTER}"))?;
            *printed += &std::fs::read_to_string(bench.work().join("times"))?;
        }
        printed[2] += &plain.run(&format!("{MPIRUN} {OVER_TCP} -n 2 ./pingpong {SHORTER}"))?;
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
