//! The one thread that owns the linker, the store and the outputs.

use super::analyst::{News, Report};
use super::clock::Clock;
use crate::domain::{DownReason, Happening};
use crate::link::Linker;
use crate::sink::{JsonLines, MotFiles};
use crate::store::Store;
use anyhow::{Result, ensure};
use std::io::Write;

pub struct Hub<W> {
    pub linker: Linker,
    pub store: Store,
    pub lines: JsonLines<W>,
    pub mot: Option<MotFiles>,
    pub live_clock: Option<Clock>,
    /// Of files that could not be played to their end.
    pub failures: Vec<String>,
}

impl<W: Write> Hub<W> {
    pub fn take(&mut self, Report { camera, time, news }: Report) -> Result<()> {
        let mut tracks = Vec::new();
        match news {
            News::Broken(error) => return Err(error),
            News::Up => drop(self.linker.announce(time, Happening::CameraUp(camera))),
            News::Down(failure) => {
                self.linker.announce(time, Happening::CameraDown(camera, failure.reason));
                if self.live_clock.is_none() && !matches!(failure.reason, DownReason::Ended | DownReason::Stopped) {
                    self.failures.push(format!("camera {:?}: {failure}", self.lines.cameras[camera.0]));
                }
            }
            News::Frame { number, size, step } => {
                if let Some(mot) = &mut self.mot {
                    mot.trace(number, size, &step.traces)?;
                }
                tracks = self.linker.observe(time, step.sightings);
            }
        }
        let events = self.linker.take_events();
        if events.is_empty() {
            return Ok(());
        }
        if let Some(mot) = &mut self.mot {
            mot.identify(&tracks, &events);
        }
        self.store.save(self.linker.counters())?;
        self.lines.write(&events, self.live_clock.as_mut().map_or(0, Clock::offset_to_utc))
    }

    pub fn finish(self) -> Result<()> {
        self.mot.map_or(Ok(()), MotFiles::finish)?;
        ensure!(self.failures.is_empty(), "{}", self.failures.join("; "));
        Ok(())
    }
}
