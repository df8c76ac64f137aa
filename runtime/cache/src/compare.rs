//! Whether two runs gave the same.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::ops::Range;

use wasq_task::record::{Effect, Sink};
use wasq_task::{ContentHash, OsText, Outcome, printable};

use crate::Entry;

/// One output of a run, set against a second run's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// A path, or words such as `stdout`.
    pub output: OsText,
    /// If they are the same, what they are. If not, where they first part.
    pub result: Result<String, String>,
}

/// Compares all that the run of `receipt` gave with what `replay` did.
pub fn compare(receipt: &Entry, replay: &Entry) -> io::Result<Vec<Comparison>> {
    let (mut theirs, mut ours) = (writes(receipt), writes(replay));
    let mut names: Vec<OsText> = theirs.keys().chain(ours.keys()).cloned().collect();
    names.sort();
    names.dedup();
    let mut all = Vec::new();
    for output in names {
        let expected = gather(receipt, &theirs.remove(&output).unwrap_or_default())?;
        let got = gather(replay, &ours.remove(&output).unwrap_or_default())?;
        all.push(Comparison { result: set_against(&expected, &got), output });
    }
    let (first, second) = (&receipt.summary, &replay.summary);
    let ending = |outcome: &Outcome| {
        let fuel = outcome.fuel_used.unwrap_or(0);
        format!("{}, {}, {fuel} fuel", outcome.verdict, printable(&outcome.message))
    };
    let (expected, got) = (ending(&first.outcome), ending(&second.outcome));
    let is_same = expected == got && first.outcome.exit_code == second.outcome.exit_code;
    let result = if is_same {
        Ok(got)
    } else {
        Err(format!("the receipt has '{expected}', and this run '{got}'"))
    };
    all.push(Comparison { output: "ending".into(), result });
    let reads_alike =
        (&first.record.facts, &first.record.stdin) == (&second.record.facts, &second.record.stdin);
    if all.iter().all(|one| one.result.is_ok())
        && !(reads_alike && first.record.effects == second.record.effects)
    {
        let result =
            Err("this run read, made, renamed or removed others than the receipt says".into());
        all.push(Comparison { output: "files".into(), result });
    }
    Ok(all)
}

/// What was written to each stream and file, in order.
fn writes(run: &Entry) -> BTreeMap<OsText, Vec<Range<u64>>> {
    let mut paths = HashMap::new();
    let mut writes = BTreeMap::from([("stdout".into(), Vec::new()), ("stderr".into(), Vec::new())]);
    for effect in &run.summary.record.effects {
        match effect {
            Effect::Open { file, path, .. } => drop(paths.insert(*file, path.clone())),
            Effect::Write(sink, bytes) => {
                let name = match sink {
                    Sink::Stdout => "stdout".into(),
                    Sink::Stderr => "stderr".into(),
                    Sink::File { file, .. } => paths.get(file).cloned().unwrap_or_default(),
                };
                writes.entry(name).or_default().push(bytes.clone());
            }
            _ => {}
        }
    }
    writes
}

fn gather(run: &Entry, ranges: &[Range<u64>]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for range in ranges {
        run.copy(range, |chunk| bytes.write_all(chunk))?;
        if bytes.len() as u64 > run.length() {
            return Err(io::Error::other(crate::EntryError::Damaged));
        }
    }
    Ok(bytes)
}

fn set_against(expected: &[u8], got: &[u8]) -> Result<String, String> {
    if expected == got {
        return Ok(format!("{} bytes, blake3 {:.16}", got.len(), ContentHash::of(got).to_string()));
    }
    let at = expected.iter().zip(got).take_while(|(one, other)| one == other).count();
    let start = got[..at]
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |end| end + 1)
        .max(at.saturating_sub(40));
    let line = got[..at].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let shown = |bytes: &[u8]| {
        let line: Vec<_> =
            bytes[start..].iter().take_while(|&&byte| byte != b'\n').take(80).copied().collect();
        printable(&String::from_utf8_lossy(&line))
    };
    Err(format!(
        "at byte {at}, on line {line}, the receipt has '{}' and this run '{}'",
        shown(expected),
        shown(got)
    ))
}
