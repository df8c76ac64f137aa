//! How the engine stays alive on a disk that is filling up.
//!
//! A failed commit would stop the controller, so none is tried without room. First new jobs are
//! refused, and a reserve is given back for the results of the others. Once that is used up too,
//! whatever would change the queue waits, and only questions are answered.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};
use wasq_content::free_bytes;
use wasq_protocol::Refusal;
use wasq_store::Store;

use super::{Command, Engine};

const RESERVE: &str = "reserve";
const RESERVE_BYTES: u64 = 4 << 20;
const LOW_BYTES: u64 = 16 << 20;
const FULL_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    Plenty,
    Low,
    Full,
}

/// Refuses what is new unless the disk of `folder` has plenty of room.
pub fn require_room(folder: &Path) -> Result<(), Refusal> {
    match free_bytes(folder) {
        Some(free_bytes) if free_bytes < LOW_BYTES => Err(disk_full()),
        _ => Ok(()),
    }
}

/// For whoever is about to open the database in `folder`, which sled cannot do without writing.
pub fn make_room(folder: &Path) {
    if free_bytes(folder).is_some_and(|bytes| bytes < FULL_BYTES) {
        give_back_reserve(folder);
    }
}

fn give_back_reserve(folder: &Path) -> bool {
    fs::remove_file(folder.join(RESERVE)).is_ok()
}

fn disk_full() -> Refusal {
    Refusal::DiskFull { needed_bytes: LOW_BYTES }
}

pub struct Space {
    folder: PathBuf,
    pub room: Room,
    has_reserve: bool,
    /// What came while the disk was full.
    pub parked: Vec<Command>,
}

impl Space {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, room: Room::Plenty, has_reserve: false, parked: Vec::new() }
    }

    pub fn measure(&mut self) {
        let free = || free_bytes(&self.folder).unwrap_or(u64::MAX);
        let mut bytes = free();
        if bytes < FULL_BYTES && give_back_reserve(&self.folder) {
            (self.has_reserve, bytes) = (false, free());
        } else if !self.has_reserve && bytes >= LOW_BYTES + RESERVE_BYTES {
            // Where space cannot be set aside, the queue only stands still sooner.
            let _ = File::create(self.folder.join(RESERVE))
                .and_then(|file| Ok(fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES)?));
            self.has_reserve = true;
        }
        let room = match bytes {
            ..FULL_BYTES => Room::Full,
            FULL_BYTES..LOW_BYTES => Room::Low,
            _ => Room::Plenty,
        };
        match room {
            same if same == self.room => {}
            Room::Plenty => tracing::info!("the state disk has room again"),
            Room::Low => tracing::warn!("the state disk is nearly full, so new jobs are refused"),
            Room::Full => tracing::error!("the state disk is full, so the queue stands still"),
        }
        self.room = room;
    }
}

impl<S: Store> Engine<S> {
    /// Gives `command` back if there is room for it. Otherwise it is refused, or kept for later.
    pub(super) fn if_room(&mut self, command: Command) -> Option<Command> {
        let refusal = match (self.space.room, command) {
            (Room::Low | Room::Full, Command::Submit { reply, .. }) => {
                reply.after_commit(|_| Err(disk_full()))
            }
            (Room::Plenty | Room::Low, command) => return Some(command),
            (
                Room::Full,
                Command::Control { reply, .. }
                | Command::Drain { reply, .. }
                | Command::Configure { reply, .. },
            ) => reply.after_commit(|_| Err(disk_full())),
            // It finds no room, and gives its draft up.
            (Room::Full, command @ Command::Compact(_)) => return Some(command),
            (Room::Full, command) if command.changes_nothing() => return Some(command),
            (Room::Full, command) => {
                self.space.parked.push(command);
                return None;
            }
        };
        self.round.answers.push(refusal);
        None
    }
}

impl Command {
    fn changes_nothing(&self) -> bool {
        matches!(
            self,
            Self::Ask(_)
                | Self::TakeNews(_)
                | Self::Watch(_)
                | Self::Unwatch(_)
                | Self::AwaitForecast(_)
                | Self::Planned(_)
                | Self::Shutdown
                | Self::Stop
        )
    }
}
