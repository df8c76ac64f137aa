use std::io::{self, Write};
use std::time::SystemTime;

use clap::Args;
use serde_json::json;
use wasq_core::Timestamp;
use wasq_protocol::pilot::{PilotRequest, PilotState, PilotView, PoolView};
use wasq_task::units::Time;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Exit {
    let pools = Instance::locate()?.connect()?.pilots(PilotRequest::List)?;
    if options.json {
        json::print(&pools.iter().map(as_json).collect::<Vec<_>>())?;
    } else if pools.is_empty() {
        say!("wasq: there is no pool of pilots; `wasq pilot add` makes one");
    } else {
        print(&pools, SystemTime::now().into())?;
    }
    Ok(0)
}

fn state(pool: &PoolView) -> &'static str {
    match (pool.paused, pool.failures) {
        (true, _) => "paused",
        (false, 0) => "active",
        (false, _) => "failing",
    }
}

fn as_json(pool: &PoolView) -> serde_json::Value {
    let (spec, time) = (&pool.spec, |time| text::moment(time).to_string());
    let pilot = |PilotView { node, job, state, since, reason }: &PilotView| {
        let since = time(*since);
        json!({"node": node, "job": job, "state": state, "changed_at": since, "reason": reason})
    };
    json!({
        "name": spec.name,
        "system": spec.commands.system,
        "state": state(pool),
        "cores": spec.cores,
        "memory_bytes": spec.memory_bytes,
        "wall_seconds": spec.walltime.as_secs_f64(),
        "idle_seconds": spec.idle.as_secs_f64(),
        "max": spec.most,
        "command": json::string(&spec.commands.submit),
        "arguments": spec.arguments.iter().map(json::string).collect::<Vec<_>>(),
        "folder": json::string(&spec.folder),
        "wanted": pool.wanted,
        "submitted": pool.submitted,
        "failures": pool.failures,
        "error": pool.trouble,
        "retry_at": pool.retry_at.map(time),
        "pilots": pool.pilots.iter().map(pilot).collect::<Vec<_>>(),
    })
}

fn print(pools: &[PoolView], now: Timestamp) -> io::Result<()> {
    let mut table = text::table();
    writeln!(table, "POOL\tSYSTEM\tSTATE\tCORES\tWALLTIME\tWANTED\tCOMING\tUP\tMAX")?;
    for pool @ PoolView { spec, wanted, .. } in pools {
        let count = |states: [PilotState; 2]| {
            pool.pilots.iter().filter(|pilot| states.contains(&pilot.state)).count()
        };
        let coming = count([PilotState::Queued, PilotState::Starting]);
        let up = count([PilotState::Idle, PilotState::Busy]);
        let (name, system, state, cores) =
            (&spec.name, spec.commands.system, state(pool), spec.cores);
        let (walltime, most) = (Time(spec.walltime), spec.most);
        writeln!(
            table,
            "{name}\t{system}\t{state}\t{cores}\t{walltime}\t{wanted}\t{coming}\t{up}\t{most}"
        )?;
    }
    for (number, pilot) in pools.iter().flat_map(|pool| &pool.pilots).enumerate() {
        if number == 0 {
            writeln!(table, "\nNODE\tSITE'S JOB\tSTATE\tFOR\tREASON")?;
        }
        let [job, reason] = [&pilot.job, &pilot.reason].map(|it| it.as_deref().unwrap_or("-"));
        let time = text::elapsed(now.since(pilot.since));
        writeln!(table, "{}\t{job}\t{}\t{time}\t{reason}", pilot.node, pilot.state)?;
    }
    for PoolView { spec, trouble, failures, retry_at, .. } in pools {
        let Some(trouble) = trouble else { continue };
        writeln!(table, "\n{}: {trouble}", spec.name)?;
        if let Some(retry_at) = retry_at {
            writeln!(
                table,
                "After {}, the next try is in {}; `wasq pilot resume {}` tries now. Logs are in {}",
                text::count(failures, "failure"),
                text::elapsed(retry_at.since(now)),
                spec.name,
                spec.folder
            )?;
        }
    }
    table.flush()
}
