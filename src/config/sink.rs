//! `[[sink]]`.

use super::ConfigError;
use super::table::Table;
use percent_encoding::percent_decode_str;
use reidd_core::domain::Secret;
use reidd_net::sink::{Endpoint, Filter, Format, SigningKey, Sink, SinkKind};
use reidd_site::wire::Body;
use std::collections::BTreeMap;
use url::Url;

/// The keys that only some kinds take, and those kinds.
const SPECIAL_KEYS: [(&str, &[&str]); 10] = [
    ("format", &["webhook", "mqtt"]),
    ("secret", &["webhook"]),
    ("token", &["webhook"]),
    ("topic", &["mqtt"]),
    ("discovery_topic", &["mqtt"]),
    ("message", &["milestone"]),
    ("source", &["milestone"]),
    ("verify_tls", &["webhook", "milestone", "nx", "frigate"]),
    ("user", &["webhook", "mqtt", "nx", "frigate"]),
    ("password", &["webhook", "mqtt", "nx", "frigate"]),
];
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "kind", "name", "url", "types", "cameras", "min_confidence", "max_age_seconds", "camera_ids", "ca_file", "verify_tls",
    "user", "password", "password_file", "password_credential", "format", "secret", "secret_file", "secret_credential",
    "token", "token_file", "token_credential", "topic", "discovery_topic", "message", "source", "names",
];
const MAX_SINKS: usize = 100;
const MAX_TEXT_BYTES: usize = 200;

/// What a sink that alerts people gets unless told otherwise, and for how long such news is news.
const ALARMS: &[&str] = &[
    "person.linked",
    "person.corrected",
    "person.merged",
    "camera.up",
    "camera.down",
    "health.changed",
    "watch.matched",
];
const ALARM_SECONDS: f64 = 60.0;
/// All that a Frigate event can stand for.
const SIGHTINGS: &[&str] = &["person.new", "person.linked", "person.corrected", "watch.matched"];

pub fn sinks(top: &Table, cameras: &[&str]) -> Result<Vec<Sink>, ConfigError> {
    let mut sinks: Vec<Sink> = Vec::new();
    for table in top.tables("sink", KEYS)? {
        let sink = sink(&table)?;
        let mut named = (sink.filter.cameras.iter().flatten().map(|name| ("cameras", name)))
            .chain(sink.camera_ids.keys().map(|name| ("camera_ids", name)));
        if let Some((key, name)) = named.find(|(_, name)| !cameras.contains(&name.as_str())) {
            return Err(table.error(key, format!("names {name:?}, but no camera has that name")));
        }
        if sinks.iter().any(|other| other.name == sink.name) {
            return Err(table.error("name", "has the name of an earlier sink; give each its own name = \"...\""));
        }
        if sinks.len() == MAX_SINKS {
            return Err(table.error("name", format!("is one too many; the limit is {MAX_SINKS} sinks")));
        }
        sinks.push(sink);
    }
    Ok(sinks)
}

fn sink(table: &Table) -> Result<Sink, ConfigError> {
    let kind_name = table.required_text("kind", "webhook")?.trim().to_ascii_lowercase();
    let kind = kind(table, &kind_name)?;
    for (key, _) in SPECIAL_KEYS.iter().filter(|(_, kinds)| !kinds.contains(&&*kind_name)) {
        let forms = [*key, &format!("{key}_file"), &format!("{key}_credential")];
        table.refuse(&forms, &format!("is of kind {kind_name}"))?;
    }
    let endpoint = endpoint(table, &kind)?;
    match (&kind, &endpoint.login) {
        (SinkKind::Nx, None) => return Err(table.error("user", "has no login; add user and password")),
        (SinkKind::Webhook { token: Some(_), .. }, Some(_)) => {
            return Err(table.error("token", "has both a token and a login; keep one of them"));
        }
        _ => {}
    }
    let form = "a table of texts, as in camera_ids = { lobby = \"...\" }";
    let camera_ids =
        table.get("camera_ids", form, |ids: &BTreeMap<String, String>| ids.values().all(|id| plain(id)))?;
    Ok(Sink {
        name: short_text(table, "name")?.unwrap_or(kind_name),
        filter: filter(table, &kind)?,
        camera_ids: camera_ids.unwrap_or_default(),
        names: table.flag("names")?.unwrap_or(false),
        kind,
        endpoint,
    })
}

fn plain(text: &str) -> bool {
    (1..=MAX_TEXT_BYTES).contains(&text.len()) && !text.chars().any(char::is_control)
}

fn short_text(table: &Table, key: &str) -> Result<Option<String>, ConfigError> {
    let form = format!("text of 1 to {MAX_TEXT_BYTES} bytes, with no control characters");
    table.get(key, &form, |text: &String| plain(text))
}

