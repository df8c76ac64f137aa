use std::io::{self, Write};

use clap::Args;
use wasq_core::{JobId, Timestamp};
use wasq_protocol::words::detail;
use wasq_protocol::{ArrayRows, JobView, Query};

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Lists ended jobs too
    #[arg(long, short)]
    all: bool,

    /// Lists the tasks of one array instead
    #[arg(long, value_name = "ID")]
    tasks: Option<u64>,

    /// Only this user's jobs
    #[arg(long, short, value_name = "NAME")]
    user: Vec<String>,

    /// Only this queue's jobs
    #[arg(long, value_name = "NAME")]
    queue: Vec<String>,

    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Exit {
    let instance = Instance::locate()?;
    let rows = match options.tasks {
        Some(id) => {
            let mut client = instance.connect()?;
            let array = client.show(JobId(id).into())?.job.id;
            client.list(&tasks_of(array))?
        }
        None if instance.is_unused() => Vec::new(),
        None => instance.connect()?.list(&Query {
            users: options.user.clone(),
            queues: options.queue.clone(),
            ended_since: options.all.then_some(Timestamp(0)),
            ..Query::default()
        })?,
    };
    if options.json {
        json::print(&rows.iter().map(json::Job::new).collect::<Vec<_>>())?;
    } else {
        print_table(&rows)?;
    }
    Ok(0)
}

/// Lists every task of an array, ended or not.
pub fn tasks_of(array: JobId) -> Query {
    let (selectors, ended_since) = (vec![array.into()], Some(Timestamp(0)));
    Query { selectors, ended_since, arrays: ArrayRows::Each, ..Query::default() }
}

fn print_table(rows: &[JobView]) -> io::Result<()> {
    let mut table = text::table();
    writeln!(table, "ID\tNAME\tUSER\tQUEUE\tSTATE\tCORES\tTIME\tDETAIL")?;
    for row @ JobView { job, status, .. } in rows {
        let (id, state, cores) = (row.selector(), status.state, row.cores());
        let time =
            status.started_at.map_or("-".into(), |_| text::elapsed(status.elapsed).to_string());
        write!(table, "{id}\t{}\t{}\t{}\t", job.name, job.user, job.queue)?;
        writeln!(table, "{state}\t{cores}\t{time}\t{}", detail(status))?;
    }
    table.flush()
}
