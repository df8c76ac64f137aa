//! The engine, on real sled.
