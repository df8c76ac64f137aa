//! An operation under way: a send, a receive or a whole collective.

use super::Status;
use super::point::Transfer;
use crate::abi;
use crate::call::Call;
use crate::collective::Running;
use crate::diagnosis::{Party, Site};
use crate::error::{Error, Mistake, Result};

pub(crate) struct Request {
    /// The sends and receives that it still waits for.
    pub pending: u32,
    pub status: Status,
    pub mistake: Option<Box<Mistake>>,
    /// The call that started it.
    pub party: Party,
    /// The object whose error handler hears of its mistake.
    pub subject: i32,
    pub collective: Option<Running>,
    /// What a persistent request starts each time.
    pub(super) repeats: Option<Box<Transfer>>,
    /// `false` while a persistent request is not started.
    pub(super) active: bool,
    /// Nobody holds its handle, so it goes when it is done.
    pub(super) detached: bool,
    /// What it takes of the buffer of `MPI_Bsend`.
    pub(super) buffered_bytes: usize,
}

impl Request {
    /// Whether the guest has yet to complete or to free it.
    pub fn is_owed(&self) -> bool {
        self.active && !self.detached
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.pending == 0 && self.collective.is_none()
    }
}

impl Call<'_> {
    /// A request of the present call. It is done until something is made a part of it.
    #[inline]
    pub fn new_request(&mut self, site: Site) -> Result<i32> {
        let request = Request {
            pending: 0,
            status: Status::EMPTY,
            mistake: None,
            party: self.party(site),
            subject: self.subject(),
            collective: None,
            repeats: None,
            active: true,
            detached: false,
            buffered_bytes: 0,
        };
        self.state().requests.insert(request)
    }

    /// A request for work that is done already.
    pub fn finished_request(&mut self, status: Status) -> Result<i32> {
        let handle = self.new_request(Site::UNKNOWN)?;
        self.state().requests.get_mut(handle)?.status = status;
        Ok(handle)
    }

    /// Gives the guest the request that `start` makes. A bad pointer is found before it starts.
    #[inline]
    pub fn hand_out(
        &mut self,
        address: u32,
        start: impl FnOnce(&mut Self) -> Result<i32>,
    ) -> Result<()> {
        self.put(address, abi::REQUEST_NULL)?;
        let handle = start(self)?;
        self.put(address, handle)
    }

    /// One send or receive of `owner` has ended.
    #[inline]
    pub(super) fn settle(&mut self, owner: i32, result: Result<()>) -> Result<()> {
        if let Err(error) = result {
            self.blame(owner, error)?;
        }
        let state = self.state();
        let request = state.requests.get_mut(owner)?;
        request.pending -= 1;
        if request.pending > 0 {
            return Ok(());
        }
        if request.collective.is_some() {
            state.collectives.ready.push_back(owner);
        } else if request.detached {
            let bytes = state.requests.remove(owner)?.buffered_bytes;
            state.send_buffer.iter_mut().for_each(|buffer| buffer.used -= bytes);
        }
        Ok(())
    }

    /// Ends the job now, or keeps the mistake for whoever completes the request.
    #[cold]
    pub fn blame(&mut self, owner: i32, error: Error) -> Result<()> {
        let Error::Mistake(mut mistake) = error else { return Err(error) };
        let Request { party, subject, .. } = *self.state().requests.get(owner)?;
        mistake.culprit.get_or_insert(party);
        if mistake.fatal || self.errors_are_fatal(subject) {
            return Err(Error::Mistake(mistake).fatal());
        }
        self.state().requests.get_mut(owner)?.mistake.get_or_insert(mistake);
        Ok(())
    }

    /// Ends a request that is done, and says whether its handle lives on.
    #[inline]
    pub(super) fn collect(&mut self, handle: i32) -> Result<(Status, Option<Box<Mistake>>, bool)> {
        let requests = &mut self.state().requests;
        let request = requests.get_mut(handle)?;
        let (status, mistake, subject) = (request.status, request.mistake.take(), request.subject);
        let persists = request.repeats.is_some();
        if persists {
            (request.active, request.status) = (false, Status::EMPTY);
        } else {
            requests.remove(handle)?;
        }
        if mistake.is_some() {
            self.concern(subject);
        }
        Ok((status, mistake, persists))
    }

    /// Waits for a request of the present call, and writes its status.
    #[inline]
    pub fn complete(&mut self, handle: i32, status: u32) -> Result<()> {
        self.wait_for_all(&[handle])?;
        let (result, mistake, _) = self.collect(handle)?;
        self.put_status(status, result)?;
        mistake.map_or(Ok(()), |mistake| Err(Error::Mistake(mistake)))
    }
}
