//! The algorithms that are chosen when each rank has a processor.

use std::thread;

use wasq_mpi::{Conclusion, World, abi};

use crate::puppet::Puppet;
use crate::services::{Services, options};

const SENT: i32 = 4096;
const RECEIVED: i32 = 1 << 19;
const ROUNDS: u64 = 60;

/// Positive floats of many sizes, whose sum depends on how they are grouped.
fn values(round: u64, rank: u32, count: usize) -> Vec<i32> {
    let mut random = fastrand::Rng::with_seed(round << 16 | u64::from(rank));
    (0..count)
        .map(|_| (random.f32() * 10f32.powi(random.i32(0..6))).to_bits().cast_signed())
        .collect()
}

/// Gives the sums of floats, and checks all else itself.
fn rank_rounds(mut puppet: Puppet, rank: u32, ranks: u32) -> Vec<Vec<i32>> {
    let round = |round| {
        let count = fastrand::Rng::with_seed(round).choice([0, 1, 3, 6, 200, 1025]).unwrap();
        let (items, all) =
            (i32::try_from(count).unwrap(), (0..ranks).map(|rank| values(round, rank, count)));
        puppet.write(SENT, &values(round, rank, count));
        puppet.succeeds(
            "MPI_Allgather",
            &[SENT, items, abi::INT, RECEIVED, items, abi::INT, abi::COMM_WORLD],
        );
        assert_eq!(
            puppet.read(RECEIVED, count * ranks as usize),
            all.clone().flatten().collect::<Vec<_>>()
        );
        puppet.succeeds(
            "MPI_Allreduce",
            &[SENT, RECEIVED, items, abi::INT, abi::SUM, abi::COMM_WORLD],
        );
        let sum =
            all.reduce(|sum, next| sum.iter().zip(next).map(|(a, b)| a.wrapping_add(b)).collect());
        assert_eq!(Some(puppet.read(RECEIVED, count)), sum);
        puppet.succeeds("MPI_Barrier", &[abi::COMM_WORLD]);
        puppet.succeeds(
            "MPI_Allreduce",
            &[abi::IN_PLACE, SENT, items, abi::FLOAT, abi::SUM, abi::COMM_WORLD],
        );
        puppet.read(SENT, count)
    };
    let sums = (0..ROUNDS).map(round).collect();
    puppet.succeeds("MPI_Finalize", &[]);
    sums
}

fn sums(ranks: u32, cpus: u32) -> Vec<Vec<Vec<i32>>> {
    let world = World::new(options(ranks, cpus), Services::new());
    let run = |rank| {
        let world = world.clone();
        thread::spawn(move || {
            let puppet = Puppet::new(&world, rank);
            let sums = thread::spawn(move || rank_rounds(puppet, rank, ranks)).join();
            // Also after a failed check, so that the other ranks do not wait for ever.
            world.exited(rank, 0);
            sums.unwrap()
        })
    };
    let threads: Vec<_> = (0..ranks).map(run).collect();
    let sums = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    assert_eq!(world.conclude(), Conclusion::default());
    sums
}

#[test]
fn results_are_right_and_the_same_to_the_bit_on_any_number_of_processors() {
    for ranks in [2, 3, 4, 6, 7, 8] {
        let roomy = sums(ranks, ranks);
        assert!(roomy.iter().all(|sums| *sums == roomy[0]), "{ranks} ranks");
        assert!(roomy == sums(ranks, 1), "{ranks} ranks");
    }
}
