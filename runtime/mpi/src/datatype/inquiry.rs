//! Questions about a datatype, and packing by hand.

use super::{Buffer, Datatype, Layout};
use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result, count, int};
use crate::link::{Import, imports};
use crate::memory::Target;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Type_size => plain(|call: &mut Call<'_>, datatype: i32, size: u32| {
        let bytes = call.any_datatype(datatype)?.size;
        call.put(size, int(bytes))
    }),
    MPI_Type_size_x => plain(|call: &mut Call<'_>, datatype: i32, size: u32| {
        let bytes = call.any_datatype(datatype)?.size;
        call.put(size, bytes as i64)
    }),
    MPI_Type_get_extent => plain(extent::<false, false>),
    MPI_Type_get_extent_x => plain(extent::<false, true>),
    MPI_Type_get_true_extent => plain(extent::<true, false>),
    MPI_Type_get_true_extent_x => plain(extent::<true, true>),
    MPI_Type_extent => plain(bound(Layout::extent)),
    MPI_Type_lb => plain(bound(|layout| layout.lower)),
    MPI_Type_ub => plain(bound(|layout| layout.upper)),
    MPI_Type_get_envelope => plain(envelope),
    MPI_Type_get_contents => plain(contents),
    MPI_Type_match_size => plain(match_size),
    MPI_Pack => plain(pack),
    MPI_Unpack => plain(unpack),
    MPI_Pack_size => plain(pack_size),
};

#[expect(clippy::cast_possible_truncation, reason = "an MPI_Aint wraps as addresses do")]
fn address(offset: i64) -> i32 {
    offset as i32
}

fn bound(of: fn(&Layout) -> i64) -> impl Fn(&mut Call<'_>, i32, u32) -> Result<()> {
    move |call, datatype, result| {
        let datatype = call.any_datatype(datatype)?;
        call.put(result, address(of(&datatype)))
    }
}

fn extent<const OF_DATA: bool, const WIDE: bool>(
    call: &mut Call<'_>,
    datatype: i32,
    lower: u32,
    extent: u32,
) -> Result<()> {
    let of = call.any_datatype(datatype)?;
    let (start, end) = if OF_DATA { (of.true_lower, of.true_upper) } else { (of.lower, of.upper) };
    let put = |at, value| if WIDE { call.put(at, value) } else { call.put(at, address(value)) };
    put(lower, start)?;
    put(extent, end - start)
}

fn envelope(
    call: &mut Call<'_>,
    datatype: i32,
    integers: u32,
    addresses: u32,
    datatypes: u32,
    combiner: u32,
) -> Result<()> {
    let datatype = call.any_datatype(datatype)?;
    let recipe = datatype.recipe.as_ref();
    call.put(integers, int(recipe.map_or(0, |recipe| recipe.integers.len())))?;
    call.put(addresses, int(recipe.map_or(0, |recipe| recipe.addresses.len())))?;
    call.put(datatypes, int(recipe.map_or(0, |recipe| recipe.datatypes.len())))?;
    call.put(combiner, recipe.map_or(abi::COMBINER_NAMED, |recipe| recipe.combiner))
}

fn contents(
    call: &mut Call<'_>,
    datatype: i32,
    integer_room: i32,
    address_room: i32,
    datatype_room: i32,
    integers: u32,
    addresses: u32,
    datatypes: u32,
) -> Result<()> {
    let datatype = call.any_datatype(datatype)?;
    let Some(recipe) = &datatype.recipe else {
        return Err(Error::new(abi::ERR_TYPE, "a predefined datatype has no contents"));
    };
    if count(integer_room)? < recipe.integers.len()
        || count(address_room)? < recipe.addresses.len()
        || count(datatype_room)? < recipe.datatypes.len()
    {
        return Err(Error::argument(
            "an array is shorter than MPI_Type_get_envelope says it must be",
        ));
    }
    call.put_all(integers, &recipe.integers)?;
    call.put_all(addresses, &recipe.addresses)?;
    let handles = recipe.datatypes.iter().map(|datatype| call.handle_of(datatype.clone()));
    let handles = handles.collect::<Result<Vec<_>>>()?;
    call.put_all(datatypes, &handles)
}

fn match_size(call: &mut Call<'_>, class: i32, size: i32, result: u32) -> Result<()> {
    let choices: &[i32] = match class {
        abi::TYPECLASS_INTEGER => &[abi::INT8_T, abi::INT16_T, abi::INT32_T, abi::INT64_T],
        abi::TYPECLASS_REAL => &[abi::FLOAT, abi::DOUBLE, abi::LONG_DOUBLE],
        abi::TYPECLASS_COMPLEX => {
            &[abi::C_COMPLEX, abi::C_DOUBLE_COMPLEX, abi::C_LONG_DOUBLE_COMPLEX]
        }
        _ => &[],
    };
    let found = choices.iter().find(|&&handle| int(Datatype::named(handle).size) == size);
    let none = || Error::argument(format_args!("no datatype of that class has {size} bytes"));
    call.put(result, *found.ok_or_else(none)?)
}

/// The place of `items` in the packed bytes at `address`, and the position after it.
fn packed<'a>(
    call: &Call<'a>,
    items: &Buffer,
    address: u32,
    size: i32,
    position: u32,
) -> Result<(Target<'a>, i32)> {
    let (start, size) = (count(call.get(position)?)?, count(size)?);
    if start + items.bytes() > size {
        let text =
            format_args!("{items} at position {start} would pass the end of {size} packed bytes");
        return Err(Error::new(abi::ERR_TRUNCATE, text));
    }
    let bytes = call.memory.bytes(address.into(), start + items.bytes())?;
    Ok((bytes.part(start, items.bytes()), int(start + items.bytes())))
}

fn pack(
    call: &mut Call<'_>,
    from: u32,
    items: i32,
    datatype: i32,
    into: u32,
    size: i32,
    position: u32,
    comm: i32,
) -> Result<()> {
    call.comm(comm)?;
    let from = call.buffer(from, items, datatype)?;
    let (bytes, end) = packed(call, &from, into, size, position)?;
    from.pack(call.memory, bytes)?;
    call.put(position, end)
}

fn unpack(
    call: &mut Call<'_>,
    from: u32,
    size: i32,
    position: u32,
    into: u32,
    items: i32,
    datatype: i32,
    comm: i32,
) -> Result<()> {
    call.comm(comm)?;
    let into = call.buffer(into, items, datatype)?;
    let (bytes, end) = packed(call, &into, from, size, position)?;
    into.unpack(call.memory, bytes.source())?;
    call.put(position, end)
}

fn pack_size(call: &mut Call<'_>, items: i32, datatype: i32, comm: i32, size: u32) -> Result<()> {
    call.comm(comm)?;
    let bytes = count(items)? * call.any_datatype(datatype)?.size;
    call.put(size, int(bytes))
}
