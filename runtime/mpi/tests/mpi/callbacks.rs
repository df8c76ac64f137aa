//! A callback that waits, in the middle of a collective.

use wasq_mpi::{Stopped, World, abi};
use wasq_task::Verdict;

use crate::puppet::{Callback, Puppet};
use crate::services::{Services, options};

const OP: i32 = 4096;
const REQUEST: i32 = 4100;
const SENT: i32 = 8192;
const RECEIVED: i32 = 16384;

/// What is said when rank 0's operation in a reduction makes this call.
fn deadlock_in_an_operation(call: &str, arguments: &[i32]) -> String {
    let world = World::new(options(2, 1), Services::new());
    let mut ranks = [0, 1].map(|rank| Puppet::new(&world, rank));
    for rank in &mut ranks {
        rank.succeeds("MPI_Op_create", &[Callback::CallsMpi as i32, 1, OP]);
        let op = rank.read(OP, 1)[0];
        rank.succeeds(
            "MPI_Ireduce",
            &[SENT, RECEIVED, 1, abi::INT, op, 0, abi::COMM_WORLD, REQUEST],
        );
    }
    ranks[0].call_in_callback(call, &arguments.iter().map(|&it| it.into()).collect::<Vec<_>>());
    let waited = ranks[0].attempt("MPI_Wait", &[REQUEST, abi::STATUS_IGNORE]);
    assert!(waited.unwrap_err().is::<Stopped>());
    drop(ranks);
    let failure = world.conclude().failure.unwrap();
    assert_eq!(failure.verdict, Verdict::Deadlock);
    failure.message
}

#[test]
fn a_collective_that_is_held_up_by_its_callback_hides_no_deadlock() {
    // One round, for its watch on a hang.
    wasq_fuzz::rounds(1, |_, _| {
        let probe = deadlock_in_an_operation("MPI_Probe", &[0, 7, abi::COMM_WORLD, 0]);
        assert!(probe.contains("a message from rank 0 with tag 7"), "{probe}");
        let wait = deadlock_in_an_operation("MPI_Wait", &[REQUEST, abi::STATUS_IGNORE]);
        assert!(wait.contains("a collective whose callback has not returned"), "{wait}");
    });
}
