//! Opens, closes, deletes and sizes files.

use std::sync::{Arc, Mutex};

use super::position::REPRESENTATIONS;
use super::remote::Away;
use super::view::View;
use super::{Opened, Own, Shared, io_error, shown};
use crate::call::Call;
use crate::charge::Charge;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::link::{Import, imports};
use crate::object::NO_FILE;
use crate::sync::lock;
use crate::world::Job;
use crate::{File, OpenMode, abi};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_File_open => plain(open),
    MPI_File_close => plain(|call: &mut Call<'_>, file: u32| call.free(file, close)),
    MPI_File_delete => plain(delete),
    MPI_File_set_size => plain(resize::<true>),
    MPI_File_preallocate => plain(resize::<false>),
    MPI_File_get_size => plain(|call: &mut Call<'_>, file: i32, size: u32| {
        let bytes = call.file(file)?.shared.size()?;
        call.put(size, bytes.cast_signed())
    }),
    MPI_File_sync => plain(|call: &mut Call<'_>, file: i32| {
        let shared = &call.file(file)?.shared;
        shared.file.sync().map_err(|error| io_error(&shared.name, error))
    }),
    MPI_File_get_amode => plain(|call: &mut Call<'_>, file: i32, mode: u32| {
        let file = call.file(file)?;
        call.put(mode, file.shared.mode)
    }),
    MPI_File_get_group => plain(|call: &mut Call<'_>, file: i32, group: u32| {
        let file = call.file(file)?;
        call.put_group(group, file.comm.world_ranks())
    }),
    MPI_File_set_atomicity => plain(|call: &mut Call<'_>, file: i32, flag: i32| {
        let file = call.file(file)?;
        lock(&file.own).atomic = flag != 0;
        call.barrier(&file.comm)
    }),
    MPI_File_get_atomicity => plain(|call: &mut Call<'_>, file: i32, flag: u32| {
        let file = call.file(file)?;
        call.put_flag(flag, lock(&file.own).atomic)
    }),
    MPI_File_set_info => plain(|call: &mut Call<'_>, file: i32, info: i32| {
        call.file(file).and_then(|_| call.check_info(info))
    }),
    MPI_File_get_info => plain(|call: &mut Call<'_>, file: i32, info: u32| {
        call.file(file).and_then(|_| call.put_empty_info(info))
    }),
};

/// One more than any system takes, so that a longer name is refused and not cut.
const MAX_NAME_BYTES: usize = 4096;

fn open_mode(mode: i32) -> Result<OpenMode> {
    let has = |flags: i32| mode & flags != 0;
    let access = mode & (abi::MODE_RDONLY | abi::MODE_WRONLY | abi::MODE_RDWR);
    let fault = if !(0..2 * abi::MODE_SEQUENTIAL).contains(&mode) {
        "is not a set of MPI_MODE_ flags"
    } else if access.count_ones() != 1 {
        "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
    } else if has(abi::MODE_RDONLY) && has(abi::MODE_CREATE | abi::MODE_EXCL) {
        "cannot create a file that is only read"
    } else if has(abi::MODE_RDWR) && has(abi::MODE_SEQUENTIAL) {
        "cannot both read and write a sequential file"
    } else {
        let create = has(abi::MODE_CREATE);
        let (read, write) = (!has(abi::MODE_WRONLY), !has(abi::MODE_RDONLY));
        return Ok(OpenMode { read, write, create, exclusive: create && has(abi::MODE_EXCL) });
    };
    Err(Error::new(abi::ERR_AMODE, format_args!("the mode {fault}")))
}

impl Shared {
    fn new(job: &Job, name: &[u8], mode: i32, start: i64, file: Box<dyn File>) -> Result<Self> {
        let _charge = Charge::new(&job.host, size_of::<Self>() + name.len())?;
        let (name, position) = (name.into(), Mutex::new(start));
        let (away, transferring, has_turn) = Default::default();
        Ok(Self { file, away, name, mode, start, position, transferring, has_turn, _charge })
    }

    fn open(job: &Job, name: &[u8], mode: i32, how: OpenMode) -> Result<Arc<Self>> {
        let failed = |error| io_error(name, error);
        let file = job.host.open(name, how).map_err(failed)?;
        let appends = mode & abi::MODE_APPEND != 0;
        let start = if appends { file.size().map_err(failed)?.cast_signed() } else { 0 };
        Self::new(job, name, mode, start, file).map(Arc::new)
    }
}

