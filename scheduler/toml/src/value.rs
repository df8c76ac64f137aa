//! Reading TOML values as what they mean, so that each mistake keeps its place in the file.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wasq_task::{printable, units};

const MAX_NAME_BYTES: usize = 64;
const MAX_TEXT_BYTES: usize = 1000;

/// What is wrong with a file, and where.
pub struct Mistake {
    /// The offset in the file.
    pub at: usize,
    /// What is wrong.
    pub cause: String,
    /// The key, if the mistake is that its table does not know it.
    pub stray_key: Option<String>,
}

/// What a value means, or its mistake.
pub type Read<T> = Result<T, Mistake>;

/// A value, and the key that it is under.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// Empty for the whole document.
    pub key: &'a str,
    spanned: &'a Spanned<DeValue<'a>>,
}

/// A table whose keys are all known.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    whole: Value<'a>,
    entries: &'a DeTable<'a>,
}

impl<'a> Value<'a> {
    /// The value `spanned`, found under `key`.
    pub fn new(key: &'a str, spanned: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key, spanned }
    }

    /// As TOML has it.
    pub fn raw(self) -> &'a DeValue<'a> {
        self.spanned.get_ref()
    }

    /// A mistake at its place.
    pub fn mistake(self, cause: impl Display) -> Mistake {
        let cause = match self.key {
            "" => cause.to_string(),
            key => format!("{key}: {cause}"),
        };
        Mistake { at: self.spanned.span().start, cause, stray_key: None }
    }

    /// The mistake of being of another type than `wanted`.
    pub fn expected(self, wanted: &str) -> Mistake {
        let found = match self.raw() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a number",
            DeValue::Float(_) => "a fraction",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.mistake(format_args!("expected {wanted}, not {found}"))
    }

    /// The entries of a table with free keys, in the order of the file.
    pub fn entries(self) -> Read<Vec<Self>> {
        let table = self.raw().as_table().ok_or_else(|| self.expected("a table"))?;
        let mut entries: Vec<_> =
            table.iter().map(|(key, value)| Self::new(key.get_ref(), value)).collect();
        entries.sort_by_key(|entry| entry.spanned.span().start);
        Ok(entries)
    }

    /// A table that has no other keys than these.
    pub fn table(self, keys: &[&str]) -> Read<Table<'a>> {
        let wanted = || self.expected(&format!("one table, such as [{}]", self.key));
        let entries = self.raw().as_table().ok_or_else(wanted)?;
        let Some(stray) = self.entries()?.into_iter().find(|entry| !keys.contains(&entry.key))
        else {
            return Ok(Table { whole: self, entries });
        };
        let cause = unknown("key", stray.key, keys.iter().copied());
        Err(Mistake { cause, stray_key: Some(stray.key.to_owned()), ..stray.mistake("") })
    }

    /// The tables of a `[[section]]`.
    pub fn tables(self, keys: &[&str], most: usize) -> Read<Vec<Table<'a>>> {
        let wanted = || self.expected(&format!("[[{}]], with double brackets", self.key));
        self.raw().as_array().ok_or_else(wanted)?;
        match self.items().get(most) {
            Some(extra) => Err(extra.mistake(format_args!("there may be at most {most}"))),
            None => self.each(|item| item.table(keys)),
        }
    }

    /// The items of a list. Anything else stands for a list of itself.
    pub fn items(self) -> Vec<Self> {
        match self.raw().as_array() {
            Some(items) => items.iter().map(|item| Self::new(self.key, item)).collect(),
            None => vec![self],
        }
    }

    /// Reads each of its [`items`](Self::items).
    pub fn each<T>(self, read: impl FnMut(Self) -> Read<T>) -> Read<Vec<T>> {
        self.items().into_iter().map(read).collect()
    }

    /// Any text.
    pub fn str(self) -> Read<&'a str> {
        self.raw().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    /// Text that users will be shown.
    pub fn text(self) -> Read<String> {
        let text = self.str()?;
        if !(1..=MAX_TEXT_BYTES).contains(&text.len()) || printable(text) != text {
            let most = MAX_TEXT_BYTES;
            return Err(self.mistake(format_args!("expected one line of 1 to {most} bytes")));
        }
        Ok(text.to_owned())
    }

    /// A name that is safe in a path or a list.
    pub fn name(self) -> Read<String> {
        self.checked_name(self.str()?)
    }

    /// A name that is part of this value, or is its key.
    pub fn checked_name(self, name: &str) -> Read<String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(allowed)
        {
            return Ok(name.to_owned());
        }
        Err(self.mistake(format_args!(
            "'{name:.80}' is no name: use 1 to {MAX_NAME_BYTES} letters, digits, and then also - _ or ."
        )))
    }

    /// A list that would mean everyone or everything if it were empty.
    pub fn some<T>(self, read: impl FnMut(Self) -> Read<T>) -> Read<Vec<T>> {
        let items = self.each(read)?;
        if items.is_empty() {
            return Err(self.mistake("the list is empty; fill it or leave the key out"));
        }
        Ok(items)
    }

    /// One or more lines of [`text`](Self::text).
    pub fn texts(self) -> Read<Vec<String>> {
        self.some(Self::text)
    }

    /// An absolute path.
    pub fn path(self) -> Read<PathBuf> {
        let path = PathBuf::from(self.text()?);
        if path.is_absolute() { Ok(path) } else { Err(self.mistake("the path must start with /")) }
    }

    /// `true` or `false`.
    pub fn flag(self) -> Read<bool> {
        self.raw().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    /// A whole number within `range`.
    pub fn integer<T>(self, range: RangeInclusive<T>) -> Read<T>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let integer = self.raw().as_integer().ok_or_else(|| self.expected("a whole number"))?;
        let value = i64::from_str_radix(integer.as_str(), integer.radix()).ok();
        self.within(value.and_then(|value| value.try_into().ok()), range)
    }

    /// A whole number from 1 up.
    pub fn count(self) -> Read<u32> {
        self.integer(1..=1_000_000_000)
    }

    /// A number within `range`, with or without a fraction.
    pub fn number(self, range: RangeInclusive<f64>) -> Read<f64> {
        let value = match self.raw() {
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::Integer(_) => self.integer(i32::MIN..=i32::MAX).ok().map(f64::from),
            _ => return Err(self.expected("a number")),
        };
        self.within(value, range)
    }

    fn within<T: PartialOrd + Display>(
        self,
        value: Option<T>,
        range: RangeInclusive<T>,
    ) -> Read<T> {
        value.filter(|value| range.contains(value)).ok_or_else(|| {
            self.mistake(format_args!("it must be from {} to {}", range.start(), range.end()))
        })
    }

    /// A time with its unit.
    pub fn time(self) -> Read<Duration> {
        let text = self.raw().as_str().ok_or_else(|| self.expected("a time such as \"90m\""))?;
        units::parse_time(text).map_err(|cause| self.mistake(cause))
    }

    /// A size with its unit, in bytes.
    pub fn size(self) -> Read<u64> {
        let text = self.raw().as_str().ok_or_else(|| self.expected("a size such as \"8G\""))?;
        units::parse_size(text).map_err(|cause| self.mistake(cause))
    }

    /// Text in the notation of `T`.
    pub fn parsed<T: FromStr<Err: Display>>(self) -> Read<T> {
        self.str()?.parse().map_err(|cause| self.mistake(cause))
    }

    /// The meaning of one of these words.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Read<T> {
        let word = self.str()?;
        let found = choices.iter().find(|(name, _)| *name == word).map(|&(_, meaning)| meaning);
        found.ok_or_else(|| self.mistake(unknown("choice", word, choices.iter().map(|c| c.0))))
    }
}

