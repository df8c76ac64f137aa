//! The user's terminal, while it shows one that was made in a job.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::stdin;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use wasq_supervisor::session::WindowSize;

/// What the kernel keeps of keys that nobody has read.
const TYPED_AHEAD_BYTES: usize = 4096;

pub fn is_at_terminal() -> bool {
    termios::isatty(stdin())
}

pub fn window_size() -> WindowSize {
    let size = termios::tcgetwinsize(stdin());
    let (rows, columns) = size.map_or((0, 0), |size| (size.ws_row, size.ws_col));
    WindowSize { rows, columns }
}

/// Every key goes to the job's terminal, Ctrl-C too, until this is dropped.
pub struct Screen {
    master: OwnedFd,
    modes: Termios,
}

impl Screen {
    pub fn take(master: OwnedFd) -> io::Result<Self> {
        let screen = Self { master, modes: termios::tcgetattr(stdin())? };
        let typed = screen.typed_ahead();
        screen.make_raw()?;
        rustix::io::write(&screen.master, &typed)?;
        Ok(screen)
    }

    pub fn make_raw(&self) -> io::Result<()> {
        let mut raw = self.modes.clone();
        raw.make_raw();
        Ok(termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?)
    }

    pub fn restore(&self) {
        // The terminal may be gone.
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.modes);
    }

    /// The lines typed while the job waited. Read in raw mode, a Ctrl-D among them would be a NUL.
    fn typed_ahead(&self) -> Vec<u8> {
        let (mut typed, mut line) = (Vec::new(), [0; TYPED_AHEAD_BYTES]);
        let has_line = || {
            let mut watched = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
            poll(&mut watched, Some(&Timespec::default())).is_ok()
                && watched[0].revents() == PollFlags::IN
        };
        while self.modes.local_modes.contains(LocalModes::ICANON)
            && typed.len() < TYPED_AHEAD_BYTES
            && has_line()
            && let Ok(count) = rustix::io::read(stdin(), &mut line)
        {
            typed.extend(&line[..count]);
            if !line[..count].ends_with(b"\n") {
                typed.push(self.modes.special_codes[SpecialCodeIndex::VEOF]);
            }
        }
        typed
    }
}

impl AsFd for Screen {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.restore();
    }
}
