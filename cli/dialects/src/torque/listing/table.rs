//! Listings in columns.

use wasq_task::printable;

use crate::common::{Align, fit, pad};
use crate::torque::Server;

/// What stands for a value that is not known.
pub const MISSING: &str = " -- ";

/// One column of the rows about a `T`.
pub struct Column<T> {
    width: usize,
    align: Align,
    cuts: bool,
    value: fn(&T, &Server) -> String,
}

impl<T> Column<T> {
    pub const fn left(width: usize, value: fn(&T, &Server) -> String) -> Self {
        Self { width, align: Align::Left, cuts: false, value }
    }

    pub const fn right(width: usize, value: fn(&T, &Server) -> String) -> Self {
        Self { width, align: Align::Right, cuts: false, value }
    }

    /// Only names are cut. A part of an id or a number would be another.
    pub const fn cut(width: usize, value: fn(&T, &Server) -> String) -> Self {
        Self { width, align: Align::Left, cuts: true, value }
    }
}

/// Appends the cells of `item`, with one blank between them and no line end.
pub fn row<T>(text: &mut String, columns: &[Column<T>], item: &T, server: &Server) {
    for (place, column) in columns.iter().enumerate() {
        if place > 0 {
            text.push(' ');
        }
        let lay = if column.cuts { fit } else { pad };
        lay(text, &printable(&(column.value)(item, server)), column.width, column.align);
    }
}

/// Appends a line for each item.
pub fn rows<'a, T: 'a>(
    text: &mut String,
    columns: &[Column<T>],
    items: impl IntoIterator<Item = &'a T>,
    server: &Server,
) {
    for item in items {
        row(text, columns, item, server);
        text.push('\n');
    }
}

/// A name as one word, because programs part these listings at blanks.
pub fn word(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() && !c.is_control(), "_")
}
