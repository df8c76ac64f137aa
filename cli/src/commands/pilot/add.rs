use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use wasq_core::Lifetime;
use wasq_protocol::pilot::{BatchSystem, PilotRequest, PoolSpec};
use wasq_protocol::{Client, Mode};
use wasq_task::OsText;
use wasq_task::units::{Time, parse_size, parse_time};

use super::{System, site_commands};
use crate::failure::Exit;
use crate::instance::Instance;
use crate::job_options::parse_variable;
use crate::{places, text};

#[derive(Args)]
pub struct Options {
    /// The site's scheduler
    system: System,

    /// What commands call the pool; its nodes are NAME-1 and so on [default: the scheduler's name]
    #[arg(long)]
    name: Option<String>,

    /// The cores of one pilot, on one of the site's nodes
    #[arg(long, value_name = "N", default_value_t = 1)]
    cores: u32,

    /// Its memory [default: what the site gives]
    #[arg(long, alias = "mem", value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// Its time limit at the site. It takes only jobs that will end before it does
    #[arg(long, alias = "time", value_name = "TIME", value_parser = parse_time, default_value = "4h")]
    walltime: Duration,

    /// The most pilots at once, queued ones included
    #[arg(long, value_name = "N", default_value_t = 4)]
    max: u32,

    /// How long a pilot stays with no job
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "5m")]
    idle: Duration,

    /// For OAR and PBS: what -l asks for, without the walltime, as in host=1 or select=1:ncpus=8
    #[arg(long, value_name = "REQUEST")]
    resources: Option<String>,

    /// Ships the jobs' files to the pilots, even if they could reach them
    #[arg(long)]
    no_shared_fs: bool,

    /// How the site's nodes reach the controller [default: its --listen address, or this host's name]
    #[arg(long, value_name = "HOST[:PORT]")]
    address: Option<String>,

    /// The wasq binary on the site's nodes [default: this one]
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,

    /// A folder that the site's nodes see, for the pilots' scripts, tokens and logs [default: in
    /// wasq's state folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,

    /// Where on its node a pilot keeps its own files [default: $TMPDIR there, else /tmp]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,

    /// The folder of the site's commands [default: found on the PATH, past wasq's own]
    #[arg(long, value_name = "DIR")]
    commands: Option<PathBuf>,

    /// Gives the site's commands a variable; NAME alone passes yours on
    #[arg(long = "env", value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(parse_variable))]
    variables: Vec<(OsText, OsText)>,

    /// Further options for sbatch, oarsub or qsub, such as the partition and the account
    #[arg(last = true, value_name = "OPTIONS")]
    arguments: Vec<OsString>,
}

pub fn run(options: Options) -> Exit {
    let instance = Instance::locate()?;
    let system = BatchSystem::from(options.system);
    let commands = site_commands::find(
        system,
        options.commands.as_deref(),
        options.variables,
        &instance.home,
    )?;
    let mut client = instance.connect_or_start()?;
    let serves_all = client.info()?.mode == Mode::System;
    let parent = match options.folder {
        Some(folder) => std::path::absolute(folder)?,
        None if places::is_own(&instance.home) => instance.home.pilots(),
        None => places::personal_home()?.pilots(),
    };
    let name = options.name.unwrap_or(system.to_string());
    // Another instance may have a pool of this name, and so may this one have had.
    let folder = parent.join(format!("{name}-{:06x}", RandomState::new().hash_one(()) >> 40));
    let absolute = |path: Option<PathBuf>| path.map(std::path::absolute).transpose();
    let spec = PoolSpec {
        name,
        resources: options
            .resources
            .or_else(|| site_commands::own_request(&commands, options.cores)),
        commands,
        cores: options.cores,
        memory_bytes: options.memory,
        walltime: options.walltime,
        most: options.max,
        idle: options.idle,
        arguments: options.arguments.into_iter().map(OsText::from).collect(),
        // In place, a pilot could run the jobs of its own account only.
        apart: options.no_shared_fs || serves_all,
        address: options.address,
        program: absolute(options.program)?.map_or_else(std::env::current_exe, Ok)?.into(),
        folder: folder.into(),
        scratch: absolute(options.scratch)?.map(OsText::from),
    };
    client.pilots(PilotRequest::Add(Box::new(spec.clone())))?;
    writeln!(std::io::stdout(), "{}", spec.name)?;
    explain(&spec, &mut client)
}

fn explain(spec: &PoolSpec, client: &mut Client) -> Exit {
    let (pilots, cores) = (text::count(spec.most, "pilot"), text::count(spec.cores, "core"));
    let longest = Lifetime::for_jobs(wasq_pilot::expected_lifetime(spec.walltime));
    say!(
        "wasq: while jobs wait, {} gets up to {pilots} of {cores}, for jobs of up to {}",
        spec.commands.submit,
        text::elapsed(longest),
    );
    let policy = client.site()?.policy;
    let default = policy.queue(&policy.default_queue).map(|queue| queue.defaults.walltime);
    if let Some(default) = default.filter(|&default| default > longest) {
        say!("wasq: a job with no --time asks for {}, so no pilot will take it", Time(default));
    }
    Ok(0)
}
