//! The process that stands between a byte stream from another machine and a task's door.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;

use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use wasq_task::Account;

use crate::Config;

/// Where a bridge knocks, and as whom.
#[derive(Clone, Copy, Debug)]
pub struct Door {
    pub task_id: u64,
    pub account: Account,
}

/// Starts a bridge, and returns the stream to it. It exits when that ends.
pub fn start(config: &Config, door: Door) -> io::Result<(UnixStream, Child)> {
    let (near, far) = pair()?;
    Ok((near, spawn(config, door, far)?))
}

/// The same for a task that may still be waiting for its files. If it never starts, the stream ends.
pub fn start_when_known(
    config: &Config,
    mut door: watch::Receiver<Option<Door>>,
) -> io::Result<UnixStream> {
    let (config, (near, far)) = (config.clone(), pair()?);
    tokio::spawn(async move {
        let Ok(Some(door)) = door.wait_for(Option::is_some).await.map(|door| *door) else { return };
        match spawn(&config, door, far) {
            Ok(mut bridge) => drop(bridge.wait().await),
            Err(cause) => tracing::warn!(%cause, "cannot start a bridge"),
        }
    });
    Ok(near)
}

fn pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    near.set_nonblocking(true)?;
    Ok((UnixStream::from_std(near)?, far.into()))
}

fn spawn(config: &Config, Door { task_id, account }: Door, stream: OwnedFd) -> io::Result<Child> {
    Command::new(&config.supervisor_program)
        .arg0("wasq")
        .args(["step", "bridge"])
        .args([&config.home.state, &config.home.run])
        .args([task_id, account.uid.into(), account.gid.into()].map(|it| it.to_string()))
        .env_clear()
        .stdin(stream)
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()
}
