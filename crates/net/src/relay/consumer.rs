//! The linker's connection: takes messages from the stream in order, erases each once it is stored, and hears edges
//! ask to join.

use super::broker::{Broker, Outage, RETRY};
use anyhow::{Context, Result, bail, ensure};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{self, Stream};
use async_nats::{Client, jetstream};
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use reidd_core::domain::Timestamp;
use reidd_site::Clock;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

const DURABLE: &str = "linker";
/// Messages that the linker may hold before it has stored them. Each is about 256 KB at most.
pub const MAX_PENDING: usize = 2000;
/// Asked of the broker at a time, and erased at a time.
const BATCH: usize = 64;
/// Edges send heartbeats, so a longer silence may be a request that a restarted broker has forgotten.
const QUIET: Duration = Duration::from_secs(2);

pub enum Arrival {
    Message(Delivery),
    /// A message with no records, and where to say why it is refused.
    Join(Vec<u8>, oneshot::Sender<String>),
    /// The stream has nothing more for now.
    CaughtUp,
}

pub struct Delivery {
    pub bytes: Vec<u8>,
    /// By the broker's clock.
    pub stored: Timestamp,
    /// By the site's.
    pub arrived: Timestamp,
    pub caught_up: bool,
    pub receipt: Receipt,
}

/// Acknowledge it once all that the message says is durable.
pub struct Receipt(UnboundedSender<u64>, u64);

impl Receipt {
    /// After a break it does nothing, and the message comes again.
    pub fn acknowledge(self) {
        let _ = self.0.send(self.1);
    }
}

#[derive(Clone, Default)]
pub struct Connection {
    pub up: bool,
    pub retention: Duration,
}

pub struct Consumer {
    pub broker: Broker,
    pub clock: Clock,
    /// Bounded by `MAX_PENDING`, and by each join waiting for its answer.
    pub arrivals: crossbeam_channel::Sender<Arrival>,
    pub connection: Arc<Mutex<Connection>>,
}

impl Consumer {
    /// Ends only if the broker refuses it, or the stream has a linker already.
    pub async fn run(self) -> Result<()> {
        let client = self.broker.connect().await?;
        let rival = client.request(self.broker.join_subject(), Vec::new().into()).await;
        ensure!(
            rival.is_err(),
            "the stream {:?} has a linker already; stop it, or give this site its own --stream",
            self.broker.stream
        );
        let consume = async {
            let jetstream = jetstream::new(client.clone());
            let mut outage = Outage::default();
            loop {
                if let Err(error) = self.consume(&client, &jetstream, &mut outage).await {
                    self.connection.lock().up = false;
                    outage.begin(&error);
                    tokio::time::sleep(RETRY).await;
                }
            }
        };
        tokio::select! {
            outcome = self.hear_joins(&client) => outcome,
            never = consume => never,
        }
    }

    async fn hear_joins(&self, client: &Client) -> Result<()> {
        let mut requests = client.subscribe(self.broker.join_subject()).await?;
        while let Some(request) = requests.next().await {
            let (verdict, heard) = oneshot::channel();
            let _ = self.arrivals.send(Arrival::Join(request.payload.to_vec(), verdict));
            if let Some((reply, refusal)) = request.reply.zip(heard.await.ok()) {
                client.publish(reply, refusal.into()).await?;
            }
        }
        bail!("the broker ended the linker's subscription")
    }

    /// Runs until something breaks or the retention changes. The consumer is made afresh each time: the broker would
    /// redeliver old messages only after newer ones, and what is left in the stream is just what is not yet stored.
    async fn consume(&self, client: &Client, jetstream: &jetstream::Context, outage: &mut Outage) -> Result<()> {
        let retention = self.connection.lock().retention;
        let connects = || client.statistics().connects.load(std::sync::atomic::Ordering::Relaxed);
        let stream = self.broker.stream(jetstream, retention).await?;
        let connected = connects();
        let config = stream.cached_info().config.clone();
        if config.max_age != retention {
            let duplicate_window = config.duplicate_window.min(retention);
            jetstream.update_stream(stream::Config { max_age: retention, duplicate_window, ..config }).await?;
        }
        let _ = stream.delete_consumer(DURABLE).await;
        let config = pull::Config {
            durable_name: Some(DURABLE.to_owned()),
            ack_wait: retention.max(Duration::from_secs(3600)),
            max_ack_pending: MAX_PENDING as i64,
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await?;
        outage.end();
        self.connection.lock().up = true;

        let (acknowledged, to_erase) = unbounded_channel();
        let receive = async {
            let mut messages = consumer.stream().max_messages_per_batch(BATCH).messages().await?;
            let mut expected = 1;
            while self.connection.lock().retention == retention {
                ensure!(
                    connects() == connected && client.connection_state() == async_nats::connection::State::Connected,
                    "the connection broke"
                );
                let Ok(message) = tokio::time::timeout(QUIET, messages.next()).await else {
                    let _ = self.arrivals.send(Arrival::CaughtUp);
                    continue;
                };
                let message = message.context("the consumer ended")??;
                let info = message.info().map_err(anyhow::Error::from_boxed)?;
                ensure!(info.consumer_sequence == expected, "a message went missing on the way");
                expected += 1;
                let _ = self.arrivals.send(Arrival::Message(Delivery {
                    bytes: message.payload.to_vec(),
                    stored: Timestamp((info.published.unix_timestamp_nanos() / 1000) as i64),
                    arrived: self.clock.now(),
                    caught_up: info.pending == 0,
                    receipt: Receipt(acknowledged.clone(), info.stream_sequence),
                }));
            }
            Ok(())
        };
        tokio::select! {
            outcome = receive => outcome,
            () = erase(&stream, to_erase) => Ok(()),
        }
    }
}

/// Erasing serves as the acknowledgement, and has the broker overwrite the bytes, which an acknowledgement would not.
async fn erase(stream: &Stream, mut acknowledged: UnboundedReceiver<u64>) {
    let mut sequences = Vec::new();
    while acknowledged.recv_many(&mut sequences, BATCH).await > 0 {
        // One that fails has expired, or will come again after the break.
        sequences
            .drain(..)
            .map(|sequence| stream.delete_message(sequence))
            .collect::<FuturesUnordered<_>>()
            .count()
            .await;
    }
}
