//! The wasq command.
fn main() {}
