use std::io::{self, Write};

use clap::Args;
use wasq_core::{Requeue, Selector};
use wasq_protocol::{JobView, Private};
use wasq_task::units::{Size, Time};
use wasq_task::{OsText, Outcome};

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

type Rows = Vec<(&'static str, Option<String>)>;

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

fn standing(view: &JobView) -> Rows {
    let JobView { job, status, .. } = view;
    let verdict = |outcome: &Outcome| format!("{}: {}", outcome.verdict, outcome.message);
    let mut asked =
        format!("{} and {} of memory", Time(view.walltime()), Size(view.memory_bytes()));
    asked.extend(job.limits.disk_bytes.map(|bytes| format!(", {} written", Size(bytes))));
    asked.extend(job.limits.fuel.map(|fuel| format!(", {fuel} fuel")));
    let conditions: Vec<_> = job.dependencies.conditions.iter().map(ToString::to_string).collect();
    let conditions = conditions.join(if job.dependencies.any { " or " } else { " and " });
    vec![
        ("job", Some(view.selector().to_string())),
        ("name", Some(job.name.clone())),
        ("user", Some(job.user.to_string())),
        ("project", job.project.as_ref().map(ToString::to_string)),
        ("state", Some(status.state.to_string())),
        ("reason", status.waiting.as_ref().map(ToString::to_string)),
        ("verdict", status.outcome.as_ref().map(verdict)),
        ("array", job.array.as_ref().map(ToString::to_string)),
        ("tasks", status.tasks.as_ref().map(text::task_counts)),
        ("queue", Some(job.queue.to_string())),
        ("priority", status.priority.map(|priority| format!("{:.0}", priority.total))),
        ("request", Some(job.resources.to_string())),
        ("cores", Some(view.cores().to_string())),
        ("limits", Some(asked)),
        ("waits for", Some(conditions).filter(|conditions| !conditions.is_empty())),
        ("requeue", (job.requeue != Requeue::Never).then(|| "if pre-empted or lost".into())),
        ("restarts", (status.restarts > 0).then(|| status.restarts.to_string())),
        ("copy of", job.copy_of.as_ref().map(|copy| format!("job {}", copy.previous))),
    ]
}

fn request(view: &JobView, Private { payload, output_file, error_file }: &Private) -> Rows {
    let (launch, output) = (&payload.launch, &payload.output);
    let quote = |word: &OsText| match word.to_string() {
        word if word.is_empty() || word.contains([' ', '\'', '"']) => format!("{word:?}"),
        word => word,
    };
    let hidden = if launch.hide_work_dir { " (the job gets an empty one)" } else { "" };
    let pattern = output.as_ref().map_or("/dev/null".into(), ToString::to_string);
    let mut rows = vec![
        ("command", Some(launch.command.iter().map(quote).collect::<Vec<_>>().join(" "))),
        ("ranks", (launch.ranks.count > 1).then(|| launch.ranks.count.to_string())),
        ("sandbox", Some(view.job.profile.to_string())),
        ("folder", Some(format!("{}{hidden}", launch.work_dir))),
    ];
    for grant in &launch.grants {
        rows.push((
            "granted",
            Some(format!("{}{}", grant.path, if grant.writable { "" } else { ":ro" })),
        ));
    }
    let inputs = text::list(launch.inputs.iter().map(ToString::to_string), 8);
    rows.push(("inputs", (!launch.inputs.is_empty()).then_some(inputs)));
    rows.push(("output", Some(output_file.as_ref().map_or(pattern, ToString::to_string))));
    let apart = error_file.as_ref().filter(|_| error_file != output_file);
    rows.push(("errors", apart.map(ToString::to_string)));
    rows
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
