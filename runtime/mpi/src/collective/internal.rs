//! Collectives that other MPI functions make for themselves.

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasq_task::codec;

use super::{Occasion, Plan};
use crate::abi;
use crate::call::Call;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error::{Error, Result, count, int};
use crate::fabric::Answer;
use crate::sync::lock;

/// An object for the ranks of a collective, and how many have yet to take it.
pub(crate) type Shared = (Arc<dyn Any + Send + Sync>, usize);

impl Call<'_> {
    pub fn barrier(&mut self, comm: &Arc<Comm>) -> Result<()> {
        let mut plan = Plan::new(self, comm);
        plan.barrier();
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
        plan.gather_everywhere(&all, values.len());
        Ok((plan, all))
    }

    /// Gives every member the value of the first, which alone has one.
    pub fn announce<T>(&mut self, comm: &Arc<Comm>, value: Option<&T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let bytes = value.map(codec::encode).unwrap_or_default();
        let length = self.integers(&[int(bytes.len())])?;
        self.broadcast(comm, &length)?;
        let text =
            self.temporary(count(self.integers_in(&length)?[0])?, &Buffer::empty().datatype)?;
        text.unpack(self.memory, bytes[..].into())?;
        self.broadcast(comm, &text)?;
        codec::decode(&text.packed(self.memory)?.source().to_vec()).map_err(|_| Answer::unfit())
    }

    fn broadcast(&mut self, comm: &Arc<Comm>, buffer: &Buffer) -> Result<()> {
        let mut plan = Plan::new(self, comm);
        plan.broadcast(buffer, 0);
        self.perform(plan)
    }

    /// Sends each member its row of `rows`, and gives what all sent to this one, in their order.
    pub fn deal(&mut self, comm: &Arc<Comm>, rows: &[Vec<i32>]) -> Result<Vec<i32>> {
        let lengths: Vec<i32> = rows.iter().map(|row| int(row.len())).collect();
        let ones = vec![1; rows.len()];
        let coming = self.trade_rows(comm, (&lengths, &ones), &ones)?;
        self.trade_rows(comm, (&rows.concat(), &lengths), &coming)
    }

    fn trade_rows(
        &mut self,
        comm: &Arc<Comm>,
        (values, lengths): (&[i32], &[i32]),
        coming: &[i32],
    ) -> Result<Vec<i32>> {
        let cut = |whole: &Buffer, lengths: &[i32]| {
            let mut end = 0;
            let row = |&length: &i32| {
                end += count(length)?;
                count(length).map(|length| whole.items(end - length, length))
            };
            lengths.iter().map(row).collect::<Result<Vec<_>>>()
        };
        let sent = self.integers(values)?;
        let total = coming.iter().map(|&length| count(length)).sum::<Result<usize>>()?;
        let all = self.temporary(total, &sent.datatype)?;
        let (sent, received) = (cut(&sent, lengths)?, cut(&all, coming)?);
        let mut plan = Plan::new(self, comm);
        plan.trade(|member| &sent[member], &received);
        plan.copy(&sent[comm.me()], &received[comm.me()]);
        self.perform(plan)?;
        self.integers_in(&all)
    }

    /// One object for the members on each machine, which any one of them makes. It is a barrier too.
    pub fn share<T: Any + Send + Sync>(
        &mut self,
        comm: &Arc<Comm>,
        make: impl FnOnce() -> T,
    ) -> Result<Arc<T>> {
        self.barrier(comm)?;
        let occasion = Occasion { comm: comm.identity(), tag: comm.next_tag() };
        let is_here = |&member: &usize| self.job.link_to(comm.world_rank(member)).is_none();
        let here = || (0..comm.members()).filter(is_here).count();
        let mut shared = lock(&self.job.shared);
        let (object, takers) = shared.entry(occasion).or_insert_with(|| (Arc::new(make()), here()));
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
