//! The queue and its history, kept durably in sled.
