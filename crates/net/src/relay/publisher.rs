//! Sends an edge's spool to the broker, one acknowledged message at a time, so that they are stored in order.

use super::broker::{Broker, Outage, RETRY, connects_while_up};
use super::message::{self, Header, Instance, Position};
use super::spool::Spool;
use anyhow::{Result, ensure};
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
    pub instance: Instance,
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
            () = self.publish(&client) => {
                self.join(&client).await?;
                // Nothing would be left to expire them.
                self.outbox.lock().spool.drop_sent();
                Ok(())
            }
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
        let request = message::encode(&self.header(), &[])?;
        let asking =
            client.request_with_headers(self.broker.join_subject(), self.instance.to_headers(), request.into());
        let Ok(answer) = asking.await else { return Ok(()) };
        if !answer.payload.is_empty() {
            return Err(JoinRefused(String::from_utf8_lossy(&answer.payload).into_owned()).into());
        }
        if let Some(stored) = Position::from_headers(answer.headers.as_ref()) {
            self.outbox.lock().spool.confirm(stored);
        }
        Ok(())
    }

    async fn publish(&self, client: &Client) {
        let jetstream = jetstream::new(client.clone());
        let mut outage = Outage::default();
        let mut last_sent = None::<Instant>;
        // The connection on which the stream was last seen to exist.
        let mut ready_on = None;
        let mut last_connection = connects_while_up(client);
        loop {
            // Nothing is handed to a client that is not connected: it would send that first when it is, out of order.
            let connection = connects_while_up(client);
            if connection.is_none() || connection != ready_on {
                match self.open_stream(&jetstream, connection.is_some()).await {
                    Ok(()) => ready_on = connection,
                    Err(error) => {
                        outage.begin(&error);
                        tokio::time::sleep(RETRY).await;
                    }
                }
                last_sent = None;
                continue;
            }
            let (next, closed) = {
                let mut outbox = self.outbox.lock();
                if connection != last_connection {
                    // The broker may have lost power, and with it what it had acknowledged but not yet synced.
                    outbox.spool.rewind();
                    last_connection = connection;
                }
                (outbox.spool.next_to_send(), outbox.closed)
            };
            let leaving = closed && next.is_none();
            if next.is_some() || leaving || last_sent.is_none_or(|last| last.elapsed() >= HEARTBEAT) {
                let header = Header { leaving, ..self.header() };
                let records = next.as_ref().map_or(&[][..], |(_, records)| records);
                if let Err(error) = self.send(&jetstream, &header, records).await {
                    outage.begin(&error);
                    ready_on = None;
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                outage.end();
                if connects_while_up(client) == connection {
                    self.outbox.lock().spool.drop_synced();
                }
                last_sent = Some(Instant::now());
            }
            if leaving {
                return;
            }
            let is_behind = next.is_some_and(|(path, _)| {
                let mut outbox = self.outbox.lock();
                outbox.spool.mark_sent(&path);
                outbox.spool.is_behind()
            });
            if !is_behind && !closed {
                tokio::time::sleep(GATHERING).await;
            }
        }
    }

    async fn open_stream(&self, jetstream: &jetstream::Context, is_connected: bool) -> Result<()> {
        ensure!(is_connected, "the connection broke");
        let retention = self.outbox.lock().retention;
        self.broker.stream(jetstream, retention).await?;
        Ok(())
    }

    async fn send(&self, jetstream: &jetstream::Context, header: &Header, records: &[u8]) -> Result<()> {
        let message = message::encode(header, records)?;
        jetstream
            .publish_with_headers(self.broker.reports_subject(), self.instance.to_headers(), message.into())
            .await?
            .await?;
        Ok(())
    }
}
