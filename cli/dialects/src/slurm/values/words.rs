//! The short values of `--nodes`, `--gres`, `--signal`, `--mail-type`, `--distribution` and `--export`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use wasq_core::{Devices, MailEvents, Per};
use wasq_task::{OsText, Recipients, Signal, Warning};

use super::digits;
use crate::common::{Given, Invalid, signals};

/// Reads `N` or `LEAST-MOST`.
pub fn node_counts(text: &str) -> Result<(u32, u32), Invalid> {
    let text = text.trim();
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let counts =
        digits(least).zip(digits(most)).filter(|&(least, most)| 0 < least && least <= most);
    Ok(counts.ok_or("expected a number of at least 1, or a range such as 2-4")?)
}

/// Reads a list of `KIND[:MODEL][:COUNT]`.
pub fn gres(text: &str) -> Result<Vec<Devices>, Invalid> {
    let items = text.split(',').map(str::trim).filter(|item| !item.eq_ignore_ascii_case("none"));
    let mut all = Vec::new();
    for item in items {
        let item = item.strip_prefix("gres:").or(item.strip_prefix("gres/")).unwrap_or(item);
        let (kind, rest) = item.split_once(':').unwrap_or((item, "1"));
        all.extend(devices(kind, rest)?);
    }
    Ok(all)
}

/// Reads `[MODEL:]COUNT`, or a model alone. None are asked for by a count of 0.
pub fn devices(kind: &str, text: &str) -> Result<Option<Devices>, Invalid> {
    let (model, count) = match text.trim().rsplit_once(':') {
        Some((model, count)) => (Some(model), digits(count)),
        None if text.starts_with(char::is_alphabetic) => (Some(text), Some(1)),
        None => (None, digits(text.trim())),
    };
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    let count = count.filter(|_| is_name(kind) && model.is_none_or(is_name));
    let count =
        count.ok_or("expected a count, perhaps after a model, such as gpu:2 or gpu:a100:2")?;
    let (kind, model) = (kind.to_lowercase(), model.map(String::from));
    Ok((count > 0).then_some(Devices { kind, model, count, per: Per::Node }))
}

/// As `gpu:a100:2`.
pub fn devices_text(kind: &str, model: Option<&str>, count: u32) -> String {
    model.map_or_else(|| format!("{kind}:{count}"), |model| format!("{kind}:{model}:{count}"))
}

/// Reads `[B:]SIGNAL[@SECONDS]`. With `B` the script gets it, and otherwise its steps.
pub fn warning(text: &str) -> Result<Warning, Invalid> {
    let (flags, rest) = text.rsplit_once(':').unwrap_or(("", text));
    if !flags.chars().all(|flag| "BbRr:".contains(flag)) {
        return Err("only B: may come before the signal".into());
    }
    let (name, seconds) = rest.split_once('@').unwrap_or((rest, "60"));
    let seconds: u32 = digits(seconds).ok_or("expected whole seconds after '@'")?;
    let to = if flags.contains(['B', 'b']) { Recipients::Script } else { Recipients::Steps };
    let signal = Signal { number: signals::parse(name)?, to };
    Ok(Warning { signal, before: Duration::from_secs(seconds.into()) })
}

/// Reads a list such as `BEGIN,END`.
pub fn mail_events(given: &mut Given<'_>) -> Result<MailEvents, Invalid> {
    let mut events = MailEvents::default();
    for word in given.text()?.to_ascii_uppercase().split(',').map(str::trim) {
        match word {
            "NONE" => events = MailEvents::default(),
            "BEGIN" => events.start = true,
            "END" => events.end = true,
            "FAIL" | "TIME_LIMIT" | "INVALID_DEPEND" => events.failure = true,
            "REQUEUE" => events.requeue = true,
            "ALL" => events = MailEvents { start: true, end: true, failure: true, requeue: true },
            "TIME_LIMIT_90" | "TIME_LIMIT_80" | "TIME_LIMIT_50" | "ARRAY_TASKS" | "STAGE_OUT" => {
                given.warn(format_args!("no mail is sent for {word}"));
            }
            _ => return Err("expected BEGIN, END, FAIL, REQUEUE, ALL or NONE".into()),
        }
    }
    Ok(events)
}

/// Reads how many tasks go to a node before the next has its turn. `None` fills each in turn.
pub fn distribution(given: &mut Given<'_>) -> Result<Option<u32>, Invalid> {
    let text = given.text()?.to_ascii_lowercase();
    let (over_nodes, within) = text.split_once([':', ',']).unwrap_or((&text, ""));
    let plane = match over_nodes {
        "block" | "*" => None,
        "cyclic" => Some(1),
        other => {
            let size = other.strip_prefix("plane=").and_then(digits).filter(|&size| size > 0);
            Some(size.ok_or("expected block, cyclic or plane=SIZE")?)
        }
    };
    if !within.is_empty() {
        given.warn(format_args!("'{within}' is ignored: tasks share the job's cores on each node"));
    }
    Ok(plane)
}

/// Reads `yes` or `no`.
pub fn truth(text: &str) -> Result<bool, Invalid> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" | "1" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        _ => Err("expected yes or no".into()),
    }
}

/// Which of the submitter's variables a job gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// As it was written.
    pub text: OsText,
    /// All of them, beside those that are named.
    pub all: bool,
    /// Names, each with its value or else with the submitter's.
    pub named: Vec<(OsText, Option<OsText>)>,
}

/// Reads `ALL`, `NONE`, or a list of `NAME` and `NAME=VALUE`. Quotes keep a comma in a value.
pub fn export(text: &OsStr) -> Result<Export, Invalid> {
    let mut export = Export { text: text.into(), all: false, named: Vec::new() };
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let name_end = rest.iter().position(|byte| b",=".contains(byte)).unwrap_or(rest.len());
        let (name, after) = rest.split_at(name_end);
        let (value, after) = match after {
            [b'=', value @ ..] => exported_value(value),
            _ => (None, after),
        };
        rest = after.get(1..).unwrap_or_default();
        let is = |word: &str| value.is_none() && name.eq_ignore_ascii_case(word.as_bytes());
        if is("ALL") {
            export.all = true;
        } else if name.is_empty() && value.is_some() {
            return Err("a value has no name before its '='".into());
        } else if !(is("NONE") || is("NIL") || name.is_empty()) {
            let text = |bytes| OsText::from(OsStr::from_bytes(bytes));
            export.named.push((text(name.trim_ascii()), value.map(text)));
        }
    }
    Ok(export)
}

fn exported_value(text: &[u8]) -> (Option<&[u8]>, &[u8]) {
    if let [quote @ (b'"' | b'\''), inner @ ..] = text
        && let Some(end) = inner.iter().position(|byte| byte == quote)
        && matches!(inner.get(end + 1), None | Some(b','))
    {
        return (Some(&inner[..end]), &inner[end + 1..]);
    }
    let (value, rest) =
        text.split_at(text.iter().position(|&byte| byte == b',').unwrap_or(text.len()));
    (Some(value), rest)
}
