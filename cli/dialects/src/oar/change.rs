//! `oardel`, `oarhold` and `oarresume`: which jobs, what is done to each, and what is said of it.

use std::ffi::OsString;

use wasq_core::{Control, JobId, JobState};
use wasq_protocol::JobView;
use wasq_task::{Recipients, Signal};

use super::command_line::{CommandLine, General, about, operand_id, set};
use super::stat::Condition;
use super::sub::checkpoint_signal;
use super::{Asked, OarError};
use crate::common::{Notices, Opt, Takes, Word, signals};

/// What is done to each job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// `oardel`.
    #[default]
    Delete,
    /// `oardel -c`.
    Checkpoint,
    /// `oardel -s`, with the signal's number and its name as it was written.
    Signal(i32, String),
    /// `oarhold`.
    Hold,
    /// `oarhold -r`, which also suspends a running job.
    Suspend,
    /// `oarresume`.
    Resume,
}

/// What one of the three commands is asked.
#[derive(Debug, Default)]
pub struct Change {
    general: General,
    /// What is done.
    pub action: Action,
    /// To these jobs.
    pub ids: Vec<JobId>,
    /// Each id stands for all members of its array.
    pub whole_arrays: bool,
    /// And to the jobs that have not ended and meet this.
    pub condition: Option<Condition>,
}

/// Why a job was left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// There is none with this id.
    Missing,
    /// It is another account's.
    NotOwner,
    /// It is in no state for this.
    State,
    /// The queue's own words.
    Other(String),
}

/// What a command says of one job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Whole lines.
    pub stdout: String,
    /// What went wrong, and the exit code for it.
    pub failure: Option<(String, u8)>,
}

/// One of the three commands, by its place in [`USAGES`].
#[derive(Default)]
struct Line<const COMMAND: usize>(Change);

const USAGES: [&str; 3] = [
    "Usage: oardel [options] JOB_ID...\nDeletes jobs, or sends them a signal.",
    "Usage: oarhold [options] JOB_ID...\nKeeps waiting jobs from starting.",
    "Usage: oarresume [options] JOB_ID...\nLets held jobs start, and suspended ones go on.",
];

impl<const COMMAND: usize> Line<COMMAND> {
    const CHOICE: &[Opt<Self>] = &[
        Opt::flag(&["--array"], "Takes each id for its whole array", |to, _| {
            set(&mut to.0.whole_arrays, true)
        }),
        Opt::value(&["--sql"], "CONDITION", "Takes the jobs that meet it", |to, given| {
            set(&mut to.0.condition, given.mended()?.parse::<Condition>()?)
        }),
    ];
    const DELETE: &[Opt<Self>] = &[
        Opt::flag(&["-c", "--checkpoint"], "Sends the checkpoint signal instead", |to, _| {
            set(&mut to.0.action, Action::Checkpoint)
        }),
        Opt::value(&["-s", "--signal"], "SIGNAL", "Sends this signal instead", |to, given| {
            set(&mut to.0.action, Action::Signal(signals::parse(given.text()?)?, given.lossy()))
        }),
        Opt::refused(&["-b", "--besteffort"], Takes::Nothing, "a job keeps its type"),
        Opt::ignored(&["--force-terminate-finishing-job"], Takes::Nothing, "no job gets stuck"),
    ];
    const HOLD: &[Opt<Self>] =
        &[Opt::flag(&["-r", "--running"], "Suspends running jobs; for administrators", |to, _| {
            set(&mut to.0.action, Action::Suspend)
        })];

    fn parse(
        action: Action,
        words: Vec<OsString>,
        notices: &mut Notices,
    ) -> Result<Asked<Change>, OarError> {
        Ok(match Self(Change { action, ..Change::default() }).read(words, notices)? {
            Asked::Work(line) => Asked::Work(line.0),
            Asked::Text(text) => Asked::Text(text),
        })
    }
}

impl<const COMMAND: usize> CommandLine for Line<COMMAND> {
    const USAGE: &str = USAGES[COMMAND];
    const TABLES: &[&[Opt<Self>]] =
        &[Self::CHOICE, [Self::DELETE, Self::HOLD, &[]][COMMAND], &about()];

    fn general(&mut self) -> &mut General {
        &mut self.0.general
    }

