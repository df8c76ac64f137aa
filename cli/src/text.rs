//! How values are shown to people.

use std::io::{self, Write};

use tabwriter::TabWriter;
use wasq_core::Timestamp;
use wasq_dialects::common::clock;
pub use wasq_protocol::json::moment;
pub use wasq_protocol::words::{count, elapsed, list, nodes, seconds, task_counts};

/// Stdout, with tab-separated cells lined up in columns. It must be flushed.
pub fn table() -> TabWriter<impl Write> {
    TabWriter::new(io::BufWriter::new(io::stdout().lock())).minwidth(0)
}

pub fn local_time(time: Timestamp) -> String {
    clock::format(time, "%F %T")
}
