//! Finds the rows of a sheet that stand for a student. It never guesses between two.

use std::collections::{BTreeSet, HashMap};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::layout::{Kind, Layout, participant};
use super::table::Row;
use crate::{Platform, Student};

type Rows = BTreeSet<usize>;

/// The rows of a sheet, by everything that a student may be known as.
#[derive(Default)]
pub struct Index {
    by_id: HashMap<String, Rows>,
    by_name: HashMap<String, Rows>,
    by_group: HashMap<String, Rows>,
}

/// The rows that a student's mark goes to.
pub enum Match {
    None,
    /// One row, or one for each member of a group.
    Rows(Rows),
    /// The row with the student's id, but not their name.
    Renamed(usize),
    /// Several rows, of which only one can be this student's.
    Unsure(Rows),
}

impl Index {
    pub fn of(rows: &[Row], layout: &Layout) -> Self {
        let mut index = Self::default();
        let holds_ids: Vec<_> = rows[layout.top].texts().map(heads_ids).collect();
        for &at in &layout.students {
            let row = &rows[at];
            let add = |map: &mut HashMap<String, Rows>, key: String| {
                if !key.is_empty() {
                    map.entry(key).or_default().insert(at);
                }
            };
            match layout.kind {
                Kind::Canvas { id } => add(&mut index.by_id, row.get(id).into()),
                Kind::Worksheet => {
                    add(&mut index.by_id, participant(row.get(0)).unwrap_or(0).to_string());
                    // The group comes before the grade, or before the marker if there is one.
                    for column in layout.identity_end.saturating_sub(2).max(2)..layout.identity_end
                    {
                        add(&mut index.by_group, squashed(row.get(column)));
                    }
                }
                Kind::List => {}
            }
            let cells: Vec<_> = row.texts().take(layout.identity_end).collect();
            let logins = cells.iter().filter_map(|cell| Some(cell.split_once('@')?.0.to_owned()));
            let pairs = cells
                .windows(2)
                .filter(|pair| pair.concat().contains(char::is_alphabetic))
                .flat_map(|pair| {
                    [format!("{} {}", pair[0], pair[1]), format!("{} {}", pair[1], pair[0])]
                });
            // Canvas writes `Last, First`.
            let turned = cells.iter().filter_map(|cell| cell.split_once(','));
            let turned = turned.map(|(last, first)| format!("{first} {last}"));
            // In a list, one word could as well be a surname or an earlier mark.
            let single = cells.iter().zip(&holds_ids).filter(|(cell, holds_ids)| {
                layout.kind != Kind::List || **holds_ids || cell.contains([' ', '@'])
            });
            let single = single.map(|(cell, _)| cell.to_string());
            for name in single.chain(logins).chain(pairs).chain(turned) {
                add(&mut index.by_name, squashed(&name));
            }
        }
        index
    }

    pub fn find(&self, student: &Student, kind: Kind) -> Match {
        let name = squashed(student.bare_name());
        let rows = match (&student.platform, kind) {
            (Platform::Moodle { participant }, Kind::Worksheet) => {
                // A group's number is not a participant's, though it may equal one.
                if let Some(members) = self.by_group.get(&name) {
                    return Match::Rows(members.clone());
                }
                self.by_id.get(&participant.to_string())
            }
            (Platform::Canvas { user, .. }, Kind::Canvas { .. }) => self.by_id.get(user),
            _ => self.by_name.get(&name),
        };
        let is_anonymous = kind == Kind::Worksheet
            && self
                .by_name
                .contains_key(&format!("{name}{}", student.platform.id().unwrap_or_default()))
            || name == "anon";
        let is_named = |at: &usize| {
            is_anonymous || self.by_name.get(&name).is_some_and(|named| named.contains(at))
        };
        match rows.cloned() {
            None => Match::None,
            Some(rows) if rows.len() == 1 => match rows.iter().copied().find(|at| !is_named(at)) {
                Some(at) => Match::Renamed(at),
                None => Match::Rows(rows),
            },
            Some(rows) => Match::Unsure(rows),
        }
    }
}

/// Whether a column with this header tells students apart by itself.
fn heads_ids(header: &str) -> bool {
    const STARTS: [&str; 7] = ["identif", "login", "matri", "netid", "num", "student", "user"];
    let words = words(header);
    let is_id = |word: &String| word == "id" || STARTS.iter().any(|start| word.starts_with(start));
    words == ["name"] || words.iter().any(is_id)
}

/// The words of `text`, whatever their case and whatever lies between them.
pub fn words(text: &str) -> Vec<String> {
    let text: String = text.nfkc().flat_map(char::to_lowercase).collect();
    let parts = text.split(|letter: char| !letter.is_alphanumeric() && !is_combining_mark(letter));
    parts.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// A name as it survives a file name: both platforms drop punctuation, and Canvas spaces too.
fn squashed(name: &str) -> String {
    words(name).concat()
}
