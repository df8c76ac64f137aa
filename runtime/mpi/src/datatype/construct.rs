//! The constructors of datatypes from blocks, and a datatype's life.

use std::sync::Arc;

use super::layout::{Layout, Part, Recipe};
use super::{Datatype, Declared};
use crate::abi;
use crate::call::Call;
use crate::error::{Result, count};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Type_contiguous => plain(contiguous),
    MPI_Type_vector => plain(vector::<IN_ITEMS>),
    MPI_Type_create_hvector => plain(vector::<IN_BYTES>),
    MPI_Type_hvector => plain(vector::<IN_BYTES>),
    MPI_Type_indexed => plain(indexed::<IN_ITEMS>),
    MPI_Type_create_hindexed => plain(indexed::<IN_BYTES>),
    MPI_Type_hindexed => plain(indexed::<IN_BYTES>),
    MPI_Type_create_indexed_block => plain(indexed_block::<IN_ITEMS>),
    MPI_Type_create_hindexed_block => plain(indexed_block::<IN_BYTES>),
    MPI_Type_create_struct => plain(structure),
    MPI_Type_struct => plain(structure),
    MPI_Type_create_resized => plain(resized),
    MPI_Type_dup => plain(duplicate),
    MPI_Type_commit => plain(commit),
    MPI_Type_free => plain(free),
};

/// What a constructor counts its offsets in.
const IN_ITEMS: bool = false;
const IN_BYTES: bool = true;

impl Call<'_> {
    /// Starts a recipe for a tree of `parts` parts, which are paid for before they are made.
    pub(super) fn recipe(
        &self,
        combiner: i32,
        parts: usize,
        datatypes: &[Datatype],
    ) -> Result<Recipe> {
        let each = size_of::<Part>() + size_of::<Datatype>() + 2 * size_of::<i32>();
        let _charge = self.charge(2 * size_of::<Layout>() + parts * each)?;
        let (integers, addresses, datatypes) = (Vec::new(), Vec::new(), datatypes.to_vec());
        Ok(Recipe { combiner, integers, addresses, datatypes, _charge })
    }

    pub(super) fn declare(&mut self, layout: Layout, recipe: Recipe, new: u32) -> Result<i32> {
        let depth = recipe.datatypes.iter().map(|datatype| datatype.depth + 1).max().unwrap_or(0);
        let layout = Layout { recipe: Some(recipe), ..layout.at_depth(depth)? };
        self.put(new, abi::DATATYPE_NULL)?;
        let handle = self.handle_of(Datatype::Derived(Arc::new(layout)))?;
        self.put(new, handle).map(|()| handle)
    }

    /// A new handle, unless the datatype is predefined.
    pub(super) fn handle_of(&mut self, datatype: Datatype) -> Result<i32> {
        match datatype.handle {
            Some(handle) => Ok(handle),
            None => self.state().datatypes.insert(Declared { datatype, committed: false }),
        }
    }

    /// Makes a datatype of one block for each offset.
    fn declare_blocks(
        &mut self,
        mut recipe: Recipe,
        in_bytes: bool,
        offsets: Vec<i32>,
        length: impl Fn(usize) -> i32,
        new: u32,
    ) -> Result<()> {
        let block = |(index, &offset): (usize, &i32)| {
            let item = &recipe.datatypes[index % recipe.datatypes.len()];
            let offset = i64::from(offset) * if in_bytes { 1 } else { item.extent() };
            Ok(Part::block(offset, count(length(index))?, item.clone()))
        };
        let mut layout = Layout::of(offsets.iter().enumerate().map(block).collect::<Result<_>>()?)?;
        if recipe.combiner == abi::COMBINER_STRUCT {
            layout = layout.padded()?;
        }
        if in_bytes { &mut recipe.addresses } else { &mut recipe.integers }.extend(offsets);
        self.declare(layout, recipe, new).map(drop)
    }
}

fn contiguous(call: &mut Call<'_>, items: i32, old: i32, new: u32) -> Result<()> {
    let old = [call.any_datatype(old)?];
    let recipe =
        Recipe { integers: vec![items], ..call.recipe(abi::COMBINER_CONTIGUOUS, 1, &old)? };
    let [old] = old;
    call.declare(Layout::of(vec![Part::block(0, count(items)?, old)])?, recipe, new).map(drop)
}

