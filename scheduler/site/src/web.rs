//! What the dashboard and the API allow, once `wasq up --web` has turned them on.

use std::path::PathBuf;
use std::time::Duration;

use wasq_toml::{Read, Value};

/// What the `[web]` table says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebSettings {
    /// Without a token, anyone sees what every account may see of other accounts' jobs.
    pub public: bool,
    /// Where users reach it, as `https://HOST[:PORT]`, if that is a reverse proxy.
    pub url: Option<String>,
    /// Further names that it answers to, in lower case.
    pub hosts: Vec<String>,
    /// The steady rate of one account, and of one address that shows no token.
    pub requests_per_second: u32,
    /// The most of a submitted program and its inputs together.
    pub upload_limit_bytes: u64,
    /// Holds the working folders of the jobs that the API takes.
    pub folder: Option<PathBuf>,
    /// How long such a folder outlasts its job.
    pub keep_files: Duration,
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            public: false,
            url: None,
            hosts: Vec::new(),
            requests_per_second: 100,
            upload_limit_bytes: 64 << 20,
            folder: None,
            keep_files: Duration::from_secs(7 * 24 * 3600),
        }
    }
}

pub(crate) fn read(section: Value<'_>) -> Read<WebSettings> {
    let table = section.table(&[
        "public",
        "url",
        "hosts",
        "requests_per_second",
        "upload_limit",
        "folder",
        "keep_files",
    ])?;
    let usual = WebSettings::default();
    let rate = table.get("requests_per_second", |value| value.integer(1..=1_000_000))?;
    Ok(WebSettings {
        public: table.or_default("public", Value::flag)?,
        url: table.get("url", url)?,
        hosts: table.or_default("hosts", |value| value.each(host))?,
        requests_per_second: rate.unwrap_or(usual.requests_per_second),
        upload_limit_bytes: (table.get("upload_limit", Value::size)?)
            .unwrap_or(usual.upload_limit_bytes),
        folder: table.get("folder", Value::path)?,
        keep_files: table.get("keep_files", Value::time)?.unwrap_or(usual.keep_files),
    })
}

fn is_host(text: &str) -> bool {
    let is_name = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    let address = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    (is_name && !text.is_empty())
        || address.is_some_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok())
}

fn host(value: Value<'_>) -> Read<String> {
    Some(value.text()?.to_ascii_lowercase())
        .filter(|text| is_host(text))
        .ok_or_else(|| value.mistake("write a name alone, such as \"front.example.org\""))
}

fn url(value: Value<'_>) -> Read<String> {
    let text = value.text()?.to_ascii_lowercase();
    let text = text.trim_end_matches('/');
    let is_good = |authority: &str| {
        let with_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        is_host(with_port.map_or(authority, |(host, _)| host))
    };
    // A browser leaves its scheme's own port out of the origin that it sends.
    match text.split_once("://") {
        Some(("http", rest)) if is_good(rest) => Ok(text.trim_end_matches(":80").into()),
        Some(("https", rest)) if is_good(rest) => Ok(text.trim_end_matches(":443").into()),
        _ => Err(value.mistake("write it with no path, such as \"https://wasq.example.org\"")),
    }
}
