//! The store, on real sled.
