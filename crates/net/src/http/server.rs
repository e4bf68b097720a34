//! The listener, its TLS and its limits.

use super::router;
use crate::http::{Http, Listen};
use crate::tls;
use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use log::{info, warn};
use reidd_site::Site;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

const DEFAULT_PORT: u16 = 7343;
/// In the state folder: where the console is.
const URL_FILE: &str = "url";
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a TLS handshake, for a request's head, and between requests.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// For requests that are at work when reidd stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

/// Serves until it is dropped.
pub struct Server {
    runtime: Option<Runtime>,
    tls: Option<watch::Sender<TlsAcceptor>>,
}

fn acceptor(config: &Http) -> Result<Option<TlsAcceptor>> {
    config.tls.as_ref().map(|[certificate, key]| Ok(Arc::new(tls::server_config(certificate, key)?).into())).transpose()
}

/// `listen` is from the command line, and without it only a `live` site opens a port.
pub fn serve(site: &Site, config: &Http, listen: Option<Listen>, live: bool) -> Result<Option<Server>> {
    let listener = match listen.or(if live { config.listen } else { Some(Listen::Off) }) {
        Some(Listen::Off) => return Ok(None),
        Some(Listen::At(address)) => {
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?
        }
        // Another site on this host may have the usual port.
        None => TcpListener::bind(&[DEFAULT_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))[..])
            .context("cannot listen on loopback; --listen off does without")?,
    };
    listener.set_nonblocking(true)?;
    let mut address = listener.local_addr()?;
    let tls = acceptor(config)?.map(watch::Sender::new);
    if tls.is_none() && !address.ip().is_loopback() {
        warn!("{address} has no TLS, so tokens and pictures cross the network in the clear; see [http] certificate");
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = format!("{}://{address}/", if tls.is_some() { "https" } else { "http" });
    match (site.make_first_token()?, site.folder()) {
        (_, Some(folder)) => {
            folder.write(URL_FILE, &format!("{url}\n")).unwrap_or_else(|error| warn!("{error:#}"));
            match site.token_file() {
                Some(file) => info!("the console is at {url}; the first token is in {}", file.display()),
                None => {
                    info!("the console is at {url}; the site's tokens still work, and `reidd token add` makes more")
                }
            }
        }
        // There is nowhere else to put it, and it dies with the process.
        (token, None) => info!("the console is at {url}#token={}", token.unwrap_or_default()),
    }

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("http").enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    runtime.spawn(accept(listener, tls.as_ref().map(watch::Sender::subscribe), router::router(site.clone())));
    Ok(Some(Server { runtime: Some(runtime), tls }))
}

impl Server {
    /// Takes up a renewed certificate, or logs and returns why it cannot.
    pub fn renew(&self, config: &Http) -> Option<String> {
        let tls = self.tls.as_ref()?;
        match acceptor(config) {
            Ok(Some(renewed)) => {
                tls.send_replace(renewed);
                None
            }
            Ok(None) => None,
            Err(error) => {
                let problem = format!("the old certificate is still in use: {error:#}");
                warn!("{problem}");
                Some(problem)
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        }
    }
}

async fn accept(listener: tokio::net::TcpListener, tls: Option<watch::Receiver<TlsAcceptor>>, router: Router) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Ok(permit) = permits.clone().try_acquire_owned() else { continue };
        let router = router.clone();
        let tls = tls.as_ref().map(|tls| tls.borrow().clone());
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            match tls {
                None => serve_connection(stream, router).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(IDLE_TIMEOUT, tls.accept(stream)).await {
                        serve_connection(stream, router).await;
                    }
                }
            }
            drop(permit);
        });
    }
}

async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    // A client that breaks off is its own concern.
    let _ = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
}
