//! What a guest does with requests: start, cancel, free, and the whole family of waits and tests.

use crate::abi::{self, status};
use crate::call::Call;
use crate::diagnosis::Need;
use crate::error::{Error, Mistake, Result, count, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Wait => plain(|call: &mut Call<'_>, request: u32, status: u32| one(call, request, None, status)),
    MPI_Test => plain(|call: &mut Call<'_>, request: u32, flag: u32, status: u32| {
        one(call, request, Some(flag), status)
    }),
    MPI_Waitall => plain(|call: &mut Call<'_>, count: i32, requests: u32, statuses: u32| {
        all(call, count, requests, None, statuses)
    }),
    MPI_Testall => plain(|call: &mut Call<'_>, count: i32, requests: u32, flag: u32, statuses: u32| {
        all(call, count, requests, Some(flag), statuses)
    }),
    MPI_Waitany => plain(|call: &mut Call<'_>, count: i32, requests: u32, index: u32, status: u32| {
        any(call, count, requests, index, None, status)
    }),
    MPI_Testany => plain(|call: &mut Call<'_>, count: i32, requests: u32, index: u32, flag: u32, status: u32| {
        any(call, count, requests, index, Some(flag), status)
    }),
    MPI_Waitsome => plain(some::<true>),
    MPI_Testsome => plain(some::<false>),
    MPI_Request_get_status => plain(get_status),
    MPI_Request_free => plain(free),
    MPI_Cancel => plain(cancel),
    MPI_Start => plain(|call: &mut Call<'_>, request: u32| start_all(call, 1, request)),
    MPI_Startall => plain(start_all),
};

/// A guest's array of requests.
struct Requests {
    address: u32,
    length: usize,
    /// Those that are neither null nor inactive, and where each stands.
    handles: Vec<i32>,
    places: Vec<usize>,
}

/// The address of an item of an array that has been checked.
fn item(array: u32, index: usize, size: u32) -> u32 {
    array + int(index).cast_unsigned() * size
}

impl Call<'_> {
    fn is_active(&mut self, handle: i32) -> Result<bool> {
        Ok(handle != abi::REQUEST_NULL && self.state().requests.get(handle)?.active)
    }

    fn is_done(&mut self, handle: i32) -> Result<bool> {
        Ok(self.state().requests.get(handle)?.is_done())
    }

    fn requests(&mut self, length: i32, address: u32) -> Result<Requests> {
        let length = count(length)?;
        let mut requests = Requests { address, length, handles: Vec::new(), places: Vec::new() };
        for (place, handle) in self.get_all(address, length)?.into_iter().enumerate() {
            if self.is_active(handle)? {
                requests.handles.push(handle);
                requests.places.push(place);
            }
        }
        Ok(requests)
    }

    /// Waits for all of `handles`, or with a `flag` only tests them. Says whether they are done.
    fn all_done(&mut self, handles: &[i32], flag: Option<u32>) -> Result<bool> {
        let Some(flag) = flag else { return self.wait_for_all(handles).map(|()| true) };
        let mut left = handles.iter().peekable();
        let found = self.poll(|call| {
            while let Some(&&handle) = left.peek() {
                if !call.is_done(handle)? {
                    return Ok(None);
                }
                left.next();
            }
            Ok(Some(()))
        })?;
        self.put_flag(flag, found.is_some()).map(|()| found.is_some())
    }

    /// The position among `handles` of one that is done.
    fn first_done(&mut self, handles: &[i32], waits: bool) -> Result<Option<usize>> {
        let ready = |call: &mut Self| {
            for (index, &handle) in handles.iter().enumerate() {
                if call.is_done(handle)? {
                    return Ok(Some(index));
                }
            }
            Ok(None)
        };
        if waits {
            self.wait_for(ready, |call| call.awaited(handles, Need::Any)).map(Some)
        } else {
            self.poll(ready)
        }
    }

    /// Ends the request whose handle the guest keeps at `address`.
    fn conclude<const OF_SEVERAL: bool>(
        &mut self,
        handle: i32,
        address: u32,
        status: u32,
    ) -> Result<Option<Box<Mistake>>> {
        let (result, mistake, persists) = self.collect(handle)?;
        if !persists {
            self.put(address, abi::REQUEST_NULL)?;
        }
        let error = mistake.as_ref().map_or(abi::SUCCESS, |mistake| mistake.class);
        self.put_status_with_error(status, result, OF_SEVERAL.then_some(error)).map(|()| mistake)
    }

    /// Checks an array of statuses, and gives the address of each.
    fn statuses(&self, address: u32, length: usize) -> Result<impl Fn(usize) -> u32 + use<>> {
        let ignored = address.cast_signed() == abi::STATUSES_IGNORE;
        self.memory
            .bytes(address.into(), if ignored { 0 } else { length * status::SIZE as usize })?;
        Ok(move |index| if ignored { address } else { item(address, index, status::SIZE) })
    }
}

fn raise(mistake: Option<Box<Mistake>>) -> Result<()> {
    mistake.map_or(Ok(()), |mistake| Err(Error::Mistake(mistake)))
}

fn raise_in_status(mistake: Option<Box<Mistake>>) -> Result<()> {
    raise(mistake.map(|mistake| Box::new(Mistake { class: abi::ERR_IN_STATUS, ..*mistake })))
}

