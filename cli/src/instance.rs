//! Finds the controller, and starts one where that is the caller's to do.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wasq_protocol::{Client, ClientError, Mode, Refusal, lock, socket};
use wasq_supervisor::step::Supervised;
use wasq_task::{Home, OsText, Profile, codec};

use crate::failure::Failure;
use crate::places;

const RETRY_EVERY: Duration = Duration::from_millis(20);
/// How long a controller that holds its lock may take to open its socket.
const START_PATIENCE: Duration = Duration::from_secs(60);

/// What a starting controller writes to its stdout, once.
pub type Started = Result<(), Failure>;

/// The variables that daemons keep. They outlive the command, and have no use for its secrets.
const DAEMON_VARIABLES: [&str; 4] = ["HOME", "XDG_STATE_HOME", "TZ", "WASQ_LOG"];

pub fn kept_variables() -> impl Iterator<Item = (&'static str, OsString)> {
    DAEMON_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
}

/// The job that this runs in, if `WASQ_HOME` names a controller that is on another machine or
/// hidden from it. The folder may be here too, but its socket then leads nowhere.
fn job_of_named_instance() -> Option<Supervised> {
    let (job, named) = (Supervised::find().ok()??, places::named_home()?);
    if socket::connect(&named.client_socket()).is_ok() {
        return None;
    }
    let Some(home) = job.terms.home() else {
        return (job.terms.profile == Profile::Strict).then_some(job);
    };
    if home == named {
        return None;
    }
    match Client::connect(&home) {
        Ok(client) => (client.state() == named.state).then_some(job),
        // That is how a node says that its controller is away.
        Err(ClientError::Disconnected) => Some(job),
        Err(_) => None,
    }
}

pub struct Instance {
    pub home: Home,
}

impl Instance {
    /// The one that `WASQ_HOME` names, else the one that runs this job, else the system's, else the
    /// caller's own.
    pub fn locate() -> Result<Self, Failure> {
        // A relative name that a job has inherited was meant for another working folder.
        let is_absolute =
            std::env::var_os("WASQ_HOME").is_some_and(|name| Path::new(&name).is_absolute());
        let job = if is_absolute { job_of_named_instance() } else { Supervised::find()? };
        if job.as_ref().is_some_and(|job| job.terms.profile == Profile::Strict) {
            return Err(Refusal::InsideStrictJob.into());
        }
        let system = || Some(Home::system()).filter(|home| home.client_socket().exists());
        let home = job.and_then(|job| job.terms.home()).or_else(places::named_home).or_else(system);
        Ok(Self { home: home.map_or_else(places::personal_home, Ok)? })
    }

    /// The one that `wasq up` starts. For root that is the system's, even while it is down.
    pub fn to_run() -> Result<Self, Failure> {
        if places::named_home().is_none() && nix::unistd::geteuid().is_root() {
            return Ok(Self { home: Home::system() });
        }
        Self::locate()
    }

    /// Connects. A personal controller that has crashed is started again.
    pub fn connect(&self) -> Result<Client, Failure> {
        match Client::connect(&self.home) {
            Err(ClientError::Crashed) if self.starts_by_itself() => self.start(Mode::Personal, &[]),
            other => Ok(other?),
        }
    }

    /// Connects, starting a personal controller if none runs.
    pub fn connect_or_start(&self) -> Result<Client, Failure> {
        match Client::connect(&self.home) {
            Err(ClientError::NotRunning | ClientError::Crashed) if self.starts_by_itself() => {
                self.start(Mode::Personal, &[])
            }
            other => Ok(other?),
        }
    }

    /// Repeats `request` on a new connection for as long as the controller keeps crashing under it.
    pub fn persist<T>(
        &self,
        client: &mut Client,
        mut request: impl FnMut(&mut Client) -> Result<T, ClientError>,
    ) -> Result<T, Failure> {
        loop {
            match request(client) {
                Err(ClientError::Disconnected) => {}
                other => return Ok(other?),
            }
            *client = self.reconnect()?;
        }
    }

    /// Whether a personal controller would start here, and has never run.
    pub fn is_unused(&self) -> bool {
        // A job sees the socket, and not the database.
        let traces = [self.home.database(), self.home.client_socket()];
        self.starts_by_itself() && !traces.iter().any(|trace| trace.exists())
    }

