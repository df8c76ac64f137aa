//! Collectives in which each rank sends to its destinations and receives from its sources.

use std::sync::Arc;

use super::{Shape, lacks};
use crate::abi;
use crate::call::Call;
use crate::charge::Charge;
use crate::collective::Plan;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error::{Result, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Neighbor_allgather => blocking(allgather),
    MPI_Ineighbor_allgather => immediate(allgather),
    MPI_Neighbor_allgatherv => blocking(allgatherv),
    MPI_Ineighbor_allgatherv => immediate(allgatherv),
    MPI_Neighbor_alltoall => blocking(alltoall),
    MPI_Ineighbor_alltoall => immediate(alltoall),
    MPI_Neighbor_alltoallv => blocking(alltoallv),
    MPI_Ineighbor_alltoallv => immediate(alltoallv),
    MPI_Neighbor_alltoallw => blocking(alltoallw),
    MPI_Ineighbor_alltoallw => immediate(alltoallw),
};

/// What is held for each neighbour until the plan begins and pays for itself: a block and a step.
const NEIGHBOUR_BYTES: usize = 8 * size_of::<Buffer>();

/// The rank that each block comes from and goes to. Past the edge of a grid it is `MPI_PROC_NULL`.
struct Neighbours {
    comm: Arc<Comm>,
    sources: Vec<i32>,
    destinations: Vec<i32>,
    is_grid: bool,
    _charge: Charge,
}

impl Neighbours {
    fn of(call: &mut Call<'_>, comm: i32) -> Result<Self> {
        let (comm, topology) = call.topology(comm)?;
        let topology = topology
            .ok_or_else(|| lacks("a topology", "MPI_Cart_create or MPI_Dist_graph_create"))?;
        let both = |ranks: Vec<i32>| (ranks.clone(), ranks);
        let (sources, destinations) = match &topology.shape {
            Shape::Grid(grid) => {
                let pair =
                    |dimension| [-1, 1].map(|step| grid.neighbour(comm.rank(), dimension, step));
                both((0..grid.dims.len()).flat_map(pair).collect())
            }
            Shape::Graph(graph) => both(graph.neighbours(int(comm.rank()))?.to_vec()),
            Shape::Distributed { sources, destinations, .. } => {
                let ranks = |edges: &[(i32, i32)]| edges.iter().map(|edge| edge.0).collect();
                (ranks(sources), ranks(destinations))
            }
        };
        let _charge = call.charge((sources.len() + destinations.len()) * NEIGHBOUR_BYTES)?;
        Ok(Self {
            comm,
            sources,
            destinations,
            is_grid: matches!(topology.shape, Shape::Grid(_)),
            _charge,
        })
    }

    fn plan<'a>(
        &self,
        call: &mut Call<'_>,
        sent: impl Fn(usize) -> &'a Buffer,
        received: &[Buffer],
    ) -> Result<Plan> {
        let mut plan = Plan::new(call, &self.comm);
        let peer =
            |rank| (rank != abi::PROC_NULL).then(|| self.comm.peer(rank, "neighbour")).transpose();
        // In a grid, what is sent downwards arrives from above. So where both neighbours are one
        // rank, its first message belongs in the second block of the pair.
        for block in (0..received.len()).map(|block| block ^ usize::from(self.is_grid)) {
            if let Some(source) = peer(self.sources[block])? {
                plan.receive(source, &received[block]);
            }
        }
        for (block, &destination) in self.destinations.iter().enumerate() {
            if let Some(destination) = peer(destination)? {
                plan.send(destination, sent(block));
            }
        }
        Ok(plan)
    }

    /// The one buffer that goes to every destination. It is not looked at if there is none.
    fn common(
        &self,
        call: &mut Call<'_>,
        address: u32,
        items: i32,
        datatype: i32,
    ) -> Result<Buffer> {
        if self.destinations.is_empty() {
            Ok(Buffer::empty())
        } else {
            call.buffer(address, items, datatype)
        }
    }
}

fn allgather(
    call: &mut Call<'_>,
    from: u32,
    sent_items: i32,
    sent_type: i32,
    to: u32,
    items: i32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    let near = Neighbours::of(call, comm)?;
    let sent = near.common(call, from, sent_items, sent_type)?;
    let received = call.even_blocks(near.sources.len(), to, items, datatype)?;
    near.plan(call, |_| &sent, &received)
}

fn allgatherv(
    call: &mut Call<'_>,
    from: u32,
    sent_items: i32,
    sent_type: i32,
    to: u32,
    counts: u32,
    offsets: u32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    let near = Neighbours::of(call, comm)?;
    let sent = near.common(call, from, sent_items, sent_type)?;
    let received = call.varied_blocks(near.sources.len(), to, counts, offsets, datatype)?;
    near.plan(call, |_| &sent, &received)
}

fn alltoall(
    call: &mut Call<'_>,
    from: u32,
    sent_items: i32,
    sent_type: i32,
    to: u32,
    items: i32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    let near = Neighbours::of(call, comm)?;
    let sent = call.even_blocks(near.destinations.len(), from, sent_items, sent_type)?;
    let received = call.even_blocks(near.sources.len(), to, items, datatype)?;
    near.plan(call, |block| &sent[block], &received)
}

fn alltoallv(
    call: &mut Call<'_>,
    from: u32,
    sent_counts: u32,
    sent_offsets: u32,
    sent_type: i32,
    to: u32,
    counts: u32,
    offsets: u32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    let near = Neighbours::of(call, comm)?;
    let sent =
        call.varied_blocks(near.destinations.len(), from, sent_counts, sent_offsets, sent_type)?;
    let received = call.varied_blocks(near.sources.len(), to, counts, offsets, datatype)?;
    near.plan(call, |block| &sent[block], &received)
}

fn alltoallw(
    call: &mut Call<'_>,
    from: u32,
    sent_counts: u32,
    sent_offsets: u32,
    sent_types: u32,
    to: u32,
    counts: u32,
    offsets: u32,
    datatypes: u32,
    comm: i32,
) -> Result<Plan> {
    let near = Neighbours::of(call, comm)?;
    let sent =
        call.typed_blocks(near.destinations.len(), from, sent_counts, sent_offsets, sent_types)?;
    let received = call.typed_blocks(near.sources.len(), to, counts, offsets, datatypes)?;
    near.plan(call, |block| &sent[block], &received)
}
