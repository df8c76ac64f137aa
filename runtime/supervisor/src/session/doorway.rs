//! A task's socket in the instance's folder of doors, from both sides.
//!
//! A caller may come before the socket does. It then waits on the bell, a FIFO that every new door
//! opens and closes, which wakes all its readers. (Closing an inotify descriptor can take longer
//! than a whole short job.)

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::net::SocketAddrUnix;
use wasq_sandbox::Channel;

use super::peer;
use crate::setting::{Setting, make_folder};
use crate::waiting::{Interest, wait};

const BELL: &str = "bell";
const BACKLOG: i32 = 128;
/// In case two doors ring at once, which is one ring.
const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// Until an instance's first door has been made, there is no bell.
const LOOK_AGAIN_WITHOUT_BELL: Duration = Duration::from_millis(1);

/// The supervisor's side. Dropping it removes the socket.
pub(crate) struct Doorway {
    listener: OwnedFd,
    path: PathBuf,
    owner: u32,
}

impl Doorway {
    pub(crate) fn open(setting: &Setting, id: u64) -> io::Result<Self> {
        let (folder, owner) = (setting.host.home.doors(), setting.job.account.uid);
        make_folder(&folder)?;
        let handle = File::open(&folder)?;
        // It gets its name last, so that whoever finds it can connect.
        let draft = by_short_path(&handle, &format!("{id}.new"));
        let _ = std::fs::remove_file(&draft);
        let listener = Channel::listener()?;
        rustix::net::bind(&listener, &SocketAddrUnix::new(&draft)?)?;
        rustix::net::listen(&listener, BACKLOG)?;
        std::fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
        std::os::unix::fs::chown(&draft, Some(owner), None)?;
        let path = folder.join(id.to_string());
        std::fs::rename(draft, &path)?;
        ring(&folder.join(BELL));
        Ok(Self { listener, path, owner })
    }

    /// Takes a waiting caller, tells it whether it is let in, and returns it if so.
    pub(crate) fn accept(&self) -> Option<Channel> {
        let channel = Channel::accept(&self.listener).ok()?;
        let greeting = peer::admit(&channel, self.owner);
        channel.send(&greeting, &[]).ok().and(greeting.ok()).map(|()| channel)
    }
}

impl AsFd for Doorway {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Drop for Doorway {
    fn drop(&mut self) {
        // One that stays refuses every connection.
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Without a bell that works, callers only wait a little longer.
fn ring(bell: &Path) {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    if rustix::fs::open(bell, flags, Mode::empty())
        .is_err_and(|why| why == rustix::io::Errno::NOENT)
    {
        let _ = rustix::fs::mkfifoat(rustix::fs::CWD, bell, Mode::empty());
        let _ = std::fs::set_permissions(bell, Permissions::from_mode(0o644));
    }
}

/// Connects to the door of task `id` in `folder`. `None` if there is none by `deadline`.
pub(super) fn knock(folder: &Path, id: u64, deadline: Instant) -> io::Result<Option<Channel>> {
    let connect = || Channel::connect(&by_short_path(&File::open(folder)?, &id.to_string()));
    loop {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let bell = rustix::fs::open(folder.join(BELL), flags, Mode::empty()).ok();
        match connect().map_err(|error| (error.kind(), error)) {
            Err((ErrorKind::NotFound | ErrorKind::ConnectionRefused, _)) => {}
            other => return other.map(Some).map_err(|(_, error)| error),
        }
        let now = Instant::now();
        if now >= deadline {
            return Ok(None);
        }
        match bell {
            Some(bell) => {
                wait(&[Interest::readable(bell.as_fd(), ())], deadline.min(now + LOOK_AGAIN))?
            }
            None => wait(&[], now + LOOK_AGAIN_WITHOUT_BELL)?,
        };
    }
}

/// A socket's address holds about a hundred bytes, and an instance's folder may take more.
pub(super) fn by_short_path(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}
