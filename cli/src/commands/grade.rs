use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use clap::Args;
use wasq_classroom::{Attempt, Class, Finding, Marked, Results, Sheet, Status, show_points};
use wasq_lab::Lab;
use wasq_task::{OsText, Verdict, printable};

use crate::failure::{Exit, Failure};
use crate::grading::{self, Grader, Workspace};
use crate::text::count;

/// Some student has no mark, through no fault of theirs.
const INCOMPLETE: u8 = 1;
const UPLOAD: &str = "upload.csv";
const OLD_UPLOAD: &str = "upload-outdated.csv";
const REPORTS: [&str; 5] = ["grades.csv", "index.html", "junit.xml", "results.json", UPLOAD];

#[derive(Args)]
pub struct Options {
    /// The lab file
    lab: PathBuf,

    /// A folder with one folder for each student, or the zip from Moodle or Canvas
    submissions: PathBuf,

    /// Takes the marks and the feedback. What ran for it before does not run again
    #[arg(long, alias = "output", value_name = "DIR")]
    out: PathBuf,

    /// The grading sheet from Moodle or Canvas, to fill in as DIR/upload.csv
    #[arg(long, value_name = "FILE")]
    sheet: Option<PathBuf>,

    /// The sheet's column that takes the marks, if it has several
    #[arg(long, value_name = "NAME", requires = "sheet")]
    column: Option<String>,

    /// The queue for the builds and tests [default: the site's]
    #[arg(long)]
    queue: Option<String>,

    /// Runs again what ran out of time before, as it may have on a busy machine
    #[arg(long)]
    retry_timeouts: bool,
}

pub fn run(options: &Options) -> Exit {
    let mut lab = Lab::read(&options.lab)?;
    for place in [&options.lab, &options.submissions, &options.out] {
        grading::refuse_exposed(&lab, place)?;
    }
    refuse_out_among_students(options)?;
    refuse_overwriting(options)?;
    let read_sheet = |path: &PathBuf| {
        Sheet::read(path, options.column.as_deref(), &lab.title)
            .map_err(|cause| Failure::plain(format_args!("{}: {cause}", OsText::from(path))))
    };
    let sheet = options.sheet.as_ref().map(read_sheet).transpose()?;
    let class =
        Class::open(&options.submissions, &grading::wanted(&lab)).map_err(Failure::plain)?;
    let notes = class.notes().to_vec();

    let workspace = Workspace::of_results(&options.out)?;
    let grader = Grader::new(&lab, workspace, options.queue.as_deref(), options.retry_timeouts)?;
    grader.measure_reference(&mut lab)?;
    let results = grading::results(&lab, grader.mark_all(&lab, class)?, notes);
    results.write(&options.out).map_err(Failure::plain)?;

    let mut lines = summary(&results);
    let (builds, runs) = (grader.builds.load(Relaxed), grader.runs.load(Relaxed));
    lines.push(format!("ran {} and {}", count(builds, "build"), count(runs, "test")));
    let place = |name| OsText::from(options.out.join(name));
    lines.push(format!("marks: {}\noverview: {}", place("grades.csv"), place("index.html")));
    let mut notes = results.notes.clone();
    let mut is_complete = results.students.iter().all(|it| it.score().is_some());
    if let Some(filled) = sheet.map(|sheet| sheet.fill(&results)) {
        let upload = place(UPLOAD);
        std::fs::write(upload.as_path(), &filled.bytes)
            .map_err(|error| Failure::plain(format_args!("cannot write {upload}: {error}")))?;
        let (marks, column) = (count(filled.count, "mark"), printable(&filled.column));
        lines.push(format!("to upload: {upload}, with {marks} under '{column}'"));
        notes.extend(filled.notes);
        if filled.count == 0 {
            is_complete = false;
            notes.push("no row got a mark; names must stand left of the marks' column".into());
        }
    } else if std::fs::rename(place(UPLOAD).as_path(), place(OLD_UPLOAD).as_path()).is_ok() {
        notes.push(format!(
            "{UPLOAD} had earlier marks, and is now {OLD_UPLOAD}; --sheet writes a new one"
        ));
    }
    let is_unbuilt = |marked: &Marked| matches!(marked.status, Status::BuildFailed(_));
    let is_graded = |marked: &Marked| marked.status == Status::Graded;
    if results.students.iter().any(is_unbuilt) && !results.students.iter().any(is_graded) {
        notes.push(
            "no submission builds; `wasq lab check` shows whether the lab is at fault".into(),
        );
    }
    notes.extend(load_note(&lab, &results));
    notes.iter().for_each(|note| say!("wasq: note: {}", printable(note)));
    writeln!(std::io::stdout(), "{}", lines.join("\n"))?;
    Ok(if is_complete { 0 } else { INCOMPLETE })
}

/// It would be taken for a student the next time.
fn refuse_out_among_students(options: &Options) -> Result<(), Failure> {
    let out = std::path::absolute(&options.out)?;
    let out = out.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
    if options.submissions.canonicalize().is_ok_and(|folder| out.starts_with(folder)) {
        let cause = "the results would be inside the folder of submissions";
        return Err(Failure::new(cause, "name a folder outside it with --out"));
    }
    Ok(())
}

/// Only what grading has written before may be replaced, and the sheet never.
fn refuse_overwriting(options: &Options) -> Result<(), Failure> {
    let has = |name: &str| options.out.join(name).exists();
    let is_ours = has(".wasq") || has("results.json") && has("junit.xml");
    let sheet = options.sheet.as_ref().and_then(|sheet| sheet.canonicalize().ok());
    let mut existing = REPORTS.iter().filter_map(|name| options.out.join(name).canonicalize().ok());
    match existing.find(|report| !is_ours || Some(report) == sheet.as_ref()) {
        Some(report) => Err(Failure::new(
            format_args!("the results would replace your {}", OsText::from(report)),
            "move it, or name a new folder with --out",
        )),
        None => Ok(()),
    }
}

/// A line for each student whose tests did not all run, and one for the class.
fn summary(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    for marked in &results.students {
        let name = printable(&marked.student.name);
        let cause = printable(grading::cause(&marked.status));
        match (&marked.status, marked.score()) {
            (Status::Graded, Some(_)) => {}
            (Status::Graded, None) => {
                let is_fault = |it: &&Attempt| it.finding == Finding::Ended(Verdict::Error);
                let fault = marked.attempts.iter().find(is_fault);
                let cause = fault.map_or("a test was cut off", |it| it.message.as_str());
                lines.push(format!("{name}: no mark: {}", printable(cause)));
            }
            (_, None) => lines.push(format!("{name}: no mark: {cause}")),
            (_, Some(_)) => lines.push(format!("{name}: {cause}")),
        }
    }
    let scores: Vec<f64> = results.students.iter().filter_map(|it| it.score()).collect();
    let mean = scores.iter().sum::<f64>() / scores.len().max(1) as f64;
    let (students, most) = (count(scores.len(), "student"), show_points(results.max_score()));
    lines.push(format!("marked {students}; the mean is {mean:.2} of {most}"));
    lines
}

fn load_note(lab: &Lab, results: &Results) -> Option<String> {
    let attempts = results.students.iter().flat_map(|marked| &marked.attempts);
    let late = attempts.filter(|it| it.finding == Finding::Ended(Verdict::Timeout)).count();
    let retry = "--retry-timeouts runs them again";
    (late > 0 || lab.build.is_native()).then(|| match late {
        0 => "native tests have time limits, so marks can depend on the machine's load".into(),
        _ => format!(
            "{} ran out of time, which depends on the machine's load; {retry}",
            count(late, "test")
        ),
    })
}
