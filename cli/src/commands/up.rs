use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use wasq_protocol::{Client, ClientError, Mode};
use wasq_site::Site;
use wasq_task::{Home, OsText};

use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::{places, text};

#[derive(Args)]
pub struct Options {
    /// The site file [default: /etc/wasq/site.toml for the system instance, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Plays a whole cluster on this machine: oar-lab, oar-campaign, oar-course, torque-grid,
    /// slurm-campus, or a site file of your own
    #[arg(long, value_name = "SITE", conflicts_with = "config")]
    practice: Option<PathBuf>,

    /// Keeps the practice site busy with the jobs of pretend users
    #[arg(long, requires = "practice")]
    load: bool,

    /// Only checks a site file, and starts nothing
    #[arg(long, value_name = "FILE", exclusive = true)]
    check: Option<PathBuf>,
}

pub fn run(options: &Options) -> Exit {
    if let Some(file) = &options.check {
        return check(file);
    }
    let mode = if nix::unistd::geteuid().is_root() { Mode::System } else { Mode::Personal };
    let instance = match (places::named_home(), mode) {
        (None, Mode::System) => Instance { home: Home::system() },
        _ => Instance::locate()?,
    };
    let info = match Client::connect(&instance.home) {
        Err(ClientError::NotRunning | ClientError::Crashed) => {
            return start(&instance, mode, options);
        }
        running => running?.info()?,
    };
    let running = format!(
        "a controller is already running in {} mode (process {})",
        info.mode, info.controller_pid
    );
    if options.config.is_some() {
        let hint = "give it the file with `wasq reload --config FILE`, or stop it with `wasq down`";
        return Err(Failure::new(running, hint));
    }
    if options.practice.is_some() || (mode == Mode::System && info.mode != mode) {
        return Err(Failure::new(running, "stop it with `wasq down` first"));
    }
    say!("wasq: {running}");
    Ok(0)
}

fn start(instance: &Instance, mode: Mode, options: &Options) -> Exit {
    let system_site = Some(Path::new(places::SITE_FOLDER).join("site.toml"))
        .filter(|file| instance.home == Home::system() && file.exists());
    let (option, site) = match &options.practice {
        Some(file) if file.is_file() => ("--practice=", Some(std::path::absolute(file)?)),
        Some(name) => ("--practice=", Some(name.clone())),
        None => {
            let named = options.config.as_ref().map(std::path::absolute).transpose()?;
            ("--site-file=", named.or(system_site))
        }
    };
    let mut choice = OsString::from(option);
    choice.extend(site.as_ref().map(|site| site.as_os_str()));
    let arguments: Vec<_> =
        [choice].into_iter().chain(options.load.then(|| "--load".into())).collect();

    let mut client = instance.start(mode, &arguments)?;
    let info = client.info()?;
    let (pid, state) = (info.controller_pid, OsText::from(&instance.home.state));
    say!("wasq is up in {} mode (process {pid}, state in {state})", info.mode);
    if options.practice.is_some() {
        let (name, nodes) = (client.site()?.name, text::count(info.nodes.len(), "virtual node"));
        say!("it plays {name}, with {nodes}; `wasq nodes` and `wasq queues` show them");
        say!("`wasq shims ~/.local/bin` gives you sbatch, oarsub, qsub and the rest");
    }
    Ok(0)
}

fn check(file: &Path) -> Exit {
    let policy = Site::read(file).map_err(Failure::plain)?.policy;
    let names: Vec<_> = policy.queues.iter().map(|queue| &*queue.name).collect();
    writeln!(std::io::stdout(), "the site file is good; its queues are {}", names.join(", "))?;
    Ok(0)
}
