//! Pseudo-terminals for a job's programs.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, OptionalActions, Winsize};
use serde::{Deserialize, Serialize};

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowSize {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub columns: u16,
}

/// Both sides of a new pseudo-terminal.
#[derive(Debug)]
pub struct Terminal {
    /// The keyboard and the screen.
    pub master: OwnedFd,
    /// What the program has.
    pub slave: OwnedFd,
}

impl Terminal {
    /// Makes one in the `/dev/pts` that this process sees.
    pub fn open(size: WindowSize) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags)?;
        pty::unlockpt(&master)?;
        let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
        let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&slave, size)?;
        let mut modes = termios::tcgetattr(&slave)?;
        // Backspace then rubs out a whole character.
        modes.input_modes.insert(InputModes::IUTF8);
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        Ok(Self { master, slave })
    }
}

/// Makes this process the leader of a new session and group, which `terminal` controls.
pub(crate) fn lead_session(terminal: Option<BorrowedFd>) -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(terminal.map_or(Ok(()), rustix::process::ioctl_tiocsctty)?)
}
