//! Questions about a communicator.

use super::group;
use crate::abi;
use crate::call::Call;
use crate::error::{Result, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Comm_size => plain(|call: &mut Call<'_>, comm: i32, size: u32| {
        let value = call.comm_in_place(comm)?.size();
        call.put(size, int(value))
    }),
    MPI_Comm_rank => plain(|call: &mut Call<'_>, comm: i32, rank: u32| {
        let value = call.comm_in_place(comm)?.rank();
        call.put(rank, int(value))
    }),
    MPI_Comm_group => plain(|call: &mut Call<'_>, comm: i32, group: u32| {
        let comm = call.comm(comm)?;
        call.put_group(group, comm.ranks(&comm.local))
    }),
    MPI_Comm_test_inter => plain(|call: &mut Call<'_>, comm: i32, flag: u32| {
        let comm = call.comm(comm)?;
        call.put_flag(flag, comm.is_inter())
    }),
    MPI_Comm_remote_size => plain(|call: &mut Call<'_>, comm: i32, size: u32| {
        let comm = call.comm(comm)?;
        comm.check_inter().and_then(|()| call.put(size, int(comm.peers.len())))
    }),
    MPI_Comm_remote_group => plain(|call: &mut Call<'_>, comm: i32, group: u32| {
        let comm = call.comm(comm)?;
        comm.check_inter().and_then(|()| call.put_group(group, comm.ranks(&comm.peers)))
    }),
    MPI_Comm_compare => plain(compare),
    // No job is spawned by another.
    MPI_Comm_get_parent => plain(|call: &mut Call<'_>, parent: u32| call.put(parent, abi::COMM_NULL)),
    // Hints may be ignored, and only those in use are given back.
    MPI_Comm_set_info => plain(|call: &mut Call<'_>, comm: i32, info: i32| {
        call.comm(comm).and_then(|_| call.check_info(info))
    }),
    MPI_Comm_get_info => plain(|call: &mut Call<'_>, comm: i32, info: u32| {
        call.comm(comm).and_then(|_| call.put_empty_info(info))
    }),
};

fn compare(call: &mut Call<'_>, first: i32, second: i32, result: u32) -> Result<()> {
    let (a, b) = (call.comm(first)?, call.comm(second)?);
    let locals = group::compare(a.ranks(&a.local), b.ranks(&b.local));
    let peers = group::compare(a.ranks(&a.peers), b.ranks(&b.peers));
    call.put(
        result,
        if first == second { abi::IDENT } else { locals.max(peers).max(abi::CONGRUENT) },
    )
}
