//! Signals by name and by number.

use nix::sys::signal::Signal;
use wasq_task::printable;

/// Linux's last real-time signal.
const HIGHEST: i32 = 64;

/// The text names no signal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{text:.40}' is not a signal; expected a name such as USR1, or a number")]
pub struct UnknownSignal {
    /// What was written.
    pub text: String,
}

/// Reads `10`, `USR1` or `SIGUSR1`, in either case.
pub fn parse(text: &str) -> Result<i32, UnknownSignal> {
    let upper = text.trim().to_ascii_uppercase();
    let named = format!("SIG{}", upper.strip_prefix("SIG").unwrap_or(&upper)).parse::<Signal>();
    let numbered = upper.parse().ok().filter(|number| (1..=HIGHEST).contains(number));
    let found = named.ok().map(|signal| signal as i32).or(numbered);
    found.ok_or_else(|| UnknownSignal { text: printable(text) })
}

/// The name without `SIG`, or the number of a signal that has none.
pub fn name(number: i32) -> String {
    Signal::try_from(number).map_or(number.to_string(), |signal| signal.as_str()[3..].to_owned())
}
