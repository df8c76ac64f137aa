//! The hidden commands by which wasq starts its own background processes.

use std::ffi::OsString;
use std::fs::File;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use wasq_controller::{ControllerError, Listen, Mode, SiteChoice};
use wasq_sandbox::{Cgroups, machine};
use wasq_task::{Home, codec};

use crate::dialects::Spoken;
use crate::failure::{Exit, Failure, REFUSED};
use crate::instance::Started;
use crate::places;

/// The running image, even if its file has been replaced since.
const THIS_BINARY: &str = "/proc/self/exe";

#[derive(Args)]
pub struct Options {
    role: Role,
    state: PathBuf,
    run: PathBuf,

    #[arg(long)]
    system: bool,

    /// Empty for none. Without this option or the next, the site that was last used.
    #[arg(long)]
    site_file: Option<OsString>,

    /// A built-in name, or a file.
    #[arg(long, conflicts_with = "site_file")]
    practice: Option<OsString>,

    #[arg(long, requires = "practice")]
    load: bool,

    /// Without this option or the next, where it last listened.
    #[arg(long)]
    listen: Option<SocketAddr>,

    #[arg(long)]
    no_listen: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Controller,
    Agent,
    Supervisor,
}

/// The arguments that start `role` for `home`.
pub fn arguments(role: &str, home: &Home) -> Vec<OsString> {
    vec!["daemon".into(), role.into(), home.state.clone().into(), home.run.clone().into()]
}

/// What every daemon does first.
pub fn settle_in() -> std::io::Result<()> {
    // Started through that link, `ps` would call it "exe".
    rustix::thread::set_name(c"wasq")?;
    // The command that started this may have had signals blocked, and every job would inherit that.
    nix::sys::signal::SigSet::empty().thread_set_mask()?;
    let level = std::env::var("WASQ_LOG").ok().and_then(|level| level.parse().ok());
    let log = tracing_subscriber::fmt().with_max_level(level.unwrap_or(LevelFilter::INFO));
    log.with_writer(std::io::stderr).init();
    Ok(())
}

pub fn run(options: Options) -> Exit {
    settle_in()?;
    let home = Home { state: options.state, run: options.run };
    match options.role {
        Role::Controller => {
            let load = options.load;
            let practice =
                options.practice.map(|site| SiteChoice::Practice { site: site.into(), load });
            let file = options.site_file.map(|path| match path.is_empty() {
                true => SiteChoice::Without,
                false => SiteChoice::File(path.into()),
            });
            let otherwise = if options.no_listen { Listen::Nowhere } else { Listen::AsBefore };
            let listen = options.listen.map_or(otherwise, Listen::At);
            controller(home, options.system, practice.or(file), listen)
        }
        Role::Agent => {
            let mut config = agent(home);
            if Listen::remembered(&config.home).is_ok_and(|address| address.is_some()) {
                config.abilities = super::node::abilities();
            }
            wasq_agent::run(config).map(|()| 0).map_err(Failure::plain)
        }
        Role::Supervisor => {
            let socket = UnixStream::from(rustix::stdio::stdin().try_clone_to_owned()?);
            wasq_supervisor::serve(places::host(home)?, socket, &Spoken).map_err(Failure::plain)?;
            Ok(0)
        }
    }
}

fn controller(home: Home, system: bool, site: Option<SiteChoice>, listen: Listen) -> Exit {
    let mut starter = Some(detach()?);
    let mut tell = |started: &Started| {
        // The command that started this may have been interrupted, which changes nothing here.
        let _ = starter.take().map(|pipe| codec::write_frame(pipe, started));
    };
    let config = wasq_controller::Config {
        mode: if system { Mode::System } else { Mode::Personal },
        site,
        listen,
        agent_program: THIS_BINARY.into(),
        agent_args: arguments("agent", &home),
        home,
    };
    let Err(error) = wasq_controller::run(config, || tell(&Ok(()))) else { return Ok(0) };
    tracing::error!("{error}");
    let hint = match error {
        ControllerError::Site(_) => "mend the site file, or run `wasq up --no-site`",
        ControllerError::Listen(_) => "give another address with --listen, or use --no-listen",
        ControllerError::AlreadyRunning { .. } => "stop it with `wasq down` first",
        ControllerError::ForeignFolder { .. }
        | ControllerError::FolderInUse { .. }
        | ControllerError::SharedFolder { .. } => "set WASQ_HOME to a new folder of your own",
        _ => "wasq.log in the state folder may say more",
    };
    tell(&Err(Failure::new(error, hint)));
    Ok(REFUSED)
}

/// Lets go of the starting command's terminal and descriptors, so that nothing that waits for them
/// to close waits for the controller. Returns the pipe to that command.
fn detach() -> std::io::Result<File> {
    rustix::process::setsid()?;
    let open = std::fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<i32> = open.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    for inherited in open.into_iter().filter(|&fd| fd > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(inherited);
    }
    let pipe = rustix::stdio::stdout().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(rustix::stdio::stderr())?;
    Ok(pipe.into())
}

/// The local agent of `home`.
pub fn agent(home: Home) -> wasq_agent::Config {
    wasq_agent::Config {
        supervisor_program: THIS_BINARY.into(),
        supervisor_args: arguments("supervisor", &home),
        home,
        memory_bytes: machine::memory_bytes(),
        after_crash: || Cgroups::discover().iter().for_each(Cgroups::sweep),
        abilities: wasq_agent::Abilities::default(),
        remote: None,
    }
}
