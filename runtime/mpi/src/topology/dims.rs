//! `MPI_Dims_create`: the most even grid for a number of ranks.

use crate::abi;
use crate::error::{Error, Result};

/// Sets the zeros among `dims`, largest first, so that all of them multiply to `nodes`.
pub(super) fn fill(nodes: i32, dims: &mut [i32]) -> Result<()> {
    let refuse = |text: String| Err(Error::new(abi::ERR_DIMS, text));
    if let Some(bad) = dims.iter().find(|&&length| length < 0) {
        return refuse(format!("a dimension is {bad}")).map_err(|error| error.advise(UNSET));
    }
    let given = dims.iter().fold(1_i32, |product, &length| product.saturating_mul(length.max(1)));
    let free = dims.iter().filter(|&&length| length == 0).count();
    let lengths =
        (nodes > 0 && nodes % given == 0).then(|| most_even(nodes / given, free)).flatten();
    let Some(lengths) = lengths else {
        let text =
            format!("no grid of {nodes} ranks has the given dimensions, whose product is {given}");
        return refuse(text).map_err(|error| error.advise(UNSET));
    };
    let mut lengths = lengths.into_iter();
    for length in dims.iter_mut().filter(|length| **length == 0) {
        *length = lengths.next().unwrap_or(1);
    }
    Ok(())
}

const UNSET: &str = "Set to 0 each dimension that MPI_Dims_create is to choose.";

/// At most `count` factors of `number`, falling, with each as small as those before it allow.
fn most_even(number: i32, count: usize) -> Option<Vec<i32>> {
    let small = (1..=number.isqrt()).filter(|divisor| number % divisor == 0);
    let mut divisors: Vec<i32> = small.flat_map(|divisor| [divisor, number / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    // An `int` has at most 30 prime factors.
    factors(number, u32::try_from(count).unwrap_or(u32::MAX).min(30), &divisors[1..])
}

fn factors(number: i32, count: u32, divisors: &[i32]) -> Option<Vec<i32>> {
    if number == 1 {
        return Some(Vec::new());
    }
    let fits =
        |&(_, &first): &(usize, &i32)| number % first == 0 && first.saturating_pow(count) >= number;
    divisors.iter().enumerate().filter(fits).find_map(|(index, &first)| {
        let rest = factors(number / first, count - 1, &divisors[..=index])?;
        Some([vec![first], rest].concat())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled<const N: usize>(nodes: i32, mut dims: [i32; N]) -> Option<[i32; N]> {
        fill(nodes, &mut dims).ok().map(|()| dims)
    }

    #[test]
    fn the_grid_is_as_even_as_it_can_be() {
        assert_eq!(filled(72, [0, 0]), Some([9, 8]));
        assert_eq!(filled(6, [0, 3, 0]), Some([2, 3, 1]));
        assert_eq!(filled(i32::MAX, [0, 0]), Some([i32::MAX, 1]));
        assert_eq!(filled(1 << 30, [0; 40]).map(|dims| (dims[29], dims[30])), Some((2, 1)));
    }

    #[test]
    fn an_impossible_grid_is_refused() {
        for (nodes, dims) in
            [(7, [0, 3]), (6, [2, 1]), (0, [0, 0]), (4, [-1, 0]), (4, [1 << 30, 4])]
        {
            assert_eq!(filled(nodes, dims), None, "{nodes} {dims:?}");
        }
    }
}
