//! The grammar of `-l`, such as `{gpu>0}/nodes=2/core=4+nodes=1,walltime=1:30`.
//!
//! Only a filter can nest, and [`Filter`] holds that to its own limit.

use std::fmt;
use std::time::Duration;

use wasq_core::Filter;
use wasq_task::printable;
use winnow::ascii::{Caseless, digit1, multispace0};
use winnow::combinator::{
    alt, cut_err, delimited, eof, not, opt, preceded, repeat, separated, terminated,
};
use winnow::error::{ContextError, ErrMode};
use winnow::token::{one_of, take_till, take_while};
use winnow::{ModalResult, Parser};

use super::options::Written;
use crate::oar::OarError;

const MAX_BYTES: usize = 16 << 10;
const MAX_GROUPS: usize = 32;
const MAX_LEVELS: usize = 8;

/// One `-l`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Wanted {
    pub groups: Vec<Hierarchy>,
    pub walltime: Option<Duration>,
    /// A comma stands between two groups. It adds them, which is seldom what was meant.
    pub adds_by_comma: bool,
}

/// Levels of which each lies within the one before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Hierarchy {
    /// As it was written, and as it was understood.
    pub filter: Option<(String, Filter)>,
    pub levels: Vec<Level>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Level {
    /// In lower case.
    pub name: String,
    pub count: Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Count {
    Exactly(u32),
    /// All that there are.
    All,
    /// All that work now.
    Best,
}

/// What could have come.
type Expected = ContextError<&'static str>;
type Parsed<T> = ModalResult<T, Expected>;
type Group<'a> = (Option<&'a str>, Vec<Level>);

pub(super) fn parse(written: &Written) -> Result<Wanted, OarError> {
    let Written { text, origin } = written;
    let mistake = |cause| OarError::Resources { origin: *origin, text: text.clone(), cause };
    if text.len() > MAX_BYTES {
        return Err(mistake(format!("it is longer than {MAX_BYTES} bytes")));
    }
    let (groups, walltime) = preceded(multispace0, request).parse(text).map_err(|error| {
        let expected = error.inner().context().next().unwrap_or(&"NAME=COUNT");
        mistake(match text.get(error.offset()..).unwrap_or_default() {
            "" => format!("expected {expected} at the end"),
            rest => format!("expected {expected} where it says `{:.30}`", printable(rest)),
        })
    })?;
    if groups.len() > MAX_GROUPS || groups.iter().any(|(_, group)| group.1.len() > MAX_LEVELS) {
        return Err(mistake(format!(
            "at most {MAX_GROUPS} groups of {MAX_LEVELS} levels are read"
        )));
    }
    let adds_by_comma = groups.iter().any(|&(joint, _)| joint == ',');
    let hierarchy = |(_, (filter, levels)): (char, Group<'_>)| {
        let filter = filter.map(str::trim).filter(|text| !text.is_empty());
        let filter = filter.map(|text| text.parse().map(|filter| (text.to_owned(), filter)));
        let filter = filter.transpose().map_err(|error| mistake(format!("in the braces, {error}")));
        Ok(Hierarchy { filter: filter?, levels })
    };
    let groups = groups.into_iter().map(hierarchy).collect::<Result<_, OarError>>()?;
    Ok(Wanted { groups, walltime, adds_by_comma })
}

/// Each group comes with the sign before it.
type Request<'a> = (Vec<(char, Group<'a>)>, Option<Duration>);

fn request<'a>(input: &mut &'a str) -> Parsed<Request<'a>> {
    let mut last_walltime = terminated(walltime, must(eof, "nothing more after the walltime"));
    if let Some(time) = opt(last_walltime.by_ref()).parse_next(input)? {
        return Ok((Vec::new(), Some(time)));
    }
    let mut groups = vec![('+', group(input)?)];
    let joint = terminated(token(one_of(['+', ','])), not(Caseless("walltime")));
    groups.append(&mut repeat(0.., (joint, group)).parse_next(input)?);
    let end = alt((preceded(token(','), last_walltime).map(Some), eof.value(None)));
    let time = must(end, "`/`, `+` or `,walltime=`").parse_next(input)?;
    Ok((groups, time))
}

fn group<'a>(input: &mut &'a str) -> Parsed<Group<'a>> {
    let quoted = |mark: char| (mark, take_till(0.., mark), mark).void();
    let piece = alt((quoted('\''), quoted('"'), take_till(1.., ['\'', '"', '}']).void()));
    let inside = repeat::<_, _, (), _, _>(0.., piece).take();
    let filter = opt(delimited('{', inside, must(token('}'), "`}`"))).parse_next(input)?;
    let slash = || opt(token('/'));
    let levels = delimited(slash(), separated(1.., level, token('/')), slash());
    Ok((filter, must(levels, "NAME=COUNT").parse_next(input)?))
}

fn level(input: &mut &str) -> Parsed<Level> {
    let word = take_while(1.., |next: char| next.is_ascii_alphanumeric() || next == '_');
    let name = token(word).map(str::to_ascii_lowercase).verify(|name: &str| name != "walltime");
    let count = alt((
        number.map(Count::Exactly),
        Caseless("ALL").value(Count::All),
        Caseless("BEST").value(Count::Best),
    ));
    let count = preceded(must(token('='), "`=`"), must(token(count), "a count, ALL or BEST"));
    (name, count).map(|(name, count)| Level { name, count }).parse_next(input)
}

/// Hours, then minutes and seconds if they are given. None of them has a bound.
fn walltime(input: &mut &str) -> Parsed<Duration> {
    let time = separated(1..=3, number, ':').map(|parts: Vec<u32>| {
        let seconds = parts.into_iter().zip([3600, 60, 1]);
        Duration::from_secs(seconds.map(|(part, unit)| u64::from(part) * unit).sum())
    });
    let time = terminated(time, not(one_of(|next: char| next != ',' && !next.is_whitespace())));
    let time = must(token(time), "a walltime as HOURS, HOURS:MINUTES or HOURS:MINUTES:SECONDS");
    preceded((token(Caseless("walltime")), must(token('='), "`=`")), time).parse_next(input)
}

fn number(input: &mut &str) -> Parsed<u32> {
    digit1.verify_map(|digits: &str| digits.parse().ok()).parse_next(input)
}

fn token<'a, T>(
    parser: impl Parser<&'a str, T, ErrMode<Expected>>,
) -> impl Parser<&'a str, T, ErrMode<Expected>> {
    terminated(parser, multispace0)
}

/// Makes a failure final, and says what was expected.
fn must<'a, T>(
    parser: impl Parser<&'a str, T, ErrMode<Expected>>,
    expected: &'static str,
) -> impl Parser<&'a str, T, ErrMode<Expected>> {
    cut_err(parser.context(expected))
}

/// As `oarstat` shows it.
impl fmt::Display for Hierarchy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.filter {
            Some((text, _)) => write!(f, "{{({text}) AND type = 'default'}}")?,
            None => f.write_str("{type = 'default'}")?,
        }
        for Level { name, count } in &self.levels {
            write!(f, "/{}=", if name == "nodes" { "network_address" } else { name })?;
            match count {
                Count::Exactly(count) => write!(f, "{count}")?,
                Count::All => f.write_str("ALL")?,
                Count::Best => f.write_str("BEST")?,
            }
        }
        Ok(())
    }
}
