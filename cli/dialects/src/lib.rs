//! Translates the commands of Slurm, OAR and Torque, and formats their answers.
//!
//! Text and values go in, and values and text come out. The binary connects and prints.

pub mod common;
pub mod oar;
pub mod slurm;
pub mod torque;
