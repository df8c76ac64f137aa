//! Amounts of memory, which Slurm counts in whole MiB.

use super::digits;
use crate::common::Invalid;

/// One MiB.
pub const MIB: u64 = 1 << 20;

const UNITS: [&str; 5] = ["K", "M", "G", "T", "P"];

/// Reads a whole number of MiB, or one with K, M, G or T and perhaps B. Gives bytes.
pub fn parse(text: &str) -> Result<u64, Invalid> {
    let text = text.trim().to_ascii_uppercase();
    let (count, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let is_unit = |name: &&str| unit == *name || unit.strip_suffix('B') == Some(name);
    let power = if unit.is_empty() { Some(1) } else { UNITS.iter().position(is_unit) };
    let (count, power) = digits::<u64>(count)
        .zip(power)
        .ok_or("expected a whole number of MiB, or one with K, M, G or T, such as 1500M")?;
    let bytes = count.checked_mul(1024 << (10 * power)).filter(|&bytes| bytes <= 1 << 60);
    Ok(bytes.ok_or("it is more than any machine has")?.next_multiple_of(MIB))
}

/// As `100M`, `1G` or `1.50G`. A larger unit is taken only where it is exact to a half.
pub fn text(bytes: u64) -> String {
    let (mut halves, mut unit) = (bytes.div_ceil(MIB) * 2, 1);
    while halves >= 2048 && halves.is_multiple_of(1024) && unit + 1 < UNITS.len() {
        (halves, unit) = (halves / 1024, unit + 1);
    }
    match halves {
        0 => "0".into(),
        _ if halves.is_multiple_of(2) => format!("{}{}", halves / 2, UNITS[unit]),
        _ => format!("{}.50{}", halves / 2, UNITS[unit]),
    }
}
