//! This machine's end of the wire to another.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use wasq_task::{Wire, codec};

use super::frame::{Frame, MAX_DATA_BYTES};
use super::intake::Intake;
use super::outlet::Outlet;
use super::socket::Socket;
use super::transfer::Transfers;
use super::{Answer, Fault, Message};
use crate::memory::Source;
use crate::sync::lock;
use crate::world::Job;

/// The longest [`Message`].
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(crate) struct Link {
    pub machine: usize,
    /// That machine's, in order.
    pub ranks: Box<[u16]>,
    pub(super) socket: Socket,
    /// Whoever holds this may take any other lock of the fabric, but not the other way round.
    pub(super) intake: Mutex<Intake>,
    outlet: Mutex<Outlet>,
    pub(super) transfers: Mutex<Transfers>,
    /// A place for the answer to each question that is open.
    pub(super) answers: Mutex<HashMap<u64, Option<Answer>>>,
    /// The weight of the packets that the other machine may not have read.
    pub(super) unread: AtomicUsize,
    /// The outlet holds what the socket had no room for.
    pub(super) is_behind: AtomicBool,
    is_closed: AtomicBool,
}

/// What the reader of a wire remembers between frames.
#[derive(Default)]
pub(super) struct Heard {
    is_greeted: bool,
    pieces: Vec<u8>,
    /// Of the packets that the sender does not know to have been read.
    pub weight: usize,
    /// The ranks here that it takes to be full.
    pub congested: BTreeSet<u16>,
}

impl Link {
    pub(super) fn new(machine: usize, ranks: Box<[u16]>, wire: Wire) -> Self {
        Self {
            machine,
            ranks,
            socket: Socket::new(wire.socket),
            intake: Mutex::new(Intake::new(wire.keys.as_ref().map(|keys| keys.receiving))),
            outlet: Mutex::new(Outlet::new(wire.keys.as_ref().map(|keys| keys.sending))),
            transfers: Mutex::default(),
            answers: Mutex::default(),
            unread: AtomicUsize::new(0),
            is_behind: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn has_rank(&self, rank: u16) -> bool {
        self.ranks.binary_search(&rank).is_ok()
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        !self.is_closed.load(SeqCst)
    }

    pub fn tell(&self, job: &Job, message: &Message) {
        self.tell_if_short(job, message);
    }

    /// `false` if the message is too long to be sent.
    pub fn tell_if_short(&self, job: &Job, message: &Message) -> bool {
        let bytes = codec::encode(message);
        let last = (bytes.len() - 1) / MAX_DATA_BYTES;
        let push = |outlet: &mut Outlet| {
            for (index, piece) in bytes.chunks(MAX_DATA_BYTES).enumerate() {
                outlet.push(Frame::Piece { is_last: index == last }, piece.into());
            }
        };
        (bytes.len() <= MAX_MESSAGE_BYTES).then(|| self.write(job, push)).is_some()
    }

    #[inline]
    pub(super) fn send(&self, job: &Job, frame: Frame, data: Source<'_>) {
        self.write(job, |outlet| outlet.push(frame, data));
    }

    /// For a frame that a reply may soon follow, and take along. Else whoever next attends to the
    /// wire writes it.
    pub(super) fn send_with_reply(&self, job: &Job, frame: Frame) {
        let mut outlet = lock(&self.outlet);
        if !outlet.habit.expects_reply(Instant::now()) || !self.is_open() {
            drop(outlet);
            return self.send(job, frame, [][..].into());
        }
        outlet.push(frame, [][..].into());
        self.is_behind.store(true, SeqCst);
        job.joined().courier.alert();
    }

    /// Lets `add` add to the outlet, and writes what can be written now. The rest follows by itself.
    #[inline]
    pub(super) fn write(&self, job: &Job, add: impl FnOnce(&mut Outlet)) {
        if !self.is_open() {
            return;
        }
        let mut outlet = lock(&self.outlet);
        add(&mut outlet);
        match outlet.flush(job, &self.socket) {
            Ok(is_done) if is_done == self.is_behind.load(SeqCst) => {
                self.is_behind.store(!is_done, SeqCst);
                if !is_done {
                    job.joined().courier.alert();
                }
            }
            Ok(_) => {}
            // What it sent before it closed is still to be read, and then the reader finds the end.
            Err(Fault::Closed) => {
                outlet.discard();
                self.is_behind.store(false, SeqCst);
            }
            Err(fault) => {
                drop(outlet);
                self.close(job, &fault);
            }
        }
    }

    pub(super) fn read(&self, job: &Job, intake: &mut Intake) {
        if self.is_open()
            && let Err(fault) = intake.read(job, self)
        {
            self.close(job, &fault);
        }
    }

    #[cold]
    pub(super) fn close(&self, job: &Job, fault: &Fault) {
        if !self.is_closed.swap(true, SeqCst) {
            job.joined().closed(job, self, fault);
        }
    }

    #[inline]
    pub(super) fn take(
        &self,
        job: &Job,
        heard: &mut Heard,
        frame: Frame,
        data: &[u8],
    ) -> Result<(), Fault> {
        match frame {
            Frame::Piece { is_last } => self.take_piece(job, heard, is_last, data),
            _ if !heard.is_greeted => Err(Fault::Stranger),
            Frame::Eager { to, envelope } => self.take_packet(job, heard, to, envelope, None, data),
            Frame::Offer { to, envelope, token } => {
                self.take_packet(job, heard, to, envelope, Some(token), data)
            }
            Frame::Taken { offer } => self.take_taken(job, offer),
            Frame::Pull { offer, landing, bytes } => self.take_pull(job, offer, landing, bytes),
            Frame::Data { landing } => self.land_copy(job, landing, data),
            Frame::Landed { landing, is_whole } => self.take_landed(job, landing, is_whole),
            Frame::Read { weight } => {
                let less = |unread: usize| unread.checked_sub(weight as usize);
                let unread = self.unread.try_update(SeqCst, SeqCst, less);
                job.joined().bell.ring();
                unread.map(drop).or(Err(Fault::Nonsense("thanks for what was never sent")))
            }
            Frame::Congestion { rank, is_congested } if self.has_rank(rank) => {
                job.rank(rank).inbox.set_congested(is_congested);
                Ok(())
            }
            Frame::Congestion { .. } => Err(Fault::Nonsense("news of another machine's rank")),
        }
    }

    fn take_piece(
        &self,
        job: &Job,
        heard: &mut Heard,
        is_last: bool,
        data: &[u8],
    ) -> Result<(), Fault> {
        if heard.pieces.len() + data.len() > MAX_MESSAGE_BYTES {
            return Err(Fault::Nonsense("a message that is too long"));
        }
        heard.pieces.extend_from_slice(data);
        if !is_last {
            return Ok(());
        }
        let fabric = job.joined();
        match (codec::decode(&std::mem::take(&mut heard.pieces)), heard.is_greeted) {
            (Ok(Message::Hello(text)), false)
                if text == fabric.greeting(self.machine, fabric.here) =>
            {
                heard.is_greeted = true;
                Ok(())
            }
            (_, false) => Err(Fault::Stranger),
            (Ok(message), true) => fabric.take(job, self, message),
            (Err(_), true) => Err(Fault::Nonsense("a message of no known form")),
        }
    }
}
