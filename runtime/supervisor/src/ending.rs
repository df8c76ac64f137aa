use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Verdict, printable};
use wasq_wasm::Modelled;

/// How a task ended, with what its user should read about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// The record.
    pub outcome: Outcome,
    /// Where a wasm guest, or each of its ranks, was when it was stopped.
    pub backtrace: Option<String>,
    /// Lines to show whatever the verdict.
    pub note: Option<String>,
    /// Set after a reproducible task has really run.
    pub modelled: Option<Modelled>,
}

impl Ending {
    pub(crate) fn add_note(&mut self, line: impl std::fmt::Display) {
        let earlier = self.note.take().map(|notes| notes + "\n").unwrap_or_default();
        self.note = Some(earlier + &printable(&line.to_string()));
    }

    /// What to add to the task's stderr. A program that simply exits speaks for itself.
    pub fn notice(&self) -> String {
        self.notice_with(None)
    }

    /// The same, with a dialect's `farewell` in the place of the verdict.
    pub(crate) fn notice_with(&self, farewell: Option<&str>) -> String {
        let Outcome { verdict, exit_code, message, .. } = &self.outcome;
        let mut notice = String::new();
        for note in self.note.iter().flat_map(|notes| notes.lines()) {
            notice += &format!("wasq: note: {note}\n");
        }
        if let Some(farewell) = farewell {
            notice.extend(farewell.lines().map(|line| format!("{line}\n")));
        } else if exit_code.is_none_or(|code| *message != Outcome::exited(code).message) {
            notice += &format!("wasq: {verdict}: {message}\n");
        }
        for line in self.backtrace.iter().flat_map(|backtrace| backtrace.lines()) {
            notice += &format!("{line}\n");
        }
        notice
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, backtrace: None, note: None, modelled: None }
    }
}

impl From<wasq_wasm::Ending> for Ending {
    fn from(ending: wasq_wasm::Ending) -> Self {
        Self {
            outcome: ending.outcome,
            backtrace: ending.backtrace,
            note: ending.note,
            modelled: ending.modelled,
        }
    }
}

/// The outcome of a process that a signal ended, with no limit in its way.
pub(crate) fn killed_by(signal: i32) -> Outcome {
    Outcome { signal: Some(signal), ..describe_death(signal) }
}

fn describe_death(signal: i32) -> Outcome {
    let Ok(signal) = Signal::try_from(signal) else {
        return Outcome::new(Verdict::Failed, format_args!("was killed by signal {signal}"));
    };
    let crash = match signal {
        Signal::SIGSEGV => "an invalid memory access or a stack overflow",
        Signal::SIGBUS => "an invalid memory access",
        Signal::SIGILL | Signal::SIGTRAP => "an illegal instruction",
        Signal::SIGFPE => "an arithmetic error, such as a division by zero",
        Signal::SIGABRT => "an abort, such as a failed assertion or a stack overflow",
        Signal::SIGSYS => "a system call of another architecture, such as 32-bit x86",
        _ => return Outcome::new(Verdict::Failed, format_args!("was killed by {signal}")),
    };
    Outcome::new(Verdict::Trapped, format_args!("crashed with {signal}: {crash}"))
}
