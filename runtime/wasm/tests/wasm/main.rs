//! Real guests, run through the public API.
