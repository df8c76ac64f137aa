//! The grammar of filters. Every parser here also takes the blanks that follow what it reads.

use wasq_task::printable;
use wasq_task::units::parse_size;
use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{
    alt, cut_err, delimited, eof, fail, not, opt, preceded, repeat, separated, terminated,
};
use winnow::error::{ContextError, ErrMode};
use winnow::token::{none_of, one_of, take_while};
use winnow::{ModalResult, Parser};

use super::compare::number;
use super::{FilterError, Operator, Term, Test};

const KEYWORDS: [&str; 8] = ["and", "between", "in", "is", "like", "not", "null", "or"];

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub bytes: usize,
    pub depth: usize,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Expected(&'static str),
    TooDeep,
}

type Failure = ErrMode<ContextError<Fault>>;
type Parsed<T> = ModalResult<T, ContextError<Fault>>;

pub(super) fn filter(text: &str, bounds: Bounds) -> Result<Term, FilterError> {
    if text.len() > bounds.bytes {
        return Err(FilterError::TooLong { most: bounds.bytes });
    }
    let body = |input: &mut &str| disjunction(input, bounds.depth);
    let mut whole = delimited(multispace0, body, must(eof, "AND, OR or a comparison"));
    whole.parse(text).map_err(|error| {
        let expected = match error.inner().context().next() {
            Some(Fault::TooDeep) => return FilterError::TooDeep { most: bounds.depth },
            Some(Fault::Expected(what)) => what,
            None => "a condition",
        };
        let (before, after) = text.split_at_checked(error.offset()).unwrap_or((text, ""));
        let found = printable(after.chars().take(20).collect::<String>().trim_end());
        FilterError::Syntax { expected, column: before.chars().count() + 1, found }
    })
}

/// Whether a property's name can be written without backquotes.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(is_word_character)
        && !is_keyword(name)
}

fn disjunction(input: &mut &str, room: usize) -> Parsed<Term> {
    let operand = |input: &mut &str| conjunction(input, room);
    separated(1.., operand, alt((keyword("or"), symbol("||")))).map(Term::any).parse_next(input)
}

fn conjunction(input: &mut &str, room: usize) -> Parsed<Term> {
    let operand = must(|input: &mut &str| negation(input, room), "a property's name");
    separated(1.., operand, alt((keyword("and"), symbol("&&")))).map(Term::all).parse_next(input)
}

fn negation(input: &mut &str, room: usize) -> Parsed<Term> {
    let negations: usize = repeat(0.., alt((keyword("not"), symbol("!")))).parse_next(input)?;
    let term = alt((
        |input: &mut &str| parenthesised(input, room, disjunction),
        |input: &mut &str| value_first(input, room),
        |input: &mut &str| name_first(input, room),
    ))
    .parse_next(input)?;
    Ok(if negations % 2 == 1 { term.negated() } else { term })
}

fn parenthesised<T>(
    input: &mut &str,
    room: usize,
    inner: fn(&mut &str, usize) -> Parsed<T>,
) -> Parsed<T> {
    symbol("(").parse_next(input)?;
    let Some(room) = room.checked_sub(1) else {
        return cut_err(fail.context(Fault::TooDeep)).parse_next(input);
    };
    let inside = inner(input, room)?;
    must(symbol(")"), "`)`").parse_next(input)?;
    Ok(inside)
}

/// `16000 < gpumem`
fn value_first(input: &mut &str, room: usize) -> Parsed<Term> {
    let value = alt((token(quoted('\'')), |input: &mut &str| arithmetic(input, room)));
    let (value, operator, name) = (value, operator, name).parse_next(input)?;
    let mirrored = match operator {
        Operator::Less => Operator::Greater,
        Operator::AtMost => Operator::AtLeast,
        Operator::Greater => Operator::Less,
        Operator::AtLeast => Operator::AtMost,
        symmetric => symmetric,
    };
    Ok(Term::property(&name, Test::Compare(mirrored, value)))
}

fn name_first(input: &mut &str, room: usize) -> Parsed<Term> {
    let name = name(input)?;
    let term = |test| Term::property(&name, test);
    let value = || {
        must(move |input: &mut &str| value(input, room), "a value").map(|it| in_units_of(&name, it))
    };
    let is_affirmed = || opt(keyword("not")).map(|not| not.is_none());
    if let Some(operator) = opt(operator).parse_next(input)? {
        return Ok(term(Test::Compare(operator, value().parse_next(input)?)));
    }
    let null = delimited(keyword("is"), is_affirmed(), must(keyword("null"), "NULL"));
    if let Some(wanted) = opt(null).parse_next(input)? {
        return Ok(term(Test::IsNull { wanted }));
    }
    let wanted = is_affirmed().parse_next(input)?;
    let values = delimited(
        must(symbol("("), "`(`"),
        separated(1.., value(), symbol(",")),
        must(symbol(")"), "`,` or `)`"),
    );
    let range = (value(), must(keyword("and"), "AND"), value()).map(|(low, (), high)| {
        let compare = |operator, bound| term(Test::Compare(operator, bound));
        match wanted {
            true => {
                Term::all(vec![compare(Operator::AtLeast, low), compare(Operator::AtMost, high)])
            }
            false => {
                Term::any(vec![compare(Operator::Less, low), compare(Operator::Greater, high)])
            }
        }
    });
    let mut worded = alt((
        preceded(keyword("in"), values).map(|values| term(Test::In { values, wanted })),
        preceded(keyword("like"), value()).map(|pattern| term(Test::Like { pattern, wanted })),
        preceded(keyword("between"), range),
    ));
    match wanted {
        true => Ok(opt(worded.by_ref()).parse_next(input)?.unwrap_or_else(|| term(Test::IsOn))),
        false => must(worded.by_ref(), "IN, LIKE or BETWEEN").parse_next(input),
    }
}

