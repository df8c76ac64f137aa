//! The dashboard of a controller with 1,000 nodes and 100,000 jobs, and what 50 open ones cost it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wasq_core::JobSpec;
use wasq_protocol::Client;

use crate::bench::{Bench, in_turns, timed};
use crate::crowded;
use crate::row::{Row, Target};
use crate::size::scaled;

/// More than can run at once, or start while this is measured.
const SPARE: u32 = 6000;
/// This takes minutes, so jobs last this many times as long as in the shorter benchmark.
const SLOWER: u32 = 20;
const DASHBOARDS: u32 = 50;
/// How often a page asks for itself again.
const POLL: Duration = Duration::from_secs(2);
const ROUNDS: usize = 7;
/// A node of its own, so that dispatch can be timed while the others are full.
const BESIDE: &str = "[[nodes]]\nnames = 'beside'\ncores = 2\nmemory = '4G'\n\
    [[queues]]\nname = 'default'\nnodes = 'n[0001-1000]'\n\
    [[queues]]\nname = 'beside'\nnodes = 'beside'\n";

struct Browser {
    agent: ureq::Agent,
    url: String,
    authorization: String,
}

impl Browser {
    fn new(url: &str, token: &str) -> Self {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        Self { agent, url: url.into(), authorization: format!("Bearer {}", token.trim()) }
    }

    fn load(&self, path: &str) -> Result<()> {
        let request = self.agent.get(format!("{}{path}", self.url));
        let response = request.header("authorization", &self.authorization).call();
        let mut page = response.with_context(|| path.to_owned())?.into_body().into_reader();
        ensure!(std::io::copy(&mut page, &mut std::io::sink())? > 0, "{path} is empty");
        Ok(())
    }

    /// Over a time in which the snapshot that viewers share must be taken anew.
    fn slowest_millis(&self, path: &str) -> Result<f64> {
        (0..12).try_fold(0.0, |slowest: f64, _| {
            sleep(Duration::from_millis(500));
            Ok(slowest.max(timed(|| self.load(path))? * 1e3))
        })
    }
}

fn stretched(number: u64, times: u32) -> JobSpec {
    let mut spec = crowded::job(number);
    spec.payload.pretend = spec.payload.pretend.map(|length| length * times);
    spec
}

pub fn pages(bench: &Bench) -> Result<Vec<Row>> {
    std::fs::write(bench.work().join("large.toml"), crowded::site() + BESIDE)?;
    bench.run("wasq up --practice large.toml --web 0")?;
    let mut client = Client::connect(&bench.home())?;
    let url = client.info()?.web.context("it serves no dashboard")?.url;
    let token = bench.run("wasq web token")?;
    // The first end at once, and give the chart a past.
    let (ended, waiting) = (scaled(20_000), scaled(100_000));
    bench.submit_all(ended, |number| stretched(number, 0))?;
    while client.info()?.jobs.pending > 0 {
        sleep(Duration::from_millis(100));
    }
    bench.submit_all(waiting + SPARE, |number| stretched(number, SLOWER))?;

    let job = format!("/jobs/{}", ended + waiting);
    let polled = ["/", "/jobs", "/gantt", "/usage", &job];
    let (browser, mut rows) = (Browser::new(&url, &token), Vec::new());
    for path in polled.into_iter().chain(["/jobs?state=all&q=job-999", "/metrics"]) {
        let work = format!("`{path}` with 1,000 nodes and {waiting} jobs, slowest of 12");
        let figures = [browser.slowest_millis(path)?, 200.0];
        rows.push(Row::new(&work, "the allowance", "ms", figures, Target::AtMost(1.0)));
    }

    let tasks = 20_000;
    let options = format!("--queue beside --mem 64M --array 1-{tasks} --output /dev/null");
    let array = format!("wasq submit --wait {options} hello.wasm");
    let mut lone = stretched(0, 0);
    (lone.request.queues, lone.request.resources) = (vec!["beside".into()], Default::default());
    let mut one_by_one = || {
        (0..1000).try_for_each(|_| {
            let id = client.submit(&lone, None)?.job.id;
            Ok(client.wait(id.into(), |_| {}).map(drop)?)
        })
    };
    let open = |work: &mut dyn FnMut() -> Result<()>| watched(&url, &token, &polled, work);
    for (work, seconds) in [
        ("an array of 20,000 wasm tasks", open(&mut || bench.run(&array).map(drop))?),
        ("1,000 jobs one after another", open(&mut one_by_one)?),
    ] {
        let work = format!("{work}, with {DASHBOARDS} dashboards open");
        rows.push(Row::new(&work, "none open", "s", seconds, Target::AtMost(1.1)));
    }
    ensure!(client.info()?.jobs.pending >= waiting.into(), "the queue has drained");
    Ok(rows)
}

/// The seconds of `work` while the dashboards poll, and while they do not.
fn watched(
    url: &str,
    token: &str,
    paths: &[&str],
    work: &mut dyn FnMut() -> Result<()>,
) -> Result<[f64; 2]> {
    let (are_open, is_done) = (&AtomicBool::new(false), &AtomicBool::new(false));
    let poll = |number: u32, path: &str| {
        let browser = Browser::new(url, token);
        sleep(POLL * number / DASHBOARDS);
        while !is_done.load(Ordering::Relaxed) {
            if are_open.load(Ordering::Relaxed) {
                browser.load(path)?;
            }
            sleep(POLL);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let each = (0..DASHBOARDS).zip(paths.iter().cycle());
        let threads: Vec<_> =
            each.map(|(number, path)| scope.spawn(move || poll(number, path))).collect();
        let seconds = in_turns(ROUNDS, |which| {
            are_open.store(which == 0, Ordering::Relaxed);
            work()
        });
        is_done.store(true, Ordering::Relaxed);
        threads
            .into_iter()
            .try_for_each(|it| it.join().expect("it returns its errors"))
            .and(seconds)
    })
}
