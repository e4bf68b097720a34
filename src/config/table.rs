//! Reads TOML so that every message names the file, the line and a remedy, and none repeats a value that may be secret.

use super::read_secret;
use jiff::tz::TimeZone;
use reidd_core::domain::Secret;
use serde::de::DeserializeOwned;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

const MAX_NAME_BYTES: usize = 200;

#[derive(Debug)]
pub struct ConfigError(pub(super) String);

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// For text that is in no file: what follows `FILE:LINE: `.
    pub fn without_place(&self) -> String {
        self.0.split_once(": ").map_or(&self.0[..], |(_, message)| message).to_owned()
    }
}

impl Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

pub struct Document<'a> {
    text: &'a str,
    path: &'a Path,
    root: DeTable<'a>,
}

pub struct Table<'a> {
    document: &'a Document<'a>,
    entries: &'a DeTable<'a>,
    /// What messages call it.
    subject: String,
    offset: usize,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, path: &'a Path) -> Result<Self, ConfigError> {
        let mut document = Self { text, path, root: DeTable::new() };
        let root = DeTable::parse(text).map_err(|error| {
            let remedy = "write key = \"text\" in straight quotes, or key = 'text' if it holds \\ or \", under a [[camera]] for each camera";
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.split('\n').nth(text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
            let pasted = line.is_some_and(|line| line.contains('\u{a0}'));
            let remedy = if pasted { "this line has a no-break space, as in text from a web page; retype it" } else { remedy };
            document.error(offset, format!("{}; {remedy}", error.message()))
        })?;
        document.root = root.into_inner();
        Ok(document)
    }

    fn error(&self, offset: usize, message: impl Display) -> ConfigError {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        ConfigError(format!("{}:{line}: {message}", self.path.display()))
    }

    pub fn top(&'a self, keys: &[&str]) -> Result<Table<'a>, ConfigError> {
        Table { document: self, entries: &self.root, subject: "the file".to_owned(), offset: 0 }.allowing(keys)
    }
}

