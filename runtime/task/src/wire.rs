//! A connection between the ranks of one MPI world on two machines.

use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

/// A stream whose far end the agents have shown to be the same world's, on another of the job's nodes.
#[derive(Debug)]
pub struct Wire {
    /// TCP, or a Unix socket that the agent relays.
    pub socket: OwnedFd,
    /// Set if what is sent must be encrypted.
    pub keys: Option<WireKeys>,
}

/// One AES-256-GCM key for each direction, which no other wire has.
#[derive(Clone, Serialize, Deserialize)]
pub struct WireKeys {
    /// For what this end sends.
    pub sending: [u8; 32],
    /// For what it receives.
    pub receiving: [u8; 32],
}

impl std::fmt::Debug for WireKeys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WireKeys").finish_non_exhaustive()
    }
}
