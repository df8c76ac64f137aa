//! Process topologies, and the collectives between neighbours.
//!
//! Ranks are never reordered: all of them are equally close. A topology never changes, and hangs on
//! its communicator's handle beside the attributes.

mod cartesian;
mod dims;
mod distributed;
mod graph;
mod neighbours;

use std::sync::Arc;

use self::cartesian::Grid;
use self::distributed::Edges;
use self::graph::Graph;
use crate::abi;
use crate::call::Call;
use crate::charge::Charge;
use crate::comm::Comm;
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};

pub(crate) const IMPORTS: &[&[Import]] =
    &[KIND, cartesian::IMPORTS, graph::IMPORTS, distributed::IMPORTS, neighbours::IMPORTS];

const KIND: &[Import] = imports! {
    MPI_Topo_test => plain(kind),
};

pub(crate) struct Topology {
    shape: Shape,
    _charge: Charge,
}

enum Shape {
    Grid(Grid),
    Graph(Graph),
    Distributed { sources: Edges, destinations: Edges, weighted: bool },
}

fn lacks(what: &str, maker: &str) -> Error {
    Error::new(
        abi::ERR_TOPOLOGY,
        format_args!("the communicator is not {what}: use the one that {maker} gave"),
    )
}

/// Checks the length of an array that the guest gives or has room for.
fn length(value: i32, of: &str) -> Result<usize> {
    usize::try_from(value)
        .map_err(|_| Error::argument(format_args!("the number of {of} is negative: {value}")))
}

/// The caller's rank in a topology of the first `nodes` ranks of `comm`.
fn place_among(comm: &Comm, nodes: usize) -> Result<Option<usize>> {
    comm.check_intra()?;
    if nodes > comm.size() {
        let text = format_args!(
            "the topology needs {nodes} ranks, but the communicator has {}",
            comm.size()
        );
        return Err(Error::argument(text)
            .advise("Run it on more ranks, or let MPI_Dims_create choose a grid."));
    }
    Ok(Some(comm.rank()).filter(|&rank| rank < nodes))
}

impl Call<'_> {
    fn topology(&mut self, handle: i32) -> Result<(Arc<Comm>, Option<Arc<Topology>>)> {
        let comm = self.comm(handle)?;
        Ok((comm, self.state().extras.get(&handle).and_then(|extras| extras.topology.clone())))
    }

    /// Splits `parent` by colour, keeping the order, and gives the guest its part with a topology.
    fn put_topology(
        &mut self,
        address: u32,
        parent: i32,
        color: Option<i32>,
        shape: Shape,
    ) -> Result<()> {
        let integers = match &shape {
            Shape::Grid(grid) => 2 * grid.dims.len(),
            Shape::Graph(graph) => graph.index.len() + graph.edges.len(),
            Shape::Distributed { sources, destinations, .. } => {
                2 * (sources.len() + destinations.len())
            }
        };
        let _charge = self.charge(size_of::<Topology>() + integers * size_of::<i32>())?;
        let comm = self.comm(parent)?;
        let part = self.split(&comm, color, 0)?;
        let handle = self.put_comm(address, part, parent)?;
        if let Some(extras) = self.state().extras.get_mut(&handle) {
            extras.topology = Some(Arc::new(Topology { shape, _charge }));
        }
        Ok(())
    }

    /// Checks that all ranks describe one topology, given each one's in words.
    fn agree(&mut self, comm: i32, own: String) -> Result<()> {
        let (comm, rank) = (self.comm(comm)?, self.rank.number);
        let theirs: String = self.announce(&comm, (comm.me() == 0).then_some(&own))?;
        let other = comm.world_rank(0);
        if theirs == own {
            return Ok(());
        }
        let text =
            format_args!("rank {rank} gives {own:.200}, but rank {other} gives {theirs:.200}");
        let advice = "Every rank must describe the same topology.";
        Err(Error::new(abi::ERR_NOT_SAME, text).advise(advice).fatal())
    }

    /// Gives a duplicate the topology of its original.
    pub fn copy_topology(&mut self, from: i32, to: i32) -> Result<()> {
        let (_, topology) = self.topology(from)?;
        self.state().extras.entry(to).and_modify(|extras| extras.topology = topology);
        Ok(())
    }

    /// Writes as many of `values` as the guest has `room` for.
    fn put_some(&self, address: u32, room: i32, values: &[i32]) -> Result<()> {
        self.put_all(address, &values[..values.len().min(length(room, "entries")?)])
    }

    fn put_place(&self, address: u32, place: Option<usize>) -> Result<()> {
        self.put(address, place.map_or(abi::UNDEFINED, int))
    }
}

fn kind(call: &mut Call<'_>, comm: i32, result: u32) -> Result<()> {
    let kind = call.topology(comm)?.1.map_or(abi::UNDEFINED, |topology| match topology.shape {
        Shape::Grid(_) => abi::CART,
        Shape::Graph(_) => abi::GRAPH,
        Shape::Distributed { .. } => abi::DIST_GRAPH,
    });
    call.put(result, kind)
}
