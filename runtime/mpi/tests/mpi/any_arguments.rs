//! No arguments make the host panic, and whatever it held for a guest is given back.

use std::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;
use wasq_mpi::{Stopped, abi};

use crate::puppet::{MEMORY_BYTES, Puppet, world};

const JOBS: u64 = 20;
const CALLS_A_JOB: usize = 10_000;
/// Pointers lead to these few words, so that one call's results are the next one's arguments.
const WORDS: i32 = 4096;

/// Mostly the kinds of value that a call can get far with.
fn argument(random: &mut Rng, seen: &[i32]) -> i64 {
    match random.u8(0..16) {
        0..4 => random.i32(0..4),
        4..8 => WORDS + 4 * random.i32(0..16),
        8 | 9 => abi::COMM_WORLD,
        10 => random.i32(abi::CHAR..=abi::UB),
        11 => random.choice(abi::CONSTANTS).unwrap().1,
        12 | 13 => *random.choice(seen).unwrap(),
        14 => {
            random.choice([-1, -2, i32::MIN, i32::MAX, 1 << 30, 1 << 16, MEMORY_BYTES - 2]).unwrap()
        }
        _ => return random.i64(..) >> random.u32(0..64),
    }
    .into()
}

#[test]
fn every_function_survives_any_arguments() {
    let ends_the_job =
        ["MPI_Abort", "MPI_Finalize", "MPI_Comm_set_errhandler", "MPI_Errhandler_set"];
    let names: Vec<_> =
        wasq_mpi::import_names().filter(|name| !ends_the_job.contains(name)).collect();
    let (mut successes, mut refusals) = (0, 0);
    for seed in 0..JOBS {
        let ((world, host), mut random) = (world(1, 1), Rng::with_seed(seed));
        let (mut puppet, mut seen) = (Puppet::new(&world, 0), vec![abi::INT]);
        for comm in [abi::COMM_WORLD, abi::COMM_SELF] {
            puppet.succeeds("MPI_Comm_set_errhandler", &[comm, abi::ERRORS_RETURN]);
        }
        for _ in 0..CALLS_A_JOB {
            let name = random.choice(&names).unwrap();
            match puppet.call(name, || argument(&mut random, &seen)).map(|result| result.i32()) {
                Ok(Some(abi::SUCCESS) | None) => successes += 1,
                Ok(_) => refusals += 1,
                Err(error) => {
                    assert!(error.is::<Stopped>(), "{name} with seed {seed}: {error:?}");
                    assert!(world.conclude().failure.is_some());
                    break;
                }
            }
            let words = puppet.read(WORDS, 16).into_iter();
            let new: Vec<_> = words.filter(|word| word >> 24 > 0 && !seen.contains(word)).collect();
            seen.extend(new);
            seen.drain(..seen.len().saturating_sub(32));
            let word = i32::try_from(argument(&mut random, &seen)).unwrap_or(1);
            puppet.write(WORDS + 4 * random.i32(0..16), &[word]);
        }
        drop((puppet, world));
        assert_eq!(host.held.load(SeqCst), 0, "seed {seed}");
    }
    assert!(successes > 1000 && refusals > 1000, "{successes} successes, {refusals} refusals");
}
