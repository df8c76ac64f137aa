//! A condition on properties, written as in SQL's `WHERE`.
//!
//! Unlike SQL there is no third truth value: a comparison with an absent property is false, and `NOT`
//! makes that true.

mod compare;
mod parse;
mod print;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use wasq_task::{Properties, printable};

use self::parse::Bounds;

const TYPED: Bounds = Bounds { bytes: 16 << 10, depth: 24 };
/// Printing and joining make a filter larger than it was typed, and it must still be read back.
const STORED: Bounds = Bounds { bytes: 128 << 10, depth: 48 };

/// A condition such as `cluster = 'Kyle' AND memnode >= 32 * 1024`. Cloning one is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter(Arc<Term>);

/// Why a filter was not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    /// It breaks the grammar.
    #[error("expected {expected} {}", place(*column, found))]
    Syntax {
        /// What could have come.
        expected: &'static str,
        /// The character at which it goes wrong, from 1.
        column: usize,
        /// The start of what came instead, made printable. Empty at the end.
        found: String,
    },
    /// It has too many bytes.
    #[error("the filter is longer than {most} bytes")]
    TooLong {
        /// The limit.
        most: usize,
    },
    /// It has too many levels of parentheses.
    #[error("the filter is nested more than {most} deep")]
    TooDeep {
        /// The limit.
        most: usize,
    },
}

fn place(column: usize, found: &str) -> String {
    match found {
        "" => "at the end".to_owned(),
        _ => format!("at character {column}, where it says `{found}`"),
    }
}

/// `All` and `Any` hold two terms or more, and none of their own kind; `Not` holds no `Not`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Term {
    All(Vec<Term>),
    Any(Vec<Term>),
    Not(Box<Term>),
    Property(String, Test),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Test {
    IsOn,
    IsNull { wanted: bool },
    Compare(Operator, String),
    In { values: Vec<String>, wanted: bool },
    Like { pattern: String, wanted: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Filter {
    /// The property is there, and is not empty, `NO`, `false` or `0`.
    pub fn has(name: impl AsRef<str>) -> Self {
        Term::property(name.as_ref(), Test::IsOn).into()
    }

    /// The property has this value.
    pub fn equals(name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        Term::property(name.as_ref(), Test::Compare(Operator::Equal, printable(value.as_ref())))
            .into()
    }

    /// Both hold. Terms that `self` already demands are not added again.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let mut terms = self.into_term().conjuncts();
        let mut added = other.into_term().conjuncts();
        added.retain(|term| !terms.contains(term));
        terms.append(&mut added);
        Term::all(terms).into()
    }

    /// Either holds.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Term::any(vec![self.into_term(), other.into_term()]).into()
    }

    /// It does not hold.
    #[must_use]
    pub fn negated(self) -> Self {
        self.into_term().negated().into()
    }

    /// Whether it holds for these properties.
    pub fn matches(&self, properties: &Properties) -> bool {
        self.0.holds(properties)
    }

    /// What is left to decide once these properties are known, or the answer if nothing is.
    pub fn given(&self, known: &Properties) -> Result<Self, bool> {
        self.0.given(known).map(Self::from)
    }

    /// The names that it uses, in lower case, in order and each once.
    pub fn properties(&self) -> Vec<&str> {
        let mut names = BTreeSet::new();
        self.0.collect_names(&mut names);
        names.into_iter().collect()
    }

    /// Offers `read` each value that is compared with a property and is no number, after that
    /// property's name. A number that it gives takes the value's place.
    pub fn with_numbers<E>(
        self,
        read: impl Fn(&str, &str) -> Result<Option<f64>, E>,
    ) -> Result<Self, E> {
        let mut term = self.into_term();
        term.change_values(&|name, value| {
            if compare::number(value).is_none()
                && let Some(number) = read(name, value)?
            {
                *value = number.to_string();
            }
            Ok(())
        })?;
        Ok(term.into())
    }

    /// Fails if joining has made it too large to be read back once it is stored.
    pub fn check_size(&self) -> Result<(), FilterError> {
        parse::filter(&self.to_string(), STORED).map(drop)
    }

    fn into_term(self) -> Term {
        Arc::unwrap_or_clone(self.0)
    }
}

impl Term {
    fn property(name: &str, test: Test) -> Self {
        Self::Property(printable(name).to_lowercase(), test)
    }

    fn all(terms: Vec<Self>) -> Self {
        Self::joined(terms.into_iter().flat_map(Self::conjuncts).collect(), Self::All)
    }

    fn any(terms: Vec<Self>) -> Self {
        let disjuncts = |term| match term {
            Self::Any(terms) => terms,
            other => vec![other],
        };
        Self::joined(terms.into_iter().flat_map(disjuncts).collect(), Self::Any)
    }

    fn joined(terms: Vec<Self>, join: fn(Vec<Self>) -> Self) -> Self {
        <[Self; 1]>::try_from(terms).map_or_else(join, |[only]| only)
    }

    fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::All(terms) => terms,
            other => vec![other],
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    fn holds(&self, properties: &Properties) -> bool {
        match self {
            Self::All(terms) => terms.iter().all(|term| term.holds(properties)),
            Self::Any(terms) => terms.iter().any(|term| term.holds(properties)),
            Self::Not(term) => !term.holds(properties),
            Self::Property(name, test) => test.passes(properties.get(name).map(String::as_str)),
        }
    }

    fn given(&self, known: &Properties) -> Result<Self, bool> {
        let fold = |terms: &[Self], decisive: bool, join: fn(Vec<Self>) -> Self| {
            let rest = terms.iter().map(|term| term.given(known));
            let open: Vec<_> =
                rest.filter(|rest| *rest != Err(!decisive)).collect::<Result<_, _>>()?;
            if open.is_empty() { Err(!decisive) } else { Ok(join(open)) }
        };
        match self {
            Self::All(terms) => fold(terms, false, Self::all),
            Self::Any(terms) => fold(terms, true, Self::any),
            Self::Not(term) => term.given(known).map(Self::negated).map_err(|truth| !truth),
            Self::Property(name, _) if known.contains_key(name) => Err(self.holds(known)),
            Self::Property(..) => Ok(self.clone()),
        }
    }

    fn change_values<E>(
        &mut self,
        change: &impl Fn(&str, &mut String) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter_mut().try_for_each(|term| term.change_values(change))
            }
            Self::Not(term) => term.change_values(change),
            Self::Property(name, Test::Compare(_, value)) => change(name, value),
            Self::Property(name, Test::In { values, .. }) => {
                values.iter_mut().try_for_each(|value| change(name, value))
            }
            Self::Property(..) => Ok(()),
        }
    }

    fn collect_names<'a>(&'a self, names: &mut BTreeSet<&'a str>) {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().for_each(|term| term.collect_names(names));
            }
            Self::Not(term) => term.collect_names(names),
            Self::Property(name, _) => drop(names.insert(name)),
        }
    }
}

impl From<Term> for Filter {
    fn from(term: Term) -> Self {
        Self(Arc::new(term))
    }
}

impl FromStr for Filter {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Self, FilterError> {
        parse::filter(text, TYPED).map(Self::from)
    }
}

// It travels as text, so that what a client sends is held to the parser's limits.
impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        parse::filter(&text, STORED).map(Self::from).map_err(de::Error::custom)
    }
}
