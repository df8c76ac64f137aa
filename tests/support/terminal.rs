//! A command typed at a real pseudo-terminal, with a person who reads and answers.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Instant;

use nix::sys::signal::{SigHandler, Signal, signal};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::{Finished, PATIENCE, until};

const A_MOMENT: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Dropping it hangs up.
pub struct Terminal {
    child: Child,
    /// The keyboard and the screen. `None` once hung up.
    master: Option<File>,
    /// Kept open, so that the modes can be read after the command has ended.
    far_end: OwnedFd,
    /// All that was shown, without carriage returns.
    screen: Vec<u8>,
    /// How much of that `expect` has returned.
    seen: usize,
}

impl Terminal {
    /// Starts `command` in a session of its own, on a terminal of 24 lines by 80.
    pub fn start(command: &mut Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        tcsetwinsize(&master, size(24, 80)).unwrap();
        let stream = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        for (name, value) in [("TERM", "dumb"), ("SHELL", "/bin/sh")] {
            if !command.get_envs().any(|(set, _)| set == name) {
                command.env(name, value);
            }
        }
        #[expect(unsafe_code, reason = "only the child can take a controlling terminal")]
        // SAFETY: the closure only makes system calls. It installs no handler, and neither
        // allocates nor takes a lock.
        let command = unsafe {
            command.pre_exec(|| {
                // As at a login, even if the tests run under `nohup` or in the background.
                for from_terminal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
                    signal(from_terminal, SigHandler::SigDfl)?;
                }
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            })
        };
        let child = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { child, far_end: stream(), master: Some(master.into()), screen: Vec::new(), seen: 0 }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Types `keys`. `\x03` is Ctrl-C, `\x04` Ctrl-D and `\x1a` Ctrl-Z.
    pub fn type_in(&mut self, keys: &str) {
        self.master().write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until `text` is shown, and returns all since the last call up to its end. What is typed
    /// is echoed, so wait for what only the answer holds: `42` after `echo $((6*7))`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let start = Instant::now();
        loop {
            let unseen = &self.screen[self.seen..];
            if let Some(at) = unseen.windows(text.len()).position(|part| part == text.as_bytes()) {
                self.seen += at + text.len();
                return String::from_utf8_lossy(&unseen[..at + text.len()]).into_owned();
            }
            let may_come = self.child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE;
            assert!(self.read() || may_come, "{text:?} never came:\n{}", self.shown());
        }
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        tcsetwinsize(self.master(), size(rows, columns)).unwrap();
    }

    /// Whether keys go to the command one by one, Ctrl-C among them.
    pub fn is_raw(&self) -> bool {
        let cooked = LocalModes::ICANON | LocalModes::ISIG | LocalModes::ECHO;
        !tcgetattr(&self.far_end).unwrap().local_modes.contains(cooked)
    }

    /// Closes the window.
    pub fn hang_up(&mut self) {
        self.master = None;
    }

    /// Ends a shell with Ctrl-D. bash loses one that comes just before its prompt, so it is repeated.
    #[track_caller]
    pub fn log_out(&mut self) -> Finished {
        until("the shell has taken Ctrl-D", || {
            self.type_in("\x04");
            self.read();
            self.child.try_wait().unwrap().is_some()
        });
        self.finish()
    }

    /// Waits for the command to end. Its stdout is all that the terminal showed.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        let start = Instant::now();
        loop {
            let status = self.child.try_wait().unwrap();
            if !self.read()
                && let Some(status) = status
            {
                return Finished {
                    code: status.code(),
                    stdout: self.shown(),
                    stderr: String::new(),
                };
            }
            assert!(start.elapsed() < PATIENCE, "the command never ended:\n{}", self.shown());
        }
    }

    fn master(&self) -> &File {
        self.master.as_ref().expect("the terminal has not hung up")
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.screen).into_owned()
    }

    /// Takes what is shown within a moment, and says whether there was any.
    fn read(&mut self) -> bool {
        let watched = self.master.iter().map(|master| PollFd::new(master, PollFlags::IN));
        if poll(&mut watched.collect::<Vec<_>>(), Some(&A_MOMENT)).unwrap_or(0) == 0 {
            return false;
        }
        let mut bytes = [0; 4096];
        let count = self.master().read(&mut bytes).unwrap_or(0);
        self.screen.extend(bytes[..count].iter().filter(|&&byte| byte != b'\r'));
        count > 0
    }
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}
