//! Writes the tasks one by one, in the layout that the options ask for.

use serde_json::Value;
use wasq_protocol::{JobView, Part};

use super::entry::{Context, Entry, array_of, state_name};
use super::fields;
use super::options::{Detail, Stat};
use crate::common::{Align, clock, fit, pad};
use crate::oar::kept::DATE;
use crate::oar::{Document, resource};

struct Column {
    heading: &'static str,
    width: usize,
    cell: Cell,
    value: fn(Entry<'_>) -> String,
}

#[derive(Clone, Copy)]
enum Cell {
    /// A longer value pushes the next column along.
    Left,
    Right,
    /// A longer value is cut.
    Cut,
    /// Neither padded nor cut.
    Last,
}

const fn column(
    heading: &'static str,
    width: usize,
    cell: Cell,
    value: fn(Entry<'_>) -> String,
) -> Column {
    Column { heading, width, cell, value }
}

const ARRAY_ID: Column = column("A. id", 9, Cell::Left, |it| array_of(it.view).0.to_string());
const INDEX: Column = column("index", 5, Cell::Left, |it| array_of(it.view).1.to_string());
const STATE: Column = column("S", 1, Cell::Left, |it| {
    if is_whole_array(it.view) { "-".into() } else { state_name(it.view)[..1].into() }
});
const DURATION: Column = column("Duration", 10, Cell::Right, |it| {
    let [hours, minutes, seconds] = clock::parts(it.view.status.elapsed);
    format!("{hours}:{minutes:02}:{seconds:02}")
});
const NAME: Column = column("Name", 14, Cell::Cut, |it| it.name().unwrap_or_default().into());
const SUBMITTED: Column =
    column("Submission Date", 19, Cell::Left, |it| clock::format(it.view.job.submitted_at, DATE));
const QUEUE: Column = column("Queue", 10, Cell::Left, |it| it.view.job.queue.to_string());

const fn id(width: usize) -> Column {
    column("Job id", width, Cell::Left, |it| match &it.view.status.tasks {
        Some(tasks) => format!("{}@{}", tasks.total - tasks.ended, it.view.id()),
        None => it.view.id().to_string(),
    })
}

const fn user(width: usize) -> Column {
    column("User", width, Cell::Left, |it| it.view.job.user.to_string())
}

const fn message(width: usize) -> Column {
    column("System message", width, Cell::Last, |it| it.message())
}

const PLAIN: &[Column] = &[id(9), STATE, user(8), DURATION, message(48)];
const PLAIN_ARRAYS: &[Column] = &[id(9), ARRAY_ID, INDEX, STATE, user(8), DURATION, message(32)];
const FIRST: &[Column] = &[id(10), NAME, user(14), SUBMITTED, STATE, QUEUE];
const FIRST_ARRAYS: &[Column] = &[id(10), ARRAY_ID, INDEX, NAME, user(14), SUBMITTED, STATE, QUEUE];

fn is_whole_array(view: &JobView) -> bool {
    view.part == Part::Whole && view.job.array.is_some()
}

/// A listing that is being written. One with no tasks is no text at all.
pub struct Listing<'a> {
    stat: &'a Stat,
    context: &'a Context,
    document: Option<Document>,
    has_heading: bool,
}

impl<'a> Listing<'a> {
    /// Starts one.
    pub fn new(stat: &'a Stat, context: &'a Context) -> Self {
        Self { stat, context, document: stat.notation().map(Document::new), has_heading: false }
    }

    /// The text for the next task.
    pub fn task(&mut self, view: &JobView) -> String {
        let (entry, id) = (Entry { view, context: self.context }, view.id());
        if let Some(document) = &mut self.document {
            let value = match self.stat.detail {
                Detail::Line => fields::as_value(entry, false),
                Detail::Full => fields::as_value(entry, true),
                Detail::State => state_name(view).into(),
                Detail::Events => entry.events().iter().map(|it| it.as_value(entry)).collect(),
                Detail::Properties => entry
                    .resources()
                    .map(|(_, properties)| Value::from_iter(properties()))
                    .collect(),
            };
            return document.entry(&id.to_string(), &value);
        }
        match self.stat.detail {
            Detail::Line => self.line(entry),
            Detail::Full => fields::in_full(entry),
            Detail::State => format!("{id}: {}\n", state_name(view)),
            Detail::Events => (entry.events().iter())
                .map(|it| {
                    format!(
                        "{}> [{id}] {}: {}\n",
                        clock::format(it.date, DATE),
                        it.kind,
                        it.description
                    )
                })
                .collect(),
            Detail::Properties => {
                entry.resources().map(|(_, properties)| resource::line(&properties())).collect()
            }
        }
    }

    /// What closes the listing.
    pub fn end(self) -> &'static str {
        self.document.map_or("", Document::end)
    }

    fn line(&mut self, entry: Entry<'_>) -> String {
        let columns = match (self.stat.in_first_format, self.stat.shows_arrays) {
            (false, false) => PLAIN,
            (false, true) => PLAIN_ARRAYS,
            (true, false) => FIRST,
            (true, true) => FIRST_ARRAYS,
        };
        let mut text = String::new();
        if !std::mem::replace(&mut self.has_heading, true) {
            let heading = |it: &Column| format!("{:1$}", it.heading, it.width);
            let headings: Vec<_> = columns.iter().map(heading).collect();
            let rules: Vec<_> = columns.iter().map(|column| "-".repeat(column.width)).collect();
            text = format!("{}\n{}\n", headings.join(" ").trim_end(), rules.join(" "));
        }
        for Column { width, cell, value, .. } in columns {
            let value = value(entry);
            match cell {
                Cell::Left => pad(&mut text, &value, *width, Align::Left),
                Cell::Right => pad(&mut text, &value, *width, Align::Right),
                Cell::Cut => fit(&mut text, &value, *width, Align::Left),
                Cell::Last => text.push_str(&value),
            }
            text.push(' ');
        }
        text.pop();
        text + "\n"
    }
}
