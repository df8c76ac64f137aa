//! The hidden commands by which wasq starts its own background processes.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::net::SocketAddr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram, UnixStream};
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
pub(super) const THIS_BINARY: &str = "/proc/self/exe";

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

    #[arg(long)]
    web: Option<SocketAddr>,

    /// The state folder and the folder of sockets of another instance, to hide from jobs.
    #[arg(long, num_args = 2)]
    hide: Vec<PathBuf>,

    /// The socket of the service manager that waits for it, or empty.
    #[arg(long)]
    foreground: Option<OsString>,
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
            controller(
                home,
                options.system,
                practice.or(file),
                listen,
                options.web,
                options.foreground,
            )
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
            let mut host = places::host(home)?;
            if let Ok([state, run]) = <[_; 2]>::try_from(options.hide) {
                host.other_homes.push(Home { state, run });
            }
            wasq_supervisor::serve(host, socket, &Spoken).map_err(Failure::plain)?;
            Ok(0)
        }
    }
}

fn controller(
    home: Home,
    system: bool,
    site: Option<SiteChoice>,
    listen: Listen,
    web: Option<SocketAddr>,
    foreground: Option<OsString>,
) -> Exit {
    let mut starter = foreground.is_none().then(detach).transpose()?;
    let mut tell = |started: &Started| {
        // The command that started this may have been interrupted, which changes nothing here.
        let _ = starter.take().map(|pipe| codec::write_frame(pipe, started));
    };
    let config = wasq_controller::Config {
        mode: if system { Mode::System } else { Mode::Personal },
        site,
        listen,
        web,
        serve_web: |listener, portal| wasq_web::start(listener, portal, super::web::module_in),
        agent_program: THIS_BINARY.into(),
        agent_args: arguments("agent", &home),
        home,
    };
    let on_ready = || match foreground.as_deref().filter(|socket| !socket.is_empty()) {
        Some(socket) => tell_service_manager(socket),
        None => tell(&Ok(())),
    };
    let Err(error) = wasq_controller::run(config, on_ready) else { return Ok(0) };
    tracing::error!("{error}");
    let hint = match error {
        ControllerError::Site(_) => "mend the site file, or run `wasq up --no-site`",
        ControllerError::Listen(_) => "give another address with --listen, or use --no-listen",
        ControllerError::Web(_) => "give another address with --web; port 0 is any that is free",
        ControllerError::Store(_) => {
            "check the disk's free space; for a damaged database, move the state folder away and \
             use `wasq restore`"
        }
        ControllerError::AlreadyRunning { .. } => "stop it with `wasq down` first",
        ControllerError::ForeignFolder { .. }
        | ControllerError::FolderInUse { .. }
        | ControllerError::NodesFolder { .. }
        | ControllerError::SharedFolder { .. } => "set WASQ_HOME to a new folder of your own",
        _ => "wasq.log in the state folder may say more",
    };
    if foreground.is_some() {
        return Err(Failure::new(error, hint));
    }
    tell(&Err(Failure::new(error, hint)));
    Ok(REFUSED)
}

/// Says that the service is ready, as `sd_notify(3)` does.
fn tell_service_manager(socket: &OsStr) {
    let address = match socket.as_encoded_bytes().strip_prefix(b"@") {
        Some(name) => net::SocketAddr::from_abstract_name(name),
        None => net::SocketAddr::from_pathname(socket),
    };
    if let Err(cause) =
        address.and_then(|to| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &to))
    {
        tracing::warn!(%cause, "cannot tell the service manager that the controller is up");
    }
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
