//! The start and the end of MPI in a rank, and what it can ask about its surroundings.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crate::abi;
use crate::call::Call;
use crate::diagnosis::{Awaited, Cause, Need};
use crate::error::{Error, Result};
use crate::link::{Import, imports};
use crate::object::NO_FILE;
use crate::transport::Inbox;
use crate::world::Phase;

pub(crate) const IMPORTS: &[Import] = imports! {
    MPI_Init => anytime(|call: &mut Call<'_>, _: u32, _: u32| initialize(call, abi::THREAD_SINGLE)),
    MPI_Init_thread => anytime(|call: &mut Call<'_>, _: u32, _: u32, level: i32, given: u32| {
        initialize(call, level).and_then(|()| call.put(given, level))
    }),
    MPI_Finalize => plain(finalize),
    MPI_Abort => anytime(|call: &mut Call<'_>, _: i32, code: i32| {
        call.job.stop(Cause::Abort { rank: call.rank.number, code });
        Err(Error::Stopped)
    }),
    MPI_Initialized => anytime(|call: &mut Call<'_>, flag: u32| call.put_flag(flag, !call.rank.is_in(Phase::New))),
    MPI_Finalized => anytime(|call: &mut Call<'_>, flag: u32| call.put_flag(flag, call.rank.is_in(Phase::Finalized))),
    MPI_Query_thread => plain(|call: &mut Call<'_>, given: u32| {
        let level = call.state().thread_level;
        call.put(given, level)
    }),
    MPI_Is_thread_main => plain(|call: &mut Call<'_>, flag: u32| {
        let is_main = call.state().main_thread == Some(thread::current().id());
        call.put_flag(flag, is_main)
    }),
    MPI_Get_version => anytime(|call: &mut Call<'_>, version: u32, subversion: u32| {
        call.put(version, abi::VERSION).and_then(|()| call.put(subversion, abi::SUBVERSION))
    }),
    MPI_Get_library_version => anytime(|call: &mut Call<'_>, text: u32, length: u32| {
        let version = concat!("wasq ", env!("CARGO_PKG_VERSION")).as_bytes();
        call.put(length, call.put_text(text, abi::MAX_LIBRARY_VERSION_STRING, version)?)
    }),
    MPI_Get_processor_name => anytime(|call: &mut Call<'_>, text: u32, length: u32| {
        let name = call.job.host_name(call.rank.number).as_bytes();
        call.put(length, call.put_text(text, abi::MAX_PROCESSOR_NAME, name)?)
    }),
    MPI_Wtime => seconds(|call| call.job.host.elapsed().as_secs_f64()),
    MPI_Wtick => seconds(|_| 1e-9),
};

impl Call<'_> {
    /// The mistake of a call before `MPI_Init` or after `MPI_Finalize`.
    #[cold]
    pub fn out_of_phase(&self) -> Error {
        let when =
            if self.rank.is_in(Phase::New) { "before MPI_Init" } else { "after MPI_Finalize" };
        Error::new(abi::ERR_OTHER, format_args!("{} was called {when}", self.function))
    }
}

/// Every level works. A rank gets the one that it asks for, because the monitor holds it to that.
fn initialize(call: &mut Call<'_>, level: i32) -> Result<()> {
    // With the lock held, only one of two threads finds the rank new.
    call.state();
    if !call.rank.is_in(Phase::New) {
        return Err(Error::new(abi::ERR_OTHER, "MPI can be initialized only once"));
    }
    if !(abi::THREAD_SINGLE..=abi::THREAD_MULTIPLE).contains(&level) {
        return Err(Error::argument(format_args!("{level} is not a level of support for threads")));
    }
    let state = call.state();
    state.inbox_charge.follow(Inbox::BYTES)?;
    (state.thread_level, state.main_thread) = (level, Some(thread::current().id()));
    call.make_predefined_comms()?;
    call.adopt(NO_FILE, abi::ERRORS_RETURN);
    call.rank.concurrent.store(level == abi::THREAD_MULTIPLE, SeqCst);
    call.rank.enter(Phase::Initialized);
    Ok(())
}

/// Waits for all ranks, so that what this one has sent can still be taken from its memory.
fn finalize(call: &mut Call<'_>) -> Result<()> {
    call.delete_attributes(abi::COMM_SELF)?;
    call.delete_attributes(abi::COMM_WORLD)?;
    call.job.finish(call.rank);
    call.wait_for(
        |call| Ok(call.job.all_finished().then_some(())),
        |_| Awaited { need: Need::Unfinished, what: "for the other ranks".into(), advice: None },
    )?;
    // What is left may show that ranks disagreed in a collective.
    while call.step()? {}
    call.check_all_joined()?;
    call.rank.enter(Phase::Finalized);
    Ok(())
}
