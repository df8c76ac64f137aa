//! Graphs that every rank knows in full.

use super::{Shape, lacks, length, place_among};
use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Graph_create => plain(|call: &mut Call<'_>, comm: i32, nodes: i32, index: u32, edges: u32, _reorder: i32, new: u32| {
        let (graph, place) = read(call, comm, nodes, index, edges)?;
        call.agree(comm, format!("the index {:?}", graph.index))?;
        call.put_topology(new, comm, place.map(|_| 0), Shape::Graph(graph))
    }),
    MPI_Graph_map => plain(|call: &mut Call<'_>, comm: i32, nodes: i32, index: u32, edges: u32, rank: u32| {
        let (_, place) = read(call, comm, nodes, index, edges)?;
        call.put_place(rank, place)
    }),
    MPI_Graphdims_get => plain(|call: &mut Call<'_>, comm: i32, nodes: u32, edges: u32| {
        with_graph(call, comm, |call, graph| {
            call.put(nodes, int(graph.index.len()))?;
            call.put(edges, int(graph.edges.len()))
        })
    }),
    MPI_Graph_get => plain(|call: &mut Call<'_>, comm: i32, index_room: i32, edge_room: i32, index: u32, edges: u32| {
        with_graph(call, comm, |call, graph| {
            call.put_some(index, index_room, &graph.index)?;
            call.put_some(edges, edge_room, &graph.edges)
        })
    }),
    MPI_Graph_neighbors_count => plain(|call: &mut Call<'_>, comm: i32, rank: i32, count: u32| {
        with_graph(call, comm, |call, graph| call.put(count, int(graph.neighbours(rank)?.len())))
    }),
    MPI_Graph_neighbors => plain(|call: &mut Call<'_>, comm: i32, rank: i32, room: i32, ranks: u32| {
        with_graph(call, comm, |call, graph| call.put_some(ranks, room, graph.neighbours(rank)?))
    }),
};

pub(super) struct Graph {
    /// Where each node's edges end. It starts at zero or more, and never falls.
    pub index: Vec<i32>,
    pub edges: Vec<i32>,
}

impl Graph {
    fn node(&self, node: i32) -> Result<usize> {
        let nodes = self.index.len();
        usize::try_from(node).ok().filter(|&node| node < nodes).ok_or_else(|| {
            Error::new(
                abi::ERR_RANK,
                format_args!("invalid rank: a graph of {nodes} has no node {node}"),
            )
        })
    }

    pub fn neighbours(&self, node: i32) -> Result<&[i32]> {
        let node = self.node(node)?;
        let start = node.checked_sub(1).map_or(0, |before| self.index[before]);
        Ok(&self.edges[length(start, "edges")?..length(self.index[node], "edges")?])
    }
}

fn read(
    call: &mut Call<'_>,
    comm: i32,
    nodes: i32,
    index: u32,
    edges: u32,
) -> Result<(Graph, Option<usize>)> {
    let (comm, nodes) = (call.comm(comm)?, length(nodes, "nodes")?);
    let place = place_among(&comm, nodes)?;
    let index: Vec<i32> = call.get_all(index, nodes)?;
    if ![&[0], &index[..]].concat().is_sorted() {
        return Err(Error::argument(
            "the index falls, but it is a running total of the nodes' edges",
        ));
    }
    let edges = call.get_all(edges, length(index.last().copied().unwrap_or(0), "edges")?)?;
    let graph = Graph { index, edges };
    graph.edges.iter().try_for_each(|&node| graph.node(node).map(drop))?;
    Ok((graph, place))
}

fn with_graph(
    call: &mut Call<'_>,
    comm: i32,
    work: impl FnOnce(&Call<'_>, &Graph) -> Result<()>,
) -> Result<()> {
    match call.topology(comm)?.1.as_ref().map(|topology| &topology.shape) {
        Some(Shape::Graph(graph)) => work(call, graph),
        _ => Err(lacks("a graph", "MPI_Graph_create")),
    }
}
