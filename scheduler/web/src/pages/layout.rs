//! What stands around every page.

use axum::http::StatusCode;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::assets::address;
use crate::{Problem, Viewer};

pub(super) type Page = Result<Html<String>, Problem>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    Nodes,
    Queue,
    Gantt,
    Usage,
}

const TABS: [(Tab, &str, &str); 4] = [
    (Tab::Nodes, "Nodes", "./"),
    (Tab::Queue, "Queue", "jobs"),
    (Tab::Gantt, "Gantt", "gantt"),
    (Tab::Usage, "Usage", "usage"),
];

/// A page that the script keeps up to date.
pub(super) fn live(viewer: &Viewer, tab: Tab, title: &str, content: &Markup) -> Page {
    page(viewer, tab, title, &html! { main data-live { (content) } })
}

pub(super) fn page(viewer: &Viewer, tab: Tab, title: &str, main: &Markup) -> Page {
    let account = html! {
        button #pause type="button" title="Stops and starts this page's updates" hidden { "Pause" }
        @match viewer.user() {
            Some(user) => {
                span.minor { (user) }
                form method="post" action="logout" { button { "Sign out" } }
            }
            None => span { "public view" },
        }
    };
    let site = viewer.site_name();
    let header = header(&site, Some(tab), &account);
    Ok(Html(document(viewer.base(), &format!("{title} · {site}"), &header, main).into_string()))
}

/// The page for a request that is refused.
pub(crate) fn problem(problem: &Problem, base: &str) -> Markup {
    let is_stranger = problem.status == StatusCode::UNAUTHORIZED;
    let title = match problem.status.canonical_reason() {
        _ if is_stranger => "Sign in",
        reason => reason.unwrap_or("Error"),
    };
    let main = html! {
        main {
            h1 { (title) }
            p.alert role="alert" { (problem.message) }
        }
    };
    document(base, &format!("{title} · wasq"), &header("", None, &html! {}), &main)
}

fn header(site: &str, current: Option<Tab>, account: &Markup) -> Markup {
    html! {
        header {
            span.brand { img src=(address("icon.svg")) alt=""; b { "wasq" } (site) }
            nav.tabs aria-label="Pages" {
                @for (tab, name, href) in TABS {
                    a href=(href) aria-current=[(current == Some(tab)).then_some("page")] { (name) }
                }
            }
            div.account { (account) }
        }
    }
}

fn document(base: &str, title: &str, header: &Markup, main: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                base href=(base);
                link rel="icon" href=(address("icon.svg"));
                link rel="stylesheet" href=(address("style.css"));
                script src=(address("live.js")) defer {}
            }
            body { (header) p #status role="status" {} (main) }
        }
    }
}
