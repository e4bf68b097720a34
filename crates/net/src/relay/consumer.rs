//! The linker's connection: takes messages from the stream in order, and hears edges ask to join.

use super::broker::{Broker, Outage, RETRY, connects_while_up};
use super::message::{Instance, Position};
use super::receipts::{Receipt, Receipts};
use anyhow::{Context, Result, bail, ensure};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{self, Stream};
use async_nats::{Client, jetstream};
use futures_util::StreamExt;
use parking_lot::Mutex;
use reidd_core::domain::Timestamp;
use reidd_site::Clock;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;

const DURABLE: &str = "linker";
/// Messages that the linker may hold before it has stored them. Each is about 256 KB at most.
pub const MAX_PENDING: usize = 2000;
/// Asked of the broker at a time.
const BATCH: usize = 64;
/// Edges send heartbeats, so a longer silence may be a request that a restarted broker has forgotten.
const QUIET: Duration = Duration::from_secs(2);
const REMOVAL_INTERVAL: Duration = Duration::from_secs(2);

pub enum Arrival {
    Message(Delivery),
    /// A message with no records.
    Join {
        bytes: Vec<u8>,
        instance: Option<Instance>,
        answer: oneshot::Sender<JoinAnswer>,
    },
    /// The stream has nothing more for now.
    CaughtUp,
}

pub enum JoinAnswer {
    /// With the last of the edge's records that is durable, if that is known.
    Welcome(Option<Position>),
    Refused(String),
}

pub struct Delivery {
    pub bytes: Vec<u8>,
    pub instance: Option<Instance>,
    /// By the broker's clock.
    pub stored: Timestamp,
    /// By the site's.
    pub arrived: Timestamp,
    pub caught_up: bool,
    pub receipt: Receipt,
}

#[derive(Clone, Default)]
pub struct Connection {
    pub up: bool,
    /// What last went wrong, while it is not up.
    pub failure: Option<String>,
    /// Why stored messages are not being removed from the stream.
    pub cannot_remove: Option<String>,
    pub retention: Duration,
}

impl Connection {
    pub fn problem(&self) -> Option<String> {
        match (self.up, &self.failure, &self.cannot_remove) {
            (false, None, _) => Some("the broker is away".to_owned()),
            (false, Some(why), _) => Some(format!("the broker is away, or cannot be used: {why}")),
            (true, _, Some(why)) => {
                Some(format!("linked sightings stay in the broker's stream until retention ends: {why}"))
            }
            (true, _, None) => None,
        }
    }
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
                    // Requests to a broker that is away fail in many ways, and each would be a change of health.
                    let failure = connects_while_up(&client).map(|_| format!("{error:#}"));
                    {
                        let mut connection = self.connection.lock();
                        connection.up = false;
                        connection.failure = failure;
                    }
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
            let (answer, answered) = oneshot::channel();
            let instance = Instance::from_headers(request.headers.as_ref());
            let _ = self.arrivals.send(Arrival::Join { bytes: request.payload.to_vec(), instance, answer });
            let (Some(reply), Ok(answer)) = (request.reply, answered.await) else { continue };
            match answer {
                JoinAnswer::Welcome(Some(stored)) => {
                    client.publish_with_headers(reply, stored.to_headers(), Vec::new().into()).await?;
                }
                JoinAnswer::Welcome(None) => client.publish(reply, Vec::new().into()).await?,
                JoinAnswer::Refused(why) => client.publish(reply, why.into()).await?,
            }
        }
        bail!("the broker ended the linker's subscription")
    }

    /// Runs until something breaks or the retention changes. The consumer is made afresh each time: the broker would
    /// redeliver old messages only after newer ones, and little is left in the stream but what is not yet stored.
    async fn consume(&self, client: &Client, jetstream: &jetstream::Context, outage: &mut Outage) -> Result<()> {
        let retention = self.connection.lock().retention;
        let stream = self.broker.stream(jetstream, retention).await?;
        let connects = connects_while_up(client).context("the connection broke")?;
        let is_unbroken = || connects_while_up(client) == Some(connects);
        let config = stream.cached_info().config.clone();
        if config.max_age != retention {
            let duplicate_window = config.duplicate_window.min(retention);
            jetstream
                .update_stream(stream::Config { max_age: retention, duplicate_window, ..config })
                .await
                .context("cannot give the stream the site's retention")?;
        }
        let _ = stream.delete_consumer(DURABLE).await;
        let config = pull::Config {
            durable_name: Some(DURABLE.to_owned()),
            ack_wait: retention.max(Duration::from_secs(3600)),
            max_ack_pending: MAX_PENDING as i64,
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await.context("cannot make a consumer")?;
        outage.end();
        self.connection.lock().up = true;

        let (receipts, acknowledged) = Receipts::new();
        let receive = async {
            let mut messages = consumer.stream().max_messages_per_batch(BATCH).messages().await?;
            let mut expected = 1;
            while self.connection.lock().retention == retention {
                ensure!(is_unbroken(), "the connection broke");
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
                    instance: Instance::from_headers(message.headers.as_ref()),
                    stored: Timestamp((info.published.unix_timestamp_nanos() / 1000) as i64),
                    arrived: self.clock.now(),
                    caught_up: info.pending == 0,
                    receipt: receipts
                        .issue(info.stream_sequence, message.reply.clone().context("it has no reply subject")?),
                }));
            }
            Ok(())
        };
        let remove = async {
            loop {
                tokio::time::sleep(REMOVAL_INTERVAL).await;
                ensure!(is_unbroken(), "the connection broke");
                let failure = receipts.remove_stored(&stream).await.err().map(|error| format!("{error:#}"));
                ensure!(is_unbroken(), "the connection broke");
                self.connection.lock().cannot_remove = denial(&stream).or(failure);
            }
        };
        tokio::select! {
            outcome = receive => outcome,
            outcome = receipts.send_acknowledgements(client, acknowledged) => outcome,
            outcome = remove => outcome,
        }
    }
}

fn denial(stream: &Stream) -> Option<String> {
    let config = &stream.cached_info().config;
    (config.deny_purge || config.deny_delete)
        .then(|| "it denies purges or deletes; make it again without that".to_owned())
}
