//! What becomes of a mistake: it ends the job, is returned as a code, or goes to the guest's handler.

use crate::abi::{self, Kind};
use crate::call::Call;
use crate::diagnosis::{Cause, Site};
use crate::error::{Error, Mistake, Result};
use crate::link::{Import, imports};
use crate::world::Phase;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Comm_create_errhandler => plain(create),
    MPI_Errhandler_create => plain(create),
    MPI_Win_create_errhandler => plain(create),
    MPI_File_create_errhandler => plain(create),
    MPI_Comm_set_errhandler => plain(set(Kind::Comm)),
    MPI_Errhandler_set => plain(set(Kind::Comm)),
    MPI_Win_set_errhandler => plain(set(Kind::Win)),
    MPI_File_set_errhandler => plain(set(Kind::File)),
    MPI_Comm_get_errhandler => plain(get(Kind::Comm)),
    MPI_Errhandler_get => plain(get(Kind::Comm)),
    MPI_Win_get_errhandler => plain(get(Kind::Win)),
    MPI_File_get_errhandler => plain(get(Kind::File)),
    MPI_Comm_call_errhandler => plain(raise(Kind::Comm)),
    MPI_Win_call_errhandler => plain(raise(Kind::Win)),
    MPI_File_call_errhandler => plain(raise(Kind::File)),
    // A handler is one for each function and holds nothing, so it stays for the objects that use it.
    MPI_Errhandler_free => plain(|call: &mut Call<'_>, handler: u32| call.free(handler, Call::check_handler)),
};

/// Stands for `MPI_FILE_NULL`, whose handler hears of a file that cannot be opened.
pub(crate) const NO_FILE: i32 = Kind::File.first_handle();

impl Call<'_> {
    /// The error handler of an object. One that does not exist has that of `MPI_COMM_WORLD`.
    pub fn handler_of(&mut self, handle: i32) -> i32 {
        let extras = &self.state().extras;
        let own = |handle| {
            extras.get(&handle).map(|extras| extras.handler).filter(|&handler| handler != 0)
        };
        own(handle).or_else(|| own(abi::COMM_WORLD)).unwrap_or(abi::ERRORS_ARE_FATAL)
    }

    pub fn errors_are_fatal(&mut self, handle: i32) -> bool {
        !self.rank.is_in(Phase::Initialized)
            || matches!(self.handler_of(handle), abi::ERRORS_ARE_FATAL | abi::ERRORS_ABORT)
    }

    /// Gives the code that the call returns, unless the job ends.
    pub fn handle(&mut self, mut mistake: Mistake) -> Result<i32> {
        let subject = self.subject();
        if mistake.fatal || self.errors_are_fatal(subject) {
            mistake.culprit.get_or_insert(self.party(Site::PRESENT));
            self.job.stop(Cause::Mistake(Box::new(mistake)));
            return Err(Error::Stopped);
        }
        let handler = self.handler_of(subject);
        if handler != abi::ERRORS_RETURN {
            let function = *self.state().errhandlers.get(handler)?;
            self.with_guest_bytes(8, |call, object| {
                call.put_all(
                    object,
                    &[if subject == NO_FILE { abi::FILE_NULL } else { subject }, mistake.class],
                )?;
                call.call_back(function, &[object.cast_signed(), (object + 4).cast_signed()])
            })?;
        }
        Ok(mistake.class)
    }

    fn check_handler(&mut self, handler: i32) -> Result<()> {
        match handler {
            abi::ERRORS_ARE_FATAL..=abi::ERRORS_ABORT => Ok(()),
            _ => self.state().errhandlers.get(handler).map(drop),
        }
    }

    fn handled_object(&mut self, kind: Kind, handle: i32) -> Result<i32> {
        let handle = if kind == Kind::File && handle == abi::FILE_NULL { NO_FILE } else { handle };
        self.check(kind, handle).map(|()| handle)
    }
}

fn create(call: &mut Call<'_>, function: u32, handler: u32) -> Result<()> {
    if function == 0 {
        return Err(Error::argument("the function is NULL"));
    }
    let handlers = &mut call.state().errhandlers;
    let known = handlers.iter().find(|(_, known)| **known == function).map(|(handle, _)| handle);
    let handle = known.map_or_else(|| handlers.insert(function), Ok)?;
    call.put(handler, handle)
}

fn set(kind: Kind) -> impl Fn(&mut Call<'_>, i32, i32) -> Result<()> {
    move |call, handle, handler| {
        let handle = call.handled_object(kind, handle)?;
        call.check_handler(handler)?;
        call.extras(kind, handle).map(|extras| extras.handler = handler)
    }
}

fn get(kind: Kind) -> impl Fn(&mut Call<'_>, i32, u32) -> Result<()> {
    move |call, handle, result| {
        let handle = call.handled_object(kind, handle)?;
        let handler = call.handler_of(handle);
        call.put(result, handler)
    }
}

fn raise(kind: Kind) -> impl Fn(&mut Call<'_>, i32, i32) -> Result<()> {
    move |call, handle, code| {
        call.handled_object(kind, handle)?;
        let text = call.state().error_codes.text(code).unwrap_or_else(|| code.to_string());
        match Error::new(
            code,
            format_args!("the program raised the error {}", wasq_task::printable(&text)),
        ) {
            Error::Mistake(mistake) => call.handle(*mistake).map(drop),
            error => Err(error),
        }
    }
}
