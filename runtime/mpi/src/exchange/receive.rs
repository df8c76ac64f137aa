//! Matches messages with receives, checks that they fit, and delivers them.

use super::queues::Landing;
use super::{Posted, Status};
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::diagnosis::Party;
use crate::error::{Error, Result};
use crate::fabric::Link;
use crate::tracing::trace_receipt;
use crate::transport::{Body, Channel, Content, Envelope, Packet};
use crate::world::data_is_gone;

impl Call<'_> {
    /// Posts a receive as a part of its owner.
    #[inline]
    pub fn post(&mut self, posted: Posted) -> Result<()> {
        let rank = self.rank;
        let state = self.state();
        state.requests.get_mut(posted.owner)?.pending += 1;
        let Some(arrival) = state.queues.take(&posted.pattern) else {
            state.queues.posted.push_back(posted);
            return Ok(());
        };
        rank.inbox.report_backlog(state.queues.backlog());
        self.deliver(&arrival.packet, &posted.buffer, posted.owner)
    }

    /// Deals with one packet, and says whether there was one.
    #[inline]
    pub(super) fn read_packet(&mut self) -> Result<bool> {
        let inbox = &self.rank.inbox;
        if self.job.network.as_ref().is_some_and(|network| !network.take_arrival(self.rank.number))
        {
            return Ok(false);
        }
        let Some(packet) = inbox.pop(&mut self.state().reader) else { return Ok(false) };
        match packet.body {
            Body::Taken(token) => return self.offer_taken(token).map(|()| true),
            Body::Landed { token, is_whole } => return self.landed(token, is_whole).map(|()| true),
            _ => {}
        }
        let queues = &mut self.state().queues;
        match queues.posted.iter().position(|posted| posted.pattern.matches(&packet.envelope)) {
            Some(index) => {
                if packet.claim()
                    && let Some(posted) = queues.posted.remove(index)
                {
                    self.deliver(&packet, &posted.buffer, posted.owner)?;
                }
            }
            None => {
                let envelope = packet.envelope;
                // A message cannot be dropped, so there is no going on without room for it.
                queues.keep(inbox.keep(packet)).map_err(Error::fatal)?;
                inbox.report_backlog(queues.backlog());
                if envelope.context.is(Channel::Collective) {
                    self.audit(&envelope)?;
                }
            }
        }
        Ok(true)
    }

    /// Ends a receive of `owner` with a message that has been claimed.
    #[inline]
    pub(super) fn deliver(&mut self, packet: &Packet, buffer: &Buffer, owner: i32) -> Result<()> {
        let (job, envelope) = (self.job, &packet.envelope);
        trace_receipt(self.pen, envelope);
        let request = self.state().requests.get_mut(owner)?;
        let verdict = match &request.collective {
            Some(running) => running.check(request.party, envelope, buffer),
            None => {
                request.status = Status {
                    bytes: envelope.bytes.min(buffer.wire_bytes()),
                    ..Status::of(envelope)
                };
                check_fit(request.party, envelope, buffer)
            }
        };
        // Before the sender is let go, so that a report finds it still in its call.
        if let Err(error) = verdict {
            self.blame(owner, error)?;
        }
        let copied = match &packet.body {
            Body::Offer(offer) if let Some(link) = job.link_to(envelope.sender) => {
                if let Content::Away = offer.content {
                    return self.pull(link, envelope, offer.token, buffer, owner);
                }
                link.taken(job, (envelope.sender, offer.token));
                offer.copy_to(self, envelope.sender, buffer)
            }
            Body::Offer(offer) => {
                let copied = offer.copy_to(self, envelope.sender, buffer);
                let answer = Packet { envelope: *envelope, body: Body::Taken(offer.token) };
                self.job
                    .send_packet(self.rank.number, envelope.sender, answer)
                    .map_err(Error::fatal)
                    .and(copied)
            }
            _ => buffer.unpack(self.memory, self.rank.inbox.data(packet)),
        };
        self.settle(owner, copied)
    }

    /// The receive ends when the data has [`landed`](Self::landed).
    fn pull(
        &mut self,
        link: &Link,
        envelope: &Envelope,
        offer: i32,
        buffer: &Buffer,
        owner: i32,
    ) -> Result<()> {
        let (mut room, mut detour) = (buffer.clone(), None);
        if !buffer.is_contiguous() {
            let bytes = buffer.bytes().min(envelope.bytes as usize);
            room = self.temporary(bytes, &Buffer::empty().datatype).map_err(Error::fatal)?;
            detour = Some((room.clone(), buffer.clone()));
        }
        let landing = Landing { sender: envelope.sender, owner, detour };
        let token = self.state().queues.landings.insert(landing).map_err(Error::fatal)?;
        link.pull(self.job, *envelope, offer, (self.rank.number, token), room);
        Ok(())
    }

    #[cold]
    fn landed(&mut self, token: i32, is_whole: bool) -> Result<()> {
        let Landing { sender, owner, detour } = self.state().queues.landings.remove(token)?;
        let copied = match detour {
            _ if !is_whole => Err(data_is_gone(sender)),
            Some((room, buffer)) => self.copy(&room, &buffer),
            None => Ok(()),
        };
        self.settle(owner, copied)
    }
}

#[inline]
fn check_fit(receiver: Party, envelope: &Envelope, buffer: &Buffer) -> Result<()> {
    let bytes = envelope.bytes as usize;
    let typed_alike = buffer.datatype.accepts(envelope.stamp, bytes);
    if typed_alike && bytes <= buffer.bytes() {
        return Ok(());
    }
    let (sender, sent) = (envelope.sender, envelope.stamp.describe(bytes));
    let error = if typed_alike {
        let text = format_args!(
            "message truncated: rank {sender} sent {sent}, but there is room for only {buffer}"
        );
        Error::new(abi::ERR_TRUNCATE, text).advise(
            "A receive's count must be at least the send's. MPI_Probe and MPI_Get_count tell a \
             message's size beforehand.",
        )
    } else {
        let text = format_args!(
            "datatype mismatch: rank {sender} sent {sent}, but the receive is for {buffer}"
        );
        Error::new(abi::ERR_TYPE, text)
            .advise("MPI does not convert values. Give the send and the receive the same datatype.")
    };
    Err(error.between(receiver, envelope.party()))
}
