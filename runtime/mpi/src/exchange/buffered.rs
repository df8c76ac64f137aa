//! Buffered sends. The copies are on the host; the attached buffer only says how many may wait.

use super::point::Outgoing;
use crate::abi;
use crate::call::Call;
use crate::diagnosis::Need;
use crate::error::{Error, Result, count, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Buffer_attach => plain(attach),
    MPI_Buffer_detach => plain(detach),
};

#[derive(Clone, Copy, Default)]
pub(crate) struct SendBuffer {
    address: u32,
    size: usize,
    pub(super) used: usize,
}

impl Call<'_> {
    pub(super) fn send_buffered(&mut self, send: &Outgoing) -> Result<()> {
        let bytes = send.buffer.bytes();
        let room = |call: &mut Self| {
            call.state().send_buffer.map_or(0, |buffer| buffer.size - buffer.used)
        };
        while room(self) < bytes && self.step()? {}
        let room = room(self);
        if room < bytes {
            let text = format_args!(
                "the message has {bytes} bytes, but the attached buffer has {room} free"
            );
            return Err(Error::new(abi::ERR_BUFFER, text).advise(
                "Give MPI_Buffer_attach room for all messages in flight, with MPI_BSEND_OVERHEAD for each.",
            ));
        }
        if self.send_eagerly(send.to, send.envelope, &send.buffer)? {
            return Ok(());
        }
        let (copy, handle) = (self.snapshot(&send.buffer)?, self.new_request(send.envelope.site)?);
        self.offer(send.to, send.envelope, &copy, handle)?;
        let state = self.state();
        let request = state.requests.get_mut(handle)?;
        (request.detached, request.buffered_bytes) = (true, bytes);
        state.send_buffer.iter_mut().for_each(|buffer| buffer.used += bytes);
        Ok(())
    }
}

fn attach(call: &mut Call<'_>, address: u32, size: i32) -> Result<()> {
    let size = call.memory.bytes(address.into(), count(size)?)?.len();
    let attached = &mut call.state().send_buffer;
    if attached.is_some() {
        return Err(Error::new(abi::ERR_BUFFER, "a buffer is attached already"));
    }
    *attached = Some(SendBuffer { address, size, used: 0 });
    Ok(())
}

fn detach(call: &mut Call<'_>, address: u32, size: u32) -> Result<()> {
    let detached = call.wait_for(
        |call| {
            let attached = &mut call.state().send_buffer;
            Ok(attached
                .is_none_or(|buffer| buffer.used == 0)
                .then(|| attached.take().unwrap_or_default()))
        },
        |call| {
            let buffered =
                call.state().requests.iter().filter(|(_, request)| request.buffered_bytes > 0);
            let handles: Vec<i32> = buffered.map(|(handle, _)| handle).collect();
            call.awaited(&handles, Need::All)
        },
    )?;
    call.put(address, detached.address)?;
    call.put(size, int(detached.size))
}