fn kind(table: &Table, name: &str) -> Result<SinkKind, ConfigError> {
    let format = || match (table.text("format")?.map(str::to_ascii_lowercase).as_deref(), name) {
        (None | Some("json"), _) => Ok(Format::Json),
        (Some("cloudevents"), _) => Ok(Format::CloudEvents),
        (Some("onvif"), "mqtt") => Ok(Format::Onvif),
        (Some("homeassistant"), "mqtt") => Ok(Format::HomeAssistant),
        (_, "mqtt") => {
            Err(table.error("format", "has an unknown format; use json, cloudevents, onvif or homeassistant"))
        }
        _ => Err(table.error("format", "has an unknown format; use json or cloudevents")),
    };
    let topic = |key, default: &str| match short_text(table, key)? {
        Some(topic) if topic.contains(['+', '#']) || topic.starts_with('$') => {
            Err(table.error(key, format!("needs a {key} with no + or #, and no $ at its start")))
        }
        topic => Ok(topic.as_deref().unwrap_or(default).trim_end_matches('/').to_owned()),
    };
    Ok(match name {
        "webhook" => {
            let token = table.secret("token")?;
            if token.as_ref().is_some_and(|token| !token.0.bytes().all(|byte| byte.is_ascii_graphic())) {
                return Err(table.error("token", "needs a token of ASCII with no spaces; leave out \"Bearer\""));
            }
            SinkKind::Webhook { format: format()?, signing_key: signing_key(table)?, token }
        }
        "mqtt" => SinkKind::Mqtt {
            format: format()?,
            topic: topic("topic", "reidd")?,
            discovery_topic: topic("discovery_topic", "homeassistant")?,
        },
        "milestone" => SinkKind::Milestone {
            message: short_text(table, "message")?,
            source: short_text(table, "source")?.unwrap_or_else(|| "reidd".to_owned()),
        },
        "nx" => SinkKind::Nx,
        "frigate" => SinkKind::Frigate,
        _ => return Err(table.error("kind", "is of an unknown kind; use webhook, mqtt, milestone, nx or frigate")),
    })
}

fn signing_key(table: &Table) -> Result<Option<SigningKey>, ConfigError> {
    let Some(Secret(secret)) = table.secret("secret")? else { return Ok(None) };
    let wrong = || table.error("secret", "needs a secret that is not empty, and is base64 after any whsec_");
    SigningKey::parse(&secret).map(Some).ok_or_else(wrong)
}

fn endpoint(table: &Table, kind: &SinkKind) -> Result<Endpoint, ConfigError> {
    let (schemes, example) = match kind {
        SinkKind::Webhook { .. } => (["http", "https"], "https://HOST/PATH"),
        SinkKind::Mqtt { .. } => (["mqtt", "mqtts"], "mqtt://HOST"),
        SinkKind::Milestone { .. } => (["http", "https"], "http://HOST:9090"),
        SinkKind::Nx => (["http", "https"], "https://HOST:7001"),
        SinkKind::Frigate => (["http", "https"], "https://HOST:8971"),
    };
    let wrong = || {
        table.error("url", format!("needs a url such as {example}, with any login in user and password, and @ as %40"))
    };
    let mut url = Url::parse(table.required_text("url", example)?.trim()).map_err(|_| wrong())?;
    // A raw # or / in a password ends the host early, and the password would be shown as the port.
    let misread = url.port().is_some() && url.username().is_empty() && url.as_str().contains('@');
    let host = url.host_str().filter(|_| schemes.contains(&url.scheme()) && !misread).ok_or_else(wrong)?.to_owned();
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    if url.password().is_some() {
        table.refuse(&["user", "password", "password_file", "password_credential"], "has a login in its url")?;
    }
    let user = table.text("user")?.map(str::to_owned).or(Some(decode(url.username())).filter(|user| !user.is_empty()));
    let login = match (user, table.secret("password")?.or(url.password().map(|password| Secret(decode(password))))) {
        (Some(user), password) => Some((user, password.unwrap_or(Secret(String::new())))),
        (None, Some(_)) => return Err(table.error("password", "has a password but no user; add user = \"...\"")),
        (None, None) => None,
    };
    url.set_username("").and(url.set_password(None)).map_err(|()| wrong())?;
    url.set_fragment(None);
    let tls = url.scheme() == schemes[1];
    if !tls {
        table.refuse(&["ca_file", "verify_tls"], &format!("has no {}:// url", schemes[1]))?;
    }
    Ok(Endpoint {
        port: url.port_or_known_default().unwrap_or(if tls { 8883 } else { 1883 }),
        url: Secret(url.into()),
        ca_file: table.existing_file("ca_file")?,
        verify_tls: table.flag("verify_tls")?.unwrap_or(true),
        host,
        login,
        tls,
    })
}

fn filter(table: &Table, kind: &SinkKind) -> Result<Filter, ConfigError> {
    let (possible, usual, max_age_seconds): (&[_], &[_], _) = match kind {
        SinkKind::Frigate => (SIGHTINGS, &SIGHTINGS[1..], ALARM_SECONDS),
        SinkKind::Milestone { .. } | SinkKind::Nx | SinkKind::Mqtt { format: Format::HomeAssistant, .. } => {
            (&Body::KINDS, ALARMS, ALARM_SECONDS)
        }
        SinkKind::Webhook { .. } | SinkKind::Mqtt { .. } => (&Body::KINDS, &Body::KINDS, f64::INFINITY),
    };
    let list = |key, example| {
        table.get(key, &format!("a list, as in {key} = [{example:?}]"), |list: &Vec<String>| !list.is_empty())
    };
    let matches =
        |pattern: &str, kind: &str| pattern.strip_suffix('*').map_or(kind == pattern, |to| kind.starts_with(to));
    let types = match list("types", "person.*")? {
        None => usual.to_vec(),
        Some(patterns) => {
            if let Some(unknown) = patterns.iter().find(|pattern| !possible.iter().any(|kind| matches(pattern, kind))) {
                return Err(table.error("types", format!("cannot take {unknown:?}; it takes {}", possible.join(", "))));
            }
            possible.iter().copied().filter(|kind| patterns.iter().any(|pattern| matches(pattern, kind))).collect()
        }
    };
    let min_confidence = table.get("min_confidence", "from 0 to 1", |least: &f32| (0.0..=1.0).contains(least))?;
    let max_age = table.get("max_age_seconds", "a number above 0, or inf", |&seconds: &f64| seconds > 0.0)?;
    Ok(Filter {
        types,
        cameras: list("cameras", "lobby")?,
        min_confidence: min_confidence.unwrap_or(0.0),
        max_age_seconds: max_age.unwrap_or(max_age_seconds),
    })
}
