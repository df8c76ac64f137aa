//! The receiving end of a wire: it cuts the stream into frames.

use super::frame::{End, Field, Frame, LENGTH_BYTES, MAX_FRAME_BYTES};
use super::link::Heard;
use super::sealing::Sealing;
use super::{Fault, Link};
use crate::world::Job;

/// How far to read ahead in the clear. What is read ahead of pulled data is copied once more.
const READ_AHEAD_BYTES: usize = 16 << 10;
/// One turn at the socket stops after this many reads, so that its taker gets to write too.
const MAX_READS: usize = 16;

pub(super) struct Intake {
    sealing: Option<Sealing>,
    /// What has been read and not yet dealt with lies from `start` to `end`.
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// The size of the frame at `start`, once that is known.
    wanted: usize,
    /// It has not had pulled data since its last long frame, so it reads as far ahead as it can.
    is_greedy: bool,
    /// How much more data the present frame has for a landing.
    direct: Option<(End, usize)>,
    pub heard: Heard,
}

impl Intake {
    pub fn new(key: Option<[u8; 32]>) -> Self {
        let (bytes, start, end, wanted, is_greedy, direct, heard) = Default::default();
        Self { sealing: key.map(Sealing::new), bytes, start, end, wanted, is_greedy, direct, heard }
    }

    /// Deals with what has come.
    pub fn read(&mut self, job: &Job, link: &Link) -> Result<(), Fault> {
        for _ in 0..MAX_READS {
            let may_have_more = match self.read_direct(job, link)? {
                Some(is_filled) => is_filled,
                None => self.read_ahead(job, link)?,
            };
            if !may_have_more {
                break;
            }
        }
        Ok(())
    }

    /// `None` unless the next bytes have a place in a rank's buffer.
    fn read_direct(&mut self, job: &Job, link: &Link) -> Result<Option<bool>, Fault> {
        let Some((landing, left)) = self.direct else { return Ok(None) };
        let count = link.land(job, landing, left, |room| link.socket.receive(room))?;
        self.direct = Some((landing, left - count.unwrap_or(0))).filter(|(_, left)| *left > 0);
        Ok(count.map(|count| count == left))
    }

    fn read_ahead(&mut self, job: &Job, link: &Link) -> Result<bool, Fault> {
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let mut reach = self.wanted + READ_AHEAD_BYTES;
        if self.bytes.len() < reach {
            self.bytes.resize(reach, 0);
        }
        if self.sealing.is_some() || self.is_greedy {
            reach = self.bytes.len();
        }
        self.end += link.socket.receive((&mut self.bytes[self.end..reach]).into())?;
        while self.take_frame(job, link)? {}
        Ok(self.end == reach)
    }

    /// Deals with the next frame, or with more of its data, and says whether it could.
    fn take_frame(&mut self, job: &Job, link: &Link) -> Result<bool, Fault> {
        let mut held = &self.bytes[self.start..self.end];
        self.wanted = 0;
        if let Some((landing, left)) = self.direct {
            let data = &held[..held.len().min(left)];
            link.land_copy(job, landing, data)?;
            self.start += data.len();
            self.direct = Some((landing, left - data.len())).filter(|(_, left)| *left > 0);
            return Ok(self.direct.is_none());
        }
        let Some(length) = u32::get(&mut held).map(|length| length as usize) else {
            return Ok(false);
        };
        if self.sealing.is_none() && held.len() < length {
            let mut data = held;
            match Frame::get(&mut data) {
                Some(Frame::Data { landing }) => {
                    (self.start, self.is_greedy) = (self.end - data.len(), false);
                    self.direct = Some((landing, length - (held.len() - data.len())));
                    return Ok(true);
                }
                // Its fields have yet to come.
                None if held.len() < 64 => return Ok(false),
                _ => {}
            }
        }
        if length > MAX_FRAME_BYTES && (self.sealing.is_some() || held.len() < length) {
            return Err(Fault::Nonsense("a frame that is too long"));
        }
        if held.len() < length {
            self.wanted = LENGTH_BYTES + length;
            self.is_greedy |= length > READ_AHEAD_BYTES;
            return Ok(false);
        }
        let frame = &mut self.bytes[self.start + LENGTH_BYTES..][..length];
        self.start += LENGTH_BYTES + length;
        let mut data: &[u8] = match &mut self.sealing {
            Some(sealing) => sealing.open(frame)?,
            None => frame,
        };
        let frame = Frame::get(&mut data).ok_or(Fault::Nonsense("a frame of no known form"))?;
        link.take(job, &mut self.heard, frame, data).map(|()| true)
    }
}
