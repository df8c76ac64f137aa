//! Job ids: `12.server`, the array `13[].server` and its member `13[4].server`.

use wasq_core::{JobId, Selector};
use wasq_protocol::{JobView, Part};
use winnow::ascii::digit1;
use winnow::combinator::{delimited, opt, preceded};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

/// Reads an id. There is one server, so the name after the number is not looked at.
pub fn parse_id(text: &str) -> Option<Selector> {
    fn id(input: &mut &str) -> Result<Selector, EmptyError> {
        let id = JobId(digit1.parse_to().parse_next(input)?);
        let index = opt(delimited('[', opt(digit1.parse_to()), ']')).parse_next(input)?;
        let in_host = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_' | '@' | '*');
        opt(preceded(one_of(['.', '@']), take_while(1.., in_host))).parse_next(input)?;
        Ok(Selector { id, index: index.flatten() })
    }
    id.parse(text).ok()
}

/// An id with no server. `index` is `Some(None)` for a whole array.
pub fn sequence(id: u64, index: Option<Option<u32>>) -> String {
    match index {
        None => id.to_string(),
        Some(None) => format!("{id}[]"),
        Some(Some(index)) => format!("{id}[{index}]"),
    }
}

/// The id of a row, with no server.
pub fn sequence_of(view: &JobView) -> String {
    let is_member = matches!(view.part, Part::Task(_));
    let index = view.job.array.as_ref().map(|_| view.index().filter(|_| is_member));
    sequence(view.job.id.0, index)
}

/// What a selector names, with no server.
pub fn sequence_selected(selector: Selector) -> String {
    sequence(selector.id.0, selector.index.map(Some))
}
