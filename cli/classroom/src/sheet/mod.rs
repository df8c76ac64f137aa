//! Fills in the teacher's own export from Moodle or Canvas. Only the cells of the marks change.

mod layout;
mod matching;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use wasq_task::printable;
use wasq_task::units::Size;

use self::layout::{Kind, Layout};
use self::matching::{Index, Match};
use self::table::{Row, Table};
use crate::{Marked, Results, listed, show_points};

const MAX_BYTES: u64 = 16 << 20;
/// An empty one is a byte in the file, and many in memory.
const MAX_CELLS: usize = 1_000_000;

/// Why a sheet cannot be filled in. The caller names the file.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant and field is")]
pub enum SheetError {
    #[error("cannot read the sheet: {0}")]
    Unreadable(io::Error),
    #[error("the sheet is larger than {}", Size(MAX_BYTES))]
    TooLarge,
    #[error("the sheet has more than {MAX_CELLS} cells")]
    TooManyCells,
    #[error("the sheet is a workbook or an archive; export it as CSV")]
    NotText,
    #[error("line {line} of the sheet has a quote that is misplaced or never closed")]
    Quotes { line: usize },
    #[error("the sheet has no row of headers; it should be a CSV file from Moodle or Canvas")]
    NoHeader,
    #[error("the sheet lists no students")]
    NoStudents,
    #[error("the assignment is graded on a scale; set its grade type to points, and export again")]
    Scale,
    #[error("the sheet gives “{text}” as full marks, which is no plain number")]
    Maximum { text: String },
    #[error(
        "it is unclear which column of the sheet takes the marks; with --column, name one of {choices}"
    )]
    WhichColumn { choices: String },
    #[error("no one column of the sheet is called “{asked}”; name one of {choices}")]
    NoSuchColumn { asked: String, choices: String },
}

/// Moodle's grading worksheet or gradebook export, Canvas's gradebook, or another list of students.
pub struct Sheet {
    table: Table,
    layout: Layout,
}

/// A sheet with the marks in it.
#[derive(Clone, Debug)]
pub struct Filled {
    /// The file to upload.
    pub bytes: Vec<u8>,
    /// The header of the column that was filled.
    pub column: String,
    /// How many rows got a mark.
    pub count: usize,
    /// Everyone who got none and why, and any scaling.
    pub notes: Vec<String>,
}

impl Sheet {
    /// Reads a sheet and finds the column for the marks: `column`, or else the one called like
    /// `lab_title`, or else the only assignment.
    pub fn read(path: &Path, column: Option<&str>, lab_title: &str) -> Result<Self, SheetError> {
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(SheetError::Unreadable)? as u64 > MAX_BYTES {
            return Err(SheetError::TooLarge);
        }
        Self::parse(bytes, column, lab_title)
    }

