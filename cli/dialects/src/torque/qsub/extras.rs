//! The attributes of `-W`.

use super::JobOptions;
use crate::common::{Given, Invalid};
use crate::torque::quoted;
use crate::torque::units::parse_number;
use crate::torque::usage::set;

enum Meaning {
    Honoured(fn(&mut JobOptions, &str, &mut Given<'_>) -> Result<(), Invalid>),
    Ignored(&'static str),
    Refused(&'static str),
}
use Meaning::{Honoured, Ignored, Refused};

const NO_STAGING: &str = "copy the files in the job's script";

#[rustfmt::skip]
const EXTRAS: &[(&str, Meaning)] = &[
    ("depend", Honoured(|job, text, _| set(&mut job.depend, Some(text.parse()?)))),
    ("umask", Honoured(|job, text, _| {
        let mask = u32::from_str_radix(text, 8).ok().filter(|&mask| mask <= 0o777);
        set(&mut job.umask, Some(mask.ok_or("umask is an octal number such as 022")?))
    })),
    ("block", Honoured(|job, text, _| set(&mut job.blocks, truth(text)?))),
    ("interactive", Honoured(|job, text, _| set(&mut job.interactive, truth(text)?))),
    ("max_run_subjobs", Honoured(|job, text, _| set(&mut job.throttle, Some(parse_number(text, 1, u32::MAX)?)))),
    ("x", Honoured(for_the_scheduler)),
    ("group_list", Ignored("a job runs with the groups of its owner")),
    ("sandbox", Ignored("a job starts in the home folder, or in that of -d")),
    ("run_count", Ignored("attempts are counted from 0")),
    ("stagein", Refused(NO_STAGING)),
    ("stageout", Refused(NO_STAGING)),
];

/// What Maui reads in `x=KEY:VALUE;...` and also knows as a resource.
const AS_RESOURCES: [&str; 5] = ["nmatchpolicy", "naccesspolicy", "advres", "qos", "partition"];

/// Applies the value of one `-W`.
pub fn apply(job: &mut JobOptions, given: &mut Given<'_>) -> Result<(), Invalid> {
    let text = given.mended()?;
    for (name, value) in attributes(&text)? {
        let value = value.trim_matches(['"', '\'']);
        match EXTRAS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, Honoured(set))) => set(job, value, given)?,
            Some((_, Ignored(why))) => given.warn(format_args!("-W {name} is ignored: {why}")),
            Some((_, Refused(why))) => return Err(format!("{name} is not provided: {why}").into()),
            None => return Err(format!("there is no attribute {}", quoted(name)).into()),
        }
    }
    Ok(())
}

/// A value may hold commas, so only one that `NAME=` follows ends it.
fn attributes(text: &str) -> Result<Vec<(&str, String)>, Invalid> {
    let mut attributes: Vec<(&str, String)> = Vec::new();
    for piece in text.split(',') {
        match (piece.split_once('='), attributes.last_mut()) {
            (Some((name, value)), _) => attributes.push((name.trim(), value.trim().to_owned())),
            (None, Some((_, value))) => value.extend([",", piece]),
            (None, None) => return Err("expected NAME=VALUE".into()),
        }
    }
    Ok(attributes)
}

fn truth(text: &str) -> Result<bool, Invalid> {
    Ok(text.to_ascii_lowercase().parse().map_err(|_| "expected true or false")?)
}

fn for_the_scheduler(
    job: &mut JobOptions,
    text: &str,
    given: &mut Given<'_>,
) -> Result<(), Invalid> {
    for item in text.split(';') {
        let item = item
            .split_once(':')
            .filter(|(key, _)| key.eq_ignore_ascii_case("flags"))
            .map_or(item, |(_, flag)| flag);
        match item.split_once(':') {
            Some((key, value)) if AS_RESOURCES.contains(&key.to_ascii_lowercase().as_str()) => {
                job.resources.add(&format!("{key}={value}"))?;
            }
            _ => {
                given.warn(format_args!("-W x={} is ignored: it has no meaning here", quoted(item)))
            }
        }
    }
    Ok(())
}
