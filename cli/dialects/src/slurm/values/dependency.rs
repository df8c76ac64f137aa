//! Dependencies, such as `afterok:12:13,singleton` or `afterany:7?after:8+5`.

use std::time::Duration;

use wasq_core::{Condition, Dependencies, Selector};

use super::digits;
use crate::common::Invalid;

const MAX_CONDITIONS: usize = 10_000;

type Maker = fn(Selector) -> Condition;

const KINDS: [(&str, Maker); 6] = [
    ("after", |job| Condition::Started(job, Duration::ZERO)),
    ("afterany", Condition::Ended),
    ("afterok", Condition::Ok),
    ("afternotok", Condition::NotOk),
    ("aftercorr", Condition::Corresponding),
    ("afterburstbuffer", Condition::Ended),
];

/// Reads a list in which `,` means that all must hold, and `?` that one is enough.
pub fn parse(text: &str) -> Result<Dependencies, Invalid> {
    let text = text.trim().to_ascii_lowercase();
    if text.contains(',') && text.contains('?') {
        return Err("',' (all of them) and '?' (any of them) cannot be mixed".into());
    }
    if text.matches([',', '?', ':']).count() > MAX_CONDITIONS {
        return Err(format!("it names more than {MAX_CONDITIONS} jobs").into());
    }
    let mut dependencies = Dependencies { any: text.contains('?'), ..Dependencies::default() };
    let mut make: Maker = Condition::Ended;
    for part in text.split([',', '?']).filter(|part| !part.is_empty() && *part != "0") {
        if part == "singleton" {
            dependencies.conditions.push(Condition::Singleton);
            continue;
        }
        let mut ids = part;
        // An id with no kind before it has that of the last part, as in `afterok:1,2`.
        if !part.starts_with(|first: char| first.is_ascii_digit()) {
            let (kind, rest) = part.split_once(':').unwrap_or((part, ""));
            let known = KINDS.iter().find(|(name, _)| *name == kind).ok_or(
                "expected after, afterany, afterok, afternotok or aftercorr with ids, or singleton",
            )?;
            (make, ids) = (known.1, rest);
        }
        for id in ids.split(':') {
            let unreadable = || format!("'{id:.40}' is not a job id, as in afterok:12:13");
            dependencies.conditions.push(condition(make, id).ok_or_else(unreadable)?);
        }
    }
    Ok(dependencies)
}

fn condition(make: Maker, text: &str) -> Option<Condition> {
    let (id, minutes) = text.split_once('+').unwrap_or((text, "0"));
    let delay = Duration::from_secs(u64::from(digits::<u32>(minutes)?) * 60);
    match make(id.strip_suffix("_*").unwrap_or(id).parse().ok()?) {
        Condition::Started(job, _) => Some(Condition::Started(job, delay)),
        other => delay.is_zero().then_some(other),
    }
}

/// One condition, as it is written.
pub fn text(condition: Condition) -> String {
    match condition {
        Condition::Started(job, Duration::ZERO) => format!("after:{job}"),
        Condition::Started(job, delay) => format!("after:{job}+{}", delay.as_secs() / 60),
        Condition::Ok(job) => format!("afterok:{job}"),
        Condition::NotOk(job) => format!("afternotok:{job}"),
        Condition::Ended(job) => format!("afterany:{job}"),
        Condition::Corresponding(job) => format!("aftercorr:{job}_*"),
        Condition::Singleton => "singleton".into(),
    }
}
