//! The commands that write `[[camera]]` entries.

pub mod discover;
pub mod frigate;

use std::fmt;

/// One `[[camera]]`, as TOML.
#[derive(Default)]
struct Entry {
    /// Comments above it.
    notes: Vec<String>,
    keys: Vec<(&'static str, toml::Value)>,
}

impl Entry {
    fn set(&mut self, key: &'static str, value: impl Into<toml::Value>) {
        self.keys.push((key, value.into()));
    }
}

/// Names come from other people's devices and files, so none may end a comment or reach a terminal as an escape.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for note in &self.notes {
            writeln!(out, "# {}", printable(note))?;
        }
        writeln!(out, "[[camera]]")?;
        self.keys.iter().try_for_each(|(key, value)| writeln!(out, "{key} = {value}"))
    }
}
