//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{eventually, has_command, is_root};

/// The field of an answer that names an element, as the standard has it.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-dev-shm-usage \
    --window-size=1280,800";

pub fn has_browser() -> bool {
    has_command("chromedriver")
}

/// Dropping it ends the browser and its driver.
pub struct Browser {
    driver: Child,
    agent: ureq::Agent,
    session: String,
    _profile: TempDir,
}

impl Browser {
    pub fn at(address: &str) -> Self {
        let mut driver =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let (session, profile) =
            (format!("http://127.0.0.1:{}/session", port.unwrap()), TempDir::new().unwrap());
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        flags.extend(is_root().then(|| "--no-sandbox".into()));
        let agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut browser = Self { driver, agent, session, _profile: profile };
        let wanted =
            json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let made = browser.ask("", &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser.open(address);
        browser
    }

    fn ask(&self, path: &str, body: &Value) -> Result<Value, Value> {
        let mut answer =
            self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut body: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        if answer.status().is_success() { Ok(body["value"].take()) } else { Err(body) }
    }

    pub fn open(&self, address: &str) {
        self.ask("/url", &json!({"url": address})).unwrap();
    }

    /// Opens a page by its path within the session.
    pub fn visit(&self, path: &str) {
        self.open(&format!("{}{path}", self.value("document.baseURI").as_str().unwrap()));
    }

    /// What an expression gives in the page. The page's own policy does not bind it.
    pub fn value(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.ask("/execute/sync", &script).unwrap()
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!(
            "[...document.querySelectorAll({})].map(it => it.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.value(&all)).unwrap()
    }

    /// Waits, without loading the page again, until an element holds `words`.
    pub fn sees(&self, selector: &str, words: &str) {
        let check = || self.texts(selector).iter().any(|text| text.contains(words)).then_some(());
        eventually(&format!("{selector} holds {words:?}"), check);
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    pub fn type_in(&self, selector: &str, keys: &str) {
        self.act(selector, "value", &json!({"text": keys}));
    }

    /// Presses a key wherever the focus is.
    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        self.ask(
            "/actions",
            &json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        )
        .unwrap();
    }

    fn act(&self, selector: &str, action: &str, body: &Value) {
        eventually(&format!("{selector} takes a {action}"), || {
            let found =
                self.ask("/element", &json!({"using": "css selector", "value": selector})).ok()?;
            self.ask(&format!("/element/{}/{action}", found[ELEMENT].as_str()?), body).ok()
        });
    }

    /// Makes the page as narrow as a phone's, which a window cannot be.
    pub fn become_phone(&self) {
        let screen = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.ask("/goog/cdp/execute", &command).unwrap();
    }

    /// No script has failed, and nothing has broken the content security policy.
    #[track_caller]
    pub fn assert_no_complaints(&self) {
        let log = self.ask("/se/log", &json!({"type": "browser"})).unwrap();
        let complaints =
            log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network");
        assert_eq!(complaints.collect::<Vec<_>>(), [&Value::Null; 0]);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