impl<'a> Table<'a> {
    /// What is under `key`.
    pub fn value(self, key: &str) -> Option<Value<'a>> {
        let (key, spanned) = self.entries.iter().find(|(each, _)| each.get_ref() == key)?;
        Some(Value::new(key.get_ref(), spanned))
    }

    /// The first of these keys that it has.
    pub fn any_of(self, keys: &[&str]) -> Option<Value<'a>> {
        keys.iter().find_map(|key| self.value(key))
    }

    /// Reads what is under `key`, if anything is.
    pub fn get<T>(self, key: &str, read: impl FnOnce(Value<'a>) -> Read<T>) -> Read<Option<T>> {
        self.value(key).map(read).transpose()
    }

    /// The same, with a default.
    pub fn or_default<T: Default>(
        self,
        key: &str,
        read: impl FnOnce(Value<'a>) -> Read<T>,
    ) -> Read<T> {
        self.get(key, read).map(Option::unwrap_or_default)
    }

    /// The same, for a key that must be there.
    pub fn need<T>(self, key: &str, read: impl FnOnce(Value<'a>) -> Read<T>) -> Read<T> {
        self.get(key, read)?.ok_or_else(|| self.mistake(format_args!("`{key}` is missing")))
    }

    /// A mistake at its place.
    pub fn mistake(self, cause: impl Display) -> Mistake {
        self.whole.mistake(cause)
    }

    /// A mistake at this key, or at the table if it lacks the key.
    pub fn mistake_at(self, key: &str, cause: impl Display) -> Mistake {
        self.value(key).unwrap_or(self.whole).mistake(cause)
    }
}

/// Says that `word` is not known, and offers the nearest word that is, or else the first few.
pub fn unknown<'k>(kind: &str, word: &str, known: impl Iterator<Item = &'k str>) -> String {
    const MOST_SHOWN: usize = 24;
    let known: Vec<_> = known.collect();
    let word = format!("{word:.80}");
    let distance = |other: &str| strsim::damerau_levenshtein(&word.to_lowercase(), other);
    let nearest = known.iter().min_by_key(|other| distance(other));
    match nearest.filter(|other| distance(other) <= other.len().div_ceil(3)) {
        Some(meant) => format!("unknown {kind} `{word}`; did you mean `{meant}`?"),
        None => {
            let shown = known[..known.len().min(MOST_SHOWN)].join(", ");
            let more = if known.len() > MOST_SHOWN { ", ..." } else { "" };
            format!("unknown {kind} `{word}`; expected one of: {shown}{more}")
        }
    }
}
