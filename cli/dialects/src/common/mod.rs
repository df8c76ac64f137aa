//! What the dialects share: reading options and scripts as people type and save them, and laying out
//! listings.

pub mod clock;
mod columns;
mod directives;
mod header;
mod modules;
mod notice;
mod options;
pub mod signals;
#[cfg(test)]
mod tests;
pub mod typography;
mod words;

pub use columns::{Align, fit, pad};
pub use directives::{Directive, MAX_DIRECTIVE_BYTES, Scan, ScriptError, directives, lines};
pub use header::review_header;
pub use modules::is_of_the_module_system;
pub use notice::{Notice, Notices, Origin};
pub use options::{Given, Invalid, Mistake, Operands, Opt, OptionError, Options, Style, Takes};
pub use words::{Comments, UnmatchedQuote, Word, split_words};
