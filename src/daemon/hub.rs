//! The one thread that owns the linker, the store and the outputs.

use crate::domain::{DownReason, Happening};
use crate::link::Linker;
use crate::sink::{JsonLines, MotFiles};
use crate::store::Store;
use crate::watch::{Clock, News, Report};
use anyhow::{Result, ensure};
use std::io::Write;

/// Less drift than this, in microseconds, is ignored, so that one moment is always printed the same way.
const STEP: i64 = 1_000_000;

pub struct Hub<W> {
    pub linker: Linker,
    pub store: Store,
    pub lines: JsonLines<W>,
    pub mot: Option<MotFiles>,
    pub live_clock: Option<Clock>,
    /// The microseconds to add to get UTC. It changes when the host's clock is set.
    pub to_utc: i64,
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
            News::Tracks { frame, size, step, .. } => {
                if let Some(mot) = &mut self.mot {
                    mot.trace(frame, size, &step.traces)?;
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
        let measured = self.live_clock.map_or(0, |clock| jiff::Timestamp::now().as_microsecond() - clock.now().0);
        if (measured - self.to_utc).abs() > STEP {
            self.to_utc = measured;
        }
        self.lines.write(&events, self.to_utc)
    }

    pub fn finish(self) -> Result<()> {
        self.mot.map_or(Ok(()), MotFiles::finish)?;
        ensure!(self.failures.is_empty(), "{}", self.failures.join("; "));
        Ok(())
    }
}
