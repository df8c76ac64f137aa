//! What `qstat` prints. Every column and attribute is a row of a table.

mod attributes;
pub(super) mod facts;
mod jobs;
mod queues;
pub(super) mod record;
pub(super) mod table;

pub use attributes::job_record;
pub use jobs::{Columns, Extras};
pub use queues::{Census, queue_limits, queue_record, queue_table, server_record, server_table};
pub use record::{Format, Record, RecordWriter};
