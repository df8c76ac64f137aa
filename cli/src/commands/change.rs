//! The commands that change jobs: `cancel`, `hold`, `release`, `suspend`, `resume`, `requeue`, `signal`
//! and `alter`.

use std::time::Duration;

use clap::Args;
use wasq_core::{Amendment, Control, Dependencies, Selector, Start};
use wasq_dialects::common::signals;
use wasq_protocol::ClientError;
use wasq_task::units::parse_time;
use wasq_task::{Recipients, Signal};

use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::queue_options::When;

#[derive(Args)]
pub struct Options {
    /// Jobs, arrays, or tasks as ID_INDEX
    #[arg(value_name = "ID", required = true)]
    jobs: Vec<Selector>,
}

#[derive(Args)]
pub struct SignalOptions {
    /// Such as USR1 or 10
    #[arg(value_name = "SIGNAL", value_parser = signals::parse)]
    number: i32,

    /// Signals every process of the job, not only the one that was submitted
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    which: Options,
}

#[derive(Args)]
pub struct AlterOptions {
    #[command(flatten)]
    which: Options,

    /// Another name
    #[arg(long)]
    name: Option<String>,

    /// Another queue
    #[arg(long)]
    queue: Option<String>,

    /// Another project
    #[arg(long)]
    project: Option<String>,

    /// Another walltime. Only an administrator may raise a running job's
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    time: Option<Duration>,

    /// How many tasks of an array may run at once; 0 is no limit
    #[arg(long, value_name = "N")]
    throttle: Option<u32>,

    /// Waits for no other job any more
    #[arg(long)]
    no_dependencies: bool,

    #[command(flatten)]
    when: When,
}

/// A refusal for one job does not keep the change from the others.
pub fn run(options: &Options, control: &Control) -> Exit {
    let mut client = Instance::locate()?.connect()?;
    let mut code = 0;
    for &job in &options.jobs {
        match client.control(job, control.clone()) {
            Err(ClientError::Refused(refusal)) => code = Failure::from(refusal).show(),
            other => other?,
        }
    }
    Ok(code)
}

pub fn signal(options: &SignalOptions) -> Exit {
    let to = if options.all { Recipients::All } else { Recipients::Script };
    run(&options.which, &Control::Signal(Signal { number: options.number, to }))
}

pub fn alter(options: AlterOptions) -> Exit {
    let cleared = options.no_dependencies.then(Dependencies::default);
    let amendment = Amendment {
        name: options.name,
        queue: options.queue,
        project: options.project,
        walltime: options.time,
        throttle: options.throttle,
        start: options.when.begin.map(Start::NotBefore),
        dependencies: options.when.dependencies().or(cleared),
        nice: options.when.nice,
        ..Amendment::default()
    };
    if amendment == Amendment::default() {
        return Err(Failure::new(
            "nothing is to be changed",
            "`wasq alter --help` lists what can be",
        ));
    }
    run(&options.which, &Control::Amend(Box::new(amendment)))
}
