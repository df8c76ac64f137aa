//! Staying open to Ctrl-C while a door does not answer, which lasts as long as its job is suspended.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use wasq_supervisor::Signals;
use wasq_supervisor::session::Door;

use super::pause;
use super::screen::Screen;

/// A supervisor that answers within this time is only busy.
const PATIENCE: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

/// Calls `ask`, which waits on `door`. If that drags on and a signal to end comes, or has been
/// `heard` before, this process exits. What it has started in the job is then killed.
pub fn impatiently<T>(
    door: &Door,
    signals: &mut Signals,
    screen: Option<&Screen>,
    mut heard: Option<Signal>,
    ask: impl FnOnce() -> T,
) -> io::Result<T> {
    // A caller inside is suspended with the job.
    if door.is_inside() {
        return Ok(ask());
    }
    let (done, asking) = io::pipe()?;
    let listen = move || {
        let mut put_off = Vec::new();
        while !is_first_ready(&[done.as_fd()], Some(&PATIENCE)) {
            while heard.is_none() && !is_first_ready(&[done.as_fd(), signals.as_fd()], None) {
                match signals.take() {
                    ending @ Some(SIGHUP | SIGINT | SIGQUIT | SIGTERM) => heard = ending,
                    Some(SIGTSTP) if screen.is_none() => pause(),
                    other => put_off.extend(other),
                }
            }
            if let Some(signal) = heard {
                screen.into_iter().for_each(Screen::restore);
                let id = door.terms().identity.id;
                say!("wasq: job {id} is suspended or busy; what was started here will be killed");
                std::process::exit(128 + signal as i32);
            }
        }
        for signal in put_off {
            // It cannot fail: the signal is valid and the target is this process.
            let _ = nix::sys::signal::kill(nix::unistd::getpid(), signal);
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, listen)?;
        // Moved in, so that a panic closes it too.
        let _asking = asking;
        Ok(ask())
    })
}

/// Waits for any of them. A failure counts as ready, which ends the listening.
fn is_first_ready(fds: &[BorrowedFd], patience: Option<&Timespec>) -> bool {
    let mut watched: Vec<_> = fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    retry_on_intr(|| poll(&mut watched, patience)).is_err() || !watched[0].revents().is_empty()
}
