use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use wasq_core::Backfill;
use wasq_replay::{Discipline, Summary, Trace, TraceError, replay};
use wasq_site::Site;
use wasq_task::OsText;
use wasq_task::units::Time;

use crate::failure::{Exit, Failure};
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// A trace in the Standard Workload Format
    #[arg(value_name = "TRACE.swf")]
    trace: PathBuf,

    /// How jobs are backfilled [default: as the site file says, or else each in turn]
    #[arg(long, value_parser = discipline())]
    policy: Option<Discipline>,

    /// Takes the priority weights and backfill from a site file, or from a practice site
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The machine's size [default: the trace's MaxProcs]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(Trace::MAX_PROCESSORS)))]
    processors: Option<u32>,

    /// Prints JSON: an object for one policy, and a list for several
    #[arg(long)]
    json: bool,
}

fn discipline() -> impl TypedValueParser<Value = Discipline> {
    PossibleValuesParser::new(Discipline::ALL.map(Discipline::name)).try_map(|name| {
        Discipline::ALL.into_iter().find(|known| known.name() == name).ok_or("unknown policy")
    })
}

#[derive(Serialize)]
struct Row {
    policy: &'static str,
    jobs: usize,
    dropped: usize,
    processors: u32,
    #[serde(flatten)]
    summary: Summary,
}

pub fn run(options: &Options) -> Exit {
    let site = match &options.config {
        Some(name) if wasq_site::is_built_in(name) => Site::practice(name),
        Some(path) => Site::read(path),
        None => Ok(Site::default()),
    };
    let policy = site.map_err(Failure::plain)?.policy;
    let trace = read(&options.trace, options.processors)?;
    let textbook = |discipline: Discipline| (discipline.name(), discipline.backfill());
    let runs = match (options.policy, &options.config) {
        (Some(discipline), _) => vec![textbook(discipline)],
        (None, Some(_)) => vec![("site", policy.backfill)],
        (None, None) => Discipline::ALL.map(textbook).into(),
    };
    let row = |(name, backfill): (&'static str, Backfill)| {
        let starts = replay(&trace, &policy.priority, backfill).map_err(Failure::plain)?;
        let (jobs, Trace { dropped, processors, .. }) = (trace.jobs.len(), &trace);
        let summary = Summary::of(&trace, &starts);
        Ok(Row { policy: name, jobs, dropped: *dropped, processors: *processors, summary })
    };
    let rows: Vec<_> = runs.into_iter().map(row).collect::<Result<_, Failure>>()?;
    match (&rows[..], options.json) {
        ([only], true) => json::print(only)?,
        (_, true) => json::print(&rows)?,
        (_, false) => print(&trace, &rows)?,
    }
    Ok(0)
}

fn read(path: &Path, processors: Option<u32>) -> Result<Trace, Failure> {
    let shown = OsText::from(path);
    Trace::read(path, processors).map_err(|error| match error {
        TraceError::Invalid { .. } => Failure::plain(format_args!("{shown}, {error}")),
        TraceError::NoSize => Failure::new(
            format_args!("cannot replay {shown}: {error}"),
            "give the machine's size with `--processors N`",
        ),
        _ => Failure::plain(format_args!("cannot replay {shown}: {error}")),
    })
}

fn print(trace: &Trace, rows: &[Row]) -> io::Result<()> {
    let mut table = text::table();
    let (jobs, machine) =
        (text::count(trace.jobs.len(), "job"), text::count(trace.processors, "processor"));
    writeln!(table, "{jobs} on {machine}; {} dropped\n", text::count(trace.dropped, "record"))?;
    writeln!(table, "POLICY\tMEAN WAIT\tMEDIAN\t95%\tLONGEST\tBOUNDED SLOWDOWN\tUTILISATION")?;
    for Row { policy, summary, .. } in rows {
        write!(table, "{policy}\t{}", text::seconds(summary.mean_wait_seconds))?;
        for wait in
            [summary.median_wait_seconds, summary.p95_wait_seconds, summary.max_wait_seconds]
        {
            write!(table, "\t{}", Time(Duration::from_secs(wait)))?;
        }
        let percent = summary.utilisation * 100.0;
        writeln!(table, "\t{:.2}\t{percent:.1}%", summary.mean_bounded_slowdown)?;
    }
    table.flush()
}
