//! Setting a view, and the two file pointers within it.

use super::Opened;
use super::view::View;
use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};
use crate::sync::lock;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_File_set_view => plain(set_view),
    MPI_File_get_view => plain(get_view),
    MPI_File_seek => plain(seek),
    MPI_File_seek_shared => plain(seek_shared),
    MPI_File_get_position => plain(|call: &mut Call<'_>, file: i32, position: u32| {
        let file = call.file(file)?;
        call.put(position, lock(&file.own).position)
    }),
    MPI_File_get_position_shared => plain(|call: &mut Call<'_>, file: i32, position: u32| {
        let file = call.file(file)?;
        call.put(position, file.shared.advance(0)?)
    }),
    MPI_File_get_byte_offset => plain(|call: &mut Call<'_>, file: i32, position: i64, offset: u32| {
        let file = call.file(file)?;
        call.put(offset, lock(&file.own).view.offset_of(position)?)
    }),
    MPI_File_get_type_extent => plain(|call: &mut Call<'_>, file: i32, datatype: i32, extent: u32| {
        call.file(file)?;
        let datatype = call.any_datatype(datatype)?;
        call.put(extent, int(datatype.extent()))
    }),
};

/// The representations in which a file holds what memory holds.
pub(super) const REPRESENTATIONS: [&str; 2] = ["native", "internal"];

fn set_view(
    call: &mut Call<'_>,
    file: i32,
    start: i64,
    item: i32,
    tile: i32,
    representation: u32,
    info: i32,
) -> Result<()> {
    let file = call.file(file)?;
    call.check_info(info)?;
    let given = call.get_text(representation, abi::MAX_DATAREP_STRING as usize)?;
    let known =
        REPRESENTATIONS.into_iter().find(|known| known.as_bytes().eq_ignore_ascii_case(&given));
    let Some(representation) = known else {
        let text = format_args!("the representation \"{}\" is not provided", given.escape_ascii());
        return Err(Error::new(abi::ERR_UNSUPPORTED_DATAREP, text).advise("Use \"native\"."));
    };
    let current = start == i64::from(abi::DISPLACEMENT_CURRENT);
    let mut view =
        View::new(if current { 0 } else { start }, call.datatype(item)?, call.datatype(tile)?)?;
    let shared = call.once(&file.comm, || Ok(std::mem::take(&mut *lock(&file.shared.position))))?;
    let mut own = lock(&file.own);
    if current {
        view.start = own.view.offset_of(shared)?;
    }
    (own.view, own.position, own.representation) = (view, 0, representation);
    Ok(())
}

fn get_view(
    call: &mut Call<'_>,
    file: i32,
    start: u32,
    item: u32,
    tile: u32,
    representation: u32,
) -> Result<()> {
    let file = call.file(file)?;
    let view = lock(&file.own).view.clone();
    call.put(start, view.start)?;
    for (address, datatype) in [(item, view.item), (tile, view.tile)] {
        let handle = call.committed_handle_of(datatype)?;
        call.put(address, handle)?;
    }
    let name = lock(&file.own).representation;
    call.put_text(representation, abi::MAX_DATAREP_STRING, name.as_bytes()).map(drop)
}

fn sought(file: &Opened, current: i64, distance: i64, whence: i32) -> Result<i64> {
    let from = match whence {
        abi::SEEK_SET => 0,
        abi::SEEK_CUR => current,
        abi::SEEK_END => lock(&file.own).view.end_of(file.shared.size()?)?,
        _ => {
            return Err(Error::argument(format_args!(
                "{whence} is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"
            )));
        }
    };
    let position = from.checked_add(distance).filter(|&position| position >= 0);
    position
        .ok_or_else(|| Error::argument(format_args!("there is no position {distance} from {from}")))
}

fn seek(call: &mut Call<'_>, file: i32, distance: i64, whence: i32) -> Result<()> {
    let file = call.file(file)?;
    let current = lock(&file.own).position;
    let position = sought(&file, current, distance, whence)?;
    lock(&file.own).position = position;
    Ok(())
}

fn seek_shared(call: &mut Call<'_>, file: i32, distance: i64, whence: i32) -> Result<()> {
    let file = call.file(file)?;
    call.once(&file.comm, || {
        let mut position = lock(&file.shared.position);
        *position = sought(&file, *position, distance, whence)?;
        Ok(())
    })
}
