use std::io::{self, Write};

use clap::Args;
use serde_json::json;
use wasq_core::QueueCounts;
use wasq_protocol::{Client, Info};
use wasq_task::OsText;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

/// It never starts a controller, so that scripts can ask whether one runs.
pub fn run(options: &Options) -> Exit {
    let home = Instance::locate()?.home;
    let info = Client::connect(&home)?.info()?;
    let state = OsText::from(home.state);
    if options.json {
        json::print(&json!({
            "controller_pid": info.controller_pid,
            "listen": info.listen,
            "web_url": info.web.as_ref().map(|web| &web.url),
            "version": info.version,
            "mode": info.mode,
            "state_dir": json::string(&state),
            "site_file": info.site_file.as_ref().map(json::string),
            "jobs": info.jobs,
            "practice": info.practice.as_ref().map(json::string),
            "nodes": info.nodes.iter().map(json::Node::new).collect::<Vec<_>>(),
        }))?;
    } else {
        print(&info, &state)?;
    }
    Ok(0)
}

fn print(info: &Info, state: &OsText) -> io::Result<()> {
    let Info { controller_pid, mode, version, .. } = info;
    let QueueCounts { pending, held, running, suspended, .. } = info.jobs;
    let mut table = text::table();
    writeln!(table, "controller\twasq {version}, {mode} mode, process {controller_pid}")?;
    writeln!(table, "state\t{state}")?;
    if let Some(address) = info.listen {
        writeln!(table, "listens at\t{address}")?;
    }
    if let Some(web) = &info.web {
        writeln!(table, "dashboard\t{}", web.url)?;
    }
    if let Some(site_file) = &info.site_file {
        writeln!(table, "site file\t{site_file}")?;
    }
    if let Some(site) = &info.practice {
        writeln!(table, "practice\t{site}{}", if info.load { ", with pretend users" } else { "" })?;
    }
    writeln!(
        table,
        "jobs\t{running} running, {pending} pending, {held} held, {suspended} suspended\n"
    )?;
    table.flush()?;
    super::nodes::print_table(&info.nodes)
}
