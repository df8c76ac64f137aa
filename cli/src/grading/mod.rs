//! Builds submissions and runs their tests as ordinary jobs, for `wasq grade` and `wasq lab`.
//!
//! A job is given its own input and nothing else: outputs are judged here, outside every sandbox.
//! Each result is kept under a hash of all that decided it, so only what is new runs.

mod builds;
mod class;
pub mod compiler;
mod files;
mod marking;
mod queue;
mod runs;
mod tools;
mod workspace;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use wasq_classroom::{Status, Submission, Wanted};
use wasq_lab::{Checker, Files, Judge, Lab, LabError, Recipe, clean_source};
use wasq_task::OsText;

use crate::failure::Failure;
pub use builds::Program;
pub use class::results;
pub use files::lay_out;
pub use marking::{Assessment, cause};
use queue::Queue;
use tools::Tools;
pub use workspace::Workspace;

/// What a native program can read in every sandbox.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/nix/store"];

/// Runs builds and tests. Any number of threads may use it.
pub struct Grader {
    queue: Arc<Queue>,
    workspace: Arc<Workspace>,
    tools: Tools,
    checkers: Vec<(Checker, Program)>,
    /// What ran out of time before runs again.
    retries_timeouts: bool,
    /// How many builds really ran.
    pub builds: AtomicUsize,
    /// Likewise for tests, and their checkers.
    pub runs: AtomicUsize,
}

impl Grader {
    /// Makes ready the controller, the compilers and the lab's checkers.
    pub fn new(
        lab: &Lab,
        workspace: Workspace,
        queue: Option<&str>,
        retries_timeouts: bool,
    ) -> Result<Self, Failure> {
        let mut checkers: Vec<&Checker> = Vec::new();
        for test in &lab.tests {
            match &test.judge {
                Judge::Checker(checker) if !checkers.contains(&checker) => checkers.push(checker),
                _ => {}
            }
        }
        let workspace = Arc::new(workspace);
        let queue = Queue::open(&workspace, queue)?;
        let tools =
            Tools::for_all(checkers.iter().map(|it| &it.recipe).chain([&lab.build.recipe]))?;
        let (builds, runs) = Default::default();
        let mut grader =
            Self { queue, workspace, tools, checkers: Vec::new(), retries_timeouts, builds, runs };
        for checker in checkers {
            let built = grader.build(&checker.build(), &Files::new())?;
            let program = built.teachers(&format!("the checker {}", checker.name))?;
            grader.checkers.push((checker.clone(), program));
        }
        Ok(grader)
    }

    /// Gives the tests that are measured against the reference its figures.
    pub fn measure_reference(&self, lab: &mut Lab) -> Result<(), Failure> {
        let wants_fuel =
            |it: &wasq_lab::Test| it.fuel_ratio.is_some() && it.reference_fuel.is_none();
        let wants_seconds = |it: &wasq_lab::Test| {
            it.speedup.is_some_and(|speedup| !speedup.against_own) && it.reference_seconds.is_none()
        };
        if !lab.tests.iter().any(|test| wants_fuel(test) || wants_seconds(test)) {
            return Ok(());
        }
        let program = self.build(&lab.build, &reference(lab)?)?.teachers("the reference")?;
        for test in &mut lab.tests {
            let measure = |run: wasq_lab::Run, setting: &str| {
                let outcome = self.run_all(&program, &[run])?.remove(0).outcome;
                if outcome.exit_code == Some(test.exit_code) {
                    return Ok(outcome);
                }
                let (name, message) = (&test.name, outcome.message);
                let cause = format!("in the test '{name}'{setting}, the reference {message}");
                Err(Failure::new(cause, "points are measured against it; mend it, or the test"))
            };
            let fuel = wants_fuel(test).then(|| measure(test.run.clone(), "")).transpose()?;
            let serial = || measure(test.run.serial(), " on one rank and thread");
            let serial = wants_seconds(test).then(serial).transpose()?;
            test.reference_fuel = fuel.map_or(test.reference_fuel, |it| it.fuel_used);
            test.reference_seconds =
                serial.map_or(test.reference_seconds, |it| it.modelled_seconds);
        }
        Ok(())
    }
}

impl Drop for Grader {
    fn drop(&mut self) {
        self.queue.cancel_all();
        self.workspace.tidy();
    }
}

impl From<LabError> for Failure {
    fn from(error: LabError) -> Self {
        match error {
            LabError::Unreadable { .. } => Self::new(error, "`wasq lab new DIR` writes a lab"),
            LabError::Invalid { .. } => Self::plain(error),
        }
    }
}

/// What is taken from each submission.
pub fn wanted(lab: &Lab) -> Wanted {
    Wanted {
        required: lab.build.sources.clone(),
        optional: Vec::new(),
        others: lab.build.recipe != Recipe::Wasm,
        max_bytes: Wanted::DEFAULT_MAX_BYTES,
    }
}

/// A submission's files as they are built, or why it is refused.
pub fn files_of(submission: &Submission) -> Result<Files, Status> {
    let files = submission.files.as_ref().map_err(|cause| Status::Refused(cause.to_string()))?;
    Ok(files.iter().map(|(name, bytes)| (name.clone(), clean_source(name, bytes))).collect())
}

/// The files of the teacher's solution.
pub fn reference(lab: &Lab) -> Result<Files, Failure> {
    let hint =
        "put your solution in a folder, and add reference = \"FOLDER\" at the top of the lab";
    let path =
        lab.reference.as_ref().ok_or_else(|| Failure::new("the lab has no reference", hint))?;
    // One file stands for the only source, whatever it is called.
    if let [source] = &lab.build.sources[..]
        && path.is_file()
        && path.extension() == Path::new(source).extension()
    {
        return Ok(Files::from([(source.clone(), clean_source(source, &std::fs::read(path)?))]));
    }
    let submission = Submission::read(path, &wanted(lab));
    if let Err(cause) = &submission.files {
        return Err(Failure::plain(format_args!("the reference {}: {cause}", OsText::from(path))));
    }
    Ok(files_of(&submission).unwrap_or_default())
}

/// Refuses a place from which the commands of a student's Makefile or native program could read.
pub fn refuse_exposed(lab: &Lab, place: &Path) -> Result<(), Failure> {
    let runs_commands = matches!(lab.build.recipe, Recipe::Native { .. } | Recipe::Make { .. });
    let place = std::path::absolute(place)?;
    let real = place.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
    match SYSTEM_FOLDERS.iter().find(|folder| runs_commands && real.starts_with(folder)) {
        Some(folder) => Err(Failure::new(
            format_args!(
                "{} is under {folder}, which students' commands can read",
                place.display()
            ),
            "keep the lab, the submissions and the results elsewhere",
        )),
        None => Ok(()),
    }
}
