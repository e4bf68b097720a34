//! Events as JSON, one to a line.

use crate::domain::Event;
use crate::wire;
use anyhow::{Context, Result};
use std::io::Write;

pub struct JsonLines<W> {
    pub out: W,
    pub site: String,
    /// By `CameraId`.
    pub cameras: Vec<String>,
}

impl<W: Write> JsonLines<W> {
    /// `to_utc` is the microseconds to add to the site's timeline to get UTC.
    pub fn write(&mut self, events: &[Event], to_utc: i64) -> Result<()> {
        let (mut lines, health) = (Vec::new(), wire::Health::default());
        for event in events {
            let event = wire::Event::new(event, &self.site, to_utc, |camera| self.cameras[camera.0].clone(), &health);
            serde_json::to_writer(&mut lines, &event)?;
            lines.push(b'\n');
        }
        self.out.write_all(&lines).and_then(|()| self.out.flush()).context("cannot write events to standard output")
    }
}
