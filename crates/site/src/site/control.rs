//! How commands reach a site: through the daemon's socket in the state folder or, if no daemon runs, by opening the
//! store themselves. Whoever can enter the folder could read the store anyway, so they have every right.

use super::learning::EMBEDDER;
use super::renewing::RETIRED;
use super::{PhotoReader, Refusal, Settings, Setup, Site, Timing};
use crate::Privacy;
use crate::store::{self, InUse, Store};
use crate::wire::{Caller, Erasure, Right, Search};
use anyhow::{Context, Result, anyhow};
use log::warn;
use reidd_core::link::Metric;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const SOCKET: &str = "control";
const MAX_REQUEST_BYTES: u64 = 256 << 20;
/// For a daemon that is starting or stopping, or another command.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Search(Search),
    Erase { erasure: Erasure, dry_run: bool },
    Tokens,
    AddToken { name: String, rights: BTreeSet<Right> },
    RevokeToken(String),
    Audit { limit: usize },
    Map,
    ResetCamera(String),
    Sightings { limit: usize },
    SetMetric(Option<Metric>),
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Done(Value),
    Refused(Refusal),
    Failed(String),
}

impl Site {
    fn answer(&self, user: &str, request: Request) -> Result<Value> {
        let caller = &Caller { name: format!("local:{user}"), rights: Right::ALL.into() };
        Ok(match request {
            Request::Search(search) => to_value(self.search(caller, &search)?),
            Request::Erase { erasure, dry_run } => to_value(self.erase(caller, &erasure, dry_run)?),
            Request::Tokens => to_value(self.tokens(caller)?),
            Request::AddToken { name, rights } => to_value(self.add_token(caller, &name, rights)?),
            Request::RevokeToken(name) => self.revoke_token(caller, &name).map(to_value)?,
            Request::Audit { limit } => to_value(self.audit_records(caller, None, limit)?),
            Request::Map => to_value(self.map()),
            Request::ResetCamera(name) => self.reset_camera(caller, &name).map(to_value)?,
            Request::Sightings { limit } => to_value(self.sightings(limit)?),
            Request::SetMetric(metric) => self.set_metric(caller, metric).map(to_value)?,
        }?)
    }

    /// Answers commands, one at a time, for as long as the process lasts.
    pub fn serve_commands(&self) -> Result<()> {
        let Some(folder) = self.folder() else { return Ok(()) };
        let (site, path) = (self.clone(), folder.path.join(SOCKET));
        let _ = std::fs::remove_file(&path);
        let listener = at_socket(&folder.path, UnixListener::bind).context("cannot make the control socket")?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
        std::thread::Builder::new().name("control".to_owned()).spawn(move || {
            for stream in listener.incoming() {
                if let Err(error) = stream.map_err(Into::into).and_then(|stream| site.serve(stream)) {
                    warn!("a command broke off: {error:#}");
                    std::thread::sleep(Duration::from_millis(100));
                }
            }
        })?;
        Ok(())
    }

    fn serve(&self, mut stream: UnixStream) -> Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (user, request): (String, _) = serde_json::from_reader(BufReader::new((&stream).take(MAX_REQUEST_BYTES)))?;
        let reply = self.answer(&user, request).map_or_else(
            |error| error.downcast().map_or_else(|error| Reply::Failed(format!("{error:#}")), Reply::Refused),
            Reply::Done,
        );
        Ok(stream.write_all(&serde_json::to_vec(&reply)?)?)
    }
}

/// A socket's path may be only 107 bytes long, so it is reached through the open folder.
fn at_socket<T>(folder: &Path, open: impl FnOnce(PathBuf) -> std::io::Result<T>) -> std::io::Result<T> {
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into())
}

/// For the audit record.
fn user() -> String {
    let named = ["SUDO_USER", "USER"].into_iter().find_map(|variable| std::env::var(variable).ok());
    named.unwrap_or_else(|| rustix::process::getuid().as_raw().to_string())
}

/// Hashes an embedder's weights, which is wasted if a daemon answers.
pub type Fingerprint = fn() -> Result<String>;

/// If no daemon runs, `photos` reads photos, and `successor` is the embedder that takes over from a retired one.
pub fn ask<T: DeserializeOwned>(
    state: &Path,
    photos: PhotoReader,
    successor: Option<Fingerprint>,
    request: Request,
) -> Result<T> {
    store::expect_site(state)?;
    let since = Instant::now();
    let answer = loop {
        if let Ok(stream) = at_socket(state, UnixStream::connect) {
            break ask_daemon(stream, &request)?;
        }
        match Store::open(state) {
            Err(error) if error.is::<InUse>() && since.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(100));
            }
            store => break ask_store(store?, photos, successor, request)?,
        }
    };
    Ok(serde_json::from_value(answer)?)
}

fn ask_daemon(mut stream: UnixStream, request: &Request) -> Result<Value> {
    stream.write_all(&serde_json::to_vec(&(user(), request))?)?;
    stream.shutdown(Shutdown::Write)?;
    match serde_json::from_reader(BufReader::new(stream)).context("the daemon did not answer")? {
        Reply::Done(answer) => Ok(answer),
        Reply::Refused(refusal) => Err(refusal.into()),
        Reply::Failed(why) => Err(anyhow!(why)),
    }
}

fn ask_store(store: Store, photos: PhotoReader, successor: Option<Fingerprint>, request: Request) -> Result<Value> {
    // Nothing will be matched, so the gallery need not be filled.
    let settings = Settings { privacy: Privacy { match_seconds: 0.0, ..Privacy::default() }, ..Settings::default() };
    let used = store.note(EMBEDDER).unwrap_or_default();
    let embedder = successor.map(|fingerprint| fingerprint()).transpose()?;
    let embedder = embedder.filter(|successor| successor == used || RETIRED.contains(&used));
    let site =
        Site::open(store, Setup { timing: Timing::Stopped, embedder, photos, mot: None, settings, resumes: None })?;
    site.answer(&user(), request)
}
