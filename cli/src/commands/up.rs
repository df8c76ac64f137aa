use std::ffi::OsString;
use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use clap::Args;
use wasq_controller::SiteChoice;
use wasq_protocol::node::with_port;
use wasq_protocol::{Client, ClientError, Info, MemberRequest, Mode};
use wasq_site::Site;
use wasq_task::{Home, OsText};

use super::web;
use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::{places, text};

#[derive(Args)]
pub struct Options {
    /// The site file [default: the site that was last used, else /etc/wasq/site.toml for the
    /// system instance]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Plays a whole cluster on this machine: oar-lab, oar-campaign, oar-course, torque-grid,
    /// slurm-campus, or a site file of your own
    #[arg(long, value_name = "SITE", conflicts_with = "config")]
    practice: Option<PathBuf>,

    /// Keeps the practice site busy with the jobs of pretend users
    #[arg(long, requires = "practice")]
    load: bool,

    /// Starts with no site: this machine is the one node, with one queue
    #[arg(long, conflicts_with_all = ["config", "practice"])]
    no_site: bool,

    /// Lets other machines join at HOST[:PORT], such as 0.0.0.0 for all of this machine's addresses
    /// [default: where it last listened]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,

    /// Starts without listening, even if it last did
    #[arg(long, conflicts_with = "listen")]
    no_listen: bool,

    /// Serves the dashboard, the API and the metrics at [HOST:]PORT until `wasq down`. With no HOST,
    /// only this machine reaches them
    #[arg(long, value_name = "ADDR", value_parser = web::parse_address, num_args = 0..=1, default_missing_value = web::DEFAULT_PORT)]
    web: Option<SocketAddr>,

    /// Stays in the foreground and logs to stderr, as a service manager wants
    #[arg(long)]
    foreground: bool,

    /// Only checks a site file, and starts nothing
    #[arg(long, value_name = "FILE", exclusive = true)]
    check: Option<PathBuf>,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let host = if text.starts_with(':') && !text.starts_with("::") { "0.0.0.0" } else { "" };
    resolve(&with_port(&format!("{host}{text}")))
}

pub fn resolve(host_and_port: &str) -> Result<SocketAddr, String> {
    let found = host_and_port.to_socket_addrs();
    let first = found.map_err(|cause| cause.to_string())?.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| "that name has no address".into())
}

pub fn run(options: &Options) -> Exit {
    if let Some(file) = &options.check {
        return check(file);
    }
    let mode = if nix::unistd::geteuid().is_root() { Mode::System } else { Mode::Personal };
    let instance = Instance::to_run()?;
    let mut client = match Client::connect(&instance.home) {
        Err(ClientError::NotRunning | ClientError::Crashed) => {
            return start(&instance, mode, options);
        }
        running => running?,
    };
    let info = client.info()?;
    let running = format!(
        "a controller is already running in {} mode (process {})",
        info.mode, info.controller_pid
    );
    if options.foreground {
        return Err(Failure::new(running, "stop it with `wasq down` first"));
    }
    if options.config.is_some() {
        let hint = "give it the file with `wasq reload --config FILE`, or stop it with `wasq down`";
        return Err(Failure::new(running, hint));
    }
    let drops_site = options.no_site && (info.site_file.is_some() || info.practice.is_some());
    let must_restart = drops_site || (options.no_listen && info.listen.is_some());
    if options.practice.is_some() || must_restart || (mode == Mode::System && info.mode != mode) {
        return Err(Failure::new(running, "stop it with `wasq down` first"));
    }
    say!("wasq: {running}, with {}", site_of(&info));
    if let Some(address) = options.listen {
        client.change_members(MemberRequest::Listen(address))?;
        say_where_it_listens(&client.info()?, options);
    }
    if let Some(address) = options.web {
        client.open_web(address)?;
        web::say_where(&client.info()?);
    }
    Ok(0)
}

fn start(instance: &Instance, mode: Mode, options: &Options) -> Exit {
    let choice = site_argument(&instance.home, options)?;
    let arguments: Vec<_> =
        choice.into_iter().chain(options.load.then(|| "--load".into())).collect();
    let listen = options.listen.map(|address| format!("--listen={address}").into());
    let listen = listen.or(options.no_listen.then(|| "--no-listen".into()));
    let served = options.web.map(|address| format!("--web={address}").into());

    let all_arguments = [&arguments, listen.as_slice(), served.as_slice()].concat();
    if options.foreground {
        return Err(instance.become_controller(mode, &all_arguments));
    }
    let mut client = instance.start(mode, &all_arguments)?;
    let info = client.info()?;
    let (pid, state) = (info.controller_pid, OsText::from(&instance.home.state));
    say!("wasq is up in {} mode (process {pid}, state in {state})", info.mode);
    let as_before =
        if arguments.is_empty() { ", as before; `wasq up --no-site` starts without" } else { "" };
    say!("it runs with {}{as_before}", site_of(&info));
    say_where_it_listens(&info, options);
    if let Some(address) = options.web.filter(|_| info.web.is_none()) {
        // The controller runs without it, or another command's won the race to start.
        client.open_web(address)?;
    }
    web::say_where(&client.info()?);
    if options.practice.is_some() {
        let (name, nodes) = (client.site()?.name, text::count(info.nodes.len(), "virtual node"));
        say!("it plays {name}, with {nodes}; `wasq nodes` and `wasq queues` show them");
        say!("`wasq shims ~/.local/bin` gives you sbatch, oarsub, qsub and the rest");
    }
    Ok(0)
}

fn say_where_it_listens(info: &Info, options: &Options) {
    let Some(address) = info.listen else { return };
    match options.listen {
        Some(_) => say!("it listens for nodes at {address}; `wasq node token` lets one join"),
        None => {
            say!("it listens for nodes at {address}, as before; `wasq up --no-listen` does not")
        }
    }
}

/// What tells the controller its site. With none, it takes the one that it last ran with.
fn site_argument(home: &Home, options: &Options) -> std::io::Result<Option<OsString>> {
    let had_site = || SiteChoice::remembered(home).is_ok_and(|last| last != SiteChoice::Without);
    let (option, site) = match (&options.practice, &options.config) {
        (Some(file), _) if file.is_file() => ("--practice=", Some(std::path::absolute(file)?)),
        (Some(name), _) => ("--practice=", Some(name.clone())),
        (None, Some(file)) => ("--site-file=", Some(std::path::absolute(file)?)),
        (None, None) if options.no_site => ("--site-file=", None),
        (None, None) if had_site() => return Ok(None),
        (None, None) => {
            let file = Path::new(places::SITE_FOLDER).join("site.toml");
            ("--site-file=", (*home == Home::system() && file.exists()).then_some(file))
        }
    };
    let mut argument = OsString::from(option);
    argument.extend(site.as_ref().map(|site| site.as_os_str()));
    Ok(Some(argument))
}

fn site_of(info: &Info) -> String {
    match (&info.practice, &info.site_file) {
        (Some(site), _) if info.load => format!("the practice site {site} and pretend users"),
        (Some(site), _) => format!("the practice site {site}"),
        (None, Some(file)) => format!("the site file {file}"),
        (None, None) => "no site file".into(),
    }
}

fn check(file: &Path) -> Exit {
    let policy = Site::read(file).map_err(Failure::plain)?.policy;
    let names: Vec<_> = policy.queues.iter().map(|queue| &*queue.name).collect();
    writeln!(std::io::stdout(), "the site file is good; its queues are {}", names.join(", "))?;
    Ok(0)
}
