//! Tells the kind of a sheet, and which column takes the marks.
//!
//! Moodle translates every header, so its sheets are known by their shape. Canvas's are in English.

use super::SheetError;
use super::matching::words;
use super::table::Row;
use crate::listed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Moodle's grading worksheet for one assignment, whose rows start with `Participant 123`.
    Worksheet,
    /// Canvas's gradebook, with the user's id in this column.
    Canvas { id: usize },
    /// Moodle's gradebook export, or any other list of students.
    List,
}

pub struct Layout {
    pub kind: Kind,
    /// The position of the row of headers.
    pub top: usize,
    /// The column for the marks.
    pub column: usize,
    pub header: String,
    /// The columns before this one say who the student is.
    pub identity_end: usize,
    /// Full marks in the sheet, where it says.
    pub maximum: Option<f64>,
    pub decimal_comma: bool,
    /// The positions of the rows that stand for students.
    pub students: Vec<usize>,
}

impl Layout {
    pub fn of(rows: &[Row], asked: Option<&str>, lab: &str) -> Result<Self, SheetError> {
        // A title may have been typed above the header.
        let widest = rows.iter().map(Row::used).max().unwrap_or(0);
        let is_header = |row: &Row| row.used() >= 2 && 2 * row.used() > widest;
        let top = rows.iter().position(is_header).ok_or(SheetError::NoHeader)?;
        let header = &rows[top];
        let mut students: Vec<_> =
            (top + 1..rows.len()).filter(|&at| rows[at].used() > 0).collect();
        if students.is_empty() {
            return Err(SheetError::NoStudents);
        }
        let named = |name: &str| header.texts().position(|text| text.eq_ignore_ascii_case(name));

        let numbered = |&at: &usize| participant(rows[at].get(0)).is_some();
        let participants: Vec<_> = students.iter().copied().filter(numbered).collect();
        let grade =
            worksheet_grade(header, &participants.iter().map(|&at| &rows[at]).collect::<Vec<_>>());
        let canvas_id = named("ID").filter(|_| named("Student").or(named("LastName")).is_some());
        let canvas_id = canvas_id.filter(|_| named("Section").or(named("SIS Login ID")).is_some());

        let (kind, column, identity_end, maximum) = if let Some(id) = canvas_id {
            let items = columns(header, |text| title_of(text).is_some_and(|(_, id)| is_digits(id)));
            let column = choose(header, &items, asked, lab)?;
            // It may be in the teacher's language, and is the only row with a name and no id.
            let possible = rows[top + 1..].iter().find(|row| {
                row.get(id).is_empty() && row.texts().take(id).any(|text| !text.is_empty())
            });
            students.retain(|&at| !rows[at].get(id).is_empty());
            let identity_end = named("Section").or(items.first().copied()).unwrap_or(column);
            (Kind::Canvas { id }, column, identity_end, possible.map(|row| row.get(column)))
        } else if let Some(grade) = grade.filter(|_| 2 * participants.len() > students.len()) {
            let column = asked.map_or(Ok(grade), |_| choose(header, &[grade], asked, lab))?;
            students = participants;
            let mut maxima = students.iter().map(|&at| rows[at].get(grade + 1));
            let maximum = maxima.find(|text| number(text).is_some());
            if column == grade && maximum.is_none() {
                return Err(SheetError::Scale);
            }
            (Kind::Worksheet, column, grade, maximum.filter(|_| column == grade))
        } else {
            // Moodle's gradebook calls an activity `Assignment: Lab 1 (Real)`.
            let items =
                columns(header, |text| text.contains([':', '：']) && title_of(text).is_some());
            let column = choose(header, &items, asked, lab)?;
            (Kind::List, column, items.first().map_or(column, |&first| first.min(column)), None)
        };
        if students.is_empty() {
            return Err(SheetError::NoStudents);
        }

        if let Some(text) = maximum.filter(|text| !text.is_empty() && number(text).is_none()) {
            return Err(SheetError::Maximum { text: wasq_task::printable(text) });
        }

        let cells = students.iter().flat_map(|&at| rows[at].texts().skip(identity_end));
        let mut numbers = maximum.into_iter().chain(cells).filter(|text| number(text).is_some());
        let decimal_comma = numbers.find_map(decimal_mark) == Some(',');
        let maximum = maximum.and_then(number).filter(|&maximum| maximum > 0.0);
        let header = wasq_task::printable(header.get(column));
        Ok(Self { kind, top, column, header, identity_end, maximum, decimal_comma, students })
    }
}

