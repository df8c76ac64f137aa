//! What a runner does for a job that is spread over machines.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Fabric, Spread};
use crate::world::Job;
use crate::{Host, Options, World};

impl World {
    /// This machine's share of a job. Only its own ranks get a [`thread`](Self::thread).
    ///
    /// # Errors
    ///
    /// If `spread` does not fit the options, or a thread cannot be started.
    ///
    /// # Panics
    ///
    /// As [`new`](Self::new).
    pub fn spread(options: Options, host: Arc<dyn Host>, spread: Spread) -> io::Result<Self> {
        let mut fabric = Box::new(Fabric::new(spread, options.ranks)?);
        let job = Arc::new_cyclic(|job| {
            fabric.job = job.clone();
            Job::new(options, host, Some(fabric))
        });
        job.joined().start(&job)?;
        Ok(Self(job))
    }

    /// As [`stop`](Self::stop), and tells the other machines that the job's time is up.
    pub fn time_out(&self) {
        if let Some(fabric) = &self.0.fabric {
            fabric.tell_cause(&self.0);
            fabric.halt(&self.0, true);
        }
        self.stop();
    }

    /// Whether the runner of any machine has stopped a spread job, or a wire has been lost.
    pub fn is_halted(&self) -> bool {
        self.0.fabric.as_ref().is_some_and(|fabric| fabric.halted().is_some())
    }

    /// Whether it is halted because its time was up on some machine.
    pub fn has_timed_out(&self) -> bool {
        self.0.fabric.as_ref().is_some_and(|fabric| fabric.halted() == Some(true))
    }

    /// Says that no thread runs here, and waits up to `time` until that holds on every machine.
    pub fn all_have_ended(&self, time: Duration) -> bool {
        self.0.fabric.as_ref().is_none_or(|fabric| fabric.await_end(&self.0, time))
    }

    /// Hands the first machine all that it needs to conclude, with an `addition` of the runner's own.
    /// There it gives the others' additions, in their order.
    pub fn part(&self, addition: Vec<u8>) -> Vec<Vec<u8>> {
        self.0.fabric.as_ref().map_or_else(Vec::new, |fabric| fabric.part(&self.0, addition))
    }

    /// How a wire was lost, if one was. It may be another machine's text.
    pub fn lost(&self) -> Option<String> {
        self.0.fabric.as_ref()?.lost()
    }

    /// The [`FileError::Stop`](crate::FileError::Stop) that a rank of another machine met in a file
    /// of this one, and that rank.
    pub fn take_limit(&self) -> Option<(u32, wasmtime::Error)> {
        self.0.fabric.as_ref()?.take_limit().map(|(rank, limit)| (rank.into(), limit))
    }
}
