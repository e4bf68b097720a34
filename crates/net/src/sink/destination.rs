//! What every kind of sink can do.

use super::frigate::Frigate;
use super::milestone::Milestone;
use super::mqtt::Mqtt;
use super::nx::Nx;
use super::webhook::Webhook;
use crate::sink::{Sink, SinkKind};
use anyhow::{Result, anyhow};
use reidd_site::wire::{Body, Event, Health, Time, Today};

/// In words that hold no secret.
#[derive(Debug)]
pub enum Failure {
    /// Trying again may work, perhaps after somebody has mended a password or an address.
    Transient(String),
    /// The receiver objects to the request, which may be this event's fault or every event's.
    Refused(String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// What a destination has of its site, besides events.
pub trait SiteAccess {
    /// Text that it keeps across restarts.
    fn saved(&self) -> Option<String>;
    fn save(&self, text: String);

    fn today(&self) -> Outcome<Today>;
}

pub trait Destination {
    /// How many events `deliver` takes at once.
    fn batch(&self) -> usize {
        1
    }

    /// Connects, or keeps the connection alive. Called before each read of the log, several times a second.
    fn prepare(&mut self, _site: &dyn SiteAccess) -> Outcome {
        Ok(())
    }

    /// Sees every event, whatever the filter says, to keep true what was delivered earlier.
    fn observe(&mut self, _event: &Event, _site: &dyn SiteAccess) -> Outcome {
        Ok(())
    }

    /// Returns once the receiver has them.
    fn deliver(&mut self, events: &[&Event], site: &dyn SiteAccess) -> Outcome;

    /// Delivers an event that was set aside, out of its order.
    fn resend(&mut self, event: &Event, site: &dyn SiteAccess) -> Outcome {
        self.deliver(&[event], site)
    }

    fn close(&mut self, _site: &dyn SiteAccess) -> Outcome {
        Ok(())
    }

    /// Shows that the receiver takes this sink's events, without disturbing a running reidd.
    fn check(&mut self) -> Outcome<String>;
}

/// Touches no network. `cameras` is the site's names.
pub fn open<'a>(sink: &'a Sink, site: &'a str, cameras: &'a [String]) -> Result<Box<dyn Destination + 'a>> {
    Ok(match &sink.kind {
        SinkKind::Webhook { format, signing_key, token } => {
            Box::new(Webhook::new(&sink.endpoint, *format, signing_key.as_ref(), token.as_ref())?)
        }
        SinkKind::Mqtt { format, topic, discovery_topic } => {
            Box::new(Mqtt::new(sink, site, cameras, *format, topic, discovery_topic)?)
        }
        SinkKind::Milestone { message, source } => Box::new(Milestone::new(sink, cameras, message.as_deref(), source)?),
        SinkKind::Nx => Box::new(Nx::new(sink)?),
        SinkKind::Frigate => Box::new(Frigate::new(sink, cameras)?),
    })
}

/// Says what the receiver did when tried, or why it cannot be used.
pub fn check(sink: &Sink, cameras: &[String]) -> Result<String> {
    open(sink, "check", cameras)?.check().map_err(|(Failure::Transient(why) | Failure::Refused(why))| anyhow!(why))
}

/// An event that is valid, and of no real site.
pub fn test_event() -> Event {
    let body = Body::Heartbeat(Health::default());
    Event { site: "check".to_owned(), seq: 0, time: Time(jiff::Timestamp::now()), body, name: None }
}
