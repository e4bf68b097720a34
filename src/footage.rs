//! Labelled crops from recorded video: whoever the tracker and the linker take for one person.

use crate::config::Config;
use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use reidd_camera::ingest::{Feed, Input, Pace, Patience, Shot, Stop};
use reidd_camera::settings::{Camera, Source};
use reidd_core::domain::{
    Appearance, CameraId, Counters, Detection, DownReason, Identities, PersonId, Rect, Sighting, Timestamp, TrackKey,
    UNIT,
};
use reidd_core::link::{Linker, Rules};
use reidd_core::track::Tracker;
use reidd_train::adapt::Sample;
use reidd_train::adapt::tuning::Crop;
use reidd_vision::nn::mudeep::CROP;
use reidd_vision::{Canvas, Detector, Embedder};
use std::collections::{BTreeMap, HashMap};

const JPEG_QUALITY: u8 = 95;
/// With their pictures and vectors, this many take about 1 GB.
const MAX_CROPS: usize = 100_000;

#[derive(Default)]
struct Seen {
    steps: Vec<(Timestamp, Vec<Sighting>)>,
    crops: BTreeMap<TrackKey, Vec<(Appearance, Vec<u8>)>>,
    crop_count: usize,
}

struct Eyes<'a> {
    detector: &'a Detector,
    embedder: &'a Embedder,
}

impl Eyes<'_> {
    fn look(&self, camera: &Camera, shot: &Shot, tracker: &mut Tracker, seen: &mut Seen) -> Result<()> {
        let picture = shot.frame.picture();
        let in_frame = |found: Detection| Detection { rect: found.rect.mapped(picture.bounds(), UNIT), ..found };
        let found = self.detector.detect(picture)?.into_iter().map(in_frame);
        let found: Vec<_> = found.filter(|found| !camera.ignore.hides(found.rect)).collect();
        let mut described = Vec::new();
        let step = tracker.step(shot.time, picture.size(), &found, |people: &[Rect]| {
            let looks =
                self.embedder.describe(people.iter().map(|rect| (picture, rect.mapped(UNIT, picture.bounds()))))?;
            described.extend(people.iter().copied().zip(looks.clone()));
            anyhow::Ok(looks)
        })?;
        for (rect, look) in described {
            if let Some((key, _)) = step.crops.iter().find(|(_, found)| found.rect == rect) {
                let jpeg = Canvas::of(picture, rect, CROP, &camera.ignore).jpeg(JPEG_QUALITY)?;
                seen.crops.entry(*key).or_default().push((look, jpeg));
                seen.crop_count += 1;
            }
        }
        seen.steps.extend(Some((shot.time, step.sightings)).filter(|(_, sightings)| !sightings.is_empty()));
        Ok(())
    }

    fn watch(&self, id: CameraId, camera: &Camera, start: Timestamp, seen: &mut Seen) -> Result<()> {
        let (intake, (keep_going, stop), mut tracker) = (Mutex::default(), Stop::new(), Tracker::new(id));
        std::thread::scope(|scope| {
            let ((queue, inputs), _keep_going, mut time) = (crossbeam_channel::bounded(1), keep_going, start);
            scope.spawn(|| Feed::new(camera, Pace::Recorded { start }, queue, &stop, &intake).run(Patience::default()));
            for input in inputs {
                match input {
                    Input::Shot(_) if seen.crop_count >= MAX_CROPS => break,
                    Input::Shot(shot) => {
                        time = shot.time;
                        self.look(camera, &shot, &mut tracker, seen)?;
                    }
                    Input::Down(failure) if failure.reason == DownReason::Ended => break,
                    Input::Down(failure) => bail!("camera {:?}: {failure}", camera.name),
                }
            }
            seen.steps.push((time, tracker.finish().sightings));
            Ok(())
        })
    }
}

/// Each half of a track is a take, so that somebody seen only once can still be looked for.
pub fn gather(config: &Config, detector: &Detector, embedder: &Embedder) -> Result<Vec<Crop>> {
    ensure!(config.is_all_files(), "adapting from video needs every camera's url to be a file");
    let stated = |camera: &Camera| match camera.source {
        Source::File { start_time, .. } => start_time.map(|time| Timestamp(time.as_microsecond())),
        Source::Rtsp { .. } => None,
    };
    let (earliest, mut seen) = (config.cameras.iter().filter_map(stated).min().unwrap_or_default(), Seen::default());
    for (id, camera) in config.cameras.iter().enumerate() {
        Eyes { detector, embedder }.watch(CameraId(id), camera, stated(camera).unwrap_or(earliest), &mut seen)?;
    }

    let mut linker = Linker::new(Rules::new(config.cameras.len(), config.walks.clone()), Counters::default());
    let (mut tracks, mut identities) = (HashMap::new(), Identities::default());
    seen.steps.sort_by_key(|(time, _)| *time);
    for (time, sightings) in seen.steps {
        tracks.extend(linker.observe(time, sightings));
        linker.take_events().iter().for_each(|event| identities.apply(&event.happening));
    }
    let mut labelled = Vec::new();
    for (key, crops) in seen.crops {
        let Some(track) = tracks.get(&key).copied().flatten() else { continue };
        let (Some(PersonId(person)), half) = (identities.person(track), crops.len() / 2) else { continue };
        labelled.extend(crops.into_iter().enumerate().map(|(index, (look, jpeg))| {
            let (camera, take) = (key.camera.0, 2 * track.0 + u64::from(index >= half));
            Crop { sample: Sample { person, camera, take, vector: look.descriptor.into() }, jpeg }
        }));
    }
    Ok(labelled)
}
