//! An HTTP server that answers as it is told, and keeps the requests that it accepts.

use serde_json::Value;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `POST /path`.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

/// A status, any headers, and a body.
pub struct Answer(pub u16, pub &'static str, pub String);

pub fn status(code: u16) -> Answer {
    Answer(code, "", String::new())
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let mut request = Self { line, headers: lines.filter_map(header).collect(), body: String::new() };
        let length = request.header("content-length").parse().unwrap_or(0);
        stream.take(length).read_to_string(&mut request.body).ok()?;
        Some(request)
    }
}

#[derive(Clone)]
pub struct Receiver {
    pub port: u16,
    accepted: Arc<Mutex<Vec<Request>>>,
    answer: Arc<dyn Fn(&Request) -> Answer + Send + Sync>,
}

impl Receiver {
    pub fn start(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::on(0, None, answer)
    }

    /// Serves until the process ends.
    pub fn on(
        port: u16,
        tls: Option<Arc<rustls::ServerConfig>>,
        answer: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).expect("the port is free");
        let receiver =
            Self { port: listener.local_addr().unwrap().port(), accepted: Arc::default(), answer: Arc::new(answer) };
        let own = receiver.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let own = own.clone();
                let tls = tls.clone();
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        own.serve(rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), stream))
                    }
                    None => own.serve(stream),
                });
            }
        });
        receiver
    }

    fn serve(&self, stream: impl Read + Write) {
        let mut stream = BufReader::new(stream);
        while let Some(request) = Request::read(&mut stream) {
            let Answer(status, headers, body) = (self.answer)(&request);
            if status < 300 {
                self.accepted.lock().unwrap().push(request);
            }
            let reply = format!("HTTP/1.1 {status} -\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
            let _ = stream.get_mut().write_all(reply.as_bytes());
        }
    }

    /// A `[[sink]]` that sends here.
    pub fn sink(&self, kind: &str, more: &str) -> String {
        format!("[[sink]]\nkind = '{kind}'\nurl = 'http://127.0.0.1:{}'\n{more}\n", self.port)
    }

    pub fn accepted(&self) -> Vec<Request> {
        self.accepted.lock().unwrap().clone()
    }

    pub fn seqs(&self) -> Vec<u64> {
        self.accepted().iter().filter_map(|request| request.json()["seq"].as_u64()).collect()
    }
}
