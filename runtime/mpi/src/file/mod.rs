//! MPI-IO, over the files that the [`Host`](crate::Host) gives, so that the sandbox and the disk
//! limit hold for it as for the guest's own files.
//!
//! The ranks that open a file together share one descriptor, and nothing is buffered: what one rank
//! has written, any other can read at once.

mod manage;
mod position;
mod remote;
mod transfer;
mod view;

use std::io::ErrorKind;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::remote::Away;
pub(crate) use self::remote::{Task, serve};
use self::view::View;
use crate::call::Call;
use crate::charge::Charge;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::exchange::Status;
use crate::link::Import;
use crate::object::NO_FILE;
use crate::{File, FileError, Stopped, abi};

pub(crate) const IMPORTS: &[&[Import]] = &[manage::IMPORTS, position::IMPORTS, transfer::IMPORTS];

/// A file as one rank holds it.
pub(crate) struct Opened {
    /// The file's own, so that its collectives meet no others.
    comm: Arc<Comm>,
    shared: Arc<Shared>,
    own: Mutex<Own>,
}

pub(crate) struct Shared {
    file: Box<dyn File>,
    /// Set if another machine keeps the file. Of the rest, only what never changes is used then.
    away: Option<Away>,
    name: Vec<u8>,
    /// The `MPI_MODE_*` flags that it was opened with.
    mode: i32,
    /// Where both pointers started.
    start: i64,
    /// The shared file pointer.
    position: Mutex<i64>,
    /// Held through each transfer in atomic mode.
    transferring: Mutex<()>,
    /// The same among machines.
    has_turn: AtomicBool,
    _charge: Charge,
}

struct Own {
    view: View,
    representation: &'static str,
    position: i64,
    atomic: bool,
    /// The result of a split collective that has begun.
    split: Option<Status>,
}

impl Opened {
    fn check_access(&self, writes: bool) -> Result<()> {
        let (forbidding, class, name) = match writes {
            true => (abi::MODE_RDONLY, abi::ERR_READ_ONLY, "MPI_MODE_RDONLY"),
            false => (abi::MODE_WRONLY, abi::ERR_ACCESS, "MPI_MODE_WRONLY"),
        };
        if self.shared.mode & forbidding == 0 {
            return Ok(());
        }
        Err(Error::new(class, format_args!("{} was opened with {name}", shown(&self.shared.name))))
    }
}

impl Shared {
    fn size(&self) -> Result<u64> {
        self.file.size().map_err(|error| io_error(&self.name, error))
    }

    /// Moves the shared file pointer, and gives where it was.
    fn advance(&self, items: i64) -> Result<i64> {
        self.keeper_does(Task::Advance(items))
    }
}

/// A file's name for a message: printable, and not too long.
fn shown(name: &[u8]) -> impl std::fmt::Display {
    name[..name.len().min(200)].escape_ascii()
}

fn io_error(name: &[u8], error: FileError) -> Error {
    let cause = match error {
        FileError::Os(cause) => cause,
        FileError::Stop(error) if error.is::<Stopped>() => return Error::Stopped,
        FileError::Stop(error) => return Error::Guest(error),
    };
    let class = match cause.kind() {
        ErrorKind::NotFound => abi::ERR_NO_SUCH_FILE,
        ErrorKind::AlreadyExists => abi::ERR_FILE_EXISTS,
        ErrorKind::PermissionDenied => abi::ERR_ACCESS,
        ErrorKind::ReadOnlyFilesystem => abi::ERR_READ_ONLY,
        ErrorKind::StorageFull => abi::ERR_NO_SPACE,
        ErrorKind::QuotaExceeded => abi::ERR_QUOTA,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {
            abi::ERR_BAD_FILE
        }
        _ => abi::ERR_IO,
    };
    Error::new(class, format_args!("{}: {cause}", shown(name)))
}

impl Call<'_> {
    /// Mistakes that concern no open file go to the handler of `MPI_FILE_NULL`.
    fn file(&mut self, handle: i32) -> Result<Arc<Opened>> {
        let file = self.state().files.get(handle).cloned();
        self.concern(if file.is_ok() { handle } else { NO_FILE });
        file
    }

    /// Waits for every rank of `comm`, has one of them do `work`, and gives all of them its result.
    /// That one is on the machine that keeps the file.
    fn once<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static>(
        &mut self,
        comm: &Arc<Comm>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !comm.is_spread {
            return self.once_here(comm, work);
        }
        self.barrier(comm)?;
        let outcome = match (comm.me() == 0).then(work) {
            Some(Ok(value)) => Some(Ok(value)),
            Some(Err(Error::Mistake(mistake))) => Some(Err((mistake.class, mistake.text))),
            Some(Err(ending)) => return Err(ending),
            None => None,
        };
        self.announce(comm, outcome.as_ref())?.map_err(|(class, text)| Error::new(class, text))
    }

    /// As [`once`](Self::once), for ranks of one machine.
    fn once_here<T: Clone + Send + Sync + 'static>(
        &mut self,
        comm: &Arc<Comm>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut ending = None;
        let outcome = self.share(comm, || {
            work().map_err(|error| match error {
                Error::Mistake(mistake) => Some(mistake),
                other => {
                    ending = Some(other);
                    None
                }
            })
        })?;
        match (&*outcome, ending) {
            (Ok(value), _) => Ok(value.clone()),
            (Err(Some(mistake)), _) => Err(Error::Mistake(mistake.clone())),
            (Err(None), Some(ending)) => Err(ending),
            // The rank that met a limit must be the one to end the job, or the verdict is lost.
            (Err(None), None) => self.barrier(comm).and(Err(Error::Stopped)),
        }
    }
}
