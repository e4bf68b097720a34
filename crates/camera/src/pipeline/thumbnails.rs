//! Keeps each track's best crop, and makes it a JPEG only when it is to be sent.

use reidd_core::domain::{Detection, Sighting, Thumbnail, TrackKey};
use reidd_vision::{Canvas, Mask, Picture};
use std::collections::HashMap;

/// `[height, width]`
const SIZE: [usize; 2] = [112, 48];
const MAX_BYTES: usize = 3000;
/// Each is tried in turn until the JPEG is small enough.
const JPEG_QUALITIES: [u8; 5] = [75, 60, 40, 20, 5];
/// A crop must have this many times the quality of one that was sent, to be sent in its place.
const CLEARLY_BETTER: f32 = 1.3;

#[derive(Default)]
struct Best {
    /// The quality that the next crop must exceed.
    to_beat: f32,
    unsent: Option<Canvas>,
}

#[derive(Default)]
pub struct Thumbnails(HashMap<TrackKey, Best>);

impl Thumbnails {
    /// `found` is in fractions of the picture.
    pub fn offer(&mut self, key: TrackKey, found: Detection, picture: Picture, mask: &Mask) {
        let quality = found.score * (found.rect.h * picture.bounds().h).min(2.0 * SIZE[0] as f32);
        let best = self.0.entry(key).or_default();
        if quality > best.to_beat {
            *best = Best { to_beat: quality, unsent: Some(Canvas::of(picture, found.rect, SIZE, mask)) };
        }
    }

    /// The thumbnails to send with these sightings.
    pub fn due(&mut self, sightings: &[Sighting]) -> Vec<(TrackKey, Thumbnail)> {
        let described = sightings.iter().filter(|sighting| sighting.appearance.is_some());
        let due = described.filter_map(|sighting| {
            let best = self.0.get_mut(&sighting.key)?;
            let crop = best.unsent.take()?;
            best.to_beat *= CLEARLY_BETTER;
            let mut jpegs = JPEG_QUALITIES.into_iter().filter_map(|quality| crop.jpeg(quality).ok());
            Some((sighting.key, Thumbnail(jpegs.find(|jpeg| jpeg.len() <= MAX_BYTES)?.into())))
        });
        due.collect()
    }

    pub fn retain(&mut self, is_open: impl Fn(TrackKey) -> bool) {
        self.0.retain(|&key, _| is_open(key));
    }
}
