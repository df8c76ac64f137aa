//! How large the work is. `WASQ_BENCH_SCALE=10` makes it ten times the usual, and 0.1 a tenth.

use std::sync::LazyLock;

static SCALE: LazyLock<f64> = LazyLock::new(|| {
    let read = |text: String| text.parse().expect("WASQ_BENCH_SCALE is not a number");
    std::env::var("WASQ_BENCH_SCALE").map_or(1.0, read)
});

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
pub fn scaled(usual: u32) -> u32 {
    (f64::from(usual) * *SCALE).ceil() as u32
}

/// Larger work takes fewer turns.
pub fn rounds(usual: usize) -> usize {
    if *SCALE > 1.0 { 1 } else { usual }
}
