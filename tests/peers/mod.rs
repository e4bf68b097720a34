//! What sinks talk to, on loopback: an HTTP receiver, imitations of VMSs, and Mosquitto.

#![allow(dead_code, reason = "each program that includes this uses a part")]

pub mod broker;
pub mod log;
pub mod receiver;
pub mod vms;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const AWKWARD: &str = "<script>&\"#+/|";

#[track_caller]
pub fn eventually(what: &str, mut done: impl FnMut() -> bool) {
    let since = Instant::now();
    while !done() {
        assert!(since.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("loopback works").port()
}

/// A self-signed certificate for 127.0.0.1, and its key.
pub fn certificate(folder: &Path) -> [PathBuf; 2] {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -out cert.pem \
        -keyout key.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output();
    assert!(made.expect("scripts/setup installs openssl").status.success());
    ["cert.pem", "key.pem"].map(|name| folder.join(name))
}
