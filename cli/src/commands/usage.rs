use std::io::{self, Write};

use clap::{Args, ValueEnum};
use wasq_core::{Holder, Usage};

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Lists only users, or only projects
    #[arg(long)]
    by: Option<By>,

    /// Prints JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    User,
    Project,
}

pub fn run(options: &Options) -> Exit {
    let mut rows = Instance::locate()?.connect_or_start()?.usage()?;
    match options.by {
        Some(By::User) => rows.retain(|row| row.holder == Holder::User),
        Some(By::Project) => rows.retain(|row| row.holder == Holder::Project),
        None => {}
    }
    rows.sort_by(|one, other| {
        one.holder.cmp(&other.holder).then(other.core_seconds.total_cmp(&one.core_seconds))
    });
    if options.json {
        json::print(&rows)?;
    } else if rows.is_empty() {
        say!("wasq: nothing has been used yet");
    } else {
        print(&rows)?;
    }
    Ok(0)
}

fn print(rows: &[Usage]) -> io::Result<()> {
    let mut table = text::table();
    for (number, alike) in rows.chunk_by(|one, other| one.holder == other.holder).enumerate() {
        let are_users = alike[0].holder == Holder::User;
        let (first, last) = if are_users { ("USER", "\tFAIR SHARE") } else { ("PROJECT", "") };
        let gap = if number > 0 { "\n" } else { "" };
        writeln!(
            table,
            "{gap}{first}\tRUNNING\tCORES\tENDED\tCORE-HOURS\tOF LATE\tCPU HOURS{last}"
        )?;
        for row in alike {
            let Usage { name, running_tasks, running_cores, ended_tasks, .. } = row;
            write!(table, "{name}\t{running_tasks}\t{running_cores}\t{ended_tasks}")?;
            for seconds in [row.core_seconds, row.recent_core_seconds, row.cpu_seconds] {
                write!(table, "\t{:.3}", seconds / 3600.0)?;
            }
            let share = if are_users { format!("\t{:.3}", row.fair_share) } else { String::new() };
            writeln!(table, "{share}")?;
        }
    }
    table.flush()
}
