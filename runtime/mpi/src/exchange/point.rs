//! Sends in every mode and receives: blocking, immediate and persistent.

use super::{Pattern, Posted, Sender, Status};
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::diagnosis::Site;
use crate::error::{Error, Result};
use crate::link::{Import, imports};
use crate::transport::{Channel, EAGER_BYTES, Envelope, Terms};

/// A ready send is a standard one whose receive happens to be posted.
pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Send => plain(send::<STANDARD>),
    MPI_Rsend => plain(send::<STANDARD>),
    MPI_Ssend => plain(send::<SYNCHRONOUS>),
    MPI_Bsend => plain(send::<BUFFERED>),
    MPI_Isend => plain(send_request::<STANDARD, IMMEDIATE>),
    MPI_Irsend => plain(send_request::<STANDARD, IMMEDIATE>),
    MPI_Issend => plain(send_request::<SYNCHRONOUS, IMMEDIATE>),
    MPI_Ibsend => plain(send_request::<BUFFERED, IMMEDIATE>),
    MPI_Send_init => plain(send_request::<STANDARD, PERSISTENT>),
    MPI_Rsend_init => plain(send_request::<STANDARD, PERSISTENT>),
    MPI_Ssend_init => plain(send_request::<SYNCHRONOUS, PERSISTENT>),
    MPI_Bsend_init => plain(send_request::<BUFFERED, PERSISTENT>),
    MPI_Recv => plain(receive),
    MPI_Irecv => plain(receive_request::<IMMEDIATE>),
    MPI_Recv_init => plain(receive_request::<PERSISTENT>),
    MPI_Sendrecv => plain(send_receive),
    MPI_Sendrecv_replace => plain(replace),
};

const STANDARD: u8 = 0;
const SYNCHRONOUS: u8 = 1;
const BUFFERED: u8 = 2;

const IMMEDIATE: bool = false;
const PERSISTENT: bool = true;

/// A send or a receive whose arguments have been checked. `None` stands for `MPI_PROC_NULL`.
#[derive(Clone)]
pub(super) enum Transfer {
    Send(Option<Outgoing>),
    Receive(Option<(Pattern, Buffer)>),
}

#[derive(Clone)]
pub(super) struct Outgoing {
    pub to: u16,
    pub envelope: Envelope,
    pub buffer: Buffer,
    mode: u8,
}

#[inline]
pub(crate) fn check_tag(tag: i32) -> Result<i32> {
    match tag {
        0.. => Ok(tag),
        abi::ANY_TAG => Err(Error::new(abi::ERR_TAG, "only a receive may use MPI_ANY_TAG")),
        _ => Err(Error::new(abi::ERR_TAG, format_args!("the tag is negative: {tag}"))),
    }
}

impl Call<'_> {
    /// `waits` says that the call does not return before the send is done.
    #[inline]
    fn outgoing(
        &mut self,
        buffer: Buffer,
        dest: i32,
        tag: i32,
        comm: i32,
        mode: u8,
        waits: bool,
    ) -> Result<Option<Outgoing>> {
        if dest == abi::PROC_NULL {
            return Ok(None);
        }
        let mode =
            if mode == STANDARD && self.job.options.synchronous_sends { SYNCHRONOUS } else { mode };
        let stays =
            waits && (mode == SYNCHRONOUS || (mode == STANDARD && buffer.bytes() > EAGER_BYTES));
        let site = if stays { Site::PRESENT } else { self.site(&buffer, tag) };
        let terms = Terms::of(self.function);
        let comm = self.comm_in_place(comm)?;
        let peer = comm.peer(dest, "destination")?;
        let envelope =
            comm.envelope(peer, Channel::User, check_tag(tag)?, buffer.label(), terms, site);
        Ok(Some(Outgoing { to: comm.world_rank(peer), envelope, buffer, mode }))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline]
    pub(super) fn pattern(&mut self, source: i32, tag: i32, comm: i32) -> Result<Option<Pattern>> {
        let comm = self.comm_in_place(comm)?;
        let tag = if tag == abi::ANY_TAG { tag } else { check_tag(tag)? };
        let sender = match source {
            abi::PROC_NULL => return Ok(None),
            abi::ANY_SOURCE => Sender::Any(comm.clone()),
            _ => Sender::Rank(comm.world_rank(comm.peer(source, "source")?)),
        };
        Ok(Some(Pattern { context: comm.context(Channel::User), sender, tag }))
    }

    /// The buffer of a call on `comm`, whose error handler hears if it is bad.
    #[inline]
    fn buffer_on(
        &mut self,
        comm: i32,
        address: u32,
        count: i32,
        datatype: i32,
        peer: i32,
    ) -> Result<Buffer> {
        self.comm_in_place(comm)?;
        // Programs pass a pointer to nothing where they have no neighbour.
        self.buffer(address, if peer == abi::PROC_NULL { count.min(0) } else { count }, datatype)
    }

    #[inline]
    pub(super) fn start(&mut self, transfer: Transfer, owner: i32) -> Result<()> {
        match transfer {
            Transfer::Send(None) => Ok(()),
            Transfer::Send(Some(send)) if self.send_now(&send)? => Ok(()),
            Transfer::Send(Some(send)) => self.offer(send.to, send.envelope, &send.buffer, owner),
            Transfer::Receive(Some((pattern, buffer))) => {
                self.post(Posted { pattern, buffer, owner })
            }
            Transfer::Receive(None) => {
                self.state().requests.get_mut(owner).map(|request| request.status = Status::NOBODY)
            }
        }
    }

    /// Says whether the send is done without its receiver.
    #[inline]
    fn send_now(&mut self, send: &Outgoing) -> Result<bool> {
        match send.mode {
            STANDARD => self.send_eagerly(send.to, send.envelope, &send.buffer),
            BUFFERED => self.send_buffered(send).map(|()| true),
            _ => Ok(false),
        }
    }

    fn request_for(&mut self, transfer: Transfer, site: Site, persistent: bool) -> Result<i32> {
        let handle = self.new_request(site)?;
        if persistent {
            let request = self.state().requests.get_mut(handle)?;
            (request.repeats, request.active) = (Some(Box::new(transfer)), false);
        } else if let Err(error) = self.start(transfer, handle) {
            return self.state().requests.remove(handle).and(Err(error));
        }
        Ok(handle)
    }

    fn send_and_receive(
        &mut self,
        send: Option<Outgoing>,
        receive: Option<(Pattern, Buffer)>,
        status: u32,
    ) -> Result<()> {
        let handle = self.new_request(Site::PRESENT)?;
        self.start(Transfer::Send(send), handle)?;
        self.start(Transfer::Receive(receive), handle)?;
        self.complete(handle, status)
    }
}

