//! What both kinds of page have. A page is one file: it runs no script and loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::view::plain;
use crate::{Finding, Results};

pub fn frame(results: &Results, title: &str, body: &Markup) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (plain(title)) " · " (plain(&results.lab)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (body) }
                footer {
                    "Graded by wasq"
                    @if let Some(toolchain) = &results.toolchain { ", toolchain " (plain(toolchain)) }
                }
            }
        }
    };
    markup.into_string()
}

/// The class that colours a result, and a sign that says the same without colour.
pub fn tone(finding: Finding) -> (&'static str, &'static str) {
    match finding {
        Finding::Passed => ("good", "✓"),
        Finding::Partial => ("fair", "◐"),
        Finding::WrongAnswer | Finding::Ended(_) => ("bad", "✗"),
    }
}

/// A bar that is filled to `part` of `whole`.
pub fn bar(part: f64, whole: f64, class: &str) -> Markup {
    let percent = if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 };
    html! { span.bar { span class=(class) style=(format!("width:{percent:.1}%")) {} } }
}

/// `1 test` or `2 tests`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
