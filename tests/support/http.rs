//! Requests to a world's dashboard and API.

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::Caller;

/// Where requests go, and the headers that each carries.
#[derive(Clone)]
pub struct Http {
    pub url: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Caller {
    /// Someone with no token.
    pub fn stranger(&self) -> Http {
        let info = self.line("info --json").json();
        Http { url: info["web_url"].as_str().unwrap().to_owned(), headers: Vec::new() }
    }

    /// A script with a new token.
    pub fn api(&self, options: &str) -> Http {
        self.stranger().bearing(self.line(&format!("web token {options}")).ok().trim())
    }

    /// A browser that has opened a new link. Its paths start at its session's.
    pub fn browser(&self) -> Http {
        let (stranger, link) = (self.stranger(), self.line("web").ok());
        let opened = stranger.get(link.trim().strip_prefix(&stranger.url).unwrap()).is(303);
        let cookie = opened.header("set-cookie").split(';').next().unwrap();
        let url = format!("{}{}", stranger.url, opened.header("location").trim_end_matches('/'));
        Http { url, ..stranger.with("cookie", cookie).with("origin", &stranger.url) }
    }
}

impl Http {
    pub fn bearing(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut changed = self.without(name);
        changed.headers.push((name.into(), value.into()));
        changed
    }

    pub fn without(&self, name: &str) -> Self {
        let mut changed = self.clone();
        changed.headers.retain(|(other, _)| other != name);
        changed
    }

    pub fn header(&self, name: &str) -> &str {
        &self.headers.iter().find(|(other, _)| other == name).unwrap().1
    }

    pub fn get(&self, path: &str) -> Page {
        self.send("GET", path, &[])
    }

    pub fn post(&self, path: &str) -> Page {
        self.send("POST", path, &[])
    }

    /// Posts a job's form. Each part has a name, a file name and its content.
    pub fn submit(&self, parts: &[(&str, &str, &[u8])]) -> Page {
        let mut body = Vec::new();
        for (name, file, content) in parts {
            let head =
                format!("Content-Disposition: form-data; name={name:?}; filename=\"{file}\"");
            body.extend(
                [b"--boundary\r\n", head.as_bytes(), b"\r\n\r\n", content, b"\r\n"].concat(),
            );
        }
        body.extend(b"--boundary--\r\n");
        let form = self.with("content-type", "multipart/form-data; boundary=boundary");
        form.send("POST", "/api/v1/jobs", &body)
    }

    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Page {
        let config = ureq::config::Config::builder().http_status_as_error(false);
        let agent = config.max_redirects(0).proxy(None).build().new_agent();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        let text = String::from_utf8_lossy(&body.read_to_vec().unwrap()).into_owned();
        Page { status: head.status.as_u16(), headers: head.headers, text }
    }
}

impl Page {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "expected {words:?}: {self:#?}");
        self
    }

    /// It succeeded; this is its body.
    #[track_caller]
    pub fn json(self) -> Value {
        assert!(self.status < 300, "{self:#?}");
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
