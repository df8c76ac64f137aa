//! A filter as text that parses back to the same filter.

use std::fmt::{self, Display, Formatter};

use super::parse::is_plain_name;
use super::{Filter, Operator, Term, Test};

impl Display for Filter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any(terms) => join(f, terms, " OR ", |f, term| term.fmt(f)),
            Self::All(terms) => join(f, terms, " AND ", operand),
            Self::Not(term) => f.write_str("NOT ").and_then(|()| operand(f, term)),
            Self::Property(name, test) if is_plain_name(name) => write!(f, "{name}{test}"),
            Self::Property(name, test) => write!(f, "`{}`{test}", name.replace('`', "``")),
        }
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let not = |wanted: &bool| if *wanted { "" } else { " NOT" };
        match self {
            Self::IsOn => Ok(()),
            Self::IsNull { wanted } => write!(f, " IS{} NULL", not(wanted)),
            Self::Compare(operator, text) => write!(f, " {} {}", operator.symbol(), Value(text)),
            Self::Like { pattern, wanted } => write!(f, "{} LIKE {}", not(wanted), Value(pattern)),
            Self::In { values, wanted } => {
                write!(f, "{} IN (", not(wanted))?;
                join(f, values, ", ", |f, text| Value(text).fmt(f))?;
                f.write_str(")")
            }
        }
    }
}

impl Operator {
    fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::Unequal => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        }
    }
}

struct Value<'a>(&'a str);

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match !self.0.is_empty() && self.0.bytes().all(|byte| byte.is_ascii_digit()) {
            true => f.write_str(self.0),
            false => write!(f, "'{}'", self.0.replace('\'', "''")),
        }
    }
}

fn operand(f: &mut Formatter<'_>, term: &Term) -> fmt::Result {
    match term {
        Term::All(_) | Term::Any(_) => write!(f, "({term})"),
        Term::Not(_) | Term::Property(..) => term.fmt(f),
    }
}

fn join<T>(
    f: &mut Formatter<'_>,
    items: &[T],
    separator: &str,
    show: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.iter().enumerate() {
        f.write_str(if index == 0 { "" } else { separator })?;
        show(f, item)?;
    }
    Ok(())
}
