//! `cancel`, `hold` and `release`.

use clap::Args;
use wasq_core::Selector;
use wasq_protocol::{Client, ClientError};

use crate::failure::{Exit, Failure};
use crate::instance::Instance;

#[derive(Args)]
pub struct Options {
    /// Jobs, arrays, or tasks as ID_INDEX
    #[arg(value_name = "ID", required = true)]
    jobs: Vec<Selector>,
}

/// A refusal for one job does not keep the change from the others.
pub fn run(
    options: &Options,
    change: fn(&mut Client, Selector) -> Result<(), ClientError>,
) -> Exit {
    let mut client = Instance::locate()?.connect()?;
    let mut code = 0;
    for &job in &options.jobs {
        match change(&mut client, job) {
            Err(ClientError::Refused(refusal)) => code = Failure::from(refusal).show(),
            other => other?,
        }
    }
    Ok(code)
}
