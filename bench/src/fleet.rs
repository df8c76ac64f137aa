//! One controller with many agents on loopback, beside another with few.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use wasq_core::{JobSpec, JournalId, LeaseReport, NodeState, Payload, TaskEnd};
use wasq_protocol::node::{Connection, FromAgent, Hello, Knock, Link, Machine, ToAgent};
use wasq_protocol::{Client, PROTOCOL_VERSION};
use wasq_task::{Launch, Outcome, Program, Topology};
use wasq_trust::{Credentials, Token};

use crate::bench::{Bench, in_turns, median, timed};
use crate::memory::own_megabytes;
use crate::row::{Row, Target};
use crate::size::scaled;

const FEW_SIMULATED: u32 = 20;
const FEW_REAL: u32 = 2;
/// Jobs last so long that either cluster, when full, ends one this often.
const TURNOVER: Duration = Duration::from_millis(1);
/// Timing noise is allowed for.
const ALIKE: Target = Target::AtMost(1.25);

/// A controller with no cores of its own.
pub struct Front {
    pub bench: Bench,
    pub client: Client,
    pub pid: u32,
    address: SocketAddr,
    token: String,
    agents: u32,
}

impl Front {
    fn new(agents: u32) -> Result<Self> {
        Self::with_site(agents, "")
    }

    pub fn with_site(agents: u32, site: &str) -> Result<Self> {
        let (bench, site) = (Bench::new()?, format!("[local_node]\ncores = 0\n{site}"));
        std::fs::write(bench.work().join("site.toml"), site)?;
        bench.run("wasq up --config site.toml --listen 127.0.0.1:0")?;
        let mut client = Client::connect(&bench.home())?;
        let info = client.info()?;
        let (pid, address) = (info.controller_pid, info.listen.context("it does not listen")?);
        let token = client.issue_token(agents, Duration::from_secs(3600))?;
        Ok(Self { bench, client, pid, address, token, agents })
    }

    /// Joins all its agents, simulated. Returns the seconds that each took.
    pub fn simulate_agents(&self, runtime: &Runtime) -> Result<Vec<f64>> {
        let token = self.token.parse()?;
        let join = |number| Ok(runtime.spawn(obey(runtime.block_on(join(self, &token, number))?)));
        (0..self.agents).map(|number| timed(|| join(number))).collect()
    }

    fn nodes_up(&mut self) -> Result<u32> {
        let nodes = self.client.nodes()?;
        Ok(nodes.iter().filter(|node| node.state == NodeState::Up).count().try_into()?)
    }

    /// The processor time of all the controller's threads so far.
    fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid))?;
        let after_name = stat.rsplit(')').next().context("no name")?.split_whitespace();
        let ticks = after_name.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }

    /// The controller's processor time for each job, while more wait than there are nodes.
    fn cost_when_full(&mut self) -> Result<f64> {
        let (before, length) = (self.cpu_seconds()?, TURNOVER * self.agents);
        let jobs = scaled(5000);
        self.bench.submit_all(jobs, |_| job(length))?;
        let last = self.client.submit(&job(length), None)?.job.id;
        self.client.wait(last.into(), |_| {})?;
        Ok((self.cpu_seconds()? - before) / f64::from(jobs))
    }
}

pub fn job(length: Duration) -> JobSpec {
    let spec = JobSpec::new("timer", Launch::new(Program::Binary, "/bin/true", "/"));
    JobSpec { payload: Payload { pretend: Some(length), ..spec.payload }, ..spec }
}

pub fn simulated(_: &Bench) -> Result<Vec<Row>> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let runtime = Runtime::new()?;
    let many = scaled(1000);
    let (mut fronts, mut joins) = ([Front::new(many)?, Front::new(FEW_SIMULATED)?], vec![]);
    for front in &fronts {
        let mut times = front.simulate_agents(&runtime)?;
        joins.push(median(times.split_off(times.len() - FEW_SIMULATED as usize)));
    }
    let idle = in_turns(200, |which| {
        let client = &mut fronts[which].client;
        let id = client.submit(&job(Duration::ZERO), None)?.job.id;
        Ok(client.wait(id.into(), |_| {}).map(drop)?)
    })?;
    let memory = [own_megabytes(fronts[0].pid)?, own_megabytes(fronts[1].pid)?];
    let full = [fronts[0].cost_when_full()?, fronts[1].cost_when_full()?];
    for front in &mut fronts {
        ensure!(front.nodes_up()? == front.agents, "agents were lost");
    }
    let few = format!("{FEW_SIMULATED} agents");
    let row = |work: &str, unit, figures, target| {
        Row::new(&format!("{many} simulated agents: {work}"), &few, unit, figures, target)
    };
    Ok(vec![
        row("a job from submission to result", "ms", idle.map(|time| time * 1e3), ALIKE),
        row("controller time a job, all nodes busy", "µs", full.map(|time| time * 1e6), ALIKE),
        row("one more joins", "ms", [joins[0] * 1e3, joins[1] * 1e3], Target::None),
        row("the controller's memory", "MB", memory, Target::None),
    ])
}

