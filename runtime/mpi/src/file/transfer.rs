//! Reading and writing: at an explicit offset, at a rank's own pointer, or at the shared one.
//!
//! Every form does its transfer in the call that starts it. A blocking collective form then waits
//! for the other ranks, so that one which is missing is found.

use super::{Opened, io_error};
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::exchange::Status;
use crate::link::{Import, imports};
use crate::memory::Target;
use crate::sync::lock;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_File_read => plain(at_pointer::<READ, OWN, ALONE>),
    MPI_File_read_all => plain(at_pointer::<READ, OWN, TOGETHER>),
    MPI_File_read_shared => plain(at_pointer::<READ, SHARED, ALONE>),
    MPI_File_read_ordered => plain(at_pointer::<READ, ORDERED, TOGETHER>),
    MPI_File_read_at => plain(at_offset::<READ, ALONE>),
    MPI_File_read_at_all => plain(at_offset::<READ, TOGETHER>),
    MPI_File_iread => plain(at_pointer::<READ, OWN, IMMEDIATE>),
    MPI_File_iread_all => plain(at_pointer::<READ, OWN, IMMEDIATE>),
    MPI_File_iread_shared => plain(at_pointer::<READ, SHARED, IMMEDIATE>),
    MPI_File_iread_at => plain(at_offset::<READ, IMMEDIATE>),
    MPI_File_iread_at_all => plain(at_offset::<READ, IMMEDIATE>),
    MPI_File_read_all_begin => plain(begin::<READ, OWN>),
    MPI_File_read_ordered_begin => plain(begin::<READ, ORDERED>),
    MPI_File_read_at_all_begin => plain(begin_at::<READ>),
    MPI_File_read_all_end => plain(end),
    MPI_File_read_ordered_end => plain(end),
    MPI_File_read_at_all_end => plain(end),
    MPI_File_write => plain(at_pointer::<WRITE, OWN, ALONE>),
    MPI_File_write_all => plain(at_pointer::<WRITE, OWN, TOGETHER>),
    MPI_File_write_shared => plain(at_pointer::<WRITE, SHARED, ALONE>),
    MPI_File_write_ordered => plain(at_pointer::<WRITE, ORDERED, TOGETHER>),
    MPI_File_write_at => plain(at_offset::<WRITE, ALONE>),
    MPI_File_write_at_all => plain(at_offset::<WRITE, TOGETHER>),
    MPI_File_iwrite => plain(at_pointer::<WRITE, OWN, IMMEDIATE>),
    MPI_File_iwrite_all => plain(at_pointer::<WRITE, OWN, IMMEDIATE>),
    MPI_File_iwrite_shared => plain(at_pointer::<WRITE, SHARED, IMMEDIATE>),
    MPI_File_iwrite_at => plain(at_offset::<WRITE, IMMEDIATE>),
    MPI_File_iwrite_at_all => plain(at_offset::<WRITE, IMMEDIATE>),
    MPI_File_write_all_begin => plain(begin::<WRITE, OWN>),
    MPI_File_write_ordered_begin => plain(begin::<WRITE, ORDERED>),
    MPI_File_write_at_all_begin => plain(begin_at::<WRITE>),
    MPI_File_write_all_end => plain(end),
    MPI_File_write_ordered_end => plain(end),
    MPI_File_write_at_all_end => plain(end),
};

const READ: bool = false;
const WRITE: bool = true;

/// Where a transfer starts: at a pointer, or at an explicit position.
const OWN: u8 = 0;
const SHARED: u8 = 1;
const ORDERED: u8 = 2;
const EXPLICIT: u8 = 3;

/// How a transfer ends, and so what its last argument is: a status, a request, or nothing.
const ALONE: u8 = 0;
const TOGETHER: u8 = 1;
const IMMEDIATE: u8 = 2;
const SPLIT: u8 = 3;

/// The file takes Rust slices, which guest memory cannot be, so data passes through one this large.
pub(super) const CHUNK_BYTES: usize = 256 << 10;

/// A transfer's arguments, apart from where it starts.
struct Order {
    writes: bool,
    ending: u8,
    file: i32,
    data: (u32, i32, i32),
    answer: u32,
}

fn at_pointer<const WRITES: bool, const POINTER: u8, const ENDING: u8>(
    call: &mut Call<'_>,
    file: i32,
    address: u32,
    items: i32,
    datatype: i32,
    answer: u32,
) -> Result<()> {
    let data = (address, items, datatype);
    transfer(call, &Order { writes: WRITES, ending: ENDING, file, data, answer }, POINTER, 0)
}

fn at_offset<const WRITES: bool, const ENDING: u8>(
    call: &mut Call<'_>,
    file: i32,
    position: i64,
    address: u32,
    items: i32,
    datatype: i32,
    answer: u32,
) -> Result<()> {
    let data = (address, items, datatype);
    transfer(
        call,
        &Order { writes: WRITES, ending: ENDING, file, data, answer },
        EXPLICIT,
        position,
    )
}

