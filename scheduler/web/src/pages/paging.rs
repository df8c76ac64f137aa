//! Long lists, a page at a time, and the addresses that lead through them.

use std::ops::Range;

use maud::{Markup, html};

/// A page's path, and those of its parameters that are not empty.
#[derive(Clone)]
pub(super) struct Address {
    path: String,
    query: Vec<(&'static str, String)>,
}

impl Address {
    pub fn of(path: impl Into<String>) -> Self {
        Self { path: path.into(), query: Vec::new() }
    }

    pub fn with(&self, name: &'static str, value: impl ToString) -> Self {
        let mut address = self.clone();
        address.query.retain(|(other, _)| *other != name);
        address
            .query
            .extend(Some((name, value.to_string())).filter(|(_, value)| !value.is_empty()));
        address
    }

    pub fn href(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match query.extend_pairs(&self.query).finish() {
            query if query.is_empty() => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }
}

pub(super) struct Paging {
    /// From 1.
    number: usize,
    size: usize,
    total: usize,
}

impl Paging {
    /// A list may shrink under a reader, who then gets its last page.
    pub fn new(wanted: Option<usize>, size: usize, total: usize) -> Self {
        Self { number: wanted.unwrap_or(1).min(total.div_ceil(size)).max(1), size, total }
    }

    pub fn number(&self) -> usize {
        self.number
    }

    pub fn range(&self) -> Range<usize> {
        (self.number - 1) * self.size..(self.number * self.size).min(self.total)
    }

    /// Nothing, if all is on one page.
    pub fn links(&self, address: &Address, things: &str) -> Markup {
        let Range { start, end } = self.range();
        let link = |exists: bool, number: usize, words| {
            button(exists.then(|| address.with("page", number).href()), words)
        };
        html! {
            @if self.total > self.size {
                nav.row aria-label={ "Pages of " (things) } {
                    (link(start > 0, self.number - 1, "Previous"))
                    span { (things) " " (start + 1) "–" (end) " of " (self.total) }
                    (link(end < self.total, self.number + 1, "Next"))
                }
            }
        }
    }
}

/// A link that looks like a button, and is greyed where it leads nowhere.
pub(super) fn button(href: Option<String>, words: &str) -> Markup {
    html! {
        @match href {
            Some(href) => a.button href=(href) { (words) },
            None => span.button aria-disabled="true" { (words) },
        }
    }
}
