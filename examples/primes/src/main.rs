//! Counts the primes in one slice of a million integers, so that an array can share out a range.
//!
//!     wasq run examples/primes 3
//!     wasq submit --array 0-99 examples/primes

use std::ops::Range;
use std::process::ExitCode;

const SLICE: u64 = 1_000_000;

fn main() -> ExitCode {
    let index = match std::env::args().nth(1) {
        Some(argument) => argument.parse().ok(),
        None => Some(wasq_guest::array_index().unwrap_or(0)),
    };
    let Some(index) = index.filter(|&index| index < u64::MAX / SLICE / 2) else {
        eprintln!("usage: primes [SLICE], where SLICE is a whole number");
        return ExitCode::from(2);
    };
    let range = index * SLICE..(index + 1) * SLICE;
    println!("{} primes from {} to {}", count_primes(&range), range.start, range.end - 1);
    ExitCode::SUCCESS
}

/// The sieve of Eratosthenes, over one range only.
fn count_primes(range: &Range<u64>) -> usize {
    let mut is_prime: Vec<bool> = range.clone().map(|number| number >= 2).collect();
    for factor in 2..=range.end.isqrt() {
        let first = range.start.next_multiple_of(factor).max(factor * factor);
        for multiple in (first..range.end).step_by(factor as usize) {
            is_prime[(multiple - range.start) as usize] = false;
        }
    }
    is_prime.into_iter().filter(|&prime| prime).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_two_millions_have_the_known_counts() {
        assert_eq!(count_primes(&(0..SLICE)), 78_498);
        assert_eq!(count_primes(&(SLICE..2 * SLICE)), 70_435);
    }
}
