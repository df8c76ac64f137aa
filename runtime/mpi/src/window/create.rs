//! Makes and frees windows, and attaches memory to dynamic ones.

use std::sync::{Arc, Mutex};

use super::{Exposure, Part, Window};
use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::link::{Import, imports};
use crate::sync::lock;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Win_create => plain(|call: &mut Call<'_>, base: u32, size: i32, unit: i32, info: i32, comm: i32, new: u32| {
        create(call, abi::WIN_FLAVOR_CREATE, (base, size, unit), info, comm, new)
    }),
    MPI_Win_create_dynamic => plain(|call: &mut Call<'_>, info: i32, comm: i32, new: u32| {
        create(call, abi::WIN_FLAVOR_DYNAMIC, (0, 0, 1), info, comm, new)
    }),
    MPI_Win_allocate => plain(allocate),
    MPI_Win_free => plain(|call: &mut Call<'_>, window: u32| call.free(window, free)),
    MPI_Win_attach => plain(attach),
    MPI_Win_detach => plain(detach),
    MPI_Win_get_group => plain(|call: &mut Call<'_>, window: i32, group: u32| {
        let window = call.window(window)?;
        call.put_group(group, window.comm.world_ranks())
    }),
    MPI_Win_set_info => plain(|call: &mut Call<'_>, window: i32, info: i32| {
        call.window(window).and_then(|_| call.check_info(info))
    }),
    MPI_Win_get_info => plain(|call: &mut Call<'_>, window: i32, info: u32| {
        call.window(window).and_then(|_| call.put_empty_info(info))
    }),
};

fn check_size(size: i32) -> Result<u32> {
    u32::try_from(size)
        .map_err(|_| Error::new(abi::ERR_SIZE, format_args!("the size is negative: {size}")))
}

fn create(
    call: &mut Call<'_>,
    flavor: i32,
    (base, size, unit): (u32, i32, i32),
    info: i32,
    comm: i32,
    new: u32,
) -> Result<()> {
    let parent = call.comm(comm)?;
    call.check_info(info)?;
    call.memory.bytes(base.into(), check_size(size)? as usize)?;
    if unit <= 0 {
        return Err(Error::new(abi::ERR_DISP, format_args!("the displacement unit is {unit}")));
    }
    call.put(new, abi::WIN_NULL)?;
    let charge = Mutex::new(call.charge(Window::weight(parent.size(), 1))?);

    let comm = call.private_copy(&parent)?;
    let all = call.exchange(&comm, &[base.cast_signed(), size, unit])?;
    let part = |(rank, &[base, size, unit]): (usize, &[i32; 3])| {
        let region = (base.cast_unsigned(), size.cast_unsigned());
        let regions = (flavor != abi::WIN_FLAVOR_DYNAMIC).then_some(region).into_iter().collect();
        let exposure = Exposure { base: region.0, unit, regions, ..Exposure::default() };
        Part {
            owner: comm.world_rank(rank),
            exposure: Mutex::new(exposure),
            updating: Mutex::new(()),
        }
    };
    let parts = call.share(&comm, || all.as_chunks().0.iter().enumerate().map(part).collect())?;
    if comm.is_spread {
        lock(&call.job.joined().windows).insert(comm.identity(), Arc::clone(&parts));
        call.barrier(&comm)?;
    }

    let window = Window { comm, flavor, parts, epochs: Mutex::default(), charge };
    let handle = call.state().windows.insert(Arc::new(window))?;
    call.adopt(handle, abi::ERRORS_ARE_FATAL).fixed = vec![
        (abi::WIN_BASE, base.cast_signed()),
        (abi::WIN_SIZE, size),
        (abi::WIN_DISP_UNIT, unit),
        (abi::WIN_CREATE_FLAVOR, flavor),
        (abi::WIN_MODEL, abi::WIN_UNIFIED),
    ];
    call.put(new, handle)
}

fn allocate(
    call: &mut Call<'_>,
    size: i32,
    unit: i32,
    info: i32,
    comm: i32,
    base: u32,
    new: u32,
) -> Result<()> {
    call.comm(comm)?;
    call.put(base, 0)?;
    let address = call.allocate_in_guest(check_size(size)?.max(1) as usize)?;
    let made = create(call, abi::WIN_FLAVOR_ALLOCATE, (address, size, unit), info, comm, new);
    if matches!(made, Err(Error::Mistake(_))) {
        call.free_in_guest(address)?;
    }
    made.and_then(|()| call.put(base, address))
}

fn free(call: &mut Call<'_>, handle: i32) -> Result<()> {
    let window = call.window(handle)?;
    lock(&window.epochs).check_idle()?;
    // Another rank may be reaching this one's memory until it gets here too.
    call.barrier(&window.comm)?;
    if window.comm.is_spread {
        lock(&call.job.joined().windows).remove(&window.comm.identity());
    }
    call.retire(handle)?;
    call.state().windows.remove(handle)?;
    call.forget(&window.comm);
    let base = lock(&window.parts[window.comm.rank()].exposure).base;
    if window.flavor == abi::WIN_FLAVOR_ALLOCATE { call.free_in_guest(base) } else { Ok(()) }
}

fn dynamic(call: &mut Call<'_>, handle: i32) -> Result<Arc<Window>> {
    Some(call.window(handle)?).filter(|window| window.flavor == abi::WIN_FLAVOR_DYNAMIC).ok_or_else(
        || Error::new(abi::ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic"),
    )
}

fn attach(call: &mut Call<'_>, window: i32, base: u32, size: i32) -> Result<()> {
    let (window, size) = (dynamic(call, window)?, check_size(size)?);
    call.memory.bytes(base.into(), size as usize)?;
    let regions = &mut lock(&window.parts[window.comm.rank()].exposure).regions;
    let last = base.saturating_add(size.saturating_sub(1));
    let before = regions.range(..=last).next_back();
    if before.is_some_and(|(&start, &length)| start >= base || length > base - start) {
        return Err(Error::new(
            abi::ERR_RMA_ATTACH,
            "the memory overlaps some that is attached already",
        ));
    }
    lock(&window.charge).follow(Window::weight(window.parts.len(), regions.len() + 1))?;
    regions.insert(base, size);
    Ok(())
}

fn detach(call: &mut Call<'_>, window: i32, base: u32) -> Result<()> {
    let window = dynamic(call, window)?;
    let detached = lock(&window.parts[window.comm.rank()].exposure).regions.remove(&base);
    let missing = || Error::new(abi::ERR_BASE, format_args!("nothing is attached at {base:#x}"));
    detached.map(drop).ok_or_else(missing)
}
