//! JSON and YAML, laid out as OAR's are, since scripts also read them with `grep`.

use serde_json::Value;
use wasq_task::printable;

/// How an answer for programs is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// `-J`.
    Json,
    /// `-Y`.
    Yaml,
}

/// A mapping that is written entry by entry, so that a long listing need not be held.
#[derive(Debug)]
pub struct Document {
    notation: Notation,
    is_open: bool,
}

impl Document {
    /// One with no entries yet.
    pub fn new(notation: Notation) -> Self {
        Self { notation, is_open: false }
    }

    /// The text of the next entry.
    pub fn entry(&mut self, key: &str, value: &Value) -> String {
        let is_first = !std::mem::replace(&mut self.is_open, true);
        match (self.notation, is_first) {
            (Notation::Json, true) => format!("{{\n   {} : {}", quoted(key), json(value, 1)),
            (Notation::Json, false) => format!(",\n   {} : {}", quoted(key), json(value, 1)),
            (Notation::Yaml, true) => format!("---\n{}", yaml_entry(key, value, 0)),
            (Notation::Yaml, false) => yaml_entry(key, value, 0),
        }
    }

    /// What closes it. As with OAR, one with no entries is no text at all.
    pub fn end(self) -> &'static str {
        if self.is_open && self.notation == Notation::Json { "\n}\n" } else { "" }
    }
}

fn json(value: &Value, depth: usize) -> String {
    let enclosed = |open, items: Vec<String>, close| {
        let (outer, inner) = ("   ".repeat(depth), "   ".repeat(depth + 1));
        format!("{open}\n{inner}{}\n{outer}{close}", items.join(&format!(",\n{inner}")))
    };
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) if !items.is_empty() => {
            enclosed('[', items.iter().map(|item| json(item, depth + 1)).collect(), ']')
        }
        Value::Object(entries) if !entries.is_empty() => {
            let entry = |(key, value): (&String, _)| {
                format!("{} : {}", quoted(key), json(value, depth + 1))
            };
            enclosed('{', entries.iter().map(entry).collect(), '}')
        }
        plain => plain.to_string(),
    }
}

fn yaml_entry(key: &str, value: &Value, depth: usize) -> String {
    let key = key.parse::<u64>().map_or_else(|_| yaml_text(key), |number| number.to_string());
    format!("{}{key}:{}", "  ".repeat(depth), yaml(value, depth + 1))
}

/// What follows a key's colon or an item's dash.
fn yaml(value: &Value, depth: usize) -> String {
    let nested = |lines: String| format!("\n{lines}");
    match value {
        Value::Null => " ~\n".into(),
        Value::String(text) => format!(" {}\n", yaml_text(text)),
        Value::Array(items) if !items.is_empty() => {
            let item = |item| format!("{}-{}", "  ".repeat(depth), yaml(item, depth + 1));
            nested(items.iter().map(item).collect())
        }
        Value::Object(entries) if !entries.is_empty() => {
            nested(entries.iter().map(|(key, value)| yaml_entry(key, value, depth)).collect())
        }
        plain => format!(" {plain}\n"),
    }
}

/// Only a word that YAML cannot take for a number or a truth value goes without quotes.
fn yaml_text(text: &str) -> String {
    let has_meaning = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|next| next.is_ascii_alphanumeric() || "_./-".contains(next));
    if is_word && !has_meaning { text.to_owned() } else { quoted(text) }
}

/// JSON lets some control characters stand, which would reach a terminal.
fn quoted(text: &str) -> String {
    let json = Value::from(text).to_string();
    if printable(&json) == json {
        return json;
    }
    let escaped = |character: char| match character.to_string() {
        plain if printable(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    json.chars().map(escaped).collect()
}
