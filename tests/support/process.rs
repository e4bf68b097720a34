//! A running reidd and the events that it prints.

use crossbeam_channel::Receiver;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(150);

pub struct Running {
    child: Child,
    lines: Receiver<String>,
    /// Every event read so far.
    pub events: Vec<Value>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().expect("reidd is built");
        let out = child.stdout.take().expect("piped");
        let (sender, lines) = crossbeam_channel::unbounded();
        std::thread::spawn(move || {
            BufReader::new(out).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, events: Vec::new() }
    }

    /// Reads events until `enough` says so of the latest.
    pub fn until(&mut self, mut enough: impl FnMut(&Value) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let line = self
                .lines
                .recv_deadline(deadline)
                .unwrap_or_else(|error| panic!("{error}, after {:?}", self.events.last()));
            self.events.push(parse(&line));
            if self.events.last().is_some_and(&mut enough) {
                return;
            }
        }
    }

    /// Sends SIGTERM, and reads the remaining events.
    pub fn stop(&mut self) -> ExitStatus {
        self.end(Signal::TERM)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("it is our child");
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.events.extend(self.lines.iter().map(|line| parse(&line)));
        self.child.wait().expect("it is our child")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))
}

pub fn links_cameras(event: &Value) -> bool {
    event["type"] == "person.linked" && event["camera"] != event["from_camera"]
}
