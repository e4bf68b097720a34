//! A user of a running reidd's API.

use crate::fixtures::Folder;
use crate::peers::{PATIENCE, eventually};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use ureq::http::{HeaderMap, Request, Response};
use ureq::tls::{Certificate, TlsConfig};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    authorities: Vec<Certificate<'static>>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { url: url.trim().to_owned(), headers: Vec::new(), authorities: Vec::new() }
    }

    /// The administrator of the site in the folder `state`, once it listens.
    pub fn admin(folder: &Folder, state: &str) -> Self {
        let [url, token] = ["url", "token"].map(|file| format!("{state}/{file}"));
        let written = || folder.path("log").with_file_name(&url).exists();
        eventually("reidd listens", written);
        Self::new(&folder.read(&url)).with_token(folder.read(&token).trim())
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let others = self.headers.iter().filter(|header| header.0 != name).cloned();
        Self { headers: others.chain([(name, value.to_owned())]).collect(), ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn trusting(&self, pem: &str) -> Self {
        Self { authorities: vec![Certificate::from_pem(pem.as_bytes()).unwrap()], ..self.clone() }
    }

    /// `line` is such as `GET api/v1/me`.
    pub fn try_send(&self, line: &str, body: &[u8]) -> Result<Response<ureq::Body>, ureq::Error> {
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(reidd_net::tls::provider());
        let config = ureq::Agent::config_builder().tls_config(tls.root_certs(self.authorities.clone().into()).build());
        let agent =
            config.proxy(None).http_status_as_error(false).timeout_global(Some(2 * PATIENCE)).build().new_agent();
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        if body.is_empty() { agent.run(request.body(())?) } else { agent.run(request.body(body)?) }
    }

    #[track_caller]
    pub fn send(&self, line: &str, body: impl AsRef<[u8]>) -> Reply {
        let (head, mut body) = self.try_send(line, body.as_ref()).expect(line).into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec().unwrap() }
    }

    /// `path` is under `api/v1/`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET api/v1/{path}"), "").json()
    }

    pub fn events(&self, query: &str) -> impl Iterator<Item = Value> + use<> {
        let reply = self.try_send(&format!("GET api/v1/events?{query}"), &[]).unwrap();
        assert_eq!(reply.headers()["content-type"], "text/event-stream");
        let lines = BufReader::new(reply.into_body().into_reader()).lines().map(Result::unwrap);
        lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    }
}
