//! All cameras: decides who each track is. docs/linking.md gives the model.
//!
//! There is no I/O and no clock here.

mod evidence;
mod gallery;
mod index;
mod linker;
mod looks;
#[cfg(test)]
mod tests;
mod transit;

pub use linker::Linker;
pub use transit::Walk;
