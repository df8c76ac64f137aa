//! Groups: ordered sets of ranks.

use std::sync::Arc;

use crate::abi;
use crate::call::Call;
use crate::charge::Charge;
use crate::error::{Error, Result, count, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Group_size => plain(|call: &mut Call<'_>, group: i32, size: u32| {
        let group = call.group(group)?;
        call.put(size, int(group.ranks.len()))
    }),
    MPI_Group_rank => plain(|call: &mut Call<'_>, group: i32, rank: u32| {
        let group = call.group(group)?;
        call.put(rank, group.place_of(call.rank.number))
    }),
    MPI_Group_translate_ranks => plain(translate),
    MPI_Group_compare => plain(|call: &mut Call<'_>, first: i32, second: i32, result: u32| {
        let likeness = compare(call.group(first)?.ranks.clone(), call.group(second)?.ranks.clone());
        call.put(result, likeness)
    }),
    MPI_Group_union => plain(combine(|a, b| [a, &without(b, a)].concat())),
    MPI_Group_intersection => plain(combine(|a, b| without(a, &without(a, b)))),
    MPI_Group_difference => plain(combine(without)),
    MPI_Group_incl => plain(select::<true, false>),
    MPI_Group_excl => plain(select::<false, false>),
    MPI_Group_range_incl => plain(select::<true, true>),
    MPI_Group_range_excl => plain(select::<false, true>),
    MPI_Group_free => plain(|call: &mut Call<'_>, group: u32| {
        call.free(group, |call, handle| match handle {
            abi::GROUP_EMPTY => Ok(()),
            _ => call.state().groups.remove(handle).map(drop),
        })
    }),
};

#[derive(Default)]
pub(crate) struct Group {
    /// In `MPI_COMM_WORLD`.
    pub ranks: Vec<u16>,
    _charge: Option<Charge>,
}

impl Group {
    fn place_of(&self, rank: u16) -> i32 {
        self.ranks.iter().position(|&member| member == rank).map_or(abi::UNDEFINED, int)
    }

    fn at(&self, place: i64) -> Result<u16> {
        usize::try_from(place).ok().and_then(|place| self.ranks.get(place).copied()).ok_or_else(
            || {
                let size = self.ranks.len();
                Error::new(
                    abi::ERR_RANK,
                    format_args!("invalid rank: a group of {size} has no rank {place}"),
                )
            },
        )
    }
}

impl Call<'_> {
    pub fn group(&mut self, handle: i32) -> Result<Arc<Group>> {
        match handle {
            abi::GROUP_EMPTY => Ok(Arc::default()),
            _ => self.state().groups.get(handle).cloned(),
        }
    }

    /// Gives the guest a group of these ranks of `MPI_COMM_WORLD`.
    pub fn put_group(&mut self, address: u32, ranks: Vec<u16>) -> Result<()> {
        self.put(address, abi::GROUP_EMPTY)?;
        if ranks.is_empty() {
            return Ok(());
        }
        let _charge = Some(self.charge(size_of_val(&ranks[..]))?);
        let handle = self.state().groups.insert(Arc::new(Group { ranks, _charge }))?;
        self.put(address, handle)
    }
}

pub(super) fn compare(mut first: Vec<u16>, mut second: Vec<u16>) -> i32 {
    if first == second {
        return abi::IDENT;
    }
    first.sort_unstable();
    second.sort_unstable();
    if first == second { abi::SIMILAR } else { abi::UNEQUAL }
}

fn without(ranks: &[u16], others: &[u16]) -> Vec<u16> {
    ranks.iter().copied().filter(|rank| !others.contains(rank)).collect()
}

fn combine(
    how: fn(&[u16], &[u16]) -> Vec<u16>,
) -> impl Fn(&mut Call<'_>, i32, i32, u32) -> Result<()> {
    move |call, first, second, new| {
        let ranks = how(&call.group(first)?.ranks, &call.group(second)?.ranks);
        call.put_group(new, ranks)
    }
}

fn translate(
    call: &mut Call<'_>,
    from: i32,
    length: i32,
    places: u32,
    to: i32,
    results: u32,
) -> Result<()> {
    let (from, to) = (call.group(from)?, call.group(to)?);
    let translate = |place: i32| match place {
        abi::PROC_NULL => Ok(place),
        _ => from.at(place.into()).map(|rank| to.place_of(rank)),
    };
    let places = call.get_all(places, count(length)?)?.into_iter().map(translate);
    call.put_all(results, &places.collect::<Result<Vec<_>>>()?)
}

/// Keeps, or leaves out, the places in a list of single places or of triples of first, last and step.
fn select<const KEEPS: bool, const RANGES: bool>(
    call: &mut Call<'_>,
    group: i32,
    length: i32,
    list: u32,
    new: u32,
) -> Result<()> {
    let (group, width) = (call.group(group)?, if RANGES { 3 } else { 1 });
    let mut named = Vec::new();
    for entry in call.get_all::<i32>(list, count(length)? * width)?.chunks(width) {
        let [first, last, step] =
            if RANGES { [entry[0], entry[1], entry[2]] } else { [entry[0], entry[0], 1] }
                .map(i64::from);
        if step == 0 || (last - first) * step.signum() < 0 {
            return Err(Error::argument(format_args!(
                "steps of {step} do not lead from {first} to {last}"
            )));
        }
        for place in (0..=(last - first) / step).map(|steps| first + steps * step) {
            let rank = group.at(place)?;
            if named.contains(&rank) {
                return Err(Error::new(abi::ERR_RANK, format_args!("rank {place} is named twice")));
            }
            named.push(rank);
        }
    }
    call.put_group(new, if KEEPS { named } else { without(&group.ranks, &named) })
}
