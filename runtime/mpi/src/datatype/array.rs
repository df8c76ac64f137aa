//! The constructors of datatypes for a part of an array with several dimensions.

use std::sync::Arc;

use super::Datatype;
use super::layout::{Layout, Part, narrow};
use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result, count};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Type_create_subarray => plain(subarray),
    MPI_Type_create_darray => plain(distributed),
};

const MAX_DIMENSIONS: i32 = 32;
/// What the tree of one dimension weighs, in parts.
const PARTS_PER_DIMENSION: usize = 8;

/// Which indices of one dimension are taken: `length` of them at `start`, and again each `period`.
struct Pick {
    size: i32,
    start: i64,
    length: i64,
    period: i64,
}

fn dimensions(given: i32) -> Result<usize> {
    if !(1..=MAX_DIMENSIONS).contains(&given) {
        let text = format_args!("an array has from 1 to {MAX_DIMENSIONS} dimensions, not {given}");
        return Err(Error::new(abi::ERR_DIMS, text));
    }
    count(given)
}

impl Pick {
    /// A whole row of `item`, with data only at the picked indices.
    fn row_of(&self, item: Datatype) -> Result<Layout> {
        let bytes = |items: i64| narrow(i128::from(items) * i128::from(item.extent()));
        let number = |items: i64| usize::try_from(items).unwrap_or(0);
        let size = i64::from(self.size);
        let start = self.start.min(size);
        let whole = if start + self.length <= size {
            (size - start - self.length) / self.period + 1
        } else {
            0
        };
        let rest = (start + whole * self.period).min(size);
        let stride = if whole > 1 { bytes(self.period)? } else { 0 };
        let first = Part::block(bytes(start)?, number(self.length), item.clone());
        let last = Part::block(bytes(rest)?, number((size - rest).min(self.length)), item.clone());
        Layout::of(vec![Part { stride, blocks: number(whole), ..first }, last])?
            .resized(0, bytes(size)?)
    }
}

fn array(mut picks: Vec<Pick>, order: i32, item: Datatype) -> Result<Layout> {
    match order {
        abi::ORDER_C => picks.reverse(),
        abi::ORDER_FORTRAN => {}
        _ => return Err(Error::argument("the order is not MPI_ORDER_C or MPI_ORDER_FORTRAN")),
    }
    let innermost = picks[0].row_of(item)?;
    picks[1..].iter().try_fold(innermost, |row, pick| pick.row_of(Datatype::Derived(Arc::new(row))))
}

fn subarray(
    call: &mut Call<'_>,
    rank: i32,
    sizes: u32,
    lengths: u32,
    starts: u32,
    order: i32,
    old: i32,
    new: u32,
) -> Result<()> {
    let (n, old) = (dimensions(rank)?, [call.any_datatype(old)?]);
    let read = |address| call.get_all::<i32>(address, n);
    let (sizes, lengths, starts) = (read(sizes)?, read(lengths)?, read(starts)?);
    let pick = |at: usize| {
        let (size, length, start) = (sizes[at], i64::from(lengths[at]), i64::from(starts[at]));
        if size < 1 || length < 0 || start < 0 || start + length > size.into() {
            return Err(Error::argument(format_args!(
                "in dimension {at}, {length} items from index {start} do not lie in an array of {size}"
            )));
        }
        Ok(Pick { size, start, length, period: i64::from(size) + 1 })
    };
    let layout = array((0..n).map(pick).collect::<Result<_>>()?, order, old[0].clone())?;
    let mut recipe = call.recipe(abi::COMBINER_SUBARRAY, n * PARTS_PER_DIMENSION, &old)?;
    recipe.integers = [&[rank], &sizes[..], &lengths, &starts, &[order]].concat();
    call.declare(layout, recipe, new).map(drop)
}

fn distributed(
    call: &mut Call<'_>,
    ranks: i32,
    rank: i32,
    array_rank: i32,
    sizes: u32,
    ways: u32,
    blocks: u32,
    grid: u32,
    order: i32,
    old: i32,
    new: u32,
) -> Result<()> {
    let (n, old) = (dimensions(array_rank)?, [call.any_datatype(old)?]);
    let read = |address| call.get_all::<i32>(address, n);
    let (sizes, ways, blocks, grid) = (read(sizes)?, read(ways)?, read(blocks)?, read(grid)?);
    let in_grid =
        grid.iter().try_fold(1, |all: i32, &side| all.checked_mul(side).filter(|_| side > 0));
    if in_grid != Some(ranks) || !(0..ranks).contains(&rank) {
        return Err(Error::argument(format_args!(
            "rank {rank} of {ranks} is not in a grid of {grid:?}"
        )));
    }
    let pick = |at: usize| {
        let place = rank / grid[at + 1..].iter().product::<i32>() % grid[at];
        let (size, side) = (i64::from(sizes[at]), i64::from(grid[at]));
        let length = match (ways[at], blocks[at]) {
            (abi::DISTRIBUTE_NONE, _) if side == 1 => size,
            (abi::DISTRIBUTE_BLOCK, abi::DISTRIBUTE_DFLT_DARG) => (size + side - 1) / side,
            (abi::DISTRIBUTE_BLOCK, block) if i64::from(block) * side >= size => block.into(),
            (abi::DISTRIBUTE_CYCLIC, abi::DISTRIBUTE_DFLT_DARG) => 1,
            (abi::DISTRIBUTE_CYCLIC, block) => block.into(),
            _ => 0,
        };
        if size < 1 || length < 1 {
            let text =
                format_args!("dimension {at} of the array cannot be distributed in that way");
            return Err(Error::argument(text));
        }
        Ok(Pick {
            size: sizes[at],
            start: i64::from(place) * length,
            length,
            period: side * length,
        })
    };
    let layout = array((0..n).map(pick).collect::<Result<_>>()?, order, old[0].clone())?;
    let mut recipe = call.recipe(abi::COMBINER_DARRAY, n * PARTS_PER_DIMENSION, &old)?;
    recipe.integers =
        [&[ranks, rank, array_rank], &sizes[..], &ways, &blocks, &grid, &[order]].concat();
    call.declare(layout, recipe, new).map(drop)
}
