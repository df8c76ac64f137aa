//! What a wasm task reads and writes.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use wasq_sandbox::Terminal;

use crate::course::Course;
use crate::session::Attendance;
use crate::setting::Setting;
use crate::{Streams, TaskError};

pub(crate) enum Wiring<'a> {
    Given(Streams<'a>),
    /// Its attendant's streams.
    Lent([OwnedFd; 3]),
    /// The slave side of a terminal whose master side its attendant has.
    Terminal(OwnedFd),
}

impl Wiring<'_> {
    /// Takes what the attendant asked for, and tells it that the program has started.
    pub(crate) fn attended(
        setting: &Setting,
        io: Attendance,
        course: &mut Course,
    ) -> Result<Self, TaskError> {
        let (wiring, master) = match io {
            Attendance::Streams(streams) => (Self::Lent(streams), None),
            Attendance::Terminal(size) => {
                let Terminal { master, slave } =
                    setting.identity.act(|| Terminal::open(size))??;
                (Self::Terminal(slave), Some(master))
            }
        };
        if let Some(attendant) = &mut course.attendant {
            attendant.welcome(master);
        }
        Ok(wiring)
    }

    pub(super) fn streams(&self) -> [Option<BorrowedFd<'_>>; 3] {
        match self {
            Self::Given(streams) => [streams.stdin, streams.stdout, streams.stderr],
            Self::Lent(streams) => streams.each_ref().map(|stream| Some(stream.as_fd())),
            Self::Terminal(terminal) => [Some(terminal.as_fd()); 3],
        }
    }

    pub(super) fn terminal(&self) -> Option<BorrowedFd<'_>> {
        if let Self::Terminal(terminal) = self { Some(terminal.as_fd()) } else { None }
    }
}
