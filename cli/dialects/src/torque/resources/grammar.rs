//! The syntax of `-l`: a list `NAME=VALUE,...`, where a value may be a sum `A:B=1+C:D=2`.
//!
//! Nothing nests, so the limits are on length and on the number of parts.

use winnow::ascii::space0;
use winnow::combinator::{
    alt, cut_err, delimited, eof, opt, preceded, repeat, separated, terminated,
};
use winnow::error::{ContextError, ParseError, StrContext};
use winnow::prelude::*;
use winnow::token::{take_till, take_while};

use crate::torque::quoted;

/// The longest list.
pub const MAX_BYTES: usize = 4000;
/// The most parts in a sum.
pub const MAX_PARTS: usize = 64;

/// `NAME` or `NAME=VALUE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

/// Reads `NAME[=VALUE],...`. A comma at the end is allowed.
pub fn list(text: &str) -> Result<Vec<Field<'_>>, String> {
    let value = repeat::<_, _, (), _, _>(1.., alt((in_quotes, take_till(1.., (',', '"')))))
        .take()
        .map(|value: &str| unquoted(value.trim_end()));
    let fields = separated(1.., delimited(space0, field(value), space0), ',');
    let end = (opt(','), space0, eof.context(StrContext::Label("NAME=VALUE after a comma")));
    terminated(fields, end).parse(bounded(text)?).map_err(explain)
}

/// Reads `FIELD:FIELD...+FIELD:FIELD...`.
pub fn sum(text: &str) -> Result<Vec<Vec<Field<'_>>>, String> {
    let value = alt((in_quotes, take_till(1.., (':', '+', '"', '=', ' ')))).map(unquoted);
    let part = separated::<_, _, Vec<_>, _, _, _, _>(1.., cut_err(field(value)), ':');
    let end = eof.context(StrContext::Label("':' or '+'"));
    let parts: Vec<_> =
        terminated(separated(1.., part, '+'), end).parse(bounded(text)?).map_err(explain)?;
    if parts.len() > MAX_PARTS {
        return Err(format!("the sum has more than {MAX_PARTS} parts"));
    }
    Ok(parts)
}

fn bounded(text: &str) -> Result<&str, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("the list is longer than {MAX_BYTES} bytes"));
    }
    Ok(text)
}

fn field<'a>(
    value: impl ModalParser<&'a str, &'a str, ContextError>,
) -> impl ModalParser<&'a str, Field<'a>, ContextError> {
    let name = take_while(1.., |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))
        .context(StrContext::Label("a name or a number"));
    let value = preceded('=', cut_err(value.context(StrContext::Label("a value"))));
    (name, opt(value)).map(|(name, value)| Field { name, value })
}

fn in_quotes<'a>(input: &mut &'a str) -> ModalResult<&'a str> {
    let close = cut_err('"'.context(StrContext::Label("a closing quote")));
    ('"', take_till(0.., '"'), close).take().parse_next(input)
}

fn unquoted(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(value)
}

fn explain(error: ParseError<&str, ContextError>) -> String {
    let expected = error.inner().context().find_map(|context| match context {
        StrContext::Label(label) => Some(*label),
        _ => None,
    });
    let (expected, text) = (expected.unwrap_or("something else"), *error.input());
    match &text[error.offset()..] {
        "" => format!("expected {expected} at the end of {}", quoted(text)),
        rest => format!("expected {expected} at {}", quoted(rest)),
    }
}
