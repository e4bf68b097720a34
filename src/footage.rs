//! Labelled crops from recorded video: whoever the tracker and the linker take for one person.

use crate::config::Config;
use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use reidd_camera::pipeline::{Options, Pipelines, TrackCrop};
use reidd_core::domain::{CameraId, Counters, Descriptor, Identities, PersonId, Timestamp, TrackKey};
use reidd_core::link::{Linker, Rules};
use reidd_core::report::{CameraMessage, Report};
use reidd_train::adapt::Sample;
use reidd_train::adapt::tuning::Crop;
use reidd_vision::nn::mudeep::CROP;
use reidd_vision::{Canvas, Detector, Embedder};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const JPEG_QUALITY: u8 = 95;
/// With their pictures and vectors, this many take about 1 GB.
const MAX_CROPS: usize = 100_000;

#[derive(Default)]
struct Collected {
    /// Each crop's vector and JPEG.
    by_track: BTreeMap<TrackKey, Vec<(Descriptor, Vec<u8>)>>,
    count: usize,
}

/// Runs the cameras' usual pipelines. Each half of a track is a take, so that somebody seen only once can still be
/// looked for.
pub fn gather(config: &Config, detector: Detector, embedder: Embedder) -> Result<Vec<Crop>> {
    ensure!(config.is_all_files(), "adapting from video needs every camera's url to be a file");
    let collected = Arc::new(Mutex::new(Collected::default()));
    let collect = {
        let collected = collected.clone();
        move |crop: TrackCrop| {
            let jpeg = Canvas::of(crop.picture, crop.rect, CROP, crop.ignore).jpeg(JPEG_QUALITY)?;
            let mut collected = collected.lock();
            collected.by_track.entry(crop.track).or_default().push((crop.appearance.descriptor.clone(), jpeg));
            collected.count += 1;
            Ok(())
        }
    };
    let options = Options {
        now: Arc::new(Timestamp::default),
        recorded: true,
        thumbnails: false,
        on_crop: Some(Box::new(collect)),
    };
    let cameras = (0..).map(CameraId).zip(config.cameras.clone()).collect();
    let (pipelines, reports) = Pipelines::start(detector, Arc::new(embedder), options, cameras)?;

    let mut linker = Linker::new(Rules::new(config.cameras.len(), config.walks.clone()), Counters::default());
    let mut track_ids = HashMap::new();
    let mut identities = Identities::default();
    for Report { camera, time, message } in reports {
        if let Some(failure) = message.broken_file() {
            bail!("camera {:?}: {failure}", config.cameras[camera.0].name);
        }
        if let CameraMessage::Tracks { step, .. } = message {
            track_ids.extend(linker.observe(time, step.sightings));
            for event in linker.take_events() {
                identities.apply(&event.kind);
            }
        }
        if collected.lock().count >= MAX_CROPS {
            pipelines.stop();
        }
    }

    let mut labelled = Vec::new();
    for (key, crops) in std::mem::take(&mut collected.lock().by_track) {
        let Some(&Some(track)) = track_ids.get(&key) else { continue };
        let Some(PersonId(person)) = identities.person(track) else { continue };
        let half = crops.len() / 2;
        for (index, (descriptor, jpeg)) in crops.into_iter().enumerate() {
            let take = 2 * track.0 + u64::from(index >= half);
            let sample = Sample { person, camera: key.camera.0, take, vector: descriptor.into() };
            labelled.push(Crop { sample, jpeg });
        }
    }
    Ok(labelled)
}
