//! Reads the TOML files that people write, a site file or a lab, and gives each mistake its line.

pub mod file;
mod value;

pub use value::{Mistake, Read, Table, Value, unknown};
