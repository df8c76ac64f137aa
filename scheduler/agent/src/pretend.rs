//! A job that runs nothing and only holds its cores: the background load of a practice site.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;
use wasq_core::LeaseReport;
use wasq_protocol::node::Steering;
use wasq_task::units::Time;
use wasq_task::{Outcome, Verdict};

use crate::journal::{Entry, LeaseFile};
use crate::lease::{Run, Update, at, end_now};
use crate::now;

/// Lets the lease's first task last for `length`, and hands back the others.
pub async fn run(mut run: Run, length: Duration, mut journal: LeaseFile) {
    let lease = &run.assignment.lease;
    let (task, began) = (lease.tasks.start, Instant::now());
    // Without its entries the next agent has the job run again, which harms nothing.
    let _ = journal.add(&Entry::Started { task, at: now() });
    let mut report = LeaseReport { lease: lease.id, ended: Vec::new(), returned_from: task + 1 };
    if lease.tasks.len() > 1 {
        let _ = run.updates.send(Update::Interim(report.clone()));
    }
    let mut outcome = pass_time(task, length, lease.walltime, &mut run.steering).await;
    outcome.cpu_seconds = outcome.wall_seconds * f64::from(lease.cores());
    let end = end_now(task, began, outcome);
    let _ = journal.add(&Entry::Ended(end.clone()));
    report.ended.push(end);
    // The agent listens for as long as any lease runs.
    let _ = run.updates.send(Update::Final(report, None));
}

async fn pass_time(
    task: u32,
    length: Duration,
    mut walltime: Duration,
    steering: &mut UnboundedReceiver<Steering>,
) -> Outcome {
    let (mut elapsed, mut suspended) = (Duration::ZERO, false);
    let outcome = loop {
        let since = Instant::now();
        let end = (!suspended).then(|| since + length.min(walltime).saturating_sub(elapsed));
        let message = tokio::select! {
            message = steering.recv() => message,
            () = at(end) => None,
        };
        if !suspended {
            elapsed += since.elapsed();
        }
        match message {
            None if length <= walltime => break Outcome::exited(0),
            None => {
                let message = format!("ran past its limit of {}", Time(walltime));
                break Outcome::new(Verdict::Timeout, message);
            }
            Some(Steering::Recall(stops)) => {
                if let Some(stop) = stops.into_iter().find(|stop| stop.tasks.contains(&task)) {
                    break Outcome::new(stop.verdict, stop.message);
                }
            }
            Some(Steering::Suspend) => suspended = true,
            Some(Steering::Resume) => suspended = false,
            Some(Steering::Walltime(changed)) => walltime = changed,
            Some(Steering::Signal(..)) => {}
        }
    };
    Outcome { wall_seconds: elapsed.as_secs_f64(), ..outcome }
}
