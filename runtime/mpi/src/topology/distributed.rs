//! Graphs of which each rank knows only its own edges.

use super::{Shape, lacks, length};
use crate::abi;
use crate::call::Call;
use crate::comm::Comm;
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Dist_graph_create_adjacent => plain(create_adjacent),
    MPI_Dist_graph_create => plain(create),
    MPI_Dist_graph_neighbors_count => plain(|call: &mut Call<'_>, comm: i32, inward: u32, outward: u32, flag: u32| {
        with_edges(call, comm, |call, sources, destinations, weighted| {
            call.put(inward, int(sources.len()))?;
            call.put(outward, int(destinations.len()))?;
            call.put_flag(flag, weighted)
        })
    }),
    MPI_Dist_graph_neighbors => plain(neighbours),
};

/// The rank at the other end of each edge, and its weight.
pub(super) type Edges = Vec<(i32, i32)>;

fn is_array(weights: u32) -> bool {
    !matches!(weights.cast_signed(), abi::UNWEIGHTED | abi::WEIGHTS_EMPTY)
}

fn read(call: &Call<'_>, comm: &Comm, count: usize, ranks: u32, weights: u32) -> Result<Edges> {
    let ranks: Vec<i32> = call.get_all(ranks, count)?;
    ranks.iter().try_for_each(|&rank| comm.peer(rank, "neighbour").map(drop))?;
    let unweighted = weights.cast_signed() == abi::UNWEIGHTED;
    let weights = if unweighted { vec![1; count] } else { call.get_all(weights, count)? };
    if let Some(weight) = weights.iter().find(|&&weight| weight < 0) {
        return Err(Error::argument(format_args!("a weight is negative: {weight}")));
    }
    Ok(ranks.into_iter().zip(weights).collect())
}

fn create_adjacent(
    call: &mut Call<'_>,
    handle: i32,
    inward: i32,
    sources: u32,
    source_weights: u32,
    outward: i32,
    destinations: u32,
    destination_weights: u32,
    info: i32,
    _reorder: i32,
    new: u32,
) -> Result<()> {
    let comm = call.comm(handle)?;
    comm.check_intra()?;
    call.check_info(info)?;
    let shape = Shape::Distributed {
        sources: read(call, &comm, length(inward, "sources")?, sources, source_weights)?,
        destinations: read(
            call,
            &comm,
            length(outward, "destinations")?,
            destinations,
            destination_weights,
        )?,
        weighted: ![source_weights, destination_weights].contains(&abi::UNWEIGHTED.cast_unsigned()),
    };
    call.put_topology(new, handle, Some(0), shape)
}

/// Any rank may give any edge, so all of them are pooled, and each rank picks out its own.
fn create(
    call: &mut Call<'_>,
    handle: i32,
    count: i32,
    starts: u32,
    degrees: u32,
    ends: u32,
    weights: u32,
    info: i32,
    _reorder: i32,
    new: u32,
) -> Result<()> {
    let (comm, count) = (call.comm(handle)?, length(count, "sources")?);
    comm.check_intra()?;
    call.check_info(info)?;
    let degrees =
        call.get_all(degrees, count)?.into_iter().map(|degree| length(degree, "destinations"));
    let degrees = degrees.collect::<Result<Vec<_>>>()?;
    let starts = read(call, &comm, count, starts, abi::UNWEIGHTED.cast_unsigned())?;
    let ends = read(call, &comm, degrees.iter().sum(), ends, weights)?;
    let _charge = call.charge(4 * ends.len() * size_of::<[i32; 3]>())?;
    let starts =
        starts.iter().zip(degrees).flat_map(|(start, degree)| std::iter::repeat_n(start.0, degree));
    // Each edge goes to the ranks at its ends.
    let mut rows = vec![Vec::new(); comm.size()];
    for (start, (end, weight)) in starts.zip(ends) {
        for rank in [start, end].into_iter().skip(usize::from(start == end)) {
            rows[comm.peer(rank, "end of an edge")?].extend([start, end, weight]);
        }
    }
    let (own, mut sources, mut destinations) = (int(comm.rank()), Vec::new(), Vec::new());
    for &[start, end, weight] in call.deal(&comm, &rows)?.as_chunks().0 {
        comm.peer(start, "start of an edge").and(comm.peer(end, "end of an edge"))?;
        sources.extend((end == own).then_some((start, weight)));
        destinations.extend((start == own).then_some((end, weight)));
    }
    let weighted = weights.cast_signed() != abi::UNWEIGHTED;
    call.put_topology(new, handle, Some(0), Shape::Distributed { sources, destinations, weighted })
}

fn with_edges(
    call: &mut Call<'_>,
    comm: i32,
    work: impl FnOnce(&Call<'_>, &Edges, &Edges, bool) -> Result<()>,
) -> Result<()> {
    match call.topology(comm)?.1.as_ref().map(|topology| &topology.shape) {
        Some(Shape::Distributed { sources, destinations, weighted }) => {
            work(call, sources, destinations, *weighted)
        }
        _ => Err(lacks("a distributed graph", "MPI_Dist_graph_create")),
    }
}

fn neighbours(
    call: &mut Call<'_>,
    comm: i32,
    source_room: i32,
    source_ranks: u32,
    source_weights: u32,
    destination_room: i32,
    destination_ranks: u32,
    destination_weights: u32,
) -> Result<()> {
    with_edges(call, comm, |call, sources, destinations, weighted| {
        let put = |edges: &Edges, room, ranks, weights| {
            let (others, values): (Vec<_>, Vec<_>) = edges.iter().copied().unzip();
            call.put_some(ranks, room, &others)?;
            if weighted && is_array(weights) {
                call.put_some(weights, room, &values)
            } else {
                Ok(())
            }
        };
        put(sources, source_room, source_ranks, source_weights)?;
        put(destinations, destination_room, destination_ranks, destination_weights)
    })
}
