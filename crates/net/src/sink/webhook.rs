//! One POST for each event, signed as Standard Webhooks describes.

use super::destination::{Destination, Outcome, SiteAccess, test_event};
use super::http::{Client, Reply};
use super::payload;
use crate::sink::{Endpoint, Format, SigningKey};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use reidd_core::domain::Secret;
use reidd_site::wire::Event;
use ring::hmac;
use ureq::http::Method;

pub struct Webhook<'a> {
    client: Client<'a>,
    format: Format,
    keys: Vec<hmac::Key>,
    authorization: Option<String>,
}

impl<'a> Webhook<'a> {
    pub fn new(
        endpoint: &'a Endpoint,
        format: Format,
        key: Option<&SigningKey>,
        token: Option<&Secret>,
    ) -> Result<Self> {
        let basic =
            |(user, Secret(password)): &_| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        Ok(Self {
            client: Client::new(endpoint)?,
            format,
            keys: key
                .into_iter()
                .flat_map(SigningKey::readings)
                .map(|key| hmac::Key::new(hmac::HMAC_SHA256, key))
                .collect(),
            authorization: token.map(|token| format!("Bearer {}", token.0)).or(endpoint.login.as_ref().map(basic)),
        })
    }

    fn post(&self, event: &Event) -> Outcome<Reply> {
        let (content_type, body) = match self.format {
            Format::CloudEvents => ("application/cloudevents+json", payload::cloud_event(event)),
            _ => ("application/json", payload::bytes(event)),
        };
        let id = payload::id(event);
        let now = jiff::Timestamp::now().as_second().to_string();
        let signed = [id.as_bytes(), now.as_bytes(), &body].join(&b'.');
        let sign = |key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, &signed)));
        let signatures = self.keys.iter().map(sign).collect::<Vec<_>>().join(" ");
        let mut headers = vec![("content-type", content_type), ("webhook-id", &id), ("webhook-timestamp", &now)];
        if !signatures.is_empty() {
            headers.push(("webhook-signature", &signatures));
        }
        headers.extend(self.authorization.as_deref().map(|value| ("authorization", value)));
        self.client.send(Method::POST, "", &headers, &body)?.accepted()
    }
}

impl Destination for Webhook<'_> {
    fn deliver(&mut self, events: &[&Event], _: &dyn SiteAccess) -> Outcome {
        events.iter().try_for_each(|event| self.post(event).map(drop))
    }

    fn check(&mut self) -> Outcome<String> {
        Ok(format!("answered a heartbeat with {}", self.post(&test_event())?.status))
    }
}
