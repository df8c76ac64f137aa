//! Fields as tables, and the format strings of `squeue`, `sinfo` and `sprio` that choose among them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::time::Duration;

use wasq_core::Timestamp;
use wasq_task::printable;

use crate::common::{Align, Notices, fit, pad};
use crate::slurm::Error;
use crate::slurm::values::time::{moment_text, short_span};

/// No terminal is wider, and a million rows of more would fill the memory.
pub(super) const MAX_WIDTH: usize = 1024;
const MAX_COLUMNS: usize = 256;
/// The width of a field that `-O` names without one.
const NAMED_WIDTH: usize = 20;

/// One value. Cells sort by rank and then by text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::slurm) struct Cell<'a> {
    pub rank: i64,
    pub text: Cow<'a, str>,
    /// It runs over its column, because a part of it would be misread.
    is_never_cut: bool,
}

impl<'a> Cell<'a> {
    pub fn ranked(rank: impl TryInto<i64>, text: impl Into<Cow<'a, str>>) -> Self {
        Self { rank: rank.try_into().unwrap_or(i64::MAX), text: text.into(), is_never_cut: false }
    }

    /// Text that may be absent.
    pub fn or(text: Option<impl Into<Cow<'a, str>>>, absent: &'static str) -> Self {
        Self::ranked(0, text.map_or(Cow::Borrowed(absent), Into::into))
    }

    pub fn span(span: Duration) -> Self {
        Self { is_never_cut: true, ..Self::ranked(span.as_secs(), short_span(span)) }
    }

    /// An unknown moment sorts last.
    pub fn moment(moment: Option<Timestamp>, unknown: &'static str) -> Self {
        moment.map_or(Self::ranked(i64::MAX, unknown), |at| Self::ranked(at.0, moment_text(at)))
    }

    /// The text, with nothing in it that a terminal would obey.
    pub fn shown(self) -> Cow<'a, str> {
        let is_plain = self.text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if is_plain { self.text } else { printable(&self.text).into() }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::ranked(0, text)
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::ranked(0, text)
    }
}

macro_rules! cell_from_number {
    ($($number:ty),*) => {$(
        impl From<$number> for Cell<'_> {
            fn from(number: $number) -> Self {
                Self::ranked(number, number.to_string())
            }
        }
    )*};
}
cell_from_number!(i32, u32, u64, usize);

/// Something that a listing can show of a row.
pub(super) struct Field<R> {
    /// What follows `%`, or a blank.
    pub letter: char,
    /// What `-O` calls it, in lower case, with blanks between other spellings.
    pub names: &'static str,
    pub header: &'static str,
    pub cell: fn(&R) -> Cell<'_>,
}

impl<R> Field<R> {
    pub const fn new(
        letter: char,
        names: &'static str,
        header: &'static str,
        cell: fn(&R) -> Cell<'_>,
    ) -> Self {
        Self { letter, names, header, cell }
    }

    fn is_named(&self, name: &str) -> bool {
        self.names.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    /// Each cell takes what it needs.
    Free,
    Fixed(usize),
    /// That of the longest cell.
    Longest,
}

struct Column<R: 'static> {
    field: &'static Field<R>,
    width: Width,
    align: Align,
    suffix: String,
}

/// A format as a user gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Format {
    /// With `-o`: `%.8j %t`.
    Letters(String),
    /// With `-O`: `name:.8,state`.
    Names(String),
}

/// The columns of a listing.
pub(super) struct Layout<R: 'static> {
    prefix: String,
    columns: Vec<Column<R>>,
}

impl<R> Layout<R> {
    /// A field that is not known is left out with a warning, as in Slurm.
    pub fn new(
        format: &Format,
        fields: &'static [Field<R>],
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut layout = Self { prefix: String::new(), columns: Vec::new() };
        match format {
            Format::Letters(all) | Format::Names(all) if all == "%all" || all == "all" => {
                let column = |field| Column {
                    field,
                    width: Width::Free,
                    align: Align::Left,
                    suffix: "|".into(),
                };
                layout.columns =
                    fields.iter().filter(|field| field.letter != ' ').map(column).collect();
                layout.text().clear();
            }
            Format::Letters(text) => layout.read_letters(text, fields, notices),
            Format::Names(text) => layout.read_names(text, fields, notices),
        }
        if layout.columns.len() > MAX_COLUMNS {
            return Err(Error::unusable(format_args!("a format may have {MAX_COLUMNS} fields")));
        }
        Ok(layout)
    }

