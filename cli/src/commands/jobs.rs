use std::io::{self, Write};

use clap::Args;
use wasq_core::{JobId, Status};
use wasq_protocol::{Client, ClientError, JobView};

use crate::failure::Exit;
use crate::instance::Instance;
use crate::json;
use crate::text::{self, AccountNames};

#[derive(Args)]
pub struct Options {
    /// Lists ended jobs too
    #[arg(long, short)]
    all: bool,

    /// Lists the tasks of one array instead
    #[arg(long, value_name = "ID")]
    tasks: Option<u64>,

    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Exit {
    let instance = Instance::locate()?;
    let rows = match options.tasks {
        Some(id) => tasks(&mut instance.connect()?, JobId(id))?,
        None if instance.is_unused() => Vec::new(),
        None => instance.connect()?.list(options.all)?,
    };
    let mut names = AccountNames::default();
    if options.json {
        json::print(&rows.iter().map(|row| json::Job::new(row, &mut names)).collect::<Vec<_>>())?;
    } else {
        print_table(&rows, &mut names)?;
    }
    Ok(0)
}

fn tasks(client: &mut Client, id: JobId) -> Result<Vec<JobView>, ClientError> {
    let (mut rows, mut next) = (Vec::new(), Some(0));
    while let Some(from) = next {
        let page = client.tasks(id, from)?;
        rows.extend(page.rows);
        next = page.next;
    }
    Ok(rows)
}

fn print_table(rows: &[JobView], names: &mut AccountNames) -> io::Result<()> {
    let mut table = text::table();
    writeln!(table, "ID\tNAME\tUSER\tSTATE\tCORES\tTIME\tDETAIL")?;
    for row in rows {
        let JobView { name, cores, status, .. } = row;
        let (id, user, state) = (row.selector(), names.of(row.owner), status.state);
        let time = text::running_time(status).map_or("-".into(), |time| time.to_string());
        writeln!(table, "{id}\t{name}\t{user}\t{state}\t{cores}\t{time}\t{}", detail(status))?;
    }
    table.flush()
}

/// The one thing that is most worth knowing about a job in this state.
fn detail(status: &Status) -> String {
    match (&status.tasks, &status.outcome, status.waiting) {
        (Some(tasks), _, Some(reason)) => format!("{}; {reason}", text::task_counts(tasks)),
        (Some(tasks), _, None) => text::task_counts(tasks),
        (None, Some(outcome), _) => match outcome.exit_code.filter(|&code| code != 0) {
            Some(code) => format!("{}, exit code {code}", outcome.verdict),
            None => outcome.verdict.to_string(),
        },
        (None, None, Some(reason)) => reason.to_string(),
        (None, None, None) => format!("on {}", status.nodes.join(", ")),
    }
}
