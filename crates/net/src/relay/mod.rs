//! One site over many machines. Edges watch cameras and publish reports to NATS JetStream; one linker consumes them.
//! docs/many-machines.md gives the protocol.

mod broker;
mod consumer;
mod inbox;
mod message;
mod publisher;
mod receipts;
mod receiver;
mod refusals;
mod roster;
mod sender;
pub mod simulation;
mod skew;
mod spool;
#[cfg(test)]
mod tests;

pub use broker::Broker;
pub use publisher::JoinRefused;
pub use receiver::Edges;
pub use sender::{EdgeSettings, Sender};
pub use spool::{forget_spooled, holds_spool};