    fn parse(bytes: Vec<u8>, column: Option<&str>, lab_title: &str) -> Result<Self, SheetError> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(SheetError::NotText);
        }
        if Table::most_cells(&bytes) > MAX_CELLS {
            return Err(SheetError::TooManyCells);
        }
        let table = Table::parse(bytes).map_err(|line| SheetError::Quotes { line })?;
        let layout = Layout::of(&table.rows, column, lab_title)?;
        Ok(Self { table, layout })
    }

    /// Puts in the marks, scaled to the sheet's own maximum where it states one.
    pub fn fill(&self, results: &Results) -> Filled {
        let Self { table, layout } = self;
        let mut notes = Vec::new();
        let out_of = results.max_score();
        let maximum = layout.maximum.filter(|&maximum| maximum != out_of && out_of > 0.0);
        notes.extend(maximum.map(|maximum| {
            let (from, to) = (show_points(out_of), show_points(maximum));
            format!("marks are scaled from the lab's {from} points to the sheet's {to}")
        }));
        notes.extend(layout.maximum.is_none().then(|| {
            format!(
                "the sheet states no maximum, so marks are out of the lab's {}",
                show_points(out_of)
            )
        }));
        let scale = maximum.map_or(1.0, |maximum| maximum / out_of);

        let (claims, unsure) = self.claims(results, &mut notes);
        let (mut marks, mut absent, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for at in &layout.students {
            let row = &table.rows[*at];
            let old = row.get(layout.column);
            let cause = match claims.get(at).map_or(&[][..], Vec::as_slice) {
                [] => {
                    absent.extend((!unsure.contains(at)).then(|| self.who(row)));
                    continue;
                }
                // Canvas's words for excused, and for not assigned.
                [_] if ["EX", "N/A"].contains(&old) => format!("the sheet says {old}"),
                [marked] => match marked.score() {
                    Some(score) => {
                        let mark = self.number(score * scale);
                        let before = layout::number(old);
                        if before.is_some() && before != layout::number(&mark) {
                            replaced.push(format!("{} had {old}", self.who(row)));
                        }
                        marks.push((row, mark));
                        continue;
                    }
                    None => "grading went wrong".into(),
                },
                several => {
                    let names = listed(several.iter().map(|marked| &marked.student.name), 10);
                    format!("it could be any of {names}")
                }
            };
            notes.push(format!(
                "{} on line {} is left as it was: {cause}",
                self.who(row),
                row.line
            ));
        }
        for (what, who) in [
            ("marks in the sheet are replaced", replaced),
            ("no submission, so left as it was", absent),
        ] {
            notes.extend((!who.is_empty()).then(|| format!("{what}: {}", who.join("; "))));
        }
        let bytes = table.with(layout.column, &marks);
        Filled { bytes, column: layout.header.clone(), count: marks.len(), notes }
    }

    /// Who each row may stand for, and the rows that could not be told from others.
    fn claims<'a>(
        &self,
        results: &'a Results,
        notes: &mut Vec<String>,
    ) -> (BTreeMap<usize, Vec<&'a Marked>>, BTreeSet<usize>) {
        let index = Index::of(&self.table.rows, &self.layout);
        let (mut claims, mut unsure) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for marked in &results.students {
            let cause = match index.find(&marked.student, self.layout.kind) {
                Match::Rows(rows) => {
                    rows.into_iter().for_each(|at| claims.entry(at).or_default().push(marked));
                    continue;
                }
                Match::Renamed(at) => {
                    let (name, other) = (&marked.student.name, self.who(&self.table.rows[at]));
                    notes.push(format!(
                        "{name} is taken to be {other}, who has the same id: check that"
                    ));
                    claims.entry(at).or_default().push(marked);
                    continue;
                }
                Match::None => "is not in the sheet".into(),
                Match::Unsure(rows) => {
                    let lines = rows.iter().map(|&at| self.table.rows[at].line.to_string());
                    let cause = format!("could be any of lines {} of the sheet", listed(lines, 10));
                    unsure.extend(rows.into_iter().take(1000));
                    cause
                }
            };
            let score = marked.score().map_or("no mark".into(), |score| {
                format!("{} of {}", show_points(score), show_points(results.max_score()))
            });
            notes.push(format!(
                "{} {cause}, and has {score}: enter it by hand",
                marked.student.name
            ));
        }
        (claims, unsure)
    }

    fn number(&self, mark: f64) -> String {
        // Halves go up, as a teacher would round them.
        let text = format!("{:.2}", (mark * 100.0 + 1e-6).round() / 100.0);
        if self.layout.decimal_comma { text.replace('.', ",") } else { text }
    }

    fn who(&self, row: &Row) -> String {
        let columns = match self.layout.kind {
            Kind::Canvas { id } => 0..id,
            // Under anonymous marking the status follows the participant's number at once.
            Kind::Worksheet if self.layout.identity_end > 3 => 1..2,
            Kind::Worksheet => 0..1,
            Kind::List => 0..self.layout.identity_end.min(2),
        };
        printable(&columns.map(|column| row.get(column)).collect::<Vec<_>>().join(" "))
    }
}
