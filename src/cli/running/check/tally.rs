//! Whether the people whom one camera saw were large and clear enough to link.

use reidd_core::domain::{Thumbnail, TrackKey};
use reidd_core::track::{Step, Trace};
use reidd_vision::{CropQuality, Photo};
use std::collections::BTreeMap;

/// In pixels: half of what the embedder is shown. Below it, clothes lose the detail that tells people apart.
pub const GOOD_HEIGHT: f32 = 64.0;
const LEAST_CONTRAST: f32 = 12.0;
const LEAST_SHARPNESS: f32 = 0.33;

#[derive(Default)]
struct Walker {
    /// Whether it became a track.
    sighted: bool,
    heights: Vec<f32>,
    grey: bool,
    /// Of its best crop, if it gave one.
    quality: Option<CropQuality>,
}

#[derive(Default)]
pub struct Tally(BTreeMap<TrackKey, Walker>);

fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Tally {
    pub fn add(&mut self, frame_height: usize, step: &Step, thumbnails: &[(TrackKey, Thumbnail)]) {
        for trace in &step.traces {
            if let Trace::Seen(key, _, found) = *trace {
                self.0.entry(key).or_default().heights.push(found.rect.h * frame_height as f32);
            }
        }
        for sighting in &step.sightings {
            let walker = self.0.entry(sighting.key).or_default();
            walker.sighted = true;
            walker.grey = sighting.appearance.as_ref().is_some_and(|looks| looks.grey);
        }
        for (key, Thumbnail(jpeg)) in thumbnails {
            self.0.entry(*key).or_default().quality =
                Photo::decode(jpeg).ok().map(|crop| CropQuality::of(crop.picture()));
        }
    }

    pub fn verdict(&self) -> String {
        let walkers: Vec<_> = self.0.values().filter(|walker| walker.sighted).collect();
        let Some(height) = median(walkers.iter().flat_map(|walker| walker.heights.iter().copied())) else {
            return "nobody was seen; walk through its view, or point it where people pass".to_owned();
        };
        let crops: Vec<_> = walkers.iter().filter_map(|walker| walker.quality).collect();
        let usually_under =
            |least, measure: fn(&CropQuality) -> f32| median(crops.iter().map(measure)).is_some_and(|it| it < least);
        let large = height >= GOOD_HEIGHT;
        let faults = [
            (
                !large,
                format!("too small: {GOOD_HEIGHT} pixels are needed; use its main stream, zoom in or move it closer"),
            ),
            (
                large && 2 * crops.len() < walkers.len(),
                "seldom seen whole and alone; widen or raise its view".to_owned(),
            ),
            (
                large && usually_under(LEAST_SHARPNESS, |crop| crop.sharpness),
                "blurred; check its focus, lens and shutter speed".to_owned(),
            ),
            (
                usually_under(LEAST_CONTRAST, |crop| crop.contrast),
                "too dark or flat; add light, or check its exposure".to_owned(),
            ),
            (walkers.iter().any(|walker| walker.grey), "without colour, as under infrared; add white light".to_owned()),
        ];
        let faults: String =
            faults.iter().filter(|fault| fault.0).map(|fault| format!("\n  people are {}", fault.1)).collect();
        let grade = if faults.is_empty() { "good for linking" } else { "poor for linking" };
        format!(
            "{grade}: tracks {}, with a usable view {}, typical height {height:.0} pixels{faults}",
            walkers.len(),
            crops.len()
        )
    }
}