impl<'a> Table<'a> {
    /// An error at the line of `key` or, if that is absent, of the table.
    pub fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        let offset = self.entries.get(key).map_or(self.offset, |value| value.span().start);
        self.document.error(offset, format!("{} {problem}", self.subject))
    }

    fn value(&self, key: &str) -> Option<&'a DeValue<'a>> {
        self.entries.get(key).map(Spanned::get_ref)
    }

    fn allowing(self, keys: &[&str]) -> Result<Self, ConfigError> {
        let Some(unknown) = self.entries.keys().map(|key| &**key.get_ref()).find(|key| !keys.contains(key)) else {
            return Ok(self);
        };
        let closeness = |key: &&&str| (strsim::jaro_winkler(&unknown.to_lowercase(), key) * 100.0) as u32;
        let remedy = match keys.iter().max_by_key(closeness).filter(|key| closeness(key) >= 80) {
            Some(meant) => format!("did you mean {meant}?"),
            None => format!("the keys here are {}", keys.join(", ")),
        };
        Err(self.error(unknown, format!("has an unknown key {unknown:?}; {remedy}")))
    }

    fn child(&self, key: &str, value: &'a Spanned<DeValue<'a>>, keys: &[&str]) -> Option<Result<Self, ConfigError>> {
        let entries = value.get_ref().as_table()?;
        let name = entries.get("name").and_then(|name| name.get_ref().as_str());
        let subject = name.map_or(format!("this {key} section"), |name| format!("{key} {name:?}"));
        Some(Self { document: self.document, entries, subject, offset: value.span().start }.allowing(keys))
    }

    pub fn table(&self, key: &str, keys: &[&str]) -> Result<Option<Self>, ConfigError> {
        let wrong = || Err(self.error(key, format!("needs {key} to be a section; write [{key}]")));
        self.entries.get(key).map(|value| self.child(key, value, keys).unwrap_or_else(wrong)).transpose()
    }

    pub fn tables(&self, key: &str, keys: &[&str]) -> Result<Vec<Self>, ConfigError> {
        let wrong = || self.error(key, format!("needs each {key} under [[{key}]], with double brackets"));
        let Some(value) = self.value(key) else { return Ok(Vec::new()) };
        value
            .as_array()
            .ok_or_else(wrong)?
            .iter()
            .map(|value| self.child(key, value, keys).ok_or_else(wrong)?)
            .collect()
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>, ConfigError> {
        let wrong = || self.error(key, format!("needs its {key} in quotes: {key} = \"...\""));
        self.value(key).map(|value| value.as_str().filter(|text| !text.contains('\0')).ok_or_else(wrong)).transpose()
    }

    pub fn names_any(&self, key: &str, names: &[&str]) -> bool {
        self.value(key).and_then(DeValue::as_str).is_some_and(|name| names.contains(&name))
    }

    pub fn required_text(&self, key: &str, example: &str) -> Result<&'a str, ConfigError> {
        let missing = || self.error(key, format!("has no {key}; add {key} = {example:?}"));
        self.text(key)?.filter(|text| !text.trim().is_empty()).ok_or_else(missing)
    }

    /// The key `name`, which events and logs will show.
    pub fn name(&self, example: &str) -> Result<&'a str, ConfigError> {
        let name = self.required_text("name", example)?;
        if name.len() > MAX_NAME_BYTES || name.chars().any(char::is_control) {
            let problem = format!("needs a name of at most {MAX_NAME_BYTES} bytes, with no control characters");
            return Err(self.error("name", problem));
        }
        Ok(name)
    }

    /// The place in `cameras` of the one that `key` names.
    pub fn camera(&self, key: &str, cameras: &[&str]) -> Result<usize, ConfigError> {
        let name = self.required_text(key, cameras.first().map_or("lobby", |name| name))?;
        let found = cameras.iter().position(|&camera| camera == name);
        found.ok_or_else(|| self.error(key, format!("names {name:?}, but no camera has that name")))
    }

    /// For the coordinates of the points under `key`.
    pub fn expect_fractions(&self, key: &str, coordinates: &[f32]) -> Result<(), ConfigError> {
        let Some(outside) = coordinates.iter().find(|at| !(0.0..=1.0).contains(*at)) else { return Ok(()) };
        Err(self.error(key, format!("has a corner at {outside}; give fractions of the frame from 0 to 1, not pixels")))
    }

    pub fn time_zone(&self, key: &str) -> Result<Option<TimeZone>, ConfigError> {
        let unknown = |_| self.error(key, format!("has an unknown {key}; write it as in {key} = \"Europe/Paris\""));
        self.text(key)?.map(|name| TimeZone::get(name.trim()).map_err(unknown)).transpose()
    }

    /// Any kind of value. `form` completes "needs KEY to be", for one that does not parse or is not `sound`.
    pub fn get<T: DeserializeOwned>(
        &self,
        key: &str,
        form: &str,
        sound: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, ConfigError> {
        let parse = |value: &Spanned<DeValue<'a>>| T::deserialize(ValueDeserializer::from(value.clone())).ok();
        let wrong = || self.error(key, format!("needs {key} to be {form}"));
        self.entries.get(key).map(|value| parse(value).filter(&sound).ok_or_else(wrong)).transpose()
    }

    pub fn positive(&self, key: &str) -> Result<Option<f32>, ConfigError> {
        let form = format!("a number above 0, without quotes, as in {key} = 40");
        self.get(key, &form, |&number: &f32| number.is_finite() && number > 0.0)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, ConfigError> {
        self.get(key, "true or false, without quotes", |_| true)
    }

    /// From `key`, from the file that `KEY_file` names, or from the systemd credential that `KEY_credential` names.
    pub fn secret(&self, key: &str) -> Result<Option<Secret>, ConfigError> {
        let file = &format!("{key}_file")[..];
        let credential = &format!("{key}_credential")[..];
        let (from, path) = match (self.existing_file(file)?, self.text(credential)?) {
            (Some(path), _) => (file, path),
            (None, Some(name)) => {
                let remedy = format!("has a {credential}, but systemd gave none; add LoadCredential= to the unit");
                let folder = std::env::var_os("CREDENTIALS_DIRECTORY").ok_or_else(|| self.error(credential, remedy))?;
                (credential, Path::new(&folder).join(name))
            }
            (None, None) => return Ok(self.text(key)?.map(|text| Secret(text.to_owned()))),
        };
        self.refuse(&[key, if from == file { credential } else { file }], &format!("has a {from}"))?;
        let unreadable = |error| self.error(from, format!("cannot read {}: {error}", path.display()));
        read_secret(&path).map(Some).map_err(unreadable)
    }

    pub fn time(&self, key: &str) -> Result<Option<jiff::Timestamp>, ConfigError> {
        let parse = |value: &DeValue| {
            value.as_datetime().map(ToString::to_string).or(value.as_str().map(str::to_owned))?.parse().ok()
        };
        let wrong = || self.error(key, format!("needs a date, time and zone: {key} = 2027-01-04T08:00:00Z"));
        self.value(key).map(|value| parse(value).ok_or_else(wrong)).transpose()
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        self.document.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn existing_file(&self, key: &str) -> Result<Option<PathBuf>, ConfigError> {
        match self.text(key)?.map(|path| self.resolve(path.trim())) {
            Some(path) if !path.is_file() => {
                let problem =
                    format!("names {}, which is not a file; {key} is relative to this file's folder", path.display());
                Err(self.error(key, problem))
            }
            path => Ok(path),
        }
    }

    /// Refuses keys that make no sense because the table is as `reason` says.
    pub fn refuse(&self, keys: &[&str], reason: &str) -> Result<(), ConfigError> {
        let present = keys.iter().find(|key| self.value(key).is_some());
        present.map_or(Ok(()), |key| Err(self.error(key, format!("{reason}, so {key} does nothing; remove it"))))
    }
}
