//! Looks at a message before it is received.

use super::queues::Arrival;
use super::{Pattern, Status};
use crate::abi;
use crate::call::Call;
use crate::charge::Charge;
use crate::diagnosis::Site;
use crate::error::{Error, Result};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Probe => plain(|call: &mut Call<'_>, source: i32, tag: i32, comm: i32, status: u32| {
        probe(call, source, tag, comm, None, None, status)
    }),
    MPI_Iprobe => plain(|call: &mut Call<'_>, source: i32, tag: i32, comm: i32, flag: u32, status: u32| {
        probe(call, source, tag, comm, Some(flag), None, status)
    }),
    MPI_Mprobe => plain(|call: &mut Call<'_>, source: i32, tag: i32, comm: i32, message: u32, status: u32| {
        probe(call, source, tag, comm, None, Some(message), status)
    }),
    MPI_Improbe => plain(immediate_matched_probe),
    MPI_Mrecv => plain(|call: &mut Call<'_>, data: u32, count: i32, datatype: i32, message: u32, status: u32| {
        let handle = receive(call, data, count, datatype, message)?;
        call.complete(handle, status)
    }),
    MPI_Imrecv => plain(|call: &mut Call<'_>, data: u32, count: i32, datatype: i32, message: u32, request: u32| {
        call.hand_out(request, |call| receive(call, data, count, datatype, message))
    }),
};

/// A message that a matched probe took.
pub(crate) struct Message {
    arrival: Arrival,
    comm: i32,
    _charge: Charge,
}

/// The status of the first message that matches, and its handle if it is to be `taken`.
fn look(
    call: &mut Call<'_>,
    pattern: &Pattern,
    comm: i32,
    taken: bool,
) -> Result<Option<(Status, i32)>> {
    let rank = call.rank;
    let state = call.state();
    if !taken {
        let found = state.queues.find(pattern);
        return Ok(
            found.map(|(_, arrival)| (Status::of(&arrival.packet.envelope), abi::MESSAGE_NULL))
        );
    }
    let Some(arrival) = state.queues.take(pattern) else { return Ok(None) };
    rank.inbox.report_backlog(state.queues.backlog());
    let (status, weight) = (Status::of(&arrival.packet.envelope), arrival.packet.weight());
    let message = Message { arrival, comm, _charge: call.charge(weight).map_err(Error::fatal)? };
    Ok(Some((status, call.state().messages.insert(message).map_err(Error::fatal)?)))
}

/// With a `flag` it does not wait. With a `message` it takes what it finds.
fn probe(
    call: &mut Call<'_>,
    source: i32,
    tag: i32,
    comm: i32,
    flag: Option<u32>,
    message: Option<u32>,
    status: u32,
) -> Result<()> {
    let found = match call.pattern(source, tag, comm)? {
        None => Some((Status::NOBODY, abi::MESSAGE_NO_PROC)),
        Some(pattern) => {
            let ready = |call: &mut Call<'_>| look(call, &pattern, comm, message.is_some());
            match flag {
                Some(_) => call.poll(ready)?,
                None => Some(call.wait_for(ready, |call| call.awaited_message(&pattern))?),
            }
        }
    };
    flag.map_or(Ok(()), |flag| call.put_flag(flag, found.is_some()))?;
    let Some((result, handle)) = found else { return Ok(()) };
    message.map_or(Ok(()), |message| call.put(message, handle))?;
    call.put_status(status, result)
}

fn immediate_matched_probe(
    call: &mut Call<'_>,
    source: i32,
    tag: i32,
    comm: i32,
    flag: u32,
    message: u32,
    status: u32,
) -> Result<()> {
    probe(call, source, tag, comm, Some(flag), Some(message), status)
}

/// Gives a request that is done.
fn receive(call: &mut Call<'_>, data: u32, count: i32, datatype: i32, message: u32) -> Result<i32> {
    let buffer = call.buffer(data, count, datatype)?;
    let message = call.free(message, |call, handle| match handle {
        abi::MESSAGE_NO_PROC => Ok(None),
        _ => call.state().messages.remove(handle).map(Some),
    })?;
    message.iter().for_each(|message| call.concern(message.comm));
    let handle = call.new_request(Site::PRESENT)?;
    let request = call.state().requests.get_mut(handle)?;
    request.status = Status::NOBODY;
    if let Some(message) = message {
        request.pending = 1;
        call.deliver(&message.arrival.packet, &buffer, handle)?;
    }
    Ok(handle)
}
