//! Seeded fuzzing for tests: quick and the same each time, unless the variables say otherwise.
//!
//! | Variable | Gives | Without it |
//! |---|---|---|
//! | `WASQ_FUZZ_TIMES` | how many times its usual rounds each test runs | 1 |
//! | `WASQ_FUZZ_SEED` | the seed of the first round; each further round adds one | 0 |
//!
//! [`Fuzzer`] changes valid samples at random. [`rounds`] serves a test that makes its own input.

mod fuzzer;
mod mutation;
mod rounds;

pub use fastrand::Rng;
pub use fuzzer::Fuzzer;
pub use rounds::{Notes, rounds};

/// Checks that a terminal would show `text` as it is.
///
/// # Panics
///
/// If it has a control character other than a newline or a tab, or one that reverses text.
#[track_caller]
pub fn assert_plain(text: &str) {
    let is_unfit = |it: char| it.is_control() && !matches!(it, '\n' | '\t') || it == '\u{202e}';
    assert!(!text.contains(is_unfit), "not plain text: {text:?}");
}

/// The value, or `None` after a refusal.
///
/// # Panics
///
/// If the refusal's message is empty or is not [plain](assert_plain).
#[track_caller]
pub fn accepted<T>(result: Result<T, impl ToString>) -> Option<T> {
    match result.map_err(|error| error.to_string()) {
        Ok(value) => Some(value),
        Err(message) => {
            assert!(!message.trim().is_empty(), "a refusal names no cause");
            assert_plain(&message);
            None
        }
    }
}
