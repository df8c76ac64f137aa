//! The numbered errors of a PBS server. A command exits with the number, which the shell cuts to a byte.

use wasq_core::Rejection;
use wasq_protocol::{PbsFlavour, Refusal};

/// What kind of thing the server refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// No job has the id.
    UnknownJob,
    /// The caller may not do this.
    Unauthorized,
    /// A value is out of bounds.
    IllegalValue,
    /// The job is in no state for this.
    WrongState,
    /// No queue has the name.
    UnknownQueue,
    /// The queue is for others.
    QueueClosed,
    /// No resource or property has the name.
    UnknownResource,
    /// The job is over a limit, or fits on no nodes.
    OverLimits,
    /// No destination of a routing queue takes the job.
    NoRoute,
    /// A dependency names no job, or closes a circle.
    BadDependency,
    /// An array's indices are wrong.
    BadArray,
    /// No node has the name.
    UnknownNode,
    /// The job is only in the history.
    Finished,
}

impl Code {
    /// Its number and text, for Torque and for PBS Pro.
    #[rustfmt::skip]
    fn entries(self) -> [(u16, &'static str); 2] {
        const STATE: &str = "Request invalid for state of job";
        const ILLEGAL: &str = "Illegal attribute or resource value";
        match self {
            Self::UnknownJob => [(15001, "Unknown Job Id Error"), (15001, "Unknown Job Id")],
            Self::Unauthorized => [(15007, "Unauthorized Request"); 2],
            Self::IllegalValue => [(15016, "Illegal attribute or resource value for"), (15014, ILLEGAL)],
            Self::WrongState => [(15018, STATE), (15016, STATE)],
            Self::UnknownQueue => [(15020, "Unknown queue"), (15018, "Unknown queue")],
            Self::QueueClosed => [(15024, "Access to queue is denied"), (15022, "Access to queue is denied")],
            Self::UnknownResource => [(15037, "Unknown resource type"), (15035, "Unknown resource")],
            Self::OverLimits => [
                (15038, "Job exceeds queue resource limits"),
                (15036, "Job violates queue and/or server resource limits"),
            ],
            Self::NoRoute => [
                (15041, "Job rejected by all possible destinations (check syntax, queue resources, ...)"),
                (15039, "Job rejected by all possible destinations"),
            ],
            Self::BadDependency => [(15056, "Invalid Job Dependency"), (15054, "Invalid Job Dependency")],
            Self::BadArray => [(15083, "Bad Job Array Request"), (15014, ILLEGAL)],
            Self::UnknownNode => [(15064, "Unknown node"), (15062, "Unknown node")],
            Self::Finished => [(15018, STATE), (15139, "Job has finished")],
        }
    }

    fn entry(self, flavour: PbsFlavour) -> (u16, &'static str) {
        self.entries()[usize::from(flavour == PbsFlavour::Pro)]
    }

    /// What a command exits with.
    pub fn exit_code(self, flavour: PbsFlavour) -> u8 {
        self.entry(flavour).0.to_le_bytes()[0]
    }

    /// What the server calls it.
    pub fn text(self, flavour: PbsFlavour) -> &'static str {
        self.entry(flavour).1
    }
}

/// A refusal as a PBS server would give it, with wasq's own account of the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerError {
    /// Its kind.
    pub code: Code,
    /// The cause, as a clause.
    pub detail: String,
}

impl ServerError {
    /// An error of this kind.
    pub fn new(code: Code, detail: impl ToString) -> Self {
        Self { code, detail: detail.to_string() }
    }

    /// The counterpart of a refusal. There is none for the controller's own troubles.
    pub fn of(refusal: &Refusal) -> Option<Self> {
        let rejection = match refusal {
            Refusal::Queue(rejection) => rejection,
            Refusal::Spec(_) | Refusal::BadMailAddress { .. } => {
                return Some(Self::new(Code::IllegalValue, refusal));
            }
            Refusal::NotOwner { .. } | Refusal::NotAdministrator { .. } => {
                return Some(Self::new(Code::Unauthorized, refusal));
            }
            _ => return None,
        };
        let (code, lead) = match rejection {
            Rejection::UnknownQueue { .. } => (Code::UnknownQueue, ""),
            Rejection::QueueClosed { .. } => (Code::QueueClosed, ""),
            Rejection::WalltimeOverLimit { .. } => {
                (Code::OverLimits, "cannot satisfy queue max walltime requirement: ")
            }
            Rejection::NeverFits { .. } | Rejection::UnknownProperty { .. } => {
                (Code::OverLimits, "cannot locate feasible nodes: ")
            }
            Rejection::UnknownNode { .. } => (Code::UnknownNode, ""),
            Rejection::NoRoute { .. } => (Code::NoRoute, ""),
            Rejection::BadDependency { .. } => (Code::BadDependency, ""),
            Rejection::ForAdministrators { .. } => (Code::Unauthorized, ""),
            Rejection::NoSuchJob { .. } | Rejection::NoSuchTask { .. } => (Code::UnknownJob, ""),
            Rejection::AlreadyEnded { .. } => (Code::Finished, ""),
            Rejection::AlreadyRunning { .. }
            | Rejection::NotHeld { .. }
            | Rejection::WrongState { .. } => (Code::WrongState, ""),
            _ => (Code::OverLimits, ""),
        };
        Some(Self::new(code, format_args!("{lead}{rejection}")))
    }

    /// What `qsub` prints.
    pub fn at_submission(&self, flavour: PbsFlavour) -> String {
        let text = self.code.text(flavour);
        match flavour {
            PbsFlavour::Torque => format!("qsub: submit error ({text} MSG={})", self.detail),
            PbsFlavour::Pro => format!("qsub: {text}: {}", self.detail),
        }
    }

    /// What `command` prints of the job, queue or node that it was given as `name`.
    pub fn about(&self, command: &str, name: &str, flavour: PbsFlavour) -> String {
        let text = self.code.text(flavour);
        match (self.code, flavour, command) {
            (Code::UnknownJob, PbsFlavour::Torque, "qdel") => {
                format!("qdel: nonexistent job id: {name}")
            }
            (Code::UnknownJob, ..) => format!("{command}: {text} {name}"),
            (Code::Finished, PbsFlavour::Pro, "qstat") => {
                format!("qstat: {name} {text}, use -x or -H to obtain historical job information")
            }
            _ => format!("{command}: {text} MSG={} {name}", self.detail),
        }
    }
}
