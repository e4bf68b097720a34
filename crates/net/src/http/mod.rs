//! The API, the metrics and the console.

mod cameras;
mod console;
mod events;
mod forms;
mod gate;
mod metrics;
mod operations;
mod people;
mod problem;
mod server;
mod settings;
mod tokens;

pub use server::{Server, serve};
pub use settings::{Http, Listen};
