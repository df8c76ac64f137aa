//! How values are shown to people.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use nix::unistd::{Uid, User};
use tabwriter::TabWriter;
use wasq_core::{Status, TaskCounts, Timestamp};
use wasq_task::units::Time;

/// Stdout, with tab-separated cells lined up in columns. It must be flushed.
pub fn table() -> TabWriter<impl Write> {
    TabWriter::new(io::BufWriter::new(io::stdout().lock())).minwidth(0)
}

/// Account names, each looked up once.
#[derive(Default)]
pub struct AccountNames(HashMap<u32, String>);

impl AccountNames {
    /// The name, or the number of an account that has none.
    pub fn of(&mut self, uid: u32) -> &str {
        self.0.entry(uid).or_insert_with(|| {
            let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
            user.map_or_else(|| uid.to_string(), |user| user.name)
        })
    }
}

pub fn moment(time: Timestamp) -> jiff::Timestamp {
    SystemTime::from(time).try_into().unwrap_or(jiff::Timestamp::MAX)
}

pub fn local_time(time: Timestamp) -> String {
    moment(time).to_zoned(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

/// A measured time, without digits that mean nothing.
pub fn elapsed(time: Duration) -> Time {
    Time(if time.as_secs() < 10 { time } else { Duration::from_secs(time.as_secs()) })
}

/// How long a job has run, if it has started.
pub fn running_time(status: &Status) -> Option<Time> {
    let end = status.ended_at.unwrap_or_else(|| SystemTime::now().into());
    Some(elapsed(end.since(status.started_at?)))
}

/// An array's tasks by state, leaving out the states that none is in.
pub fn task_counts(tasks: &TaskCounts) -> String {
    let ended = tasks.verdicts.iter().map(|(verdict, &count)| (count, verdict.to_string()));
    let live = [(tasks.running, "running"), (tasks.pending, "pending"), (tasks.held, "held")];
    let counts = ended.chain(live.map(|(count, state)| (count, state.to_owned())));
    let counts = counts.filter(|&(count, _)| count > 0);
    counts.map(|(count, state)| format!("{count} {state}")).collect::<Vec<_>>().join(", ")
}
