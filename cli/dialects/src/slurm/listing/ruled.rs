//! The listings of `sacct` and `sshare`: a rule under the header, or fields between bars.

use super::format::{Cell, MAX_WIDTH};
use crate::common::{Align, Opt, fit};
use crate::slurm::Error;
use crate::slurm::command::{add, set};

/// Something that such a listing can show of a row.
pub(super) struct Field<R> {
    pub name: &'static str,
    /// Less than zero keeps the text to the left.
    pub width: i32,
    pub cell: fn(&R) -> Cell<'_>,
}

impl<R> Field<R> {
    pub const fn new(name: &'static str, width: i32, cell: fn(&R) -> Cell<'_>) -> Self {
        Self { name, width, cell }
    }
}

/// The options that choose the form.
#[derive(Clone, Debug, Default)]
pub(super) struct Form {
    pub fields: Vec<String>,
    no_header: bool,
    /// Set for the forms that programs read: whether a line ends with the delimiter.
    parsable: Option<bool>,
    delimiter: Option<String>,
}

#[rustfmt::skip]
pub(super) const fn options<T: AsMut<Form>>() -> [Opt<T>; 5] {
    [
        Opt::value(&["-o", "--format", "--fields"], "LIST", "the fields, each perhaps with %WIDTH", |t: &mut T, v| add(&mut t.as_mut().fields, v.text()?)),
        Opt::flag(&["-n", "--noheader"], "no header", |t: &mut T, _| set(&mut t.as_mut().no_header, true)),
        Opt::flag(&["-p", "--parsable"], "end each field with |", |t: &mut T, _| set(&mut t.as_mut().parsable, Some(true))),
        Opt::flag(&["-P", "--parsable2"], "part the fields with |", |t: &mut T, _| set(&mut t.as_mut().parsable, Some(false))),
        Opt::value(&["--delimiter"], "TEXT", "use this instead of |", |t: &mut T, v| set(&mut t.as_mut().delimiter, Some(v.lossy()))),
    ]
}

/// The fields that were chosen, each with its width.
pub(super) struct Table<R: 'static> {
    form: Form,
    columns: Vec<(&'static Field<R>, i32)>,
}

impl<R> Table<R> {
    /// A name may be cut short, and then means the first field that starts so.
    pub fn new(form: &Form, default: &str, fields: &'static [Field<R>]) -> Result<Self, Error> {
        let asked = form.fields.join(",");
        let list = if asked.is_empty() { default } else { &asked };
        let mut columns = Vec::new();
        for item in list.split([',', ' ']).filter(|item| !item.is_empty()) {
            let unknown =
                || Error::unusable(format_args!("Invalid field requested: \"{item:.100}\""));
            let (name, width) =
                item.split_once('%').map_or((item, None), |(name, width)| (name, Some(width)));
            let width: Option<i32> = width.map(str::parse).transpose().map_err(|_| unknown())?;
            if name.eq_ignore_ascii_case("all") {
                columns.extend(fields.iter().map(|field| (field, width.unwrap_or(field.width))));
                continue;
            }
            let starts_so = |field: &&Field<R>| {
                !name.is_empty()
                    && field
                        .name
                        .get(..name.len())
                        .is_some_and(|start| start.eq_ignore_ascii_case(name))
            };
            let exact = fields.iter().find(|field| field.name.eq_ignore_ascii_case(name));
            let field = exact.or(fields.iter().find(starts_so)).ok_or_else(unknown)?;
            columns.push((field, width.unwrap_or(field.width)));
        }
        Ok(Self { form: form.clone(), columns })
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.columns.iter().any(|(field, _)| names.contains(&field.name))
    }

    pub fn header(&self) -> String {
        let mut out = String::new();
        if self.form.no_header {
            return out;
        }
        if self.form.parsable.is_some() {
            self.parsable(&mut out, self.columns.iter().map(|(field, _)| field.name.into()));
            return out;
        }
        for &(field, width) in &self.columns {
            let (width, align) = measure(width);
            fit(&mut out, field.name, if width == 0 { field.name.len() } else { width }, align);
            out.push(' ');
        }
        out.push('\n');
        out.extend(self.columns.iter().map(|&(_, width)| "-".repeat(measure(width).0) + " "));
        out + "\n"
    }

    pub fn write(&self, out: &mut String, row: &R) {
        let cells = self.columns.iter().map(|(field, _)| (field.cell)(row));
        if self.form.parsable.is_some() {
            return self.parsable(out, cells);
        }
        for (cell, &(_, width)) in cells.zip(&self.columns) {
            let (text, (width, align)) = (cell.shown(), measure(width));
            if width == 0 {
                out.push_str(&text);
            } else if unicode_width::UnicodeWidthStr::width(&*text) > width {
                fit(out, &text, width - 1, align);
                out.push('+');
            } else {
                fit(out, &text, width, align);
            }
            out.push(' ');
        }
        out.push('\n');
    }

    fn parsable<'a>(&self, out: &mut String, cells: impl Iterator<Item = Cell<'a>>) {
        let delimiter = self.form.delimiter.as_deref().unwrap_or("|");
        out.push_str(&cells.map(Cell::shown).collect::<Vec<_>>().join(delimiter));
        out.push_str(if self.form.parsable == Some(true) { delimiter } else { "" });
        out.push('\n');
    }
}

fn measure(width: i32) -> (usize, Align) {
    (
        (width.unsigned_abs() as usize).min(MAX_WIDTH),
        if width < 0 { Align::Left } else { Align::Right },
    )
}
