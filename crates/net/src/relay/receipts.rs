//! What becomes of a message once the linker has stored it: it is acknowledged, and soon removed from the stream.

use anyhow::{Context, Result};
use async_nats::jetstream::stream::Stream;
use async_nats::{Client, Subject};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub struct Receipt {
    sequence: u64,
    reply: Subject,
    acknowledged: UnboundedSender<(u64, Subject)>,
}

impl Receipt {
    /// Call it once all that the message says is durable. After a break it does nothing, and the message comes again.
    pub fn acknowledge(self) {
        let _ = self.acknowledged.send((self.sequence, self.reply));
    }
}

/// Of one connection, since a broker that has lost power may number its messages again.
pub struct Receipts {
    acknowledged: UnboundedSender<(u64, Subject)>,
    sequences: Mutex<Sequences>,
}

#[derive(Default)]
struct Sequences {
    /// Delivered, and not yet acknowledged.
    pending: BTreeSet<u64>,
    last_delivered: u64,
    last_removed: u64,
}

impl Receipts {
    /// Give the second to `send_acknowledgements`.
    pub fn new() -> (Self, UnboundedReceiver<(u64, Subject)>) {
        let (acknowledged, to_send) = unbounded_channel();
        (Self { acknowledged, sequences: Mutex::default() }, to_send)
    }

    pub fn issue(&self, sequence: u64, reply: Subject) -> Receipt {
        let mut sequences = self.sequences.lock();
        sequences.pending.insert(sequence);
        sequences.last_delivered = sequence;
        Receipt { sequence, reply, acknowledged: self.acknowledged.clone() }
    }

    pub async fn send_acknowledgements(
        &self,
        client: &Client,
        mut to_send: UnboundedReceiver<(u64, Subject)>,
    ) -> Result<()> {
        while let Some((sequence, reply)) = to_send.recv().await {
            self.sequences.lock().pending.remove(&sequence);
            client.publish(reply, Vec::new().into()).await?;
        }
        Ok(())
    }

    /// Removes the messages that come before the first pending one. Erasing each by itself would cost the broker a
    /// rewrite of a whole block every time.
    pub async fn remove_stored(&self, stream: &Stream) -> Result<()> {
        let (last, is_newest) = {
            let sequences = self.sequences.lock();
            let last = sequences.pending.first().map_or(sequences.last_delivered, |first| first - 1);
            if last <= sequences.last_removed {
                return Ok(());
            }
            (last, sequences.pending.is_empty())
        };
        // A purge past the newest message empties the stream, and could take one that has only just come. So it stops
        // short of `last`. To the broker, 1 would mean everything.
        if last > 1 {
            stream.purge().sequence(last).await.context("it refuses to purge")?;
        }
        if is_newest {
            // This fails if the message has just expired, and the next purge covers any other failure.
            let _ = stream.delete_message(last).await;
        }
        self.sequences.lock().last_removed = if is_newest { last } else { last - 1 };
        Ok(())
    }
}
