//! Reaching NATS, and the names used there.

use crate::tls;
use anyhow::{Context, Result, anyhow};
use async_nats::connection::State;
use async_nats::jetstream::stream::{self, DiscardPolicy, Stream};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr, jetstream};
use log::{info, warn};
use percent_encoding::percent_decode_str;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub const RETRY: Duration = Duration::from_millis(500);
const STREAM: &str = "reidd";
const ANSWER_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, clap::Args)]
pub struct Broker {
    /// The broker: nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT], or tls://; several are separated by commas
    #[arg(long, value_name = "URL", env = "REIDD_NATS", hide_env_values = true)]
    pub nats: String,
    /// A NATS .creds file
    #[arg(long, value_name = "FILE")]
    pub nats_credentials: Option<PathBuf>,
    /// Require TLS, and trust these PEM certificates in place of the system's
    #[arg(long, value_name = "FILE")]
    pub nats_ca: Option<PathBuf>,
    /// A PEM certificate to show the broker
    #[arg(long, value_name = "FILE", requires = "nats_key")]
    pub nats_certificate: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "nats_certificate")]
    pub nats_key: Option<PathBuf>,
    /// The JetStream stream, and the start of its subjects. Sites that share a broker need one each
    #[arg(long, value_name = "NAME", default_value = STREAM, value_parser = stream_name)]
    pub stream: String,
}

fn stream_name(name: &str) -> Result<String, &'static str> {
    let sound = (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    sound.then(|| name.to_owned()).ok_or("use 1 to 64 letters, digits, - and _")
}

impl Broker {
    pub fn at(nats: &str) -> Self {
        Self {
            nats: nats.to_owned(),
            nats_credentials: None,
            nats_ca: None,
            nats_certificate: None,
            nats_key: None,
            stream: STREAM.to_owned(),
        }
    }

    /// Edges publish here.
    pub fn reports_subject(&self) -> String {
        format!("{}.reports", self.stream)
    }

    /// The linker answers a header here with its refusal, or with nothing.
    pub fn join_subject(&self) -> String {
        format!("{}.join", self.stream)
    }

    /// The message never repeats the url, which may hold a password.
    pub fn servers(&self) -> Result<Vec<ServerAddr>, &'static str> {
        let servers = self.nats.split(',').map(|url| url.trim().parse().ok()).collect::<Option<_>>();
        servers.ok_or("--nats needs nats://HOST:PORT or tls://HOST:PORT, with any @ : / , or # of a password escaped")
    }

    async fn options(&self, server: &ServerAddr) -> Result<ConnectOptions> {
        let unescaped = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options =
            ConnectOptions::new().name("reidd").request_timeout(Some(ANSWER_WAIT)).ping_interval(ANSWER_WAIT);
        options = match (server.username().map(unescaped), server.password().map(unescaped)) {
            (Some(user), Some(password)) => options.user_and_password(user, password),
            (Some(token), None) => options.token(token),
            (None, _) => options,
        };
        if let Some(file) = &self.nats_credentials {
            options = options.credentials_file(file).await.with_context(|| format!("cannot use {}", file.display()))?;
        }
        if let Some(file) = &self.nats_ca {
            tls::certificates(file)?;
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.nats_certificate.clone().zip(self.nats_key.clone()) {
            tls::server_config(&certificate, &key)?;
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        Ok(options)
    }

    /// Waits for a broker that is away, but not for one that refuses. The client then reconnects by itself.
    pub async fn connect(&self) -> Result<Client> {
        let servers = self.servers().map_err(|problem| anyhow!(problem))?;
        let mut told = false;
        let place = format!("{}:{}", servers[0].host(), servers[0].port());
        loop {
            match self.options(&servers[0]).await?.connect(&servers[..]).await {
                Ok(client) => {
                    info!("connected to the broker at {place}");
                    return Ok(client);
                }
                Err(error) => match error.kind() {
                    ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                        return Err(anyhow!("the broker at {place} refused the login; check the credentials"));
                    }
                    _ if told => {}
                    _ => {
                        warn!("cannot reach the broker at {place}, and will keep trying: {error}");
                        told = true;
                    }
                },
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Whoever comes first makes the stream. An existing one keeps its settings, such as its replicas.
    pub async fn stream(&self, jetstream: &jetstream::Context, retention: Duration) -> Result<Stream> {
        let config = stream::Config {
            name: self.stream.clone(),
            subjects: vec![self.reports_subject()],
            max_age: retention,
            // A full broker sends edges back to their spools.
            discard: DiscardPolicy::New,
            ..Default::default()
        };
        jetstream.get_or_create_stream(config).await.context("cannot open the stream; is JetStream enabled (-js)?")
    }
}

/// How many times the client has connected, or `None` while it is not connected.
pub fn connects_while_up(client: &Client) -> Option<u64> {
    (client.connection_state() == State::Connected).then(|| client.statistics().connects.load(Ordering::Relaxed))
}

/// Runs `work` on a thread of its own.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<std::thread::JoinHandle<T>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(std::thread::Builder::new().name(name.to_owned()).spawn(move || runtime.block_on(work))?)
}

/// Logs a lasting failure once, and its end.
#[derive(Default)]
pub struct Outage {
    is_logged: bool,
}

impl Outage {
    pub fn begin(&mut self, error: &anyhow::Error) {
        if !self.is_logged {
            self.is_logged = true;
            warn!("the broker is away, or cannot be used: {error:#}");
        }
    }

    pub fn end(&mut self) {
        if self.is_logged {
            self.is_logged = false;
            info!("the broker is back");
        }
    }
}
