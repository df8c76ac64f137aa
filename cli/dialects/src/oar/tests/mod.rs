//! Expected texts and exit codes are those of recorded runs of OAR 2.5.9, unless a test says otherwise.

mod any_input;
mod commands;
mod files;
mod fuzzed;
mod lab;
mod listings;
mod requests;