fn send<const MODE: u8>(
    call: &mut Call<'_>,
    data: u32,
    count: i32,
    datatype: i32,
    dest: i32,
    tag: i32,
    comm: i32,
) -> Result<()> {
    if MODE == STANDARD
        && let Some(sent) = call.send_short(data, count, datatype, dest, tag, comm)
    {
        return sent;
    }
    let buffer = call.buffer_on(comm, data, count, datatype, dest)?;
    let Some(send) = call.outgoing(buffer, dest, tag, comm, MODE, true)? else { return Ok(()) };
    if call.send_now(&send)? {
        return Ok(());
    }
    let handle = call.new_request(Site::PRESENT)?;
    call.offer(send.to, send.envelope, &send.buffer, handle)?;
    call.complete(handle, 0)
}

fn send_request<const MODE: u8, const KIND: bool>(
    call: &mut Call<'_>,
    data: u32,
    count: i32,
    datatype: i32,
    dest: i32,
    tag: i32,
    comm: i32,
    request: u32,
) -> Result<()> {
    let buffer = call.buffer_on(comm, data, count, datatype, dest)?;
    let send = call.outgoing(buffer, dest, tag, comm, MODE, false)?;
    let site = send.as_ref().map_or(Site::UNKNOWN, |send| send.envelope.site);
    call.hand_out(request, |call| call.request_for(Transfer::Send(send), site, KIND))
}

fn receive(
    call: &mut Call<'_>,
    data: u32,
    count: i32,
    datatype: i32,
    source: i32,
    tag: i32,
    comm: i32,
    status: u32,
) -> Result<()> {
    if let Some(received) = call.receive_short(data, count, datatype, source, tag, comm) {
        call.concern(comm);
        return call.put_status(status, received);
    }
    let buffer = call.buffer_on(comm, data, count, datatype, source)?;
    let Some(pattern) = call.pattern(source, tag, comm)? else {
        return call.put_status(status, Status::NOBODY);
    };
    let owner = call.new_request(Site::PRESENT)?;
    call.post(Posted { pattern, buffer, owner })?;
    call.complete(owner, status)
}

fn receive_request<const KIND: bool>(
    call: &mut Call<'_>,
    data: u32,
    count: i32,
    datatype: i32,
    source: i32,
    tag: i32,
    comm: i32,
    request: u32,
) -> Result<()> {
    let buffer = call.buffer_on(comm, data, count, datatype, source)?;
    let (site, pattern) = (call.site(&buffer, tag), call.pattern(source, tag, comm)?);
    let transfer = Transfer::Receive(pattern.map(|pattern| (pattern, buffer)));
    call.hand_out(request, |call| call.request_for(transfer, site, KIND))
}

fn send_receive(
    call: &mut Call<'_>,
    sent: u32,
    sent_count: i32,
    sent_type: i32,
    dest: i32,
    sent_tag: i32,
    data: u32,
    count: i32,
    datatype: i32,
    source: i32,
    tag: i32,
    comm: i32,
    status: u32,
) -> Result<()> {
    let sent = call.buffer_on(comm, sent, sent_count, sent_type, dest)?;
    let send = call.outgoing(sent, dest, sent_tag, comm, STANDARD, true)?;
    let buffer = call.buffer_on(comm, data, count, datatype, source)?;
    let pattern = call.pattern(source, tag, comm)?;
    call.send_and_receive(send, pattern.map(|pattern| (pattern, buffer)), status)
}

fn replace(
    call: &mut Call<'_>,
    data: u32,
    count: i32,
    datatype: i32,
    dest: i32,
    sent_tag: i32,
    source: i32,
    tag: i32,
    comm: i32,
    status: u32,
) -> Result<()> {
    let pattern = call.pattern(source, tag, comm)?;
    let buffer = call.buffer(data, count, datatype)?;
    let sent = call.snapshot(&buffer)?;
    let send = call.outgoing(sent, dest, sent_tag, comm, STANDARD, true)?;
    call.send_and_receive(send, pattern.map(|pattern| (pattern, buffer)), status)
}
