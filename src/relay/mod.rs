//! One site over many machines. Edges watch cameras and publish reports to NATS JetStream; one linker consumes them.
//! docs/many-machines.md gives the protocol.

mod broker;
mod consumer;
mod edge;
mod message;
mod publisher;
mod receiver;
mod roster;
pub mod simulation;
mod skew;
mod spool;
#[cfg(test)]
mod tests;

pub use broker::Broker;
pub use edge::Edge;
pub use receiver::Edges;
pub use spool::{forget_spooled, holds_spool};
