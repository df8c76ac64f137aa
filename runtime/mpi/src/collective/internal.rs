//! Collectives that other MPI functions make for themselves.

use std::any::Any;
use std::sync::Arc;

use super::{Occasion, Plan};
use crate::abi;
use crate::call::Call;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::sync::lock;

/// An object for the ranks of a collective, and how many have yet to take it.
pub(crate) type Shared = (Arc<dyn Any + Send + Sync>, usize);

impl Call<'_> {
    pub fn barrier(&mut self, comm: &Arc<Comm>) -> Result<()> {
        let mut plan = Plan::new(self, comm);
        plan.barrier(self.job.is_crowded());
        self.perform(plan)
    }

    /// Gives the `values` of all members, one after another. Each must give as many.
    pub fn exchange(&mut self, comm: &Arc<Comm>, values: &[i32]) -> Result<Vec<i32>> {
        let (plan, all) = self.plan_exchange(comm, values)?;
        self.perform(plan)?;
        self.integers_in(&all)
    }

    /// The plan of [`exchange`](Self::exchange), and the buffer that it fills.
    pub fn plan_exchange(&mut self, comm: &Arc<Comm>, values: &[i32]) -> Result<(Plan, Buffer)> {
        let (mut plan, mine) = (Plan::new(self, comm), self.integers(values)?);
        let all = self.temporary(comm.members() * values.len(), &mine.datatype)?;
        self.copy(&mine, &all.items(comm.me() * values.len(), values.len()))?;
        plan.terms.bytes = mine.wire_bytes();
        plan.gather_everywhere(&all, values.len(), self.job.is_crowded());
        Ok((plan, all))
    }

    /// One object for all members, which any one of them makes. It is a barrier too.
    pub fn share<T: Any + Send + Sync>(
        &mut self,
        comm: &Arc<Comm>,
        make: impl FnOnce() -> T,
    ) -> Result<Arc<T>> {
        self.barrier(comm)?;
        let occasion = Occasion { comm: comm.identity(), tag: comm.next_tag() };
        let mut shared = lock(&self.job.shared);
        let (object, takers) =
            shared.entry(occasion).or_insert_with(|| (Arc::new(make()), comm.members()));
        let object = Arc::clone(object);
        *takers -= 1;
        if *takers == 0 {
            shared.remove(&occasion);
        }
        let clash = |_| {
            Error::new(
                abi::ERR_NOT_SAME,
                "threads make collective calls on one communicator at once",
            )
        };
        object.downcast().map_err(clash)
    }
}
