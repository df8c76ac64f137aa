//! One rank's stdout or stderr, where ranks share them: it goes out in whole lines.
//!
//! Bytes count against the disk limit as they are taken in, so what is held back can always be
//! written later. Only the deadline cuts a write short, and never the end of a rank.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::io::Errno;

use super::{At, Clock, Disk, Fault, File, Result, Stop};
use crate::lock;

/// A longer line goes out in pieces.
const MAX_LINE_BYTES: usize = 256 << 10;
/// How long after the deadline what was printed may take to go out.
const GRACE: Duration = Duration::from_millis(600);

/// What the ranks take turns at. It is one for both streams, which may be one file.
pub(super) struct Outlet {
    turn: Mutex<()>,
    clock: Clock,
    uncounted: Disk,
}

impl Outlet {
    pub fn new(clock: &Clock) -> Self {
        Self { turn: Mutex::new(()), clock: clock.extended(GRACE), uncounted: Disk::new(None) }
    }
}

pub(super) struct Lines {
    outlet: Arc<Outlet>,
    target: Arc<File>,
    unfinished: Mutex<Vec<u8>>,
}

impl Lines {
    pub fn new(outlet: &Arc<Outlet>, target: &Arc<File>) -> Self {
        Self { outlet: outlet.clone(), target: target.clone(), unfinished: Mutex::default() }
    }

    pub fn target(&self) -> &File {
        &self.target
    }

    /// Takes in some of `bytes`, and says how many.
    pub fn write(&self, disk: &Disk, bytes: &[u8]) -> Result<usize> {
        let mut held = lock(&self.unfinished);
        let room = MAX_LINE_BYTES - held.len();
        let count = disk.write(&bytes[..bytes.len().min(room)], |bytes| Ok(bytes.len()))?;
        let line_end = bytes[..count].iter().rposition(|&byte| byte == b'\n');
        let finished = line_end.map(|last| held.len() + last + 1);
        held.extend_from_slice(&bytes[..count]);
        match finished.or((count == room).then_some(MAX_LINE_BYTES)) {
            Some(length) => self.send(&mut held, length).map(|()| count),
            None => Ok(count),
        }
    }

    /// Writes a line that is not finished, and gives the error that lost it.
    pub fn flush(&self) -> Option<Errno> {
        let mut held = lock(&self.unfinished);
        let length = held.len();
        match (length > 0).then(|| self.send(&mut held, length)) {
            Some(Err(Fault::Stop(Stop::OutputLost(errno)))) => Some(errno),
            _ => None,
        }
    }

    fn send(&self, held: &mut Vec<u8>, length: usize) -> Result<()> {
        let Outlet { turn, clock, uncounted } = &*self.outlet;
        let _turn = lock(turn);
        let sent = self.target.write_within(clock, uncounted, &held[..length], At::Cursor);
        held.drain(..length);
        sent.map(drop)
    }
}
