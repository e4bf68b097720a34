//! Made-up people walking past made-up cameras, for sizing a linker and for tests.

use super::Broker;
use super::message::RecordBody;
use super::sender::{EdgeSettings, Sender};
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reidd_core::domain::{
    Appearance, CameraId, Descriptor, DownReason, Place, Presence, Rect, Sighting, Thumbnail, Timestamp, TrackKey,
};
use reidd_core::report::{CameraMessage, Report};
use reidd_core::track::Step;
use reidd_site::Clock;
use reidd_site::store::Folder;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

const WIDTH: usize = 512;
const THUMBNAIL_BYTES: usize = 2000;
/// When a track is reported, as shares of its length, and with how many crops.
const STAGES: [(f32, u32, Presence); 4] = [
    (0.05, 0, Presence::Visible),
    (0.2, 4, Presence::Visible),
    (0.5, 8, Presence::Visible),
    (0.9, 12, Presence::Ended),
];
/// The share of tracks that are somebody who has just left the camera before.
const WALKS_ON: f64 = 0.5;
/// People dress in this many ways, and within one way look a third alike.
const STYLES: u64 = 300;

/// Each camera sees one track after another.
pub struct Crowd {
    random: StdRng,
    track_seconds: f32,
    /// By camera: who is in view, the track's number, its start and its next stage.
    views: Vec<(u64, u64, Timestamp, usize)>,
    due: BTreeSet<(Timestamp, usize)>,
    /// By camera: who left it last.
    left: Vec<Option<u64>>,
    /// Tracks that have been reported.
    pub tracks: u64,
}

fn noise(seed: u64) -> impl Iterator<Item = f32> {
    StdRng::seed_from_u64(seed).random_iter::<f32>().map(|value| value - 0.5).take(WIDTH)
}

pub fn look(person: u64, pose: u64) -> Descriptor {
    let parts = noise(person % STYLES).zip(noise(person)).zip(noise(pose));
    Descriptor::new(&parts.map(|((style, own), pose)| 0.7 * style + own + 0.5 * pose).collect::<Vec<_>>())
}

impl Crowd {
    pub fn new(seed: u64, cameras: usize, track_seconds: f32) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let views = vec![Default::default(); cameras];
        let left = vec![None; cameras];
        Self { random, track_seconds, views, due: BTreeSet::new(), left, tracks: 0 }
    }

    /// As a tracker that is restarted does.
    pub fn lose_tracks(&mut self) {
        self.due.clear();
    }

    fn enter(&mut self, camera: usize, start: Timestamp) {
        let known = self.random.random_bool(WALKS_ON).then(|| self.left[camera.checked_sub(1)?].take()).flatten();
        self.views[camera] = (known.unwrap_or_else(|| self.random.random()), self.views[camera].1 + 1, start, 0);
        self.due.insert((start.plus(STAGES[0].0 * self.track_seconds), camera));
    }

    /// The next report, if it is due by `now`.
    pub fn report(&mut self, now: Timestamp) -> Option<Report> {
        if self.due.is_empty() {
            for camera in 0..self.views.len() {
                let start = now.plus(self.random.random::<f32>() * self.track_seconds);
                self.enter(camera, start);
            }
        }
        let (time, camera) = self.due.first().copied().filter(|&(time, _)| time <= now)?;
        self.due.pop_first();
        let (person, number, start, stage) = self.views[camera];
        let (share, crops, presence) = STAGES[stage];
        let key = TrackKey { camera: CameraId(camera), number };
        let [first, last] =
            [(start, 0.0), (time, share)].map(|(time, x)| Place { time, rect: Rect::new(0.9 * x, 0.3, 0.1, 0.4) });
        let appearance = (crops > 0).then(|| Appearance::new(look(person, self.random.random()), crops));
        let jpeg = (stage == 1).then(|| Thumbnail((&mut self.random).random_iter().take(THUMBNAIL_BYTES).collect()));
        self.tracks += u64::from(stage == 0);
        if let Some((share, ..)) = STAGES.get(stage + 1) {
            self.views[camera].3 += 1;
            self.due.insert((start.plus(share * self.track_seconds), camera));
        } else {
            self.left[camera] = Some(person);
            self.enter(camera, start.plus(self.track_seconds));
        }
        let sightings =
            vec![Sighting { key, presence, first, last, velocity: [0.9 / self.track_seconds, 0.0], appearance }];
        let step = Step { sightings, ..Step::default() };
        let thumbnails = jpeg.map(|jpeg| (key, jpeg)).into_iter().collect();
        Some(Report {
            camera: key.camera,
            time,
            message: CameraMessage::Tracks { frame: 1, size: [360, 640], step, thumbnails },
        })
    }
}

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
        cameras.iter().try_for_each(|camera| sender.send(camera.clone(), clock.now(), RecordBody::Up))?;
        Ok(Self { sender, clock, cameras, _folder: folder })
    }

    /// In real time.
    pub fn play(&mut self, crowd: &mut Crowd, seconds: f32) -> Result<()> {
        let end = self.clock.now().plus(seconds);
        while self.clock.now() < end {
            while let Some(Report { camera, time, message }) = crowd.report(self.clock.now()) {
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
