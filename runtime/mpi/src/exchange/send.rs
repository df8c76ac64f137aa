//! Starts a send: with its data if that is small, and else as an offer.

use std::sync::Arc;

use super::queues::Offered;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::transport::{Body, Content, EAGER_BYTES, Envelope, Offer, Packet};

impl Call<'_> {
    /// Sends at once, if the message is small and its receiver has room. Says whether it did.
    #[inline]
    pub fn send_eagerly(&mut self, to: u16, envelope: Envelope, buffer: &Buffer) -> Result<bool> {
        if buffer.bytes() > EAGER_BYTES || !self.job.accepts_eager(to) {
            return Ok(false);
        }
        self.trace_send(to, &envelope);
        if buffer.is_contiguous() {
            self.job.send_eager(to, envelope, buffer.packed(self.memory)?.source())?;
        } else {
            let packed = &mut [0; EAGER_BYTES][..buffer.bytes()];
            buffer.pack(self.memory, packed.into())?;
            self.job.send_eager(to, envelope, packed[..].into())?;
        }
        Ok(true)
    }

    /// Offers the message as a part of `owner`, which then waits until it has been received.
    pub fn offer(
        &mut self,
        to: u16,
        envelope: Envelope,
        buffer: &Buffer,
        owner: i32,
    ) -> Result<()> {
        let (job, me, data) = (self.job, self.rank.number, self.contiguous(buffer)?);
        self.trace_send(to, &envelope);
        let memory = self.memory;
        let state = self.state();
        let offered = &mut state.queues.offered;
        let token = offered.insert(Offered { offer: None, to, envelope, owner })?;
        let sent = match job.link_to(to) {
            Some(link) => link.offer(job, memory, to, envelope, data, token),
            None => {
                let offer = Arc::new(Offer::new(Content::Here(data), token));
                offered.get_mut(token)?.offer = Some(Arc::clone(&offer));
                job.send_packet(me, to, Packet { envelope, body: Body::Offer(offer) })
            }
        };
        match sent {
            Ok(()) => state.requests.get_mut(owner).map(|request| request.pending += 1),
            Err(error) => offered.remove(token).and(Err(error)),
        }
    }

    /// The receiver of an offer is done with it.
    pub(super) fn offer_taken(&mut self, token: i32) -> Result<()> {
        let owner = self.state().queues.offered.remove(token)?.owner;
        self.settle(owner, Ok(()))
    }

    /// Takes back the offer of `owner`, unless a receive has matched it. Says whether it did.
    pub(super) fn withdraw(&mut self, owner: i32) -> Result<bool> {
        let (job, me) = (self.job, self.rank.number);
        let offered = &mut self.state().queues.offered;
        let Some((token, sent)) = offered.iter().find(|(_, sent)| sent.owner == owner) else {
            return Ok(false);
        };
        let is_withdrawn = match job.link_to(sent.to) {
            Some(link) => link.withdraw(job, (me, token))?,
            None => sent.offer.as_ref().is_some_and(|offer| offer.claim()),
        };
        if is_withdrawn { offered.remove(token).map(|_| true) } else { Ok(false) }
    }
}
