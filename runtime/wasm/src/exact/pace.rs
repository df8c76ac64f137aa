//! Turns, as MPI sees them.

use std::sync::Arc;

use super::Turns;

pub(crate) struct Pace(pub Arc<Turns>);

impl wasq_mpi::Pace for Pace {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn spend(&self, nanos: u64) {
        self.0.spend(nanos);
    }

    fn jitter(&self, most: u64) -> u64 {
        self.0.jitter(most)
    }

    fn wait(&self) -> bool {
        self.0.wait(None).is_ok()
    }

    fn wake(&self, rank: u16) {
        self.0.wake_rank(rank.into());
    }

    fn expose(&self, is_exposed: bool) {
        self.0.expose(is_exposed);
    }
}
