//! Headless Chromium, driven over WebDriver.

use crate::client::Client;
use crate::peers::{eventually, free_port};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub struct Browser {
    driver: Child,
    session: Client,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let port = free_port();
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).env("TMPDIR", profile.path()).stdout(Stdio::null()).process_group(0);
        let driver = command.spawn().expect("scripts/test installs chromium-driver");
        let mut browser =
            Self { driver, session: Client::new(&format!("http://127.0.0.1:{port}/")), _profile: profile };
        eventually("the driver listens", || browser.session.try_send("GET status", &[]).is_ok());
        let only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--window-size=1440,900",
            only_loopback,
        ];
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.call("session", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        browser.session.url += &format!("session/{}/", session["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, command: &str, body: Value) -> Result<Value, String> {
        let reply = self.session.send(&format!("POST {command}"), body.to_string());
        if reply.status == 200 { Ok(reply.json()["value"].take()) } else { Err(reply.text()) }
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({ "url": url })).unwrap();
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({ "script": format!("return {expression}"), "args": [] })).unwrap()
    }

    /// Waits for the element at an XPath, and tries again if the page changes under the command.
    #[track_caller]
    fn on(&self, path: &str, command: &str, body: Value) {
        eventually(&format!("{path} takes {command:?}"), || {
            let Ok(found) = self.call("element", json!({ "using": "xpath", "value": path })) else { return false };
            let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            command.is_empty() || self.call(&format!("element/{element}/{command}"), body.clone()).is_ok()
        });
    }

    #[track_caller]
    pub fn sees(&self, path: &str) {
        self.on(path, "", Value::Null);
    }

    #[track_caller]
    pub fn click(&self, path: &str) {
        self.on(path, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, path: &str, text: &str) {
        self.on(path, "value", json!({ "text": text }));
    }

    /// Uncaught errors and breaches of the content security policy.
    pub fn errors(&self) -> Vec<Value> {
        let log = self.call("se/log", json!({ "type": "browser" })).unwrap();
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE" && entry["source"] != "network")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
