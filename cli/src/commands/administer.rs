//! `drain`, `undrain` and `reload`.

use std::path::PathBuf;

use clap::Args;
use wasq_core::hostlist;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::queue_options::Names;

#[derive(Args)]
pub struct Nodes {
    /// Such as n07 or n[01-04],n09
    #[arg(value_name = "NODES", required = true, value_parser = hostlist::expand)]
    lists: Vec<Names>,
}

impl Nodes {
    pub fn names(&self) -> Vec<String> {
        self.lists.concat()
    }
}

#[derive(Args)]
pub struct DrainOptions {
    #[command(flatten)]
    nodes: Nodes,

    /// What listings give as the reason
    #[arg(long, default_value = "drained")]
    reason: String,
}

#[derive(Args)]
pub struct ReloadOptions {
    /// Another site file to run with from now on
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn drain(options: &DrainOptions) -> Exit {
    Instance::locate()?.connect()?.drain(&options.nodes.names(), &options.reason)?;
    Ok(0)
}

pub fn undrain(nodes: &Nodes) -> Exit {
    Instance::locate()?.connect()?.undrain(&nodes.names())?;
    Ok(0)
}

pub fn reload(options: &ReloadOptions) -> Exit {
    let file = options.config.as_ref().map(std::path::absolute).transpose()?;
    Instance::locate()?.connect()?.reload(file.as_deref())?;
    Ok(0)
}