fn vector<const BYTES: bool>(
    call: &mut Call<'_>,
    blocks: i32,
    length: i32,
    stride: i32,
    old: i32,
    new: u32,
) -> Result<()> {
    let old = [call.any_datatype(old)?];
    let combiner = if BYTES { abi::COMBINER_HVECTOR } else { abi::COMBINER_VECTOR };
    let mut recipe = Recipe { integers: vec![blocks, length], ..call.recipe(combiner, 1, &old)? };
    if BYTES { &mut recipe.addresses } else { &mut recipe.integers }.push(stride);
    let [old] = old;
    let stride = i64::from(stride) * if BYTES { 1 } else { old.extent() };
    let part = Part { stride, blocks: count(blocks)?, ..Part::block(0, count(length)?, old) };
    call.declare(Layout::of(vec![part])?, recipe, new).map(drop)
}

fn indexed<const BYTES: bool>(
    call: &mut Call<'_>,
    blocks: i32,
    lengths: u32,
    offsets: u32,
    old: i32,
    new: u32,
) -> Result<()> {
    let old = [call.any_datatype(old)?];
    let lengths: Vec<i32> = call.get_all(lengths, count(blocks)?)?;
    let combiner = if BYTES { abi::COMBINER_HINDEXED } else { abi::COMBINER_INDEXED };
    let mut recipe = call.recipe(combiner, lengths.len(), &old)?;
    recipe.integers = [&[blocks], &lengths[..]].concat();
    let offsets = call.get_all(offsets, lengths.len())?;
    call.declare_blocks(recipe, BYTES, offsets, |index| lengths[index], new)
}

fn indexed_block<const BYTES: bool>(
    call: &mut Call<'_>,
    blocks: i32,
    length: i32,
    offsets: u32,
    old: i32,
    new: u32,
) -> Result<()> {
    let old = [call.any_datatype(old)?];
    let offsets = call.get_all(offsets, count(blocks)?)?;
    let combiner = if BYTES { abi::COMBINER_HINDEXED_BLOCK } else { abi::COMBINER_INDEXED_BLOCK };
    let recipe = call.recipe(combiner, offsets.len(), &old)?;
    call.declare_blocks(
        Recipe { integers: vec![blocks, length], ..recipe },
        BYTES,
        offsets,
        |_| length,
        new,
    )
}

fn structure(
    call: &mut Call<'_>,
    blocks: i32,
    lengths: u32,
    offsets: u32,
    datatypes: u32,
    new: u32,
) -> Result<()> {
    let lengths: Vec<i32> = call.get_all(lengths, count(blocks)?)?;
    let mut recipe = call.recipe(abi::COMBINER_STRUCT, lengths.len(), &[])?;
    let handles = call.get_all(datatypes, lengths.len())?.into_iter();
    recipe.datatypes = handles.map(|handle| call.any_datatype(handle)).collect::<Result<_>>()?;
    recipe.integers = [&[blocks], &lengths[..]].concat();
    let offsets = call.get_all(offsets, lengths.len())?;
    call.declare_blocks(recipe, IN_BYTES, offsets, |index| lengths[index], new)
}

fn resized(call: &mut Call<'_>, old: i32, lower: i32, extent: i32, new: u32) -> Result<()> {
    let old = [call.any_datatype(old)?];
    let recipe =
        Recipe { addresses: vec![lower, extent], ..call.recipe(abi::COMBINER_RESIZED, 1, &old)? };
    let [old] = old;
    let layout = Layout::of(vec![Part::block(0, 1, old)])?.resized(lower.into(), extent.into())?;
    call.declare(layout, recipe, new).map(drop)
}

fn duplicate(call: &mut Call<'_>, handle: i32, new: u32) -> Result<()> {
    let old = [call.any_datatype(handle)?];
    let (recipe, committed) =
        (call.recipe(abi::COMBINER_DUP, 1, &old)?, call.datatype(handle).is_ok());
    let [old] = old;
    let copy = call.declare(Layout::of(vec![Part::block(0, 1, old)])?, recipe, new)?;
    call.state().datatypes.get_mut(copy)?.committed = committed;
    call.copy_attributes(handle, copy)
}

fn commit(call: &mut Call<'_>, address: u32) -> Result<()> {
    let handle = call.get(address)?;
    if Datatype::predefined(handle).is_none() {
        call.state().datatypes.get_mut(handle)?.committed = true;
    }
    Ok(())
}

fn free(call: &mut Call<'_>, address: u32) -> Result<()> {
    call.free(address, |call, handle| {
        call.state().datatypes.get(handle)?;
        call.retire(handle)?;
        call.state().datatypes.remove(handle).map(drop)
    })
}
