//! The API, the metrics and the console.

mod bodies;
mod cameras;
mod console;
mod error;
mod events;
mod metrics;
mod operations;
mod people;
mod router;
mod server;
mod settings;
mod sinks;
mod suggestions;
mod tokens;
mod totals;
mod watches;

pub use server::{Server, serve};
pub use settings::{Http, Listen};