/// Joins as a node of one core, with a certificate and a TLS connection of its own.
async fn join(front: &Front, token: &Token, number: u32) -> Result<Link> {
    let (address, credentials) = (front.address.to_string(), Credentials::generate()?);
    let mut connection = Connection::open(&address, &credentials, token.controller()).await?;
    let admission = connection.knock(Knock::new(format!("sim{number}"), Some(token))).await?;
    let mut link = connection.attach(&admission).await?;
    let (gpu_files, gpu_driver_files, traits, leases) = Default::default();
    let (name, topology, memory_bytes) = (admission.name, Topology::flat(1), 1 << 30);
    let machine = Machine { name, topology, memory_bytes, gpu_files, gpu_driver_files, traits };
    let journal = JournalId(1);
    link.send(FromAgent::Hello(Hello { protocol: PROTOCOL_VERSION, machine, journal, leases }));
    match link.receive().await {
        Some(ToAgent::Welcome) => Ok(link),
        _ => bail!("agent {number} was not welcome: {}", link.why_ended()),
    }
}

/// Reports each job as completed once its time has passed.
async fn obey(mut link: Link) {
    let mut running = JoinSet::new();
    loop {
        tokio::select! {
            message = link.receive() => match message {
                Some(ToAgent::Start(start)) => drop(running.spawn(async move {
                    let started_at = SystemTime::now().into();
                    if let Some(length) = start.payload.pretend.filter(|time| !time.is_zero()) {
                        tokio::time::sleep(length).await;
                    }
                    let (ended_at, outcome) = (SystemTime::now().into(), Outcome::exited(0));
                    let ended = vec![TaskEnd { task: 0, started_at, ended_at, outcome }];
                    LeaseReport { lease: start.lease.id, ended, returned_from: 1 }
                })),
                Some(_) => {}
                None => return,
            },
            Some(Ok(report)) = running.join_next() => link.send(FromAgent::Report(report)),
        }
    }
}

/// A `wasq node join` of one core. It stops when this is dropped.
pub struct RealAgent(Child);

impl RealAgent {
    /// Returns once it has joined, after those with lower numbers. `wrapper` is what runs wasq.
    pub fn start(front: &mut Front, number: u32, wrapper: &[&str]) -> Result<Self> {
        let (name, address) = (format!("pc{number}"), front.address.to_string());
        let mut command = Command::new("env");
        command.args(wrapper).arg(std::env::current_exe()?.with_file_name("wasq"));
        command.args(["node", "join", &address, "--name", &name, "--cores", "1", "--shared-fs"]);
        command.env("WASQ_HOME", front.bench.work().with_file_name(name));
        command.env("WASQ_TOKEN", &front.token).stdin(Stdio::null()).stderr(Stdio::null());
        let agent = Self(command.spawn()?);
        let began = Instant::now();
        while front.nodes_up()? <= number {
            ensure!(began.elapsed().as_secs() < 60, "agent {number} did not join");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(agent)
    }
}

impl Drop for RealAgent {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        let _ = self.0.wait();
    }
}

pub fn real(_: &Bench) -> Result<Vec<Row>> {
    let many = scaled(200);
    let (mut fronts, mut agents) = ([Front::new(many)?, Front::new(FEW_REAL)?], Vec::new());
    for front in &mut fronts {
        for number in 0..front.agents {
            agents.push(RealAgent::start(front, number, &[])?);
        }
        // The first lease of an array has one task, so each node gets one, and compiles the module.
        let all = format!("--array 1-{} --output /dev/null hello.wasm", front.agents);
        front.bench.run(&format!("wasq submit --wait {all}"))?;
    }
    let submit = "wasq submit --wait --output /dev/null hello.wasm";
    let times = in_turns(50, |which| fronts[which].bench.run(submit).map(drop))?;
    ensure!(fronts[0].nodes_up()? == many, "agents were lost");
    let memory = [own_megabytes(fronts[0].pid)?, own_megabytes(fronts[1].pid)?];
    let (many, few) = (format!("{many} real agents"), format!("{FEW_REAL} agents"));
    Ok(vec![
        Row::new(&format!("{many}: `submit --wait`"), &few, "ms", times.map(|t| t * 1e3), ALIKE),
        Row::new(&format!("{many}: the controller's memory"), &few, "MB", memory, Target::None),
    ])
}
