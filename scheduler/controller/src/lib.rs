//! The daemon that owns the queue.
