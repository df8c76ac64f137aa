//! The short way for a few plain values, which needs no request.
//!
//! Building a request takes longer than a message does between cores. So the commonest calls try this
//! first. It does nothing unless all is in order, and leaves every complaint to the long way.

use super::{Pattern, Sender, Status};
use crate::abi;
use crate::call::Call;
use crate::error::Result;
use crate::memory::Source;
use crate::state::State;
use crate::tracing::trace_receipt;
use crate::transport::{Channel, EAGER_BYTES, Envelope, Terms};

impl Call<'_> {
    /// Whether `bytes` may be sent to `to` without waiting for it.
    #[inline(always)]
    pub fn may_buffer(&self, to: u16, bytes: usize) -> bool {
        bytes <= EAGER_BYTES && !self.job.options.synchronous_sends && self.job.accepts_eager(to)
    }

    /// A standard send. `None` if it has not been made.
    #[inline(always)]
    pub(super) fn send_short(
        &mut self,
        data: u32,
        count: i32,
        datatype: i32,
        dest: i32,
        tag: i32,
        comm: i32,
    ) -> Option<Result<()>> {
        let data = self.plain(data, count, datatype).filter(|_| tag >= 0)?;
        let (terms, site) = (Terms::of(self.function), self.known_site((data.label().0, tag))?);
        let comm = self.find_comm(comm)?;
        let peer = comm.find_peer(dest)?;
        let (to, envelope) = (
            comm.world_rank(peer),
            comm.envelope(peer, Channel::User, tag, data.label(), terms, site),
        );
        self.may_buffer(to, data.bytes.len()).then(|| {
            self.trace_send(to, &envelope);
            self.job.send_eager(to, envelope, data.bytes.source())
        })
    }

    /// `None` if nothing has been received.
    #[inline(always)]
    pub(super) fn receive_short(
        &mut self,
        data: u32,
        count: i32,
        datatype: i32,
        source: i32,
        tag: i32,
        comm: i32,
    ) -> Option<Status> {
        let into = self.plain(data, count, datatype).filter(|_| tag >= abi::ANY_TAG)?;
        let comm = self.find_comm(comm)?;
        let sender = Sender::Rank(comm.world_rank(comm.find_peer(source)?));
        let pattern = Pattern { context: comm.context(Channel::User), sender, tag };
        self.receive_next(&pattern, |envelope, data| {
            let fits = envelope.stamp == into.stamp && data.len() <= into.bytes.len();
            fits.then(|| into.bytes.copy_from(data)).map(|()| Status::of(envelope))
        })
    }

    /// Shows `take` the next packet to arrive, if that is a small message for `pattern` which nothing
    /// has an earlier claim to. It stays unless `take` gives a value.
    #[inline(always)]
    pub fn receive_next<T>(
        &mut self,
        pattern: &Pattern,
        take: impl FnOnce(&Envelope, Source<'_>) -> Option<T>,
    ) -> Option<T> {
        if self.job.network.is_some() {
            return None;
        }
        let State { queues, reader, .. } = self.state();
        if reader.is_behind()
            || !queues.posted.is_empty()
            || (queues.backlog() > 0 && queues.find(pattern).is_some())
        {
            return None;
        }
        if !self.job.is_crowded() && !self.rank.has_threads() {
            self.spin();
        }
        self.trace_wait();
        let (inbox, pen) = (&self.rank.inbox, self.pen);
        inbox.pop_data_if(
            &mut self.state().reader,
            #[inline(always)]
            |envelope, data| {
                let taken = if pattern.matches(envelope) { take(envelope, data) } else { None };
                taken.inspect(|_| trace_receipt(pen, envelope))
            },
        )
    }
}
