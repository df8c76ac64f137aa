use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use wasq_protocol::{Client, ClientError, Mode};
use wasq_task::{Home, OsText};

use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::places;

#[derive(Args)]
pub struct Options {
    /// The site file [default: /etc/wasq/site.toml for the system instance, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(options: &Options) -> Exit {
    let mode = if nix::unistd::geteuid().is_root() { Mode::System } else { Mode::Personal };
    let instance = match (places::named_home(), mode) {
        (None, Mode::System) => Instance { home: Home::system() },
        _ => Instance::locate()?,
    };
    let system_site = Some(Path::new(places::SITE_FOLDER).join("site.toml"))
        .filter(|file| instance.home == Home::system() && file.exists());
    let site_file = options.config.as_ref().map(std::path::absolute).transpose()?.or(system_site);

    let info = match Client::connect(&instance.home) {
        Err(ClientError::NotRunning | ClientError::Crashed) => {
            let mut site_option = OsString::from("--site-file=");
            site_option.extend(site_file.as_ref().map(|file| file.as_os_str()));
            let info = instance.start(mode, &[site_option])?.info()?;
            let (pid, state) = (info.controller_pid, OsText::from(&instance.home.state));
            say!("wasq is up in {} mode (process {pid}, state in {state})", info.mode);
            return Ok(0);
        }
        running => running?.info()?,
    };
    let running = format!(
        "a controller is already running in {} mode (process {})",
        info.mode, info.controller_pid
    );
    if options.config.is_some() || (mode == Mode::System && info.mode != mode) {
        return Err(Failure::new(running, "stop it with `wasq down` first"));
    }
    say!("wasq: {running}");
    Ok(0)
}
