//! Jobs, one a line.

use wasq_core::JobState;
use wasq_protocol::JobView;
use wasq_task::printable;

use super::facts;
use super::table::{Column, MISSING, row, word};
use crate::torque::Server;
use crate::torque::units::{clock, short_clock, size};

const NAME_WIDTH: usize = 16;

const BRIEF_HEADER: &str = "\
Job ID                    Name             User            Time Use S Queue
------------------------- ---------------- --------------- -------- - -----
";
/// The rows are one wider than the header, as in Torque.
const BRIEF: &[Column<JobView>] = &[
    Column::left(26, id),
    Column::cut(NAME_WIDTH, end_of_name),
    Column::left(15, user),
    Column::right(8, time_use),
    Column::left(1, state),
    Column::left(15, queue),
];

const PRO_BRIEF_HEADER: &str = "\
Job id            Name             User              Time Use S Queue
----------------  ---------------- ----------------  -------- - -----
";
const PRO_BRIEF: &[Column<JobView>] = &[
    Column::left(17, id),
    Column::cut(NAME_WIDTH, name),
    Column::left(17, user),
    Column::right(8, time_use),
    Column::left(1, state),
    Column::left(16, queue),
];

const WIDE_HEADER: &str = "                                                                                  \
Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------
";
const WIDE: &[Column<JobView>] = &[
    Column::left(23, id),
    Column::cut(11, user),
    Column::cut(8, queue),
    Column::cut(NAME_WIDTH, name),
    Column::right(6, |_, _| MISSING.to_owned()),
    Column::right(5, |view, _| facts::nodes(view).to_string()),
    Column::right(6, |view, _| facts::cores(view).to_string()),
    Column::right(9, memory),
    Column::right(9, |view, _| clock(facts::walltime(view))),
    Column::left(1, state),
    Column::right(9, |view, _| match view.status.state {
        JobState::Running | JobState::Suspended => clock(view.status.elapsed),
        _ => MISSING.to_owned(),
    }),
];

const PRO_WIDE_HEADER: &str = "                                                            \
Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
";
const PRO_WIDE: &[Column<JobView>] = &[
    Column::left(15, id),
    Column::cut(8, user),
    Column::cut(8, queue),
    Column::cut(10, name),
    Column::right(6, |_, _| MISSING.to_owned()),
    Column::right(3, |view, _| facts::nodes(view).to_string()),
    Column::right(3, |view, _| facts::cores(view).to_string()),
    Column::right(6, memory),
    Column::right(5, |view, _| short_clock(facts::walltime(view))),
    Column::left(1, state),
    Column::right(5, |view, _| match view.status.started_at {
        Some(_) => short_clock(view.status.elapsed),
        None => MISSING.to_owned(),
    }),
];

fn id(view: &JobView, server: &Server) -> String {
    server.id_of(view)
}

fn name(view: &JobView, server: &Server) -> String {
    word(&facts::name(view, server))
}

/// Names that differ tend to do so at their ends.
fn end_of_name(view: &JobView, server: &Server) -> String {
    let name = printable(&name(view, server));
    match name.chars().count() {
        ..=NAME_WIDTH => name,
        length => "...".chars().chain(name.chars().skip(length - (NAME_WIDTH - 3))).collect(),
    }
}

fn user(view: &JobView, _: &Server) -> String {
    word(&view.job.user)
}

fn queue(view: &JobView, _: &Server) -> String {
    word(&view.job.queue)
}

fn state(view: &JobView, server: &Server) -> String {
    facts::state(view, server).to_string()
}

fn time_use(view: &JobView, _: &Server) -> String {
    facts::cpu_time(view).map_or_else(|| "0".to_owned(), clock)
}

fn memory(view: &JobView, _: &Server) -> String {
    size(facts::memory(view).next_multiple_of(1 << 20))
}

/// What follows each row of the wide layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// `-n`.
    pub hosts: bool,
    /// `-s`.
    pub comment: bool,
    /// `-1`: on the row's own line.
    pub same_line: bool,
}

/// A layout with one job a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Columns {
    /// That of `qstat` with no options.
    Brief,
    /// That of `-a`, `-u`, `-n`, `-r`, `-i` and `-s`.
    Wide(Extras),
}

impl Columns {
    fn table(self, server: &Server) -> (&'static str, &'static [Column<JobView>]) {
        match (self, server.is_pro()) {
            (Self::Brief, false) => (BRIEF_HEADER, BRIEF),
            (Self::Brief, true) => (PRO_BRIEF_HEADER, PRO_BRIEF),
            (Self::Wide(_), false) => (WIDE_HEADER, WIDE),
            (Self::Wide(_), true) => (PRO_WIDE_HEADER, PRO_WIDE),
        }
    }

    /// What comes before the first job.
    pub fn header(self, server: &Server) -> String {
        let (header, _) = self.table(server);
        match self {
            Self::Brief => header.to_owned(),
            Self::Wide(_) => format!("\n{}: \n{header}", server.name()),
        }
    }

    /// One job.
    pub fn line(self, view: &JobView, server: &Server) -> String {
        let mut text = String::new();
        row(&mut text, self.table(server).1, view, server);
        if let Self::Wide(extras) = self {
            let hosts = extras.hosts.then(|| facts::exec_host(view, server));
            for extra in hosts.into_iter().chain(extras.comment.then(|| facts::comment(view))) {
                text += if extras.same_line { "   " } else { "\n   " };
                text += &printable(extra.as_deref().unwrap_or(MISSING));
            }
        }
        text + "\n"
    }
}
