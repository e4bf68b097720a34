//! `reidd backup`, `token`, `audit`, `learned` and `resend`.

use super::state::State;
use crate::cli::print_json;
use anyhow::Result;
use reidd_site::control::Request;
use reidd_site::wire::{AuditRecord, Caller, NewToken, Right, SiteMap};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Backup {
    /// A new folder, which can then serve as --state
    #[arg(value_name = "DIR")]
    copy: PathBuf,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub struct Token {
    #[command(subcommand)]
    action: TokenAction,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Subcommand)]
enum TokenAction {
    /// Print each token's name and rights
    List,
    /// Make a token and print it, this once
    Add {
        name: String,
        /// Separated by commas
        #[arg(long, value_delimiter = ',', default_value = "view")]
        rights: Vec<Right>,
    },
    /// End a token's use, at once
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct Audit {
    /// The latest records to print
    #[arg(long, default_value_t = 100)]
    limit: usize,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub struct Learned {
    /// First forget what was learned of this camera, because it was moved or re-aimed
    #[arg(long, value_name = "CAMERA")]
    reset: Option<String>,
    /// Print JSON, not tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub struct Resend {
    /// The sink's name
    sink: String,
    #[command(flatten)]
    state: State,
}

pub fn resend(Resend { sink, state }: Resend) -> Result<()> {
    state.ask(Request::Resend(sink))
}

pub fn backup(Backup { copy, state }: Backup) -> Result<()> {
    reidd_site::store::back_up(&state.folder()?, &copy)
}

pub fn token(Token { action, state }: Token) -> Result<()> {
    match action {
        TokenAction::List => state.ask::<Vec<Caller>>(Request::Tokens)?.iter().try_for_each(print_json),
        TokenAction::Add { name, rights } => {
            let new: NewToken = state.ask(Request::AddToken { name, rights: rights.into_iter().collect() })?;
            Ok(writeln!(std::io::stdout(), "{}", new.token)?)
        }
        TokenAction::Revoke { name } => state.ask(Request::RevokeToken(name)),
    }
}

pub fn audit(Audit { limit, state }: Audit) -> Result<()> {
    state.ask::<Vec<AuditRecord>>(Request::Audit { limit })?.iter().rev().try_for_each(print_json)
}

pub fn learned(Learned { reset, json, state }: Learned) -> Result<()> {
    if let Some(camera) = reset {
        state.ask::<()>(Request::ResetCamera(camera))?;
    }
    let map: SiteMap = state.ask(Request::Map)?;
    if json {
        return print_json(&map);
    }
    let mut out = std::io::stdout().lock();
    let width = map.cameras.iter().map(|camera| camera.name.chars().count()).fold("camera".len(), usize::max);
    writeln!(out, "{:width$}  tracks  people in its look", "camera")?;
    for camera in &map.cameras {
        writeln!(out, "{:width$}  {:6}  {:18}", camera.name, camera.tracks, camera.people)?;
    }
    writeln!(out, "\n{:width$}  {:width$}  links  out of sight", "from", "to")?;
    for route in &map.routes {
        let gap = if route.overlap { "views overlap".to_owned() } else { format!("{:.0} s", route.typical_seconds) };
        writeln!(out, "{:width$}  {:width$}  {:5}  {gap}", route.from, route.to, route.links)?;
    }
    Ok(writeln!(out, "\nA metric from `reidd adapt` is {}in use.", if map.adapted { "" } else { "not " })?)
}
