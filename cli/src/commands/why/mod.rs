//! `wasq why`: what is in a job's way, or how it fared, and what its owner can do about it.

mod ended;
mod machines;
mod waiting;

use std::io::Write;

use clap::Args;
use wasq_core::{JobState, Selector};
use wasq_protocol::JobView;
use wasq_task::units::Time;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::text;

#[derive(Args)]
pub struct Options {
    /// A job, an array, or a task as ID_INDEX
    #[arg(value_name = "ID")]
    job: Selector,
}

pub fn run(options: &Options) -> Exit {
    let mut client = Instance::locate()?.connect()?;
    let view = client.show(options.job)?;
    let status = &view.status;
    let mut sentences = match (&status.outcome, &status.waiting) {
        (Some(outcome), _) => ended::explain(&view, outcome),
        (None, None) => vec![running(&view)],
        (None, Some(reason)) => {
            let running = (status.state == JobState::Running).then(|| running(&view));
            running.into_iter().chain(waiting::explain(&mut client, &view, reason)?).collect()
        }
    };
    match status.state {
        JobState::Pending => sentences.extend(machines::ruled_out(&view, &client.nodes()?)),
        JobState::Running | JobState::Suspended if status.tasks.is_none() => {
            sentences.extend(machines::silent(&view, &client.nodes()?));
        }
        _ => {}
    }
    writeln!(std::io::stdout(), "{}", sentences.join("\n"))?;
    Ok(0)
}

fn running(view: &JobView) -> String {
    let (id, status) = (view.selector(), &view.status);
    if let Some(tasks) = &status.tasks {
        return format!("Job {id} is running: {}.", text::task_counts(tasks));
    }
    let (nodes, elapsed) = (text::nodes(&status.nodes), text::elapsed(status.elapsed));
    let doing = if status.stopping { "is being stopped" } else { "is running" };
    format!("Job {id} {doing} on {nodes}, and has had {elapsed} of its {}.", Time(view.walltime()))
}
