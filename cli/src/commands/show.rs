use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use wasq_core::{Payload, Selector};
use wasq_protocol::{JobDetail, JobView};
use wasq_task::units::{Size, Time};
use wasq_task::{OsText, Outcome};

use crate::failure::Exit;
use crate::instance::Instance;
use crate::json;
use crate::text::{self, AccountNames};

#[derive(Args)]
pub struct Options {
    /// A job, an array, or a task as ID_INDEX
    #[arg(value_name = "ID")]
    job: Selector,

    /// Prints JSON
    #[arg(long)]
    json: bool,
}

type Rows = Vec<(&'static str, Option<String>)>;

pub fn run(options: &Options) -> Exit {
    let detail = Instance::locate()?.connect()?.show(options.job)?;
    if options.json {
        json::print(&json::Detail::new(&detail))?;
    } else {
        print(&detail)?;
    }
    Ok(0)
}

fn print(detail: &JobDetail) -> io::Result<()> {
    let mut rows = standing(detail);
    rows.extend(
        detail.payload.iter().flat_map(|payload| request(payload, detail.output_file.as_ref())),
    );
    rows.extend(history(&detail.view));
    let mut table = text::table();
    for (label, value) in rows.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        writeln!(table, "{label}\t{value}")?;
    }
    table.flush()
}

fn standing(detail: &JobDetail) -> Rows {
    let (view, status) = (&detail.view, &detail.view.status);
    let verdict = |outcome: &Outcome| format!("{}: {}", outcome.verdict, outcome.message);
    let limits = view.limits;
    let mut asked =
        format!("{} and {} of memory", Time(limits.walltime), Size(limits.memory_bytes));
    asked.extend(limits.disk_bytes.map(|bytes| format!(", {} written", Size(bytes))));
    asked.extend(limits.fuel.map(|fuel| format!(", {fuel} fuel")));
    vec![
        ("job", Some(view.selector().to_string())),
        ("name", Some(view.name.clone())),
        ("user", Some(AccountNames::default().of(view.owner).to_owned())),
        ("state", Some(status.state.to_string())),
        ("reason", status.waiting.map(|reason| reason.to_string())),
        ("verdict", status.outcome.as_ref().map(verdict)),
        ("array", detail.array.as_ref().map(ToString::to_string)),
        ("tasks", status.tasks.as_ref().map(text::task_counts)),
        ("queue", Some(view.queue.clone())),
        ("cores", Some(view.cores.to_string())),
        ("limits", Some(asked)),
        ("requeue", detail.requeue.then(|| "if its node is lost".into())),
    ]
}

fn request(Payload { launch, output }: &Payload, output_file: Option<&OsText>) -> Rows {
    let quote = |word: &OsText| match word.to_string() {
        word if word.is_empty() || word.contains([' ', '\'', '"']) => format!("{word:?}"),
        word => word,
    };
    let hidden = if launch.hide_work_dir { " (the job gets an empty one)" } else { "" };
    let pattern = output.as_ref().map_or("/dev/null".into(), ToString::to_string);
    let mut rows = vec![
        ("command", Some(launch.command.iter().map(quote).collect::<Vec<_>>().join(" "))),
        ("ranks", (launch.ranks.count > 1).then(|| launch.ranks.count.to_string())),
        ("sandbox", Some(launch.profile.to_string())),
        ("folder", Some(format!("{}{hidden}", launch.work_dir))),
    ];
    for grant in &launch.grants {
        rows.push((
            "granted",
            Some(format!("{}{}", grant.path, if grant.writable { "" } else { ":ro" })),
        ));
    }
    rows.push(("output", Some(output_file.map_or(pattern, ToString::to_string))));
    rows
}

fn history(view: &JobView) -> Rows {
    let status = &view.status;
    let used = |outcome: &Outcome| {
        let time =
            |seconds| text::elapsed(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let (wall, cpu) = (time(outcome.wall_seconds), time(outcome.cpu_seconds));
        let mut used = format!(
            "{wall}, {cpu} of processor time, {} of memory",
            Size(outcome.peak_memory_bytes)
        );
        used.extend(outcome.fuel_used.map(|fuel| format!(", {fuel} fuel")));
        used
    };
    vec![
        ("submitted", Some(text::local_time(view.submitted_at))),
        ("started", status.started_at.map(text::local_time)),
        ("ended", status.ended_at.map(text::local_time)),
        ("nodes", (!status.nodes.is_empty()).then(|| status.nodes.join(", "))),
        ("used", status.outcome.as_ref().filter(|outcome| outcome.wall_seconds > 0.0).map(used)),
    ]
}
