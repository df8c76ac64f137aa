//! `wasq node join`.
//!
//! It trades the token, and then executes itself anew without it and with a bare environment. So the
//! agent, which lives long, shows no token in `ps` and hands no secret of its shell to a supervisor.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use wasq_agent::{Abilities, AgentError, Membership, Remote};
use wasq_core::NodeOffer;
use wasq_protocol::lock::LockError;
use wasq_protocol::node::{DialError, Rebuff};
use wasq_sandbox::{CgroupVersion, Protections, machine};
use wasq_task::units::{Size, parse_size, parse_time};
use wasq_task::{Home, OsText, Topology};
use wasq_trust::{Denial, Token, is_node_name};

use super::state;
use crate::commands::daemon;
use crate::failure::{Exit, Failure};
use crate::instance::kept_variables;
use crate::text;

const TOKEN_VARIABLE: &str = "WASQ_TOKEN";
const MAX_TOKEN_FILE_BYTES: u64 = 4096;
const MAX_PROPERTIES: usize = 32;
const MAX_PROPERTY_BYTES: usize = 64;

#[derive(Args)]
pub struct Options {
    /// The controller, as HOST or HOST:PORT
    #[arg(value_name = "ADDR")]
    address: String,

    /// From `wasq node token`; only the first time [default: $WASQ_TOKEN]
    #[arg(long)]
    token: Option<String>,

    /// A file that holds the token, or - for stdin
    #[arg(long, value_name = "FILE", conflicts_with = "token")]
    token_file: Option<PathBuf>,

    /// What the node is called [default: the host name]
    #[arg(long, value_parser = parse_name)]
    name: Option<String>,

    /// How many cores jobs may use [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(NodeOffer::MAX_CORES)))]
    cores: Option<u32>,

    /// How much memory jobs may use [default: all]
    #[arg(long, alias = "mem", value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// A property that jobs can ask for
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = parse_property)]
    properties: Vec<(String, String)>,

    /// Has jobs' files shipped, even if the controller's are here
    #[arg(long)]
    no_shared_fs: bool,

    /// Runs jobs in place, without checking that the controller's files and accounts are here
    #[arg(long, conflicts_with = "no_shared_fs")]
    shared_fs: bool,

    /// Where other nodes reach this one [default: any free port]
    #[arg(long, value_name = "PORT")]
    peer_port: Option<u16>,

    /// Stops after this long, and takes no job that would last longer
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    lifetime: Option<Duration>,

    /// Stops once it has had no job for this long
    #[arg(long, alias = "idle", value_name = "TIME", value_parser = parse_time)]
    idle_exit: Option<Duration>,

    /// Set in the second run: how many milliseconds the first took.
    #[arg(long, hide = true)]
    resumed_after: Option<u32>,
}

fn parse_name(name: &str) -> Result<String, Denial> {
    is_node_name(name).then(|| name.to_owned()).ok_or(Denial::BadName)
}

fn parse_property(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    let name = name.to_lowercase();
    let built_in = NodeOffer::new("", Topology::flat(1), 1).all_properties();
    if !is_node_name(&name) {
        Err("a name has letters, digits, and then also - _ or .".into())
    } else if built_in.contains_key(&name) || name == "arch" {
        Err(format!("wasq sets {name} by itself"))
    } else if value.len() > MAX_PROPERTY_BYTES || value.contains(char::is_control) {
        Err(format!("a value is at most {MAX_PROPERTY_BYTES} bytes of printable text"))
    } else {
        Ok((name, value.to_owned()))
    }
}

pub fn run(options: &Options) -> Exit {
    let (began, name) = (Instant::now(), options.name.as_deref());
    let home = state::home_of(name)?;
    if options.resumed_after.is_some() {
        return serve(options, home, began);
    }
    check(options)?;
    // A token's file may be deleted once it has done its work.
    let is_gone = options.token_file.as_ref().is_some_and(|file| file != "-" && !file.exists());
    let is_spent = is_gone && Membership::kept_in(&home, name).is_ok();
    match if is_spent { None } else { token(options)? } {
        Some(token) => Membership::obtain(&home, &options.address, name, &token),
        None => Membership::kept_in(&home, name),
    }
    .map_err(failure)?;
    let error = Command::new(std::env::current_exe()?)
        .args(without_token(std::env::args_os().skip(1)))
        .arg(format!("--resumed-after={}", began.elapsed().as_millis()))
        .current_dir("/")
        .env_clear()
        .envs(kept_variables())
        .env("WASQ_HOME", &home.state)
        .stdin(Stdio::null())
        .exec();
    Err(Failure::plain(format_args!("cannot start the agent: {error}")))
}

/// Refuses what cannot work, before the token is spent on it.
fn check(options: &Options) -> Result<(), Failure> {
    if let Err(cause) = Protections::probe().seccomp {
        let cause = format!("no job can run on this machine: {cause}");
        return Err(Failure::new(cause, "`wasq doctor` says what it lacks"));
    }
    if options.properties.len() > MAX_PROPERTIES {
        return Err(Failure::plain(format_args!("a node has at most {MAX_PROPERTIES} properties")));
    }
    if options.memory.is_some_and(|bytes| bytes < 1 << 20) {
        return Err(Failure::new(
            "that is too little memory for any job",
            "give a size such as 8G",
        ));
    }
    Ok(())
}

