//! Grids. Ranks fill one in row-major order.

use super::{Shape, dims, lacks, length, place_among};
use crate::abi;
use crate::call::Call;
use crate::comm::Comm;
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Dims_create => plain(|call: &mut Call<'_>, nodes: i32, count: i32, address: u32| {
        let mut lengths = call.get_all(address, dimensions(count)?)?;
        dims::fill(nodes, &mut lengths)?;
        call.put_all(address, &lengths)
    }),
    MPI_Cart_create => plain(|call: &mut Call<'_>, comm: i32, count: i32, dims: u32, periods: u32, _reorder: i32, new: u32| {
        let (grid, place) = read(call, comm, count, dims, periods)?;
        call.agree(comm, format!("lengths {:?} and periods {:?}", grid.dims, grid.periodic))?;
        call.put_topology(new, comm, place.map(|_| 0), Shape::Grid(grid))
    }),
    MPI_Cart_map => plain(|call: &mut Call<'_>, comm: i32, count: i32, dims: u32, periods: u32, rank: u32| {
        let (_, place) = read(call, comm, count, dims, periods)?;
        call.put_place(rank, place)
    }),
    MPI_Cartdim_get => plain(|call: &mut Call<'_>, comm: i32, count: u32| {
        with_grid(call, comm, |call, _, grid| call.put(count, int(grid.dims.len())))
    }),
    MPI_Cart_coords => plain(|call: &mut Call<'_>, comm: i32, rank: i32, room: i32, coords: u32| {
        with_grid(call, comm, |call, comm, grid| {
            call.put_some(coords, room, &grid.coords_of(comm.peer(rank, "rank")?))
        })
    }),
    MPI_Cart_get => plain(get),
    MPI_Cart_rank => plain(rank_at),
    MPI_Cart_shift => plain(shift),
    MPI_Cart_sub => plain(slice),
};

/// Far more than the ranks can fill: nearly all would have length 1.
const MAX_DIMENSIONS: usize = 256;

pub(super) struct Grid {
    /// Each is positive, and their product is the size of the communicator.
    pub dims: Vec<i32>,
    periodic: Vec<bool>,
}

impl Grid {
    fn coords_of(&self, rank: usize) -> Vec<i32> {
        let (mut coords, mut rest) = (vec![0; self.dims.len()], int(rank));
        for (coord, length) in coords.iter_mut().zip(&self.dims).rev() {
            (*coord, rest) = (rest % length, rest / length);
        }
        coords
    }

    /// A coordinate within its dimension. `None` past an edge.
    fn wrap(&self, dimension: usize, coord: i64) -> Option<i32> {
        let wrapped = coord.rem_euclid(self.dims[dimension].into());
        (wrapped == coord || self.periodic[dimension]).then(|| int(wrapped))
    }

    /// The rank `distance` from `rank` along a dimension. `MPI_PROC_NULL` past an edge.
    pub fn neighbour(&self, rank: usize, dimension: usize, distance: i64) -> i32 {
        let stride: i32 = self.dims[dimension + 1..].iter().product();
        let from = int(rank) / stride % self.dims[dimension];
        let to = self.wrap(dimension, i64::from(from) + distance);
        to.map_or(abi::PROC_NULL, |to| int(rank) + (to - from) * stride)
    }
}

fn dimensions(count: i32) -> Result<usize> {
    usize::try_from(count).ok().filter(|&count| count <= MAX_DIMENSIONS).ok_or_else(|| {
        Error::new(
            abi::ERR_DIMS,
            format_args!("a grid has 0 to {MAX_DIMENSIONS} dimensions, not {count}"),
        )
    })
}

fn read(
    call: &mut Call<'_>,
    comm: i32,
    count: i32,
    dims: u32,
    periods: u32,
) -> Result<(Grid, Option<usize>)> {
    let (comm, count) = (call.comm(comm)?, dimensions(count)?);
    let dims: Vec<i32> = call.get_all(dims, count)?;
    let periodic = call.get_all(periods, count)?.into_iter().map(|flag: i32| flag != 0).collect();
    let mut nodes = 1_usize;
    for (dimension, &given) in dims.iter().enumerate() {
        if given <= 0 {
            return Err(Error::new(
                abi::ERR_DIMS,
                format_args!("dimension {dimension} has length {given}"),
            ));
        }
        nodes = nodes.saturating_mul(length(given, "ranks")?);
    }
    Ok((Grid { dims, periodic }, place_among(&comm, nodes)?))
}

fn with_grid(
    call: &mut Call<'_>,
    comm: i32,
    work: impl FnOnce(&mut Call<'_>, &Comm, &Grid) -> Result<()>,
) -> Result<()> {
    let (comm, topology) = call.topology(comm)?;
    match topology.as_ref().map(|topology| &topology.shape) {
        Some(Shape::Grid(grid)) => work(call, &comm, grid),
        _ => Err(lacks("a grid", "MPI_Cart_create")),
    }
}

fn get(
    call: &mut Call<'_>,
    comm: i32,
    room: i32,
    dims: u32,
    periods: u32,
    coords: u32,
) -> Result<()> {
    with_grid(call, comm, |call, comm, grid| {
        let flags: Vec<i32> = grid.periodic.iter().map(|&periodic| periodic.into()).collect();
        call.put_some(dims, room, &grid.dims)?;
        call.put_some(periods, room, &flags)?;
        call.put_some(coords, room, &grid.coords_of(comm.rank()))
    })
}

fn rank_at(call: &mut Call<'_>, comm: i32, coords: u32, result: u32) -> Result<()> {
    with_grid(call, comm, |call, _, grid| {
        let mut rank = 0;
        for (dimension, coord) in
            call.get_all::<i32>(coords, grid.dims.len())?.into_iter().enumerate()
        {
            let length = grid.dims[dimension];
            let Some(coord) = grid.wrap(dimension, coord.into()) else {
                let text = format_args!(
                    "coordinate {coord} is outside dimension {dimension}, which has length {length} and is not periodic"
                );
                return Err(Error::argument(text)
                    .advise("MPI_Cart_shift gives MPI_PROC_NULL past an edge."));
            };
            rank = rank * length + coord;
        }
        call.put(result, rank)
    })
}

fn shift(
    call: &mut Call<'_>,
    comm: i32,
    direction: i32,
    distance: i32,
    source: u32,
    destination: u32,
) -> Result<()> {
    with_grid(call, comm, |call, comm, grid| {
        let count = grid.dims.len();
        let Some(dimension) = usize::try_from(direction).ok().filter(|&at| at < count) else {
            let text = format_args!("a grid of {count} dimensions has no direction {direction}");
            return Err(Error::new(abi::ERR_DIMS, text));
        };
        call.put(source, grid.neighbour(comm.rank(), dimension, -i64::from(distance)))?;
        call.put(destination, grid.neighbour(comm.rank(), dimension, distance.into()))
    })
}

fn slice(call: &mut Call<'_>, handle: i32, kept: u32, new: u32) -> Result<()> {
    with_grid(call, handle, |call, comm, grid| {
        let kept: Vec<i32> = call.get_all(kept, grid.dims.len())?;
        let (mut part, mut color) = (Grid { dims: Vec::new(), periodic: Vec::new() }, 0);
        for (dimension, coord) in grid.coords_of(comm.rank()).into_iter().enumerate() {
            if kept[dimension] == 0 {
                color = color * grid.dims[dimension] + coord;
            } else {
                part.dims.push(grid.dims[dimension]);
                part.periodic.push(grid.periodic[dimension]);
            }
        }
        call.put_topology(new, handle, Some(color), Shape::Grid(part))
    })
}
