//! Lists of node names with ranges in brackets, such as `n[001-004,7],login`.

use std::fmt::Write;

use wasq_task::printable;

/// The most names that one list may stand for.
pub const MAX_NAMES: usize = 65_536;
const MAX_NAME_BYTES: usize = 255;
const MAX_DIGITS: usize = 18;

/// Why a list of nodes was not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostlistError {
    /// A bracket has no partner.
    #[error("the brackets in the list of nodes do not match")]
    Brackets,
    /// What is in brackets is no number or range.
    #[error("'{part}' is not a number or a rising range such as 01-16")]
    Range {
        /// What was there, made printable.
        part: String,
    },
    /// It stands for too many names.
    #[error("the list names more than {MAX_NAMES} nodes")]
    TooMany,
    /// A name in it is too long.
    #[error("a name in the list of nodes is longer than {MAX_NAME_BYTES} bytes")]
    NameTooLong,
}

/// Every name in the list, in order and with repeats. Commas or blanks part its items.
pub fn expand(list: &str) -> Result<Vec<String>, HostlistError> {
    let mut in_brackets = false;
    let items = list.split(|character: char| {
        in_brackets = character == '[' || (in_brackets && character != ']');
        !in_brackets && (character == ',' || character.is_whitespace())
    });
    let mut names = Vec::new();
    for item in items.filter(|item| !item.is_empty()) {
        let mut added = expand_item(item, MAX_NAMES - names.len())?;
        names.append(&mut added);
    }
    Ok(names)
}

fn expand_item(mut item: &str, room: usize) -> Result<Vec<String>, HostlistError> {
    let mut names = vec![String::new()];
    while let Some((before, rest)) = item.split_once('[') {
        let (ranges, after) = rest.split_once(']').ok_or(HostlistError::Brackets)?;
        names = extend(&names, before, &numbers(ranges, room / names.len())?)?;
        item = after;
    }
    if room == 0 {
        return Err(HostlistError::TooMany);
    }
    extend(&names, item, &[String::new()])
}

fn extend(stems: &[String], text: &str, ends: &[String]) -> Result<Vec<String>, HostlistError> {
    let longest = |texts: &[String]| texts.iter().map(String::len).max().unwrap_or(0);
    if text.contains(']') {
        return Err(HostlistError::Brackets);
    }
    if longest(stems) + text.len() + longest(ends) > MAX_NAME_BYTES {
        return Err(HostlistError::NameTooLong);
    }
    let pairs = stems.iter().flat_map(|stem| ends.iter().map(move |end| (stem, end)));
    Ok(pairs.map(|(stem, end)| format!("{stem}{text}{end}")).collect())
}

fn numbers(ranges: &str, room: usize) -> Result<Vec<String>, HostlistError> {
    let mut numbers = Vec::new();
    for part in ranges.split(',').map(str::trim) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let Some((low, high)) = number(first).zip(number(last)).filter(|(low, high)| low <= high)
        else {
            let part = printable(&part.chars().take(40).collect::<String>());
            return Err(HostlistError::Range { part });
        };
        if high - low >= (room - numbers.len()) as u64 {
            return Err(HostlistError::TooMany);
        }
        numbers.extend((low..=high).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

fn number(digits: &str) -> Option<u64> {
    let plain = digits.len() <= MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    plain.then(|| digits.parse().ok())?
}

/// Names that differ only in the number that they end with.
struct Family {
    stem: String,
    runs: Vec<Run>,
}

struct Run {
    first: u64,
    last: u64,
    width: usize,
}

/// A short list that [`expand`] turns back into the same names in the same order.
pub fn compress(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut families: Vec<Family> = Vec::new();
    for name in names {
        let name = name.as_ref();
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let digits = &name[stem.len()..];
        let Some(number) = number(digits) else {
            families.push(Family { stem: name.to_owned(), runs: Vec::new() });
            continue;
        };
        let alone = Run { first: number, last: number, width: digits.len() };
        match families.last_mut().filter(|last| last.stem == stem && !last.runs.is_empty()) {
            None => families.push(Family { stem: stem.to_owned(), runs: vec![alone] }),
            Some(Family { runs, .. }) => match runs.last_mut() {
                Some(run) if format!("{:01$}", run.last + 1, run.width) == digits => run.last += 1,
                _ => runs.push(alone),
            },
        }
    }
    families.iter().map(Family::text).collect::<Vec<_>>().join(",")
}

impl Family {
    fn text(&self) -> String {
        let mut ranges = String::new();
        for &Run { first, last, width } in &self.runs {
            let comma = if ranges.is_empty() { "" } else { "," };
            // Writing to a string cannot fail.
            let _ = match first == last {
                true => write!(ranges, "{comma}{first:0width$}"),
                false => write!(ranges, "{comma}{first:0width$}-{last:0width$}"),
            };
        }
        match ranges.contains([',', '-']) {
            true => format!("{}[{ranges}]", self.stem),
            false => format!("{}{ranges}", self.stem),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding_and_multiply() {
        assert_eq!(expand("n[009-010,7], x").unwrap(), ["n009", "n010", "n7", "x"]);
        assert_eq!(expand("r[1-2]n[9-10].a").unwrap(), ["r1n9.a", "r1n10.a", "r2n9.a", "r2n10.a"]);
        assert_eq!(
            compress(["n01", "n02", "n04", "x", "n9", "n10", "m1"]),
            "n[01-02,04],x,n[9-10],m1"
        );
    }

    #[test]
    fn bad_and_vast_lists_are_refused() {
        for list in ["n[1-2", "n1]", "n[1]]"] {
            assert_eq!(expand(list), Err(HostlistError::Brackets), "{list}");
        }
        for list in ["n[]", "n[2-1]", "n[a]", "n[1-]", "n[+1]", "n[[1]]"] {
            assert!(matches!(expand(list), Err(HostlistError::Range { .. })), "{list}");
        }
        for list in ["n[0-999999999999]", "a[1-300]b[1-300]", "n[1-65536],x"] {
            assert_eq!(expand(list), Err(HostlistError::TooMany), "{list}");
        }
        assert_eq!(expand(&"n[1]".repeat(200)), Err(HostlistError::NameTooLong));
    }

    #[test]
    fn a_compressed_list_expands_to_the_same_names() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let name = |_| match random.u8(..8) {
                0 => "n".to_owned(),
                1 => format!("m-{}", random.u8(..3)),
                _ => format!("n{:01$}", random.u8(8..12), random.usize(1..4)),
            };
            let names: Vec<_> = (0..12).map(name).collect();
            assert_eq!(expand(&compress(&names)).unwrap(), names);
        }
    }
}