/// `memnode > 4G` would else compare text.
fn in_units_of(name: &str, value: String) -> String {
    let is_memory = ["memnode", "memcore"].iter().any(|known| known.eq_ignore_ascii_case(name));
    match parse_size(&value) {
        Ok(bytes) if is_memory && number(&value).is_none() => (bytes >> 20).to_string(),
        _ => value,
    }
}

fn operator(input: &mut &str) -> Parsed<Operator> {
    token(alt((
        alt(("!=", "<>")).value(Operator::Unequal),
        alt(("==", "=")).value(Operator::Equal),
        "<=".value(Operator::AtMost),
        ">=".value(Operator::AtLeast),
        "<".value(Operator::Less),
        ">".value(Operator::Greater),
    )))
    .parse_next(input)
}

fn name(input: &mut &str) -> Parsed<String> {
    token(alt((quoted('`'), bare_word))).parse_next(input)
}

fn value(input: &mut &str, room: usize) -> Parsed<String> {
    let arithmetic = |input: &mut &str| arithmetic(input, room);
    alt((token(quoted('\'')), token(quoted('"')), arithmetic, token(bare_word))).parse_next(input)
}

/// A lone number keeps its spelling, since `007` may be compared as text.
fn arithmetic(input: &mut &str, room: usize) -> Parsed<String> {
    let sum = |input: &mut &str| sum(input, room);
    let (result, spelling) = sum.with_taken().parse_next(input)?;
    match spelling.trim_end() {
        lone if lone.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => Ok(lone.into()),
        _ if result.is_finite() => Ok(result.to_string()),
        _ => must(fail, "arithmetic that has a result").parse_next(input),
    }
}

fn sum(input: &mut &str, room: usize) -> Parsed<f64> {
    let mut total = product(input, room)?;
    while let Some(sign) = opt(token(one_of(['+', '-']))).parse_next(input)? {
        let operand = product(input, room)?;
        total += if sign == '+' { operand } else { -operand };
    }
    Ok(total)
}

fn product(input: &mut &str, room: usize) -> Parsed<f64> {
    let mut total = factor(input, room)?;
    while let Some(sign) = opt(token(one_of(['*', '/']))).parse_next(input)? {
        let operand = factor(input, room)?;
        total = if sign == '*' { total * operand } else { total / operand };
    }
    Ok(total)
}

fn factor(input: &mut &str, room: usize) -> Parsed<f64> {
    let is_negative = opt(symbol("-")).parse_next(input)?.is_some();
    // `2080ti` and `10.0.0.1` are words.
    let word_goes_on = one_of(|next: char| next != '-' && is_word_character(next));
    let digits = terminated((digit1, opt(('.', digit1))).take(), not(word_goes_on));
    let number = token(digits).verify_map(|digits: &str| digits.parse().ok());
    let size =
        alt((number, |input: &mut &str| parenthesised(input, room, sum))).parse_next(input)?;
    Ok(if is_negative { -size } else { size })
}

/// A mark stands for itself when it is doubled. Filters show in other users' listings, so control
/// characters are refused.
fn quoted<'a>(mark: char) -> impl Parser<&'a str, String, Failure> {
    let is_printable = |character: &char| {
        character.is_ascii_graphic() || printable(&character.to_string()).chars().count() == 1
    };
    let character = alt((none_of(mark).verify(is_printable), preceded(mark, mark)));
    delimited(mark, repeat(0.., character), must(mark, "a closing quote"))
}

fn bare_word(input: &mut &str) -> Parsed<String> {
    word.verify(|word: &str| !is_keyword(word)).map(str::to_owned).parse_next(input)
}

fn word<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    take_while(1.., is_word_character).parse_next(input)
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || "_.-".contains(character)
}

fn is_keyword(word: &str) -> bool {
    KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn keyword<'a>(wanted: &'static str) -> impl Parser<&'a str, (), Failure> {
    token(word.verify(move |word: &str| word.eq_ignore_ascii_case(wanted))).void()
}

fn symbol<'a>(wanted: &'static str) -> impl Parser<&'a str, (), Failure> {
    token(wanted).void()
}

fn token<'a, T>(parser: impl Parser<&'a str, T, Failure>) -> impl Parser<&'a str, T, Failure> {
    terminated(parser, multispace0)
}

/// Makes a failure final, and says what was expected.
fn must<'a, T>(
    parser: impl Parser<&'a str, T, Failure>,
    expected: &'static str,
) -> impl Parser<&'a str, T, Failure> {
    cut_err(parser.context(Fault::Expected(expected)))
}
