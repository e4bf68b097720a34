//! Where a sink sends, and what.

use base64::prelude::{BASE64_STANDARD, Engine};
use reidd_core::domain::Secret;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct Sink {
    /// Its cursor is stored under this.
    pub name: String,
    pub kind: SinkKind,
    pub endpoint: Endpoint,
    pub filter: Filter,
    /// From reidd's names to the receiver's.
    pub camera_ids: BTreeMap<String, String>,
    /// Whether its events carry the names that operators have given to people.
    pub names: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SinkKind {
    Webhook { format: Format, signing_key: Option<SigningKey>, token: Option<Secret> },
    Mqtt { format: Format, topic: String, discovery_topic: String },
    Milestone { message: Option<String>, source: String },
    Nx,
    Frigate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    CloudEvents,
    Onvif,
    HomeAssistant,
}

#[derive(Clone, PartialEq)]
pub struct SigningKey(Vec<Vec<u8>>);

impl SigningKey {
    /// `None` if it is empty, or is not base64 after a leading `whsec_`.
    pub fn parse(secret: &str) -> Option<Self> {
        let decode = |text| BASE64_STANDARD.decode(text).ok();
        let readings: Vec<_> = match secret.strip_prefix("whsec_") {
            Some(encoded) => vec![decode(encoded)?],
            // Standard Webhooks' libraries decode it even so, and other receivers take it as it is.
            None => [secret.as_bytes().to_vec()].into_iter().chain(decode(secret)).collect(),
        };
        readings.iter().all(|key| !key.is_empty()).then_some(Self(readings))
    }

    /// Each key that a receiver may take the secret for.
    pub(super) fn readings(&self) -> &[Vec<u8>] {
        &self.0
    }
}

impl std::fmt::Debug for SigningKey {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        Secret(String::new()).fmt(out)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// Without a login, but many webhooks have a key in the path.
    pub url: Secret,
    pub host: String,
    pub port: u16,
    pub login: Option<(String, Secret)>,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    pub verify_tls: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub types: Vec<&'static str>,
    pub cameras: Option<Vec<String>>,
    pub min_confidence: f32,
    pub max_age_seconds: f64,
}

impl Filter {
    pub fn has_camera(&self, camera: &str) -> bool {
        self.cameras.as_ref().is_none_or(|cameras| cameras.iter().any(|name| name == camera))
    }
}

impl Sink {
    /// What the receiver calls a camera.
    pub fn camera_id<'a>(&'a self, camera: &'a str) -> &'a str {
        self.camera_ids.get(camera).map_or(camera, String::as_str)
    }
}
