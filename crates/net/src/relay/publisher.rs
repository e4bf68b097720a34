//! Sends an edge's spool to the broker, one acknowledged message at a time, so that they are stored in order.

use super::broker::{Broker, Outage, RETRY};
use super::message::{self, Header};
use super::spool::Spool;
use anyhow::Result;
use async_nats::{Client, jetstream};
use parking_lot::Mutex;
use reidd_site::Clock;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// Records gather for this long, since each message costs the broker more than its size does.
const GATHERING: Duration = Duration::from_millis(100);
pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// The linker will not take this edge as it is configured.
#[derive(Debug)]
pub struct JoinRefused(String);

impl std::fmt::Display for JoinRefused {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "the linker says: {}", self.0)
    }
}

impl std::error::Error for JoinRefused {}

/// What the edge and its publisher share.
pub struct Outbox {
    pub spool: Spool,
    pub header: Header,
    pub retention: Duration,
    /// No more records will come.
    pub closed: bool,
}

pub struct Publisher {
    pub broker: Broker,
    pub outbox: Arc<Mutex<Outbox>>,
    pub clock: Clock,
}

impl Publisher {
    /// Ends once the outbox is closed and empty, or when the broker or the linker refuses this edge.
    pub async fn run(self, abandoned: oneshot::Receiver<()>) -> Result<()> {
        tokio::select! {
            outcome = self.deliver() => outcome,
            _ = abandoned => Ok(()),
        }
    }

    async fn deliver(&self) -> Result<()> {
        let client = self.broker.connect().await?;
        tokio::select! {
            refusal = self.ask_to_join(&client) => refusal,
            () = self.publish(jetstream::new(client.clone())) => self.join(&client).await,
        }
    }

    fn header(&self) -> Header {
        Header { sent: self.clock.now(), ..self.outbox.lock().header.clone() }
    }

    /// Asked again and again, since the linker may start later, or with other weights.
    async fn ask_to_join(&self, client: &Client) -> Result<()> {
        loop {
            self.join(client).await?;
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    /// A linker that does not answer has not refused.
    async fn join(&self, client: &Client) -> Result<()> {
        let answer = client.request(self.broker.join_subject(), message::encode(&self.header(), &[])?.into()).await;
        match answer.ok().filter(|answer| !answer.payload.is_empty()) {
            Some(refusal) => Err(JoinRefused(String::from_utf8_lossy(&refusal.payload).into_owned()).into()),
            None => Ok(()),
        }
    }

    async fn publish(&self, jetstream: jetstream::Context) {
        let mut outage = Outage::default();
        let mut last_sent = None::<Instant>;
        loop {
            let (oldest, closed, retention) = {
                let mut outbox = self.outbox.lock();
                (outbox.spool.oldest(), outbox.closed, outbox.retention)
            };
            let leaving = closed && oldest.is_none();
            if oldest.is_some() || leaving || last_sent.is_none_or(|last| last.elapsed() >= HEARTBEAT) {
                let header = Header { leaving, ..self.header() };
                let records = oldest.as_ref().map_or(&[][..], |(_, records)| records);
                if let Err(error) =
                    self.send(&jetstream, last_sent.is_none().then_some(retention), &header, records).await
                {
                    outage.begin(&error);
                    last_sent = None;
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                outage.end();
                last_sent = Some(Instant::now());
            }
            if leaving {
                return;
            }
            let behind = oldest.is_some_and(|(path, _)| {
                let mut outbox = self.outbox.lock();
                outbox.spool.delivered(&path);
                outbox.spool.is_behind()
            });
            if !behind && !closed {
                tokio::time::sleep(GATHERING).await;
            }
        }
    }

    /// With a `retention`, first sees to it that the stream exists.
    async fn send(
        &self,
        jetstream: &jetstream::Context,
        retention: Option<Duration>,
        header: &Header,
        records: &[u8],
    ) -> Result<()> {
        if let Some(retention) = retention {
            self.broker.stream(jetstream, retention).await?;
        }
        let message = message::encode(header, records)?;
        jetstream.publish(self.broker.reports_subject(), message.into()).await?.await?;
        Ok(())
    }
}
