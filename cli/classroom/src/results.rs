//! What grading found. Every file that is written is a function of these values alone.

use std::fmt;

use serde::{Deserialize, Serialize};
use wasq_task::Verdict;

use crate::Student;

/// The marks of a class for one lab.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The lab's title.
    pub lab: String,
    /// The version of the toolchain that built the submissions.
    pub toolchain: Option<String>,
    /// The lab's tests.
    pub tests: Vec<Test>,
    /// Everyone who handed something in.
    pub students: Vec<Marked>,
    /// What the teacher should know about the class as a whole.
    pub notes: Vec<String>,
}

/// What one test asks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Test {
    /// Its name.
    pub name: String,
    /// The group that it belongs to.
    pub group: Option<String>,
    /// Students learn their points for it, and nothing else.
    pub hidden: bool,
    /// What it is worth.
    pub points: f64,
    /// Its limit is a time, so a busy machine can fail it.
    pub depends_on_load: bool,
    /// The program's arguments.
    pub arguments: Vec<String>,
    /// How many ranks it runs on.
    pub ranks: u32,
    /// The program's input.
    pub stdin: String,
    /// The right output, where there is only one.
    pub expected: Option<String>,
    /// How outputs are compared, as a clause such as "ignoring white space". Empty for exactly.
    pub comparison: String,
}

/// One student's results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marked {
    /// Who.
    pub student: Student,
    /// How far grading got.
    #[serde(flatten)]
    pub status: Status,
    /// What the compiler printed.
    pub build_log: String,
    /// One for each of [`Results::tests`], in that order, or none if no test ran.
    pub attempts: Vec<Attempt>,
}

/// How far the grading of a submission got, with the cause if it stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "status", content = "cause")]
pub enum Status {
    /// The tests ran.
    Graded,
    /// Its files were missing or could not be accepted.
    Refused(String),
    /// It did not build.
    BuildFailed(String),
    /// Grading went wrong through no fault of the student, who gets no mark rather than a zero.
    Error(String),
}

/// One test of one submission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// How it went.
    pub finding: Finding,
    /// The points earned.
    pub points: f64,
    /// The reason, in a line.
    pub message: String,
    /// What the program printed.
    pub stdout: String,
    /// Its errors, with any backtrace or deadlock report.
    pub stderr: String,
    /// The fuel that it used.
    pub fuel: Option<u64>,
}

/// How one test went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// It earned all its points.
    #[default]
    Passed,
    /// The program ran to its end, and its output is wrong.
    WrongAnswer,
    /// The output was accepted, but points were lost, as for fuel or speed-up.
    Partial,
    /// The program ended badly.
    #[serde(untagged)]
    Ended(Verdict),
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Results {
    /// Full marks.
    pub fn max_score(&self) -> f64 {
        rounded(self.tests.iter().map(|test| test.points).sum())
    }
}

impl Marked {
    /// The mark, unless grading itself went wrong.
    pub fn score(&self) -> Option<f64> {
        let sum = || rounded(self.attempts.iter().map(|attempt| attempt.points).sum());
        self.error().is_none().then(sum)
    }

    /// Why there is no mark.
    pub(crate) fn error(&self) -> Option<&str> {
        if let Status::Error(cause) = &self.status {
            return Some(cause);
        }
        self.attempts.iter().find(|attempt| attempt.is_our_fault()).map(|attempt| &*attempt.message)
    }
}

impl Attempt {
    /// The run says nothing about the submission.
    pub(crate) fn is_our_fault(&self) -> bool {
        use Verdict::{Cancelled, Error, NodeLost, Preempted};
        matches!(self.finding, Finding::Ended(Error | Cancelled | Preempted | NodeLost))
    }
}

/// Hides the noise of adding binary fractions. Adding zero turns the -0 of an empty sum into 0.
pub(crate) fn rounded(points: f64) -> f64 {
    (points * 1e4).round() / 1e4 + 0.0
}

/// Points as every file writes them: at most four decimals, and no trailing zeros.
pub fn show_points(points: f64) -> String {
    rounded(points).to_string()
}

/// As much of an output as is worth keeping, as text. Its end is kept too: a backtrace is there.
pub fn excerpt(bytes: &[u8]) -> String {
    const HEAD: usize = 56 << 10;
    const TAIL: usize = 8 << 10;
    if bytes.len() <= HEAD + TAIL {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let head = String::from_utf8_lossy(&bytes[..HEAD]);
    let tail = String::from_utf8_lossy(&bytes[bytes.len() - TAIL..]);
    format!("{head}\n[{} bytes left out]\n{tail}", bytes.len() - HEAD - TAIL)
}