fn token(options: &Options) -> Result<Option<Token>, Failure> {
    let text = match (&options.token, &options.token_file) {
        (Some(text), _) => Some(text.clone()),
        (None, Some(file)) => Some(read_token(file).map_err(|cause| {
            Failure::plain(format_args!("cannot read the token in {}: {cause}", OsText::from(file)))
        })?),
        (None, None) => std::env::var(TOKEN_VARIABLE).ok().filter(|text| !text.is_empty()),
    };
    let hint = "give the whole line that `wasq node token` prints on the controller";
    text.map(|text| text.parse()).transpose().map_err(|cause| Failure::new(cause, hint))
}

fn read_token(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    match file.to_str() {
        Some("-") => io::stdin().take(MAX_TOKEN_FILE_BYTES).read_to_end(&mut bytes),
        _ => std::fs::File::open(file)?.take(MAX_TOKEN_FILE_BYTES).read_to_end(&mut bytes),
    }?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// clap takes no value that starts with `--`, so such a word is always an option.
fn without_token(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if word == "--token" {
            words.next();
        } else if word != "--" && !word.as_encoded_bytes().starts_with(b"--token=") {
            kept.push(word);
        }
    }
    kept
}

fn serve(options: &Options, home: Home, began: Instant) -> Exit {
    daemon::settle_in()?;
    let membership = Membership::kept_in(&home, options.name.as_deref()).map_err(failure)?;
    let abilities = abilities();
    if !abilities.confines_native {
        say!("wasq: only wasm jobs can run on this node; `wasq doctor` says why");
    }
    let available = machine::cpus();
    let cores = options.cores.map_or(available.len(), |cores| cores as usize);
    if cores > available.len() {
        let there_are = text::count(available.len(), "processor");
        say!("wasq: this machine has {there_are}, which its {cores} cores will share");
    }
    // Agents that share a machine keep to different processors while there are enough.
    let picked = (cores < available.len()).then(|| machine::pick_cpus(cores));
    let cpus = picked.as_ref().map_or(&available, |picked| &picked.cpus);
    let spent = Duration::from_millis(options.resumed_after.unwrap_or(0).into());
    let hidden = membership.controller_folders.each_ref().map(|folder| folder.as_path().into());
    let remote = Remote {
        address: options.address.clone(),
        membership,
        cpus: cpus.iter().copied().cycle().take(cores).collect(),
        shares_files: (options.shared_fs || options.no_shared_fs).then_some(options.shared_fs),
        properties: options.properties.iter().cloned().collect(),
        peer_port: options.peer_port.unwrap_or(0),
        ends_at: options.lifetime.map(|lifetime| began + lifetime.saturating_sub(spent)),
        idle_exit: options.idle_exit,
    };
    let mut config = wasq_agent::Config { abilities, remote: Some(remote), ..daemon::agent(home) };
    config.supervisor_args.extend(["--hide".into()].into_iter().chain(hidden));
    match options.memory {
        Some(bytes) if bytes > config.memory_bytes => {
            say!("wasq: this machine has only {} of memory to offer", Size(config.memory_bytes));
        }
        Some(bytes) => config.memory_bytes = bytes,
        None => {}
    }
    wasq_agent::run(config).map(|()| 0).map_err(failure)
}

/// What this machine's sandbox can do. The caller must have a single thread.
pub fn abilities() -> Abilities {
    let found = Protections::probe();
    let cgroups = found.cgroups.map(|cgroups| match cgroups.version() {
        CgroupVersion::V1 => 1,
        CgroupVersion::V2 => 2,
    });
    let versions = [("cgroups", cgroups), ("landlock", found.landlock)];
    let versions = versions.map(|(name, version)| (name.into(), version.unwrap_or(0).to_string()));
    Abilities { confines_native: found.namespaces.is_ok(), properties: versions.into() }
}

fn failure(error: AgentError) -> Failure {
    let new_token =
        "get a token with `wasq node token` on the controller, and give it with --token";
    let hint = match &error {
        AgentError::NoToken => new_token,
        AgentError::OtherNode { .. } => {
            "give a token to join as a new node, or set WASQ_HOME to another folder"
        }
        AgentError::Lock(LockError::Held { .. }) => {
            "this node's agent is running; a second needs its own --name or WASQ_HOME"
        }
        AgentError::Path { .. } => "set WASQ_HOME to a new folder of your own",
        AgentError::CannotJoin { cause, .. } => match cause {
            DialError::Unreachable(_) => {
                "`wasq info` on the controller says where it listens; a firewall may be in the way"
            }
            DialError::OtherController => "check the address, or get a token from that controller",
            DialError::Rebuffed(Rebuff::OtherVersion { .. }) => {
                "install the controller's version of wasq on this machine"
            }
            DialError::Rebuffed(Rebuff::VirtualSite) => "start the controller without [[nodes]]",
            DialError::Rebuffed(Rebuff::Denied(Denial::NameTaken { .. })) => {
                "give another --name, or free this one with `wasq node forget` on the controller"
            }
            DialError::Rebuffed(Rebuff::Denied(Denial::BadName)) => "give one with --name",
            DialError::Rebuffed(Rebuff::Denied(_)) => new_token,
        },
        _ => return Failure::plain(error),
    };
    Failure::new(error, hint)
}
