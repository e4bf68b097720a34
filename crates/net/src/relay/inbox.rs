//! Records that the linker has taken from the stream and not yet stored, in each edge's order.

use super::message::Record;
use super::receipts::Receipt;
use std::collections::{BTreeMap, VecDeque};

/// What is left of one message.
struct Message {
    records: VecDeque<Record>,
    receipt: Receipt,
}

/// No edge is listed without a message, and its first message always has a record.
#[derive(Default)]
pub struct Inbox {
    edges: BTreeMap<String, VecDeque<Message>>,
    /// Of messages whose records have all been taken.
    receipts: Vec<Receipt>,
}

impl Inbox {
    pub fn push(&mut self, edge: &str, records: Vec<Record>, receipt: Receipt) {
        self.edges.entry(edge.to_owned()).or_default().push_back(Message { records: records.into(), receipt });
        self.drop_emptied(edge);
    }

    pub fn pop(&mut self, edge: &str) -> Option<Record> {
        let record = self.edges.get_mut(edge)?.front_mut()?.records.pop_front();
        self.drop_emptied(edge);
        record
    }

    fn drop_emptied(&mut self, edge: &str) {
        let Some(messages) = self.edges.get_mut(edge) else { return };
        while let Some(emptied) = messages.pop_front_if(|message| message.records.is_empty()) {
            self.receipts.push(emptied.receipt);
        }
        if messages.is_empty() {
            self.edges.remove(edge);
        }
    }

    /// Each edge that has records waiting, with its next.
    pub fn heads(&self) -> impl Iterator<Item = (&String, &Record)> {
        self.edges.iter().map(|(edge, messages)| (edge, &messages[0].records[0]))
    }

    pub fn has_records_of(&self, edge: &str) -> bool {
        self.edges.contains_key(edge)
    }

    pub fn messages(&self) -> usize {
        self.edges.values().map(VecDeque::len).sum()
    }

    /// Call it once every record that was taken is durable.
    pub fn acknowledge(&mut self) {
        for receipt in self.receipts.drain(..) {
            receipt.acknowledge();
        }
    }
}
