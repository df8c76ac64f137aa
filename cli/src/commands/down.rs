use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use wasq_protocol::node::membership_file;
use wasq_protocol::{Client, ClientError, lock};
use wasq_task::Home;

use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::places;

const PATIENCE: Duration = Duration::from_secs(30);
const EXIT_PATIENCE: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

pub fn run() -> Exit {
    let mut home = Instance::locate()?.home;
    // With its socket gone, the system instance is found only by its agent.
    let system_agent_runs =
        || lock::holder(&Home::system().agent_lock()).is_ok_and(|pid| pid.is_some());
    if places::named_home().is_none() && system_agent_runs() {
        home = Home::system();
    }
    if membership_file(&home).exists() {
        return stop_agent(&home).map(|()| 0);
    }
    match Client::connect(&home) {
        Err(ClientError::NotRunning) => {
            stop_agent(&home)?;
            say!("wasq: no controller is running");
        }
        Err(ClientError::Crashed) => {
            stop_agent(&home)?;
            // A socket that nothing listens on would have the next command start a controller.
            std::fs::remove_file(home.client_socket())?;
        }
        client => shut_down(client?)?,
    }
    Ok(0)
}

/// The controller answers just before it exits, and a script may look for it right after this.
fn shut_down(mut client: Client) -> Result<(), ClientError> {
    let pid = Pid::from_raw(client.info()?.controller_pid.cast_signed());
    let process = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    client.shutdown()?;
    if let Some(process) = process {
        // It has stopped serving by now, so a failure here changes nothing.
        let _ = poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&EXIT_PATIENCE));
    }
    Ok(())
}

/// Starting a controller only to stop it would start waiting jobs too. The agent's journal keeps
/// what happened to the running ones until the next controller asks.
fn stop_agent(home: &Home) -> Result<(), Failure> {
    let agent = || {
        lock::holder(&home.agent_lock())
            .map_err(|error| Failure::new(error, "ask an administrator"))
    };
    if let Some(pid) = agent()?.and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        // It may have just ended, which is what is wanted.
        let _ = rustix::process::kill_process(pid, Signal::TERM);
    }
    let patience = Instant::now() + PATIENCE;
    while let Some(pid) = agent()? {
        if Instant::now() > patience {
            return Err(Failure::new(
                "the node agent does not stop",
                format_args!("run `kill -9 {pid}`"),
            ));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