/// The number in `Participant 123`, in any language.
pub fn participant(text: &str) -> Option<u64> {
    let word = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
    text[word.len()..].parse().ok().filter(|_| word.contains(char::is_alphabetic))
}

/// A worksheet's grade comes just before its maximum, which is the same number in every row.
fn worksheet_grade(header: &Row, rows: &[&Row]) -> Option<usize> {
    let first = rows.first()?;
    let is_grade = |&column: &usize| {
        let maximum = first.get(column + 1);
        // Dates and whether the grade can be changed follow it.
        header.width() > column + 3
            && number(maximum).is_some()
            && rows.iter().all(|row| number(row.get(column + 1)) == number(maximum))
            && rows
                .iter()
                .all(|row| row.get(column).is_empty() || number(row.get(column)).is_some())
    };
    let english = |&column: &usize| {
        let next = header.get(column + 1).to_lowercase();
        header.get(column).eq_ignore_ascii_case("Grade")
            && ["maximum grade", "scale"].contains(&&*next)
    };
    (0..header.width()).find(english).or_else(|| (2..header.width()).rfind(is_grade))
}

fn columns(header: &Row, fits: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..header.width()).filter(|&column| fits(header.get(column))).collect()
}

/// The column that was asked for; else the one named like the lab, or the only one of `items`.
fn choose(
    header: &Row,
    items: &[usize],
    asked: Option<&str>,
    lab: &str,
) -> Result<usize, SheetError> {
    let sought = words(asked.unwrap_or(lab));
    let whole = columns(header, |text| !sought.is_empty() && words(text) == sought);
    let titled = columns(header, |text| {
        let Some((title, id)) = title_of(text) else { return false };
        let activity = title.split_once([':', '：']).map_or(title, |(_, activity)| activity);
        !sought.is_empty() && [title, activity, id].iter().any(|name| words(name) == sought)
    });
    let only = if asked.is_none() { items.to_vec() } else { Vec::new() };
    let fitting = [whole, titled, only].into_iter().find(|columns| !columns.is_empty());
    if let Some(&[column]) = fitting.as_deref() {
        return Ok(column);
    }
    let all = || columns(header, |text| !text.is_empty());
    let offered = fitting.unwrap_or_else(|| if items.is_empty() { all() } else { items.to_vec() });
    let choices = listed(offered.iter().map(|&column| format!("“{}”", header.get(column))), 40);
    Err(match asked {
        Some(asked) => SheetError::NoSuchColumn { asked: wasq_task::printable(asked), choices },
        None => SheetError::WhichColumn { choices },
    })
}

/// The two parts of `Lab 1 (1234)`.
fn title_of(header: &str) -> Option<(&str, &str)> {
    header.strip_suffix([')', '）'])?.rsplit_once(['(', '（'])
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Both platforms write decimals, so the last mark in a number is the decimal one.
fn decimal_mark(text: &str) -> Option<char> {
    text.chars().rfind(|mark| ['.', ','].contains(mark))
}

pub fn number(text: &str) -> Option<f64> {
    let (whole, fraction) = text.rsplit_once(['.', ',']).unwrap_or((text, "0"));
    let whole = whole.replace(['.', ',', '\'', ' ', '\u{a0}', '\u{202f}'], "");
    (is_digits(&whole) && is_digits(fraction))
        .then(|| format!("{whole}.{fraction}").parse().ok())?
}
