//! `wasq lab`: what a teacher does with a lab before grading, and a student before handing in.

mod check;
mod report;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use clap::builder::PossibleValuesParser;
use wasq_classroom::Submission;
use wasq_lab::{Files, Judge, LAB_FILE, Lab, STARTERS};
use wasq_task::{OsText, printable};

use crate::failure::{Exit, Failure};
use crate::grading::{self, Grader, Workspace};
use crate::text::count;

/// The work does not earn every point.
const FALLS_SHORT: u8 = 1;

#[derive(Subcommand)]
pub enum Action {
    /// Writes a working lab to start from
    New {
        /// A new or empty folder
        folder: PathBuf,

        /// What the students write
        #[arg(long, default_value = "c", value_parser = PossibleValuesParser::new(STARTERS.map(|it| it.kind)))]
        kind: String,
    },
    /// Proves that the reference gets full marks, and prints the same as a native build
    Check {
        /// The lab file
        #[arg(default_value = LAB_FILE)]
        lab: PathBuf,

        /// Leaves out the native build
        #[arg(long)]
        no_native: bool,
    },
    /// Runs the visible tests on one submission, with the verdicts that grading gives
    Test {
        /// The lab file
        #[arg(default_value = LAB_FILE)]
        lab: PathBuf,

        /// A folder, file or zip
        #[arg(default_value = ".")]
        submission: PathBuf,

        /// Runs the hidden tests too, and shows all about them
        #[arg(long)]
        hidden: bool,
    },
    /// Writes the lab for students: no hidden test, and no reference
    Handout {
        /// The lab file
        lab: PathBuf,

        /// A new or empty folder
        folder: PathBuf,
    },
    #[command(hide = true)]
    Build,
}

pub fn run(action: Action) -> Exit {
    match action {
        Action::New { folder, kind } => new(&folder, &kind),
        Action::Check { lab, no_native } => check::run(Lab::read(&lab)?, !no_native),
        Action::Test { lab: path, submission, hidden } => {
            let lab = Lab::read(&path)?;
            if lab.tests.iter().any(|test| test.hidden) {
                grading::refuse_exposed(&lab, &path)?;
            }
            test(lab, &submission, hidden)
        }
        Action::Handout { lab, folder } => handout(Lab::read(&lab)?, &folder),
        Action::Build => grading::compiler::run(),
    }
}

fn new(folder: &Path, kind: &str) -> Exit {
    fill(folder, &wasq_lab::starter(kind).unwrap_or_default())?;
    let lab = OsText::from(folder.join(LAB_FILE));
    writeln!(
        std::io::stdout(),
        "wrote {lab} and its reference; `wasq lab check {lab}` tries them"
    )?;
    Ok(0)
}

fn test(lab: Lab, path: &Path, with_hidden: bool) -> Exit {
    let all = lab.tests.len();
    if !with_hidden {
        note_hidden_members(&lab);
    }
    let mut lab = if with_hidden { lab } else { visible(lab)? };
    let submission = Submission::read(path, &grading::wanted(&lab));
    submission.student.notes.iter().for_each(|note| say!("wasq: note: {}", printable(note)));
    let assessment = grader(&mut lab)?.assess(&lab, grading::files_of(&submission))?;
    let is_full = report::print(&lab, &assessment)?;
    if all > lab.tests.len() {
        say!("wasq: note: this leaves out {}", count(all - lab.tests.len(), "hidden test"));
    }
    Ok(if is_full { 0 } else { FALLS_SHORT })
}

fn handout(lab: Lab, folder: &Path) -> Exit {
    note_hidden_members(&lab);
    let mut lab = visible(lab)?;
    if lab.tests.iter().any(|test| test.fuel_ratio.is_some() || test.speedup.is_some()) {
        grader(&mut lab)?;
    }
    fill(folder, &lab.handout())?;
    if lab.tests.iter().any(|test| matches!(test.judge, Judge::Checker(_))) {
        say!(
            "wasq: note: a visible test needs its checker at home, so the handout has that and all that it is given, the test's `stdout` included"
        );
    }
    let (path, tests) = (OsText::from(folder.join(LAB_FILE)), count(lab.tests.len(), "test"));
    writeln!(std::io::stdout(), "wrote {path} with {tests}; students run `wasq lab test {path}`")?;
    Ok(0)
}

fn note_hidden_members(lab: &Lab) {
    let groups = |hidden: bool| -> BTreeSet<&str> {
        let tests = lab.tests.iter().filter(|test| test.hidden == hidden);
        let groups = tests.filter_map(|test| test.group.as_ref());
        groups.filter(|group| group.all_or_nothing).map(|group| group.name.as_str()).collect()
    };
    for name in groups(true).intersection(&groups(false)) {
        say!(
            "wasq: note: the points of '{name}' also depend on hidden tests, which do not run at home"
        );
    }
}

fn visible(lab: Lab) -> Result<Lab, Failure> {
    let none =
        || Failure::new("every test of the lab is hidden", "`wasq lab test --hidden` runs them");
    Some(lab.without_hidden_tests()).filter(|lab| !lab.tests.is_empty()).ok_or_else(none)
}

/// One that keeps nothing, with the reference's figures put into `lab`.
fn grader(lab: &mut Lab) -> Result<Grader, Failure> {
    let grader = Grader::new(lab, Workspace::temporary()?, None, false)?;
    grader.measure_reference(lab).map(|()| grader)
}

fn fill(folder: &Path, files: &Files) -> Result<(), Failure> {
    let shown = OsText::from(folder);
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::new(format_args!("{shown} is not empty"), "name a new folder"));
    }
    grading::lay_out(folder, files)
        .map_err(|error| Failure::plain(format_args!("cannot write to {shown}: {error}")))
}
