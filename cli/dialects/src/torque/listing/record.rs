//! All the attributes of a job, queue, server or node: as text, XML or JSON.

use serde_json::{Map, json};
use wasq_core::Timestamp;
use wasq_task::printable;

use crate::common::clock;
use crate::torque::Server;

const FOLD_AT: usize = 78;
const TAB_WIDTH: usize = 8;
const CTIME: &str = "%a %b %e %H:%M:%S %Y";

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    Number(i64),
    Moment(Timestamp),
    /// Shown as `attribute.resource = value`.
    Resources(Vec<(String, String)>),
}

pub fn text(value: impl ToString) -> Option<Value> {
    Some(Value::Text(value.to_string()))
}

pub fn number(value: impl TryInto<i64>) -> Option<Value> {
    value.try_into().ok().map(Value::Number)
}

pub fn truth(value: bool) -> Option<Value> {
    text(if value { "True" } else { "False" })
}

/// Those of `entries` that have a value.
pub fn resources<'a>(
    entries: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> Option<Value> {
    let known = entries.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    Some(known.collect::<Vec<_>>()).filter(|known| !known.is_empty()).map(Value::Resources)
}

/// An attribute of a `T`. It is left out where it has no value.
pub type Attribute<T> = (&'static str, fn(&T, &Server) -> Option<Value>);

/// What records of one kind are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Comes before the name, as text.
    pub heading: &'static str,
    pub indent: &'static str,
    pub element: &'static str,
    pub name_element: &'static str,
    pub json_key: &'static str,
}

/// How records are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `name = value`, with long values folded.
    Folded,
    /// The same, each on one line.
    Lines,
    /// Torque's XML.
    Xml,
    /// PBS Pro's JSON.
    Json,
}

/// One job, queue, server or node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    kind: Kind,
    name: String,
    attributes: Vec<(&'static str, Value)>,
}

impl Record {
    pub(in crate::torque) fn new<T>(
        kind: Kind,
        name: &str,
        table: &[Attribute<T>],
        item: &T,
        server: &Server,
    ) -> Self {
        let attributes =
            table.iter().filter_map(|(name, value)| Some((*name, value(item, server)?)));
        Self { kind, name: printable(name), attributes: attributes.collect() }
    }
}

/// Writes records as they come, so that a long listing is not held in memory.
#[derive(Debug)]
pub struct RecordWriter {
    format: Format,
    has_begun: bool,
    /// JSON is written whole, at the end.
    held: Vec<Record>,
}

impl RecordWriter {
    /// A writer with no records yet.
    pub fn new(format: Format) -> Self {
        Self { format, has_begun: false, held: Vec::new() }
    }

    /// What is to be printed now that there is one more.
    pub fn add(&mut self, record: Record) -> String {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        match self.format {
            Format::Folded | Format::Lines => as_text(&record, self.format),
            Format::Xml if is_first => {
                format!("<?xml version=\"1.0\"?>\n<Data>{}", as_xml(&record))
            }
            Format::Xml => as_xml(&record),
            Format::Json => {
                self.held.push(record);
                String::new()
            }
        }
    }

    /// What is to be printed last. As text or XML, no records give no output.
    pub fn finish(self, server: &Server) -> String {
        match self.format {
            Format::Json => as_json(&self.held, server),
            Format::Xml if self.has_begun => "</Data>\n".to_owned(),
            _ => String::new(),
        }
    }
}

impl Format {
    /// Writes all of `records`.
    pub fn write(self, records: impl IntoIterator<Item = Record>, server: &Server) -> String {
        let mut writer = RecordWriter::new(self);
        let text: String = records.into_iter().map(|record| writer.add(record)).collect();
        text + &writer.finish(server)
    }
}

fn as_text(record: &Record, format: Format) -> String {
    let mut text = format!("{}{}\n", record.kind.heading, record.name);
    let mut add = |name: &str, value: &str| {
        let line = printable(&format!("{}{name} = {value}", record.kind.indent));
        text += &if format == Format::Folded { folded(&line) } else { line };
        text.push('\n');
    };
    for (name, value) in &record.attributes {
        match value {
            Value::Text(value) => add(name, value),
            Value::Number(value) => add(name, &value.to_string()),
            Value::Moment(moment) => add(name, &clock::format(*moment, CTIME)),
            Value::Resources(entries) => {
                entries
                    .iter()
                    .for_each(|(resource, value)| add(&format!("{name}.{resource}"), value));
            }
        }
    }
    text + "\n"
}

/// Readers undo this by removing each line end that a tab follows, and that tab. An item of a list is
/// kept whole where it can be, so that `grep PBS_O_WORKDIR` finds it.
fn folded(line: &str) -> String {
    let (mut text, mut column) = (String::with_capacity(line.len()), 0);
    for item in line.split_inclusive(',') {
        let starts_a_line = column > TAB_WIDTH && column + item.chars().count() > FOLD_AT;
        for (place, character) in item.chars().enumerate() {
            if column == FOLD_AT || place == 0 && starts_a_line {
                text.push_str("\n\t");
                column = TAB_WIDTH;
            }
            text.push(character);
            column += 1;
        }
    }
    text
}

fn as_xml(Record { kind, name, attributes }: &Record) -> String {
    let mut inner = element(kind.name_element, &escaped(name));
    for (name, value) in attributes {
        let content = match value {
            Value::Text(value) => escaped(value),
            Value::Number(value) => value.to_string(),
            Value::Moment(moment) => moment.since(Timestamp(0)).as_secs().to_string(),
            Value::Resources(entries) => {
                entries.iter().map(|(name, value)| element(name, &escaped(value))).collect()
            }
        };
        inner += &element(name, &content);
    }
    element(kind.element, &inner)
}

/// A site may give a property any name, and XML allows fewer.
fn element(name: &str, content: &str) -> String {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert(0, '_');
    }
    format!("<{name}>{content}</{name}>")
}

fn escaped(text: &str) -> String {
    let mut xml = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '&' => xml.push_str("&amp;"),
            // XML has no way to write these two.
            '\u{fffe}' | '\u{ffff}' => xml.extend(character.escape_unicode()),
            _ => xml.push(character),
        }
    }
    xml
}

fn as_json(records: &[Record], server: &Server) -> String {
    let mut whole = json!({
        "timestamp": server.now.since(Timestamp(0)).as_secs(),
        "pbs_version": env!("CARGO_PKG_VERSION"),
        "pbs_server": server.name(),
    });
    let scalar = |text: &str| {
        text.parse::<u32>().map_or_else(|_| json!(printable(text)), |number| json!(number))
    };
    for Record { kind, name, attributes } in records {
        let attributes = attributes.iter().map(|(name, value)| {
            let value = match value {
                Value::Text(value) => json!(printable(value)),
                Value::Number(value) => json!(value),
                Value::Moment(moment) => json!(clock::format(*moment, CTIME)),
                Value::Resources(entries) => {
                    entries.iter().map(|(name, value)| (name.clone(), scalar(value))).collect()
                }
            };
            ((*name).to_owned(), value)
        });
        whole[kind.json_key][name] = attributes.collect::<Map<_, _>>().into();
    }
    format!("{whole:#}\n")
}
