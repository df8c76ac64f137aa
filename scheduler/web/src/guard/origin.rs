//! Keeping other sites' pages out.
//!
//! A site can point a name of its own at this machine, and its pages could then read ours. The `Host`
//! header shows that. Its pages can also post forms here, which the `Origin` header shows.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri, header};
use wasq_controller::Portal;
use wasq_site::WebSettings;

use super::text_of;
use crate::Problem;

/// Any port will do, since a tunnel changes it.
pub fn check_host(
    headers: &HeaderMap,
    settings: &WebSettings,
    local: IpAddr,
    portal: &Portal,
) -> Result<(), Problem> {
    let given = text_of(headers, header::HOST).filter(|host| !host.contains('@'));
    let authority = given.and_then(|host| host.parse::<Authority>().ok());
    let authority =
        authority.ok_or_else(|| Problem::bad_request("the Host header names no host"))?;
    let host = authority.host().to_ascii_lowercase();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>().map(|it| it.to_canonical());
    let proxy = settings.url.as_ref().and_then(|url| url.parse::<Uri>().ok());
    let is_ours = host == "localhost"
        || address.is_ok_and(|address| address.is_loopback() || address == local)
        || settings.hosts.contains(&host)
        || proxy.is_some_and(|proxy| proxy.host() == Some(&host))
        || host.eq_ignore_ascii_case(&portal.host_name());
    is_ours.then_some(()).ok_or_else(|| {
        Problem::forbidden(format_args!(
            "this server does not answer to the name {host:.80}; `hosts` in the site file's [web] \
             table adds names"
        ))
    })
}

/// Another port of the same host is another origin. A script that sends a token needs no `Origin`.
pub fn check_origin(
    headers: &HeaderMap,
    settings: &WebSettings,
    has_cookie: bool,
) -> Result<(), Problem> {
    let is_ours = text_of(headers, header::ORIGIN).map_or(!has_cookie, |origin| {
        let authority = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        (authority.is_some() && authority == text_of(headers, header::HOST))
            || settings.url.as_deref() == Some(origin)
    });
    let refusal = || Problem::forbidden("a change must come from the dashboard's own pages");
    is_ours.then_some(()).ok_or_else(refusal)
}