    /// Starts a controller and connects to it, or to the one that won the race to start.
    pub fn start(&self, mode: Mode, options: &[OsString]) -> Result<Client, Failure> {
        let spawned = self.spawn(mode, options);
        let patience = Instant::now() + START_PATIENCE;
        loop {
            match Client::connect(&self.home) {
                Err(ClientError::NotRunning | ClientError::Crashed | ClientError::Disconnected)
                    if self.controller_is_alive() && Instant::now() < patience =>
                {
                    std::thread::sleep(RETRY_EVERY);
                }
                Ok(client) => return Ok(client),
                Err(error) => return Err(spawned.err().unwrap_or(error.into())),
            }
        }
    }

    fn reconnect(&self) -> Result<Client, Failure> {
        let mut told = false;
        loop {
            std::thread::sleep(RETRY_EVERY);
            match Client::connect(&self.home) {
                Err(ClientError::NotRunning) if !self.may_have_agent() => {
                    return Err(ClientError::NotRunning.into());
                }
                Err(ClientError::Crashed | ClientError::NotRunning) if self.starts_by_itself() => {
                    return self.start(Mode::Personal, &[]);
                }
                Err(ClientError::Crashed | ClientError::NotRunning | ClientError::Disconnected) => {
                }
                other => return Ok(other?),
            }
            if !std::mem::replace(&mut told, true) {
                say!("wasq: the controller has stopped; waiting for it to return");
            }
        }
    }

    /// While it does, jobs go on. Only its own account can tell that it does not.
    fn may_have_agent(&self) -> bool {
        !matches!(lock::holder(&self.home.agent_lock()), Ok(None))
    }

    fn controller_is_alive(&self) -> bool {
        lock::holder(&self.home.controller_lock()).is_ok_and(|holder| holder.is_some())
    }

    /// Only an administrator starts an instance that others use, which its open socket folder shows.
    fn starts_by_itself(&self) -> bool {
        let is_shared = self.home.run.metadata().is_ok_and(|folder| folder.mode() & 0o001 != 0);
        places::is_own(&self.home) && !is_shared && !Path::new(places::SITE_FOLDER).exists()
    }

    /// Turns this process into the controller. It returns only if that fails.
    pub fn become_controller(&self, mode: Mode, options: &[OsString]) -> Failure {
        let mut foreground = OsString::from("--foreground=");
        foreground.push(std::env::var_os("NOTIFY_SOCKET").unwrap_or_default());
        match self.controller_command(mode, options) {
            Ok(mut command) => command.arg(foreground).exec().into(),
            Err(failure) => failure,
        }
    }

    fn controller_command(&self, mode: Mode, options: &[OsString]) -> Result<Command, Failure> {
        if Supervised::find()?.is_some() {
            let cause = "no controller is running, and one cannot be started from inside a job";
            return Err(Failure::new(cause, "run `wasq up` outside the job"));
        }
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(crate::commands::daemon_arguments("controller", &self.home))
            .args((mode == Mode::System).then_some("--system"))
            .args(options)
            .current_dir("/")
            .env_clear()
            .envs(kept_variables())
            .stdin(Stdio::null());
        Ok(command)
    }

    fn spawn(&self, mode: Mode, options: &[OsString]) -> Started {
        let mut command = self.controller_command(mode, options)?;
        let state = OsText::from(&self.home.state);
        let log = places::create_state(&self.home.state)
            .and_then(|()| {
                File::options().create(true).append(true).mode(0o600).open(self.home.log())
            })
            .map_err(|error| {
                let hint = "set WASQ_HOME to a folder that you may write to";
                Failure::new(format_args!("cannot keep wasq's state in {state}: {error}"), hint)
            })?;
        let mut controller = command.stdout(Stdio::piped()).stderr(log).spawn()?;
        let answer = controller.stdout.take().and_then(|pipe| codec::read_frame(pipe).ok()?);
        let started = answer.unwrap_or_else(|| {
            let hint = format!("{} says why", OsText::from(self.home.log()));
            Err(Failure::new("the controller stopped while it was starting", hint))
        });
        if started.is_err() {
            // Until it is gone, its lock would pass for a rival's.
            controller.wait()?;
        }
        started
    }
}
