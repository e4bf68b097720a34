//! An edge whose cameras see made-up people, for sizing a linker and for tests.

use super::Broker;
use super::message::RecordBody;
use super::sender::{EdgeSettings, Sender};
use anyhow::Result;
use reidd_core::domain::DownReason;
use reidd_core::report::Report;
use reidd_core::synthetic::Crowd;
use reidd_site::Clock;
use reidd_site::store::Folder;
use std::path::Path;
use std::time::Duration;

/// A real edge's spool and publisher, with a crowd in place of cameras. They are named `NAME-0` and so on.
pub struct SimulatedEdge {
    sender: Sender,
    clock: Clock,
    cameras: Vec<String>,
    _folder: Folder,
}

impl SimulatedEdge {
    /// Its clock is `ahead` of the host's by so many seconds. `embedder` is the linker's fingerprint.
    pub fn start(state: &Path, nats: &str, name: &str, embedder: &str, cameras: usize, ahead: f32) -> Result<Self> {
        let folder = Folder::claim(state)?;
        let clock = Clock::start_at(Clock::start().now().plus(ahead));
        let cameras: Vec<_> = (0..cameras).map(|camera| format!("{name}-{camera}")).collect();
        let settings = EdgeSettings {
            name: name.to_owned(),
            embedder: embedder.to_owned(),
            embedder_is_built_in: false,
            cameras: cameras.iter().map(|name| (name.clone(), None)).collect(),
            recorded: false,
            spool_bytes: 1 << 32,
        };
        let mut sender = Sender::start(&folder, Broker::at(nats), settings, clock)?;
        for camera in &cameras {
            sender.send(camera.clone(), clock.now(), RecordBody::Up)?;
        }
        Ok(Self { sender, clock, cameras, _folder: folder })
    }

    /// In real time.
    pub fn play(&mut self, crowd: &mut Crowd, seconds: f32) -> Result<()> {
        let end = self.clock.now().plus(seconds);
        while self.clock.now() < end {
            while let Some(glimpse) = crowd.glimpse(self.clock.now()) {
                let Report { camera, time, message } = glimpse.report();
                self.sender.report(&self.cameras[camera.0], time, message)?;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Stops at once, whatever is on its way.
    pub fn crash(self) {}

    pub fn finish(mut self) -> Result<()> {
        for camera in self.cameras {
            self.sender.send(camera, self.clock.now(), RecordBody::Down(DownReason::Stopped, String::new()))?;
        }
        self.sender.finish(|| true).map(drop)
    }
}