/// The first rank opens the file, and its machine keeps it for all.
fn open_across(
    call: &mut Call<'_>,
    comm: &Arc<Comm>,
    name: &[u8],
    mode: i32,
    how: OpenMode,
) -> Result<Arc<Shared>> {
    let (job, fabric, identity) = (call.job, call.job.joined(), comm.identity());
    let (name, mode, start) = call.once(comm, || {
        let shared = Shared::open(job, name, mode, how)?;
        lock(&fabric.files).insert(identity, Arc::clone(&shared));
        Ok((name.to_vec(), mode, shared.start))
    })?;
    if let Some(shared) = lock(&fabric.files).get(&identity) {
        return Ok(Arc::clone(shared));
    }
    let away = Away { job: fabric.job.clone(), file: identity, rank: call.rank.number };
    // What nobody writes can be read on the spot.
    let near =
        (fabric.shares_files && !how.write).then(|| job.host.open(&name, how).ok()).flatten();
    let file = near.unwrap_or_else(|| Box::new(away.clone()));
    Ok(Arc::new(Shared { away: Some(away), ..Shared::new(job, &name, mode, start, file)? }))
}

fn open(call: &mut Call<'_>, comm: i32, name: u32, mode: i32, info: i32, new: u32) -> Result<()> {
    call.concern(NO_FILE);
    call.put(new, abi::FILE_NULL)?;
    let parent = call.comm(comm)?;
    call.check_info(info)?;
    let (name, how, job) = (call.get_text(name, MAX_NAME_BYTES)?, open_mode(mode)?, call.job);
    let comm = call.private_copy(&parent)?;
    let shared = match comm.is_spread {
        true => open_across(call, &comm, &name, mode, how),
        false => call.once_here(&comm, || Shared::open(job, &name, mode, how)),
    };
    let shared = shared.inspect_err(|_| call.forget(&comm))?;
    if shared.name != name {
        let (own, other) = (shown(&name), shown(&shared.name));
        let text = format_args!("this rank opens {own}, but another opens {other}");
        let advice =
            "Ranks open one file together. For a file of its own, a rank uses MPI_COMM_SELF.";
        return Err(Error::new(abi::ERR_NOT_SAME, text).advise(advice).fatal());
    }
    if shared.mode != mode {
        return Err(Error::new(abi::ERR_NOT_SAME, "the ranks give different modes").fatal());
    }
    let own = Own {
        view: View::default(),
        representation: REPRESENTATIONS[0],
        position: shared.start,
        atomic: false,
        split: None,
    };
    let handle =
        call.state().files.insert(Arc::new(Opened { comm, shared, own: Mutex::new(own) }))?;
    let handler = call.handler_of(NO_FILE);
    call.adopt(handle, handler);
    call.put(new, handle)
}

fn close(call: &mut Call<'_>, handle: i32) -> Result<()> {
    let (file, job) = (call.file(handle)?, call.job);
    let Shared { name, mode, .. } = &*file.shared;
    call.once(&file.comm, || match mode & abi::MODE_DELETE_ON_CLOSE {
        0 => Ok(()),
        _ => job.host.delete(name).map_err(|error| io_error(name, error)),
    })?;
    if file.comm.is_spread {
        lock(&job.joined().files).remove(&file.comm.identity());
    }
    call.retire(handle)?;
    call.forget(&file.comm);
    call.state().files.remove(handle).map(drop)
}

fn delete(call: &mut Call<'_>, name: u32, info: i32) -> Result<()> {
    call.concern(NO_FILE);
    call.check_info(info)?;
    let name = call.get_text(name, MAX_NAME_BYTES)?;
    call.job.host.delete(&name).map_err(|error| io_error(&name, error))
}

fn resize<const SHRINKS: bool>(call: &mut Call<'_>, file: i32, size: i64) -> Result<()> {
    let file = call.file(file)?;
    file.check_access(true)?;
    let size = u64::try_from(size)
        .map_err(|_| Error::argument(format_args!("the size is negative: {size}")))?;
    let shared = &file.shared;
    call.once(&file.comm, || {
        if SHRINKS || size > shared.size()? {
            shared.file.set_size(size).map_err(|error| io_error(&shared.name, error))?;
        }
        Ok(())
    })
}
