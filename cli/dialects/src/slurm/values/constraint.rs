//! Features that nodes must have, such as `intel&(a100|v100)` or `[rack1|rack2]`.

use wasq_core::Filter;
use winnow::ascii::space0;
use winnow::combinator::{alt, delimited, opt, preceded, repeat, separated};
use winnow::error::ContextError;
use winnow::token::{one_of, take_while};
use winnow::{Parser, Result};

use crate::common::Invalid;

const MAX_BYTES: usize = 1024;
const MAX_DEPTH: usize = 16;
const MAX_CHOICES: usize = 16;

/// Filters of which one must hold for all of a job's nodes. Only brackets give more than one.
pub type Choices = Vec<Filter>;

/// Reads an expression. `&` and `|` bind alike, from the left. `NAME:VALUE` tests a property's value.
pub fn parse(text: &str) -> Result<Choices, Invalid> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is over {MAX_BYTES} bytes long").into());
    }
    if text.contains('*') {
        return Err("counts of nodes with '*' are not provided".into());
    }
    if text.matches('[').count() > 1 {
        return Err("only one choice may stand in brackets".into());
    }
    if text.matches('(').count() > MAX_DEPTH {
        return Err(format!("it has more than {MAX_DEPTH} parentheses").into());
    }
    let choices = expression.parse(text).map_err(|error| {
        let read = text[..error.offset()].chars().count();
        format!("expected features joined by & or |, and character {} does not fit", read + 1)
    })?;
    if choices.len() > MAX_CHOICES {
        return Err(format!("at most {MAX_CHOICES} features may stand in brackets").into());
    }
    choices.iter().try_for_each(Filter::check_size)?;
    Ok(choices)
}

fn expression(input: &mut &str) -> Result<Choices> {
    let first = operand.parse_next(input)?;
    let rest: Vec<(char, Choices)> =
        repeat(.., (one_of(['&', ',', '|']), operand)).parse_next(input)?;
    Ok(rest.into_iter().fold(first, |left, (operator, right)| {
        let join = if operator == '|' { Filter::or } else { Filter::and };
        let pairs = left.iter().flat_map(|left| right.iter().map(move |right| (left, right)));
        pairs.map(|(left, right)| join(left.clone(), right.clone())).collect()
    }))
}

fn operand(input: &mut &str) -> Result<Choices> {
    let choice = separated(1.., operand, '|').map(|each: Vec<Choices>| each.concat());
    let bare = alt((delimited('(', expression, ')'), delimited('[', choice, ']'), feature));
    delimited(space0, bare, space0).parse_next(input)
}

fn feature(input: &mut &str) -> Result<Choices> {
    let word = || {
        take_while::<_, &str, ContextError>(1.., |c: char| {
            c.is_alphanumeric() || "_-.+".contains(c)
        })
    };
    let parts = (opt('!'), word(), opt(preceded(one_of([':', '=']), word())));
    let (not, name, value) = { parts }.parse_next(input)?;
    let filter = value.map_or_else(|| Filter::has(name), |value| Filter::equals(name, value));
    Ok(vec![if not.is_some() { filter.negated() } else { filter }])
}
