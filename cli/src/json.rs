//! Prints the JSON that scripts read.

use std::io::{self, Write};

use serde::Serialize;
pub use wasq_protocol::json::{Detail, Job, Node, string};

pub fn print(value: &impl Serialize) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let text = serde_json::to_string_pretty(value)?;
    // JSON allows these control characters in a string, but a terminal would obey them.
    let mut written = 0;
    for (at, control) in text.char_indices().filter(|(_, it)| ('\u{7f}'..='\u{9f}').contains(it)) {
        write!(out, "{}\\u{:04x}", &text[written..at], u32::from(control))?;
        written = at + control.len_utf8();
    }
    writeln!(out, "{}", &text[written..])?;
    out.flush()
}