    fn finish(&mut self, operands: Vec<Word>, _: &mut Notices) -> Result<(), OarError> {
        let code = if COMMAND == 0 { 4 } else { 2 };
        let ids = operands.iter().map(|word| operand_id(&word.text, code));
        self.0.ids = ids.collect::<Result<_, _>>()?;
        if self.0.ids.is_empty() && self.0.condition.is_none() {
            let cause = "Name a job by its id, or some with --sql.".into();
            return Err(OarError::Usage { cause, help: Self::help(), code: 1 });
        }
        Ok(())
    }
}

impl Change {
    /// Reads the command line of `oardel`.
    pub fn delete(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        Line::<0>::parse(Action::Delete, words, notices)
    }

    /// Reads that of `oarhold`.
    pub fn hold(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        Line::<1>::parse(Action::Hold, words, notices)
    }

    /// Reads that of `oarresume`.
    pub fn resume(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        Line::<2>::parse(Action::Resume, words, notices)
    }
}

impl Action {
    /// What to ask of the queue for one task.
    pub fn control(&self, task: &JobView) -> Result<Control, Obstacle> {
        let signal = |number| Control::Signal(Signal { number, to: Recipients::Script });
        match (self, task.status.state) {
            (Self::Delete, _) => Ok(Control::Cancel),
            (Self::Checkpoint, JobState::Running) => Ok(signal(checkpoint_signal(task))),
            (Self::Signal(number, _), JobState::Running) => Ok(signal(*number)),
            (Self::Hold | Self::Suspend, JobState::Pending) => Ok(Control::Hold),
            (Self::Suspend, JobState::Running) => Ok(Control::Suspend),
            (Self::Resume, JobState::Held) => Ok(Control::Release),
            (Self::Resume, JobState::Suspended) => Ok(Control::Resume),
            _ => Err(Obstacle::State),
        }
    }

    /// What to say of job `id`, which runs on `node` if it runs.
    pub fn report(&self, id: JobId, node: &str, result: Result<(), Obstacle>) -> Report {
        let (start, done, failed) = match self {
            Self::Delete => {
                (format!("Deleting the job = {id} ..."), "REGISTERED.\n".into(), "frag")
            }
            Self::Checkpoint => (
                format!("Checkpointing the job {id} ..."),
                format!("DONE.\nThe job {id} was notified to checkpoint itself on {node}.\n"),
                "checkpoint",
            ),
            Self::Signal(_, name) => (
                format!("Signaling the job {id} with {name} signal.\n"),
                format!(
                    "DONE.\nThe job {id} was notified to signal itself with {name} on {node}.\n"
                ),
                "signal",
            ),
            Self::Hold | Self::Suspend => {
                let wrong_state = "the job is not in the right state (try '-r' option)";
                return plain_report(id, "Hold", wrong_state, result);
            }
            Self::Resume => {
                let wrong_state = "the job is not in the Hold or Suspended state";
                return plain_report(id, "Resume", wrong_state, result);
            }
        };
        let (cause, code) = match &result {
            Ok(()) => return Report { stdout: start + &done, failure: None },
            Err(Obstacle::Missing) => ("This job does not exist", 1),
            Err(Obstacle::NotOwner) => ("You are not the right user", 1),
            Err(Obstacle::State) => ("This job is not running", 5),
            Err(Obstacle::Other(cause)) => (cause.as_str(), 1),
        };
        let failure = Some((format!("Cannot {failed} {id} ; {cause}."), code));
        Report { stdout: start + "ERROR.\n", failure }
    }

    /// The last line, after the jobs for which it was `done`.
    pub fn summary(&self, done: &[JobId]) -> String {
        if *self != Self::Delete || done.is_empty() {
            return String::new();
        }
        let ids: String = done.iter().map(|id| format!("{id} ")).collect();
        format!("The job(s) [ {ids}] will be deleted in the near future.\n")
    }
}

fn plain_report(id: JobId, verb: &str, wrong_state: &str, result: Result<(), Obstacle>) -> Report {
    let cause = match &result {
        Ok(()) => {
            let stdout = format!("[{id}] {verb} request was sent to the OAR server.\n");
            return Report { stdout, failure: None };
        }
        Err(Obstacle::Missing) => "this job does not exist",
        Err(Obstacle::NotOwner) => "you are not the right user",
        Err(Obstacle::State) => wrong_state,
        Err(Obstacle::Other(cause)) => cause,
    };
    let text = format!("/!\\ Cannot {} {id} : {cause}.", verb.to_lowercase());
    Report { stdout: String::new(), failure: Some((text, 1)) }
}
