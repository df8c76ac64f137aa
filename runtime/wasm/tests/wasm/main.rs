//! Real guests, run through the public API.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

mod backtraces;
mod checking;
mod disk;
mod files;
mod folders;
mod fuel;
mod loading;
mod memory;
mod null;
mod ranks;
mod running;
mod stack;
mod stdio;
mod support;
mod threads;
mod walltime;