fn one(call: &mut Call<'_>, request: u32, flag: Option<u32>, status: u32) -> Result<()> {
    let handle = call.get(request)?;
    if !call.is_active(handle)? {
        call.all_done(&[], flag)?;
        return call.put_empty_status(status);
    }
    if call.all_done(&[handle], flag)? {
        raise(call.conclude::<false>(handle, request, status)?)
    } else {
        Ok(())
    }
}

fn all(
    call: &mut Call<'_>,
    length: i32,
    requests: u32,
    flag: Option<u32>,
    statuses: u32,
) -> Result<()> {
    let requests = call.requests(length, requests)?;
    let status = call.statuses(statuses, requests.length)?;
    if !call.all_done(&requests.handles, flag)? {
        return Ok(());
    }
    (0..requests.length).try_for_each(|place| call.put_empty_status(status(place)))?;
    let mut first = None;
    for (&handle, &place) in requests.handles.iter().zip(&requests.places) {
        first = first.or(call.conclude::<true>(
            handle,
            item(requests.address, place, 4),
            status(place),
        )?);
    }
    raise_in_status(first)
}

fn any(
    call: &mut Call<'_>,
    length: i32,
    requests: u32,
    index: u32,
    flag: Option<u32>,
    status: u32,
) -> Result<()> {
    let requests = call.requests(length, requests)?;
    let none = requests.handles.is_empty();
    let found = if none { None } else { call.first_done(&requests.handles, flag.is_none())? };
    flag.map_or(Ok(()), |flag| call.put_flag(flag, none || found.is_some()))?;
    call.put(index, found.map_or(abi::UNDEFINED, |found| int(requests.places[found])))?;
    match found {
        Some(found) => {
            let address = item(requests.address, requests.places[found], 4);
            raise(call.conclude::<false>(requests.handles[found], address, status)?)
        }
        None if none => call.put_empty_status(status),
        None => Ok(()),
    }
}

fn some<const WAITS: bool>(
    call: &mut Call<'_>,
    length: i32,
    requests: u32,
    total: u32,
    indices: u32,
    statuses: u32,
) -> Result<()> {
    let requests = call.requests(length, requests)?;
    if requests.handles.is_empty() {
        return call.put(total, abi::UNDEFINED);
    }
    let status = call.statuses(statuses, requests.length)?;
    call.first_done(&requests.handles, WAITS)?;
    // Messages that have arrived count too, or a busy sender could starve the others.
    for _ in 0..requests.handles.len() {
        if !call.step()? {
            break;
        }
    }
    let (mut places, mut first) = (Vec::new(), None);
    for (&handle, &place) in requests.handles.iter().zip(&requests.places) {
        if call.is_done(handle)? {
            first = first.or(call.conclude::<true>(
                handle,
                item(requests.address, place, 4),
                status(places.len()),
            )?);
            places.push(int(place));
        }
    }
    call.put_all(indices, &places)?;
    call.put(total, int(places.len()))?;
    raise_in_status(first)
}

fn get_status(call: &mut Call<'_>, handle: i32, flag: u32, status: u32) -> Result<()> {
    if !call.is_active(handle)? {
        call.put_flag(flag, true)?;
        return call.put_empty_status(status);
    }
    if !call.all_done(&[handle], Some(flag))? {
        return Ok(());
    }
    let result = call.state().requests.get(handle)?.status;
    call.put_status(status, result)
}

fn check_not_collective(call: &mut Call<'_>, handle: i32) -> Result<()> {
    match call.state().requests.get(handle)?.collective {
        Some(_) => {
            Err(Error::new(abi::ERR_REQUEST, "the request of a collective can only be completed"))
        }
        None => Ok(()),
    }
}

fn free(call: &mut Call<'_>, request: u32) -> Result<()> {
    call.free(request, |call, handle| {
        check_not_collective(call, handle)?;
        let requests = &mut call.state().requests;
        let request = requests.get_mut(handle)?;
        request.detached = true;
        if request.is_done() {
            requests.remove(handle)?;
        }
        Ok(())
    })?;
    // A program that frees each send may make no other call in which the earlier ones could end.
    call.step().map(drop)
}

fn cancel(call: &mut Call<'_>, request: u32) -> Result<()> {
    let handle = call.get(request)?;
    check_not_collective(call, handle)?;
    let posted = &mut call.state().queues.posted;
    let receive =
        posted.iter().position(|posted| posted.owner == handle).and_then(|at| posted.remove(at));
    if receive.is_some() || call.withdraw(handle)? {
        call.state().requests.get_mut(handle)?.status.cancelled = true;
        call.settle(handle, Ok(()))?;
    }
    Ok(())
}

fn start_all(call: &mut Call<'_>, length: i32, requests: u32) -> Result<()> {
    for handle in call.get_all(requests, count(length)?)? {
        let request = call.state().requests.get_mut(handle)?;
        let (subject, idle) = (request.subject, !request.active);
        let transfer = request.repeats.as_deref().filter(|_| idle).cloned();
        request.active = true;
        call.concern(subject);
        let Some(transfer) = transfer else {
            return Err(Error::new(abi::ERR_REQUEST, "the request is under way already").advise(
                "Only a persistent request can be started, and only once it has been completed.",
            ));
        };
        call.start(transfer, handle)?;
    }
    Ok(())
}