fn begin<const WRITES: bool, const POINTER: u8>(
    call: &mut Call<'_>,
    file: i32,
    address: u32,
    items: i32,
    datatype: i32,
) -> Result<()> {
    at_pointer::<WRITES, POINTER, SPLIT>(call, file, address, items, datatype, 0)
}

fn begin_at<const WRITES: bool>(
    call: &mut Call<'_>,
    file: i32,
    position: i64,
    address: u32,
    items: i32,
    datatype: i32,
) -> Result<()> {
    at_offset::<WRITES, SPLIT>(call, file, position, address, items, datatype, 0)
}

fn end(call: &mut Call<'_>, file: i32, _buffer: u32, status: u32) -> Result<()> {
    let file = call.file(file)?;
    let begun = lock(&file.own).split.take();
    let begun = begun.ok_or_else(|| Error::new(abi::ERR_OTHER, "no split collective has begun"))?;
    call.barrier(&file.comm)?;
    call.put_status(status, begun)
}

fn transfer(call: &mut Call<'_>, order: &Order, pointer: u8, explicit: i64) -> Result<()> {
    let file = call.file(order.file)?;
    file.check_access(order.writes)?;
    if order.ending == SPLIT && lock(&file.own).split.is_some() {
        return Err(Error::new(abi::ERR_OTHER, "the last split collective has not ended"));
    }
    let buffer = call.buffer(order.data.0, order.data.1, order.data.2)?;
    let view = lock(&file.own).view.clone();
    let items = view.items_in(buffer.bytes())?;
    let position = match pointer {
        OWN => lock(&file.own).position,
        SHARED => file.shared.advance(items)?,
        ORDERED => take_turn(call, &file, items)?,
        _ => explicit,
    };
    let moved = move_data(call, &file, &buffer, position, order.writes);
    if order.ending == TOGETHER && !matches!(moved, Err(Error::Guest(_))) {
        call.barrier(&file.comm)?;
    }
    let bytes = moved?;
    if pointer == OWN {
        lock(&file.own).position = position.saturating_add((bytes / view.item.size) as i64);
    }
    let status = Status { bytes: bytes.try_into().unwrap_or(u32::MAX), ..Status::EMPTY };
    match order.ending {
        IMMEDIATE => call.hand_out(order.answer, |call| call.finished_request(status)),
        SPLIT => {
            lock(&file.own).split = Some(status);
            Ok(())
        }
        _ => call.put_status(order.answer, status),
    }
}

/// Moves the shared pointer past every rank's items, and gives the position of this rank's.
fn take_turn(call: &mut Call<'_>, file: &Opened, items: i64) -> Result<i64> {
    // A buffer holds under 4 GiB, so its count of items travels as an unsigned `int`.
    let amounts =
        call.exchange(&file.comm, &[u32::try_from(items).unwrap_or(u32::MAX).cast_signed()])?;
    let sum = |amounts: &[i32]| amounts.iter().map(|one| i64::from(one.cast_unsigned())).sum();
    let start = call.once(&file.comm, || file.shared.advance(sum(&amounts)))?;
    Ok(start.saturating_add(sum(&amounts[..file.comm.rank()])))
}

/// Gives the bytes moved, which for a read stop at the end of the file.
fn move_data(
    call: &mut Call<'_>,
    file: &Opened,
    buffer: &Buffer,
    position: i64,
    writes: bool,
) -> Result<usize> {
    let packed = call.contiguous(buffer)?;
    let data = packed.packed(call.memory)?;
    let (view, atomic) = {
        let own = lock(&file.own);
        (own.view.clone(), own.atomic)
    };
    call.unlock();
    let alone = atomic.then(|| lock(&file.shared.transferring));
    let (mut chunk, mut done) = (vec![0; data.len().min(CHUNK_BYTES)], 0);
    let mut move_all = || {
        view.for_each_run(position, data.len(), |offset, length| {
            if call.job.ending.has_begun() {
                return Err(Error::Stopped);
            }
            let moved = move_run(file, data.part(done, length), offset, &mut chunk, writes)?;
            done += moved;
            Ok(moved == length)
        })
    };
    if atomic && file.comm.is_spread {
        file.shared.in_turn(call.job, move_all)
    } else {
        move_all()
    }?;
    drop(alone);
    if !writes && !buffer.is_contiguous() {
        buffer.unpack(call.memory, data.part(0, done).source())?;
    }
    Ok(done)
}

fn move_run(
    file: &Opened,
    run: Target<'_>,
    offset: u64,
    chunk: &mut [u8],
    writes: bool,
) -> Result<usize> {
    let (shared, failed) = (&file.shared, |error| io_error(&file.shared.name, error));
    for start in (0..run.len()).step_by(CHUNK_BYTES) {
        let (part, offset) = (run.part(start, CHUNK_BYTES), offset + start as u64);
        let chunk = &mut chunk[..part.len()];
        if writes {
            Target::from(&mut *chunk).copy_from(part.source());
            shared.file.write_at(chunk, offset).map_err(failed)?;
        } else {
            let read = shared.file.read_at(chunk, offset).map_err(failed)?;
            part.copy_from(chunk[..read].into());
            if read < chunk.len() {
                return Ok(start + read);
            }
        }
    }
    Ok(run.len())
}
