//! Reads a lab file, and judges a program's output against it. Nothing here runs a program.
//!
//! A [`Lab`] exists only once its whole file, and every file that it names, has proved good.

mod compare;
mod data;
mod handout;
mod lab;
mod points;
mod read;
mod starter;
#[cfg(test)]
mod tests;

pub use compare::{Comparison, Tolerance};
pub use data::{Data, Files, clean_source};
pub use lab::{Build, Checker, Group, Judge, Lab, Limits, Recipe, Run, Speedup, Test};
pub use points::{Ruling, Scale, share_of};
pub use read::LabError;
pub use starter::{STARTERS, Starter, starter};

/// The name that `lab new` and `lab handout` give a lab file.
pub const LAB_FILE: &str = "lab.toml";
