//! Sleeping, and waiting for descriptors.

use std::sync::Arc;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::Errno;
use wasmtime_wasi::p1::types::{
    self, Clockid, EventFdReadwrite, Eventrwflags, Eventtype, Subclockflags, Subscription,
    SubscriptionClock, SubscriptionU,
};
use wiggle::GuestPtr;

use super::{Call, guest_errno, process, size};
use crate::wasi::{Clock, Event, Fault, File, Result};

/// Two for each descriptor that a guest can have, and as many again for timers.
const MAX_SUBSCRIPTIONS: u32 = 4096;

pub(super) fn poll_oneoff(
    call: &mut Call<'_>,
    subscriptions: u32,
    events: u32,
    count: u32,
    out: u32,
) -> Result<()> {
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Err(Errno::INVAL.into());
    }
    let mut awaited = Vec::new();
    let mut answers = Vec::new();
    for subscription in GuestPtr::<[Subscription]>::new((subscriptions, count)).iter() {
        let Subscription { userdata, u: wanted } = call.memory.read(subscription?)?;
        let on_file = |fd: types::Fd, flags| {
            call.descriptors.file(fd.into()).map(|file: Arc<File>| Event::File(file, flags))
        };
        let (type_, event) = match wanted {
            SubscriptionU::Clock(timer) => (Eventtype::Clock, due(&call.host.clock, &timer)),
            SubscriptionU::FdRead(on) => {
                (Eventtype::FdRead, on_file(on.file_descriptor, PollFlags::IN))
            }
            SubscriptionU::FdWrite(on) => {
                (Eventtype::FdWrite, on_file(on.file_descriptor, PollFlags::OUT))
            }
        };
        // A subscription that cannot be served is an event that carries the error.
        let (event, error) = match event {
            Ok(event) => (event, types::Errno::Success),
            Err(Fault::Os(errno)) => (Event::NOW, guest_errno(errno)),
            Err(stop) => return Err(stop),
        };
        let fd_readwrite = EventFdReadwrite { nbytes: 1, flags: Eventrwflags::empty() };
        awaited.push(event);
        answers.push(types::Event { userdata, error, type_, fd_readwrite });
    }

    let happened = call.host.clock.wait(&awaited)?;
    for (&index, slot) in happened.iter().zip(GuestPtr::<[_]>::new((events, count)).iter()) {
        call.memory.write(slot?, answers[index].clone())?;
    }
    call.put(out, size(happened.len())?)
}

fn due(clock: &Clock, timer: &SubscriptionClock) -> Result<Event> {
    if !matches!(timer.id, Clockid::Realtime | Clockid::Monotonic) {
        return Err(Errno::NOTSUP.into());
    }
    let mut wait = Duration::from_nanos(timer.timeout);
    if timer.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME) {
        wait = wait.saturating_sub(process::now(clock, timer.id));
    }
    Ok(Event::Time(clock.elapsed() + wait))
}
