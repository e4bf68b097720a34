//! How commands reach a site: through the daemon's socket in the state folder or, if no daemon runs, by opening the
//! store themselves. Whoever can enter the folder could read the store anyway, so they have every right.

use crate::renewal::Renewal;
use crate::store::{self, EMBEDDER_NOTE, InUse, Store};
use crate::wire::{Caller, Enrolment, Erasure, Likeness, Right, Search};
use crate::writer::OWN_WEIGHTS_NOTE;
use crate::{PhotoEmbedder, Refusal, Settings, Setup, Site, Timing, queries};
use anyhow::{Context, Result, anyhow, ensure};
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
use std::sync::Arc;
use std::time::{Duration, Instant};

const SOCKET: &str = "control";
const MAX_REQUEST_BYTES: u64 = 256 << 20;
/// For a daemon that is starting or stopping, or another command.
const TIMEOUT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Search(Search),
    PeopleInPhoto(Vec<u8>),
    Erase { erasure: Erasure, dry_run: bool },
    Tokens,
    AddToken { name: String, rights: BTreeSet<Right> },
    RevokeToken(String),
    Audit { limit: usize },
    Map,
    ResetCamera(String),
    Sightings { limit: usize },
    SetMetric(Option<Metric>),
    Resend(String),
    Enrol(Enrolment),
    Watches,
    RemoveWatch(String),
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Done(Value),
    Refused(Refusal),
    Failed(String),
}

fn answer(site: &Site, user: &str, request: Request) -> Result<Value> {
    let session = site.session(Caller { name: format!("local:{user}"), rights: Right::ALL.into() });
    let answer = match request {
        Request::Search(search) => to_value(session.search(&search)?),
        Request::PeopleInPhoto(file) => to_value(session.people_in_photo(&file)?),
        Request::Erase { erasure, dry_run } => to_value(session.erase(erasure, dry_run)?),
        Request::Tokens => to_value(session.tokens()?),
        Request::AddToken { name, rights } => to_value(session.add_token(name, rights)?),
        Request::RevokeToken(name) => session.revoke_token(name).map(to_value)?,
        Request::Audit { limit } => to_value(session.audit_records(None, limit)?),
        Request::Map => to_value(session.map()?),
        Request::ResetCamera(name) => session.reset_camera(name).map(to_value)?,
        Request::Sightings { limit } => to_value(session.sightings(limit)?),
        Request::Resend(sink) => session.resend(sink).map(to_value)?,
        Request::Enrol(enrolment) => to_value(session.enrol(enrolment)?),
        Request::Watches => to_value(session.watches()?),
        Request::RemoveWatch(name) => session.remove_watch_named(&name).map(to_value)?,
        Request::SetMetric(metric) => session.set_metric(metric).map(to_value)?,
    };
    Ok(answer?)
}

/// Answers commands for as long as the process lasts. Each has a thread, since an erasure may take minutes.
pub fn serve(site: &Site) -> Result<()> {
    let Some(folder) = site.folder() else { return Ok(()) };
    let path = folder.path.join(SOCKET);
    let _ = std::fs::remove_file(&path);
    let listener = at_socket(&folder.path, UnixListener::bind).context("cannot make the control socket")?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
    let site = site.clone();
    std::thread::Builder::new().name("control".to_owned()).spawn(move || {
        loop {
            if let Err(error) = accept(&site, &listener) {
                warn!("cannot take a command: {error:#}");
                std::thread::sleep(RETRY);
            }
        }
    })?;
    Ok(())
}

fn accept(site: &Site, listener: &UnixListener) -> Result<()> {
    let (stream, _) = listener.accept()?;
    let site = site.clone();
    std::thread::Builder::new().name("command".to_owned()).spawn(move || {
        if let Err(error) = reply(&site, stream) {
            warn!("a command broke off: {error:#}");
        }
    })?;
    Ok(())
}

fn reply(site: &Site, mut stream: UnixStream) -> Result<()> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    let (user, request): (String, _) = serde_json::from_reader(BufReader::new((&stream).take(MAX_REQUEST_BYTES)))?;
    let reply = match answer(site, &user, request) {
        Ok(answer) => Reply::Done(answer),
        Err(error) => match error.downcast() {
            Ok(refusal) => Reply::Refused(refusal),
            Err(error) => Reply::Failed(format!("{error:#}")),
        },
    };
    Ok(stream.write_all(&serde_json::to_vec(&reply)?)?)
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

/// `embedder` is used only for a photo, and only if no daemon runs.
pub fn ask<T: DeserializeOwned>(state: &Path, embedder: Arc<dyn PhotoEmbedder>, request: Request) -> Result<T> {
    // A watchlist can be made before the first run.
    if !matches!(request, Request::Enrol(Enrolment { person: None, .. })) {
        store::expect_site(state)?;
    }
    let since = Instant::now();
    let answer = loop {
        if let Ok(stream) = at_socket(state, UnixStream::connect) {
            break ask_daemon(stream, &request)?;
        }
        match Store::open_unchecked(state) {
            Err(error) if error.is::<InUse>() && since.elapsed() < TIMEOUT => std::thread::sleep(RETRY),
            store => break ask_store(store?, embedder, request)?,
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

/// It loads only what the request needs: no request fills the gallery, and only a search reads every track.
fn ask_store(mut store: Store, embedder: Arc<dyn PhotoEmbedder>, request: Request) -> Result<Value> {
    match &request {
        Request::Tokens => return Ok(to_value(queries::tokens(store.reader())?)?),
        Request::Audit { limit } => return Ok(to_value(queries::audit_records(store.reader(), None, *limit)?)?),
        Request::PeopleInPhoto(file) => return Ok(to_value(embedder.people_in_photo(file)?)?),
        Request::Search(Search { likeness: Some(Likeness::Photo(..)), .. }) => renew_for_photo(&mut store, &*embedder)?,
        _ => {}
    }
    let setup = Setup { timing: Timing::Stopped, embedder, mot: None, settings: Settings::default(), resumes: true };
    let site = Site::open(store, setup)?;
    if matches!(request, Request::Search(_)) {
        site.0.writer.call(|writer| writer.fill_search_index())?;
    }
    answer(&site, &user(), request)
}

/// Gives every track a vector that the photo's can be compared with. What the site has learned is left as it is.
fn renew_for_photo(store: &mut Store, embedder: &dyn PhotoEmbedder) -> Result<()> {
    let fingerprint = embedder.fingerprint()?;
    let is_the_sites = store.notes.get(EMBEDDER_NOTE).is_some_and(|last| *last == fingerprint);
    let is_an_upgrade = embedder.is_built_in() && store.notes.get(OWN_WEIGHTS_NOTE).is_none();
    let why = "the site's vectors are another embedder's; give its configuration with --cameras, or run the daemon";
    ensure!(is_the_sites || is_an_upgrade, Refusal::Conflict(why.to_owned()));
    store.use_embedder(&fingerprint)?;
    Renewal::new(store.reader())?.run_now(store, embedder, usize::MAX, Duration::MAX)
}
