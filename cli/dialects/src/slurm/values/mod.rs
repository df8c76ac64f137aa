//! Slurm's spellings of times, sizes, ids and expressions.

pub mod constraint;
pub mod dependency;
pub mod ids;
pub mod memory;
pub mod time;
pub mod words;

/// A whole number with no sign or blank, which `str::parse` would let pass.
fn digits<N: std::str::FromStr>(text: &str) -> Option<N> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}
