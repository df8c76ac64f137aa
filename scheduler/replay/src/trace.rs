//! Reading the Standard Workload Format: a job a line, and header lines that start with `;`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use wasq_task::units::Size;
use wasq_task::{Limits, printable};

const MAX_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: usize = 4096;
/// Three centuries, so that seconds since 1970 pass too.
const MAX_SUBMIT_SECONDS: u64 = 10_000_000_000;
/// The requested time is the last field that a replay needs.
const FEWEST_FIELDS: usize = 9;

/// A machine and the jobs that it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The machine's size.
    pub processors: u32,
    /// In order of submission. There is at least one.
    pub jobs: Vec<TraceJob>,
    /// How many records have no submit time, run time or size, or are wider than the machine.
    pub dropped: usize,
}

/// One job. Its times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceJob {
    /// When it arrives.
    pub submit: u64,
    /// How long it runs, which is at most its limit.
    pub run: u64,
    /// The time that it requests.
    pub limit: u64,
    /// Its size.
    pub processors: u32,
    /// Its owner's number, if the trace has one.
    pub user: Option<u32>,
}

/// Why a trace cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// It cannot be read.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    /// It is past the limit.
    #[error("it is over the limit of {}", Size(MAX_BYTES))]
    TooLarge,
    /// It is compressed, or in UTF-16.
    #[error("it is not plain text; unpack it if it is compressed, or save it as UTF-8")]
    NotText,
    /// A line is neither a job nor a comment.
    #[error("line {line}: {cause}")]
    Invalid {
        /// Which, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// It has nothing but comments.
    #[error("it holds no job")]
    Empty,
    /// The machine's size is not known.
    #[error("it has no header line `; MaxProcs: N`")]
    NoSize,
    /// Nothing is left to replay.
    #[error("it has no job that ran and fits the machine; {dropped} records were dropped")]
    NoJobs {
        /// How many records there are.
        dropped: usize,
    },
}

impl Trace {
    /// The largest machine.
    pub const MAX_PROCESSORS: u32 = 1 << 20;

    /// Reads a file. `processors` takes the place of the size in its header.
    pub fn read(path: &Path, processors: Option<u32>) -> Result<Self, TraceError> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        if file.metadata()?.len() > MAX_BYTES
            || file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES
        {
            return Err(TraceError::TooLarge);
        }
        Self::parse(&bytes, processors)
    }

    /// The same, from a file's content.
    pub fn parse(bytes: &[u8], mut processors: Option<u32>) -> Result<Self, TraceError> {
        if bytes.contains(&0) {
            return Err(TraceError::NotText);
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        let line_end = if text.contains('\n') { '\n' } else { '\r' };
        let (mut records, mut fields, mut width) = (Vec::new(), Vec::new(), None);
        for (index, line) in text.split(line_end).map(str::trim).enumerate() {
            let invalid = |cause| TraceError::Invalid { line: index + 1, cause };
            if let Some(comment) = line.strip_prefix(';') {
                if processors.is_none() {
                    processors = machine_size(comment).map_err(invalid)?;
                }
            } else if !line.is_empty() {
                if line.len() > MAX_LINE_BYTES {
                    return Err(invalid(format!("a job may take at most {MAX_LINE_BYTES} bytes")));
                }
                fields.clear();
                fields.extend(line.split_whitespace());
                let width = *width.get_or_insert(fields.len());
                records.push(record(&fields, width).map_err(invalid)?);
            }
        }
        if records.is_empty() {
            return Err(TraceError::Empty);
        }
        let (processors, total) = (processors.ok_or(TraceError::NoSize)?, records.len());
        let fitting = records.into_iter().flatten().filter(|&(_, widest)| widest <= processors);
        let mut jobs: Vec<_> = fitting.map(|(job, _)| job).collect();
        jobs.sort_by_key(|job| job.submit);
        match total - jobs.len() {
            dropped if jobs.is_empty() => Err(TraceError::NoJobs { dropped }),
            dropped => Ok(Self { processors, jobs, dropped }),
        }
    }
}

fn machine_size(comment: &str) -> Result<Option<u32>, String> {
    let named =
        comment.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case("MaxProcs"));
    let Some((_, value)) = named else { return Ok(None) };
    // A list of partitions' sizes may follow.
    match value.split_whitespace().next().and_then(|size| size.parse().ok()) {
        Some(size @ 1..=Trace::MAX_PROCESSORS) => Ok(Some(size)),
        _ => Err(format!("MaxProcs must be a number from 1 to {}", Trace::MAX_PROCESSORS)),
    }
}

/// The job, if it ran, and the most processors that it asked for or used.
fn record(fields: &[&str], width: usize) -> Result<Option<(TraceJob, u32)>, String> {
    match fields.len() {
        found @ ..FEWEST_FIELDS => {
            return Err(format!(
                "a job is 18 numbers with blanks between them, and this has {found}"
            ));
        }
        found if found != width => {
            return Err(format!("it has {found} fields, and the first job has {width}"));
        }
        _ => {}
    }
    let field = |number: usize, meaning: &str, most: u64| {
        let text = fields.get(number - 1).copied().unwrap_or("-1");
        known(text, most).map_err(|cause| {
            format!(
                "field {number}, {meaning}, is '{}', which is {cause}",
                printable(&format!("{text:.30}"))
            )
        })
    };
    let count = |number, meaning| {
        let count = field(number, meaning, u32::MAX.into())?;
        Ok::<_, String>(count.and_then(|count| u32::try_from(count).ok()))
    };
    let longest = Limits::MAX_WALLTIME.as_secs();
    let submit = field(2, "the submit time", MAX_SUBMIT_SECONDS)?;
    let run = field(4, "the run time", longest)?.filter(|&run| run > 0);
    let used = count(5, "the processors used")?.filter(|&used| used > 0);
    let asked = count(8, "the processors requested")?.filter(|&asked| asked > 0);
    let limit = field(9, "the time requested", u64::MAX)?.filter(|&limit| limit > 0);
    let user = count(12, "the user")?;
    let (Some(submit), Some(run), Some(processors)) = (submit, run, asked.or(used)) else {
        return Ok(None);
    };
    // With no request on record, the job is taken to have asked for exactly what it needs.
    let limit = limit.unwrap_or(run).min(longest);
    let job = TraceJob { submit, run: run.min(limit), limit, processors, user };
    Ok(Some((job, processors.max(used.unwrap_or(0)))))
}

/// A number without its fraction, or `None` for a negative one, which means unknown.
fn known(text: &str, most: u64) -> Result<Option<u64>, String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let number = whole.parse::<i64>().ok().filter(|_| fraction.bytes().all(|b| b.is_ascii_digit()));
    match u64::try_from(number.ok_or("not a number")?) {
        Ok(number) if number > most => Err(format!("over the limit of {most}")),
        number => Ok(number.ok()),
    }
}
