//! The health check, and the metrics in Prometheus's text format.

use std::fmt::{Display, Write};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use wasq_core::{Holder, NodeState, NodeStatus, Usage};

use crate::{App, Problem, Snapshot, Viewer};

/// An engine that takes longer over a round is stuck, most likely on its disk.
const HEALTH_PATIENCE: Duration = Duration::from_secs(5);

pub async fn health(State(app): State<App>) -> Result<Json<Value>, Problem> {
    let stuck = |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the queue does not answer");
    // However many ask, the engine is asked once a second at most.
    let lately = Instant::now().checked_sub(Duration::from_secs(1)).unwrap_or_else(Instant::now);
    let answered = async { app.catalogue.as_of(&app.portal, lately).await.map(drop) };
    tokio::time::timeout(HEALTH_PATIENCE, answered).await.map_err(stuck)??;
    Ok(Json(json!({ "status": "ok" })))
}

/// With no token and no public view, it gives what the machines have and nothing of what they do.
pub async fn metrics(
    State(app): State<App>,
    viewer: Result<Viewer, Problem>,
) -> Result<impl IntoResponse, Problem> {
    let (snapshot, mut text) = (app.snapshot().await?, Exposition::default());
    machines(&mut text, &snapshot.nodes);
    match viewer {
        Ok(_) => {
            work(&mut text, &snapshot);
            usage(&mut text, &snapshot.usage);
        }
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => {
            text.0.push_str("# The metrics about jobs need a token: wasq web token --read-only\n");
        }
        Err(problem) => return Err(problem),
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0))
}

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// Each sample has a value for each of the `labels`. A name that ends in `_total` is a counter's.
    fn family<'a, const N: usize>(
        &mut self,
        (name, help): (&str, &str),
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([&'a str; N], impl Display)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP wasq_{name} {help}\n# TYPE wasq_{name} {kind}");
        for (values, figure) in samples {
            let pair = |(label, value): (&&str, &str)| {
                let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                format!("{label}=\"{value}\"")
            };
            let pairs = labels.iter().zip(values).map(pair).collect::<Vec<_>>().join(",");
            let pairs = if N == 0 { pairs } else { format!("{{{pairs}}}") };
            let _ = writeln!(self.0, "wasq_{name}{pairs} {figure}");
        }
    }

    fn single(&mut self, name_and_help: (&str, &str), figure: impl Display) {
        self.family(name_and_help, [], [([], figure)]);
    }
}

fn state_of(node: &NodeStatus) -> &'static str {
    match node.state {
        NodeState::Down => "down",
        NodeState::Up if node.drained.is_some() => "drained",
        NodeState::Up => "up",
    }
}

fn machines(text: &mut Exposition, nodes: &[NodeStatus]) {
    let version = [([wasq_protocol::VERSION], 1)];
    text.family(("build_info", "The controller's version."), ["version"], version);
    let mut by_state = |name_and_help, figure: fn(&NodeStatus) -> u64| {
        let sum = |state| nodes.iter().filter(|it| state_of(it) == state).map(figure).sum::<u64>();
        text.family(name_and_help, ["state"], ["up", "drained", "down"].map(|it| ([it], sum(it))));
    };
    by_state(("nodes", "Nodes."), |_| 1);
    by_state(("cores", "Cores, by their node's state."), |node| node.cores.into());
    by_state(("memory_bytes", "Memory, by its node's state."), |node| node.memory_bytes);
}

fn work(text: &mut Exposition, snapshot: &Snapshot) {
    let Snapshot { nodes, queues, .. } = snapshot;
    let cores: u64 = nodes.iter().map(|node| u64::from(node.used_cores)).sum();
    text.single(("used_cores", "Cores that jobs have."), cores);
    let memory: u64 = nodes.iter().map(|node| node.used_memory_bytes).sum();
    text.single(("used_memory_bytes", "Memory that jobs have."), memory);
    let jobs = queues.iter().flat_map(|(queue, counts)| {
        let (waiting, started) =
            ([counts.pending, counts.held], [counts.running, counts.suspended]);
        let states = ["pending", "held", "running", "suspended"].into_iter();
        states.zip([waiting, started].concat()).map(|(state, jobs)| ([queue.as_str(), state], jobs))
    });
    text.family(
        ("jobs", "Jobs that have not ended. An array counts once."),
        ["queue", "state"],
        jobs,
    );
    let cores = queues.iter().map(|(queue, counts)| ([queue.as_str()], counts.cores));
    text.family(("queue_used_cores", "Cores that a queue's jobs have."), ["queue"], cores);
    let (hits, misses) = snapshot.cache();
    text.single(("cache_hits_total", "Tasks that the cache served."), hits);
    text.single(("cache_misses_total", "Tasks that asked the cache, and had to run."), misses);
}

fn usage(text: &mut Exposition, usage: &[Usage]) {
    let mut by_user = |name_and_help, figure: fn(&Usage) -> f64| {
        let users = usage.iter().filter(|usage| usage.holder == Holder::User);
        text.family(name_and_help, ["user"], users.map(|it| ([it.name.as_str()], figure(it))));
    };
    by_user(("user_used_cores", "Cores that a user's jobs have."), |it| it.running_cores.into());
    by_user(("user_ended_tasks_total", "Tasks run to an end."), |it| it.ended_tasks as f64);
    by_user(("user_cpu_seconds_total", "Processor time of ended tasks."), |it| it.cpu_seconds);
    // It can fall a little when the news of an end comes late, so it is no counter.
    by_user(("user_core_seconds", "Cores given times how long, ever."), |it| it.core_seconds);
    by_user(("user_fair_share", "From 1, for no recent use, towards 0."), |it| it.fair_share);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_label() {
        let mut text = Exposition::default();
        text.family(("jobs", "Jobs."), ["user"], [(["a\"} 1\n\\"], 2)]);
        assert_eq!(text.0.lines().last(), Some(r#"wasq_jobs{user="a\"} 1\n\\"} 2"#));
    }
}
