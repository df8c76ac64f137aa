use std::io::{self, Write};

use clap::Args;
use wasq_core::Selector;
use wasq_protocol::JobView;
use wasq_protocol::words::{Rows, request, standing};
use wasq_task::Outcome;
use wasq_task::units::Size;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// A job, an array, or a task as ID_INDEX
    #[arg(value_name = "ID")]
    job: Selector,

    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Exit {
    let view = Instance::locate()?.connect()?.show(options.job)?;
    if options.json {
        json::print(&json::Detail::new(&view))?;
    } else {
        print(&view)?;
    }
    Ok(0)
}

fn print(view: &JobView) -> io::Result<()> {
    let mut rows = standing(view);
    rows.extend(view.private.iter().flat_map(|private| request(view, private)));
    rows.extend(history(view));
    let mut table = text::table();
    for (label, value) in rows.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        writeln!(table, "{label}\t{value}")?;
    }
    table.flush()
}

fn history(view: &JobView) -> Rows {
    let status = &view.status;
    let used = |outcome: &Outcome| {
        let (wall, cpu) = (text::seconds(outcome.wall_seconds), text::seconds(outcome.cpu_seconds));
        let mut used = format!(
            "{wall}, {cpu} of processor time, {} of memory",
            Size(outcome.peak_memory_bytes)
        );
        used.extend(outcome.fuel_used.map(|fuel| format!(", {fuel} fuel")));
        used
    };
    vec![
        ("submitted", Some(text::local_time(view.job.submitted_at))),
        ("expected", status.estimate.as_ref().map(|estimate| text::local_time(estimate.start))),
        ("started", status.started_at.map(text::local_time)),
        ("ended", status.ended_at.map(text::local_time)),
        ("nodes", (!status.nodes.is_empty()).then(|| text::nodes(&status.nodes))),
        ("result", status.outcome.as_ref().filter(|it| it.cached).map(|_| "from the cache".into())),
        ("used", status.outcome.as_ref().filter(|outcome| outcome.wall_seconds > 0.0).map(used)),
    ]
}