    fn read_letters(&mut self, format: &str, fields: &'static [Field<R>], notices: &mut Notices) {
        let mut rest = format;
        while let Some((text, after)) = rest.split_once('%') {
            self.text().push_str(text);
            let (align, width, after) = read_width(after);
            let mut letters = after.chars();
            let letter = letters.next().unwrap_or('%');
            rest = letters.as_str();
            match fields.iter().find(|field| field.letter == letter && letter != ' ') {
                Some(field) => {
                    self.columns.push(Column { field, width, align, suffix: String::new() })
                }
                None if letter == '%' => self.text().push('%'),
                None => notices.note(format_args!("Invalid format specification: %{letter}")),
            }
        }
        self.text().push_str(rest);
    }

    fn read_names(&mut self, format: &str, fields: &'static [Field<R>], notices: &mut Notices) {
        for item in format.split(',').filter(|item| !item.is_empty()) {
            let (name, (align, width, suffix)) = match item.split_once(':') {
                Some((name, rest)) => (name, read_width(rest)),
                None => (item, (Align::Left, Width::Fixed(NAMED_WIDTH), "")),
            };
            match fields.iter().find(|field| field.is_named(name.trim())) {
                Some(field) => {
                    self.columns.push(Column { field, width, align, suffix: suffix.into() })
                }
                None => notices.note(format_args!("Invalid format specification: {name:.100}")),
            }
        }
    }

    /// Where plain text goes next.
    fn text(&mut self) -> &mut String {
        self.columns.last_mut().map_or(&mut self.prefix, |column| &mut column.suffix)
    }

    pub fn fields(&self) -> impl Iterator<Item = &'static Field<R>> {
        self.columns.iter().map(|column| column.field)
    }

    /// Appends a line for each row.
    pub fn write(&self, out: &mut String, rows: &[R], with_header: bool) {
        let width = |column: &Column<R>| match column.width {
            Width::Free => None,
            Width::Fixed(width) => Some(width),
            Width::Longest => {
                let lengths =
                    rows.iter().map(|row| (column.field.cell)(row).shown().chars().count());
                Some(lengths.fold("PARTITION".len(), usize::max))
            }
        };
        let widths: Vec<_> = self.columns.iter().map(width).collect();
        for row in with_header.then_some(None).into_iter().chain(rows.iter().map(Some)) {
            out.push_str(&self.prefix);
            for (column, width) in self.columns.iter().zip(&widths) {
                let cell = row.map_or(column.field.header.into(), column.field.cell);
                let (is_never_cut, text) = (cell.is_never_cut, cell.shown());
                match *width {
                    Some(width) if is_never_cut => pad(out, &text, width, column.align),
                    Some(width) => fit(out, &text, width, column.align),
                    None => out.push_str(&text),
                }
                out.push_str(&column.suffix);
            }
            out.push('\n');
        }
    }
}

/// Reads `[.][WIDTH|#]`, and returns what follows.
fn read_width(text: &str) -> (Align, Width, &str) {
    let (align, text) = match text.strip_prefix('.') {
        Some(rest) => (Align::Right, rest),
        None => (
            Align::Left,
            text.strip_prefix('-')
                .filter(|rest| rest.starts_with(char::is_numeric))
                .unwrap_or(text),
        ),
    };
    if let Some(rest) = text.strip_prefix('#') {
        return (align, Width::Longest, rest);
    }
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let width = match digits.trim_start_matches('0') {
        "" => Width::Free,
        digits => Width::Fixed(digits.parse().unwrap_or(MAX_WIDTH).min(MAX_WIDTH)),
    };
    (align, width, rest)
}

/// Sorts by a list such as `P,t,-p`. Rows that tie keep their order.
pub(super) fn sorted<R>(rows: Vec<R>, order: &str, fields: &[Field<R>]) -> Result<Vec<R>, Error> {
    let mut keys = Vec::new();
    for item in order.split(',').filter(|item| !item.is_empty()).take(MAX_COLUMNS) {
        let name = item.trim_start_matches(['+', '-', '#']);
        let is_it = |field: &&Field<R>| name.chars().eq([field.letter]) || field.is_named(name);
        let unknown = || Error::unusable(format_args!("Invalid sort specification: {item:.100}"));
        let field = fields.iter().find(is_it).ok_or_else(unknown)?;
        keys.push((item.starts_with('-'), rows.iter().map(field.cell).collect::<Vec<_>>()));
    }
    let mut places: Vec<usize> = (0..rows.len()).collect();
    places.sort_by(|&left, &right| {
        let mut orders = keys.iter().map(|(falls, cells)| {
            let order = cells[left].cmp(&cells[right]);
            if *falls { order.reverse() } else { order }
        });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    drop(keys);
    let mut rows: Vec<_> = rows.into_iter().map(Some).collect();
    Ok(places.into_iter().filter_map(|place| rows[place].take()).collect())
}
