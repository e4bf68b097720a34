//! Gives a large embedder only each track's few best crops. The tracker's own embedder has seen them all, and so can
//! say which show something new.

use anyhow::Result;
use reidd_core::domain::{Appearance, Descriptor, Detection, Sighting, TrackKey, UNIT};
use reidd_core::track::MaxPool;
use reidd_vision::{Embedder, Picture, crop_around};
use std::collections::HashMap;

/// A track's crops of one grade, at most.
const MAX_CROPS: usize = 8;
/// A crop with a greater cosine to one that was embedded shows nothing new.
const SAME_VIEW: f32 = 0.95;
/// A crop gains nothing from being taller than this, in pixels.
const FULL_HEIGHT: f32 = 128.0;

/// The crop that will be embedded when its track is next reported.
struct Candidate {
    /// RGB, at the size that the large embedder takes.
    pixels: Vec<u8>,
    /// By the tracker's embedder.
    appearance: Appearance,
    worth: f32,
}

#[derive(Default)]
struct Track {
    /// The best that any of its crops has had.
    grade: u8,
    candidate: Option<Candidate>,
    /// The tracker's vectors of the crops of that grade that were embedded.
    views: Vec<Descriptor>,
    pool: MaxPool,
}

#[derive(Default)]
pub struct BestCrops(HashMap<TrackKey, Track>);

impl BestCrops {
    /// `found` is in fractions of the picture, and `appearance` is by the tracker's embedder.
    pub fn offer(
        &mut self,
        key: TrackKey,
        found: Detection,
        appearance: &Appearance,
        picture: Picture,
        large: &Embedder,
    ) {
        let track = self.0.entry(key).or_default();
        if appearance.grade() > track.grade {
            track.grade = appearance.grade();
            track.candidate = None;
            track.views.clear();
        }
        let likeness = track.views.iter().map(|view| view.similarity(&appearance.descriptor)).fold(0.0, f32::max);
        if appearance.grade() < track.grade || track.views.len() == MAX_CROPS || likeness > SAME_VIEW {
            return;
        }
        let person = found.rect.mapped(UNIT, picture.bounds());
        let worth = found.score * person.h.min(FULL_HEIGHT) * (1.0 - likeness).sqrt();
        if track.candidate.as_ref().is_none_or(|candidate| worth > candidate.worth) {
            let pixels = picture.sample(crop_around(person, picture), large.crop());
            track.candidate = Some(Candidate { pixels, appearance: appearance.clone(), worth });
        }
    }

    /// Replaces the vectors in `sightings` by the large embedder's, which sees one more crop of each at most.
    pub fn describe(&mut self, sightings: &mut [Sighting], large: &Embedder) -> Result<()> {
        for sighting in sightings {
            let Some(by_tracker) = sighting.appearance.take() else { continue };
            let Some(track) = self.0.get_mut(&sighting.key) else { continue };
            if let Some(Candidate { pixels, appearance, .. }) = track.candidate.take() {
                let crop = Picture::rgb(&pixels, large.crop());
                for seen in large.describe([(crop, crop.bounds())])? {
                    track.pool.add(&Appearance { grey: appearance.grey, partial: appearance.partial, ..seen });
                }
                track.views.push(appearance.descriptor);
            }
            // Its few crops stand for all from which they were chosen.
            sighting.appearance = track.pool.appearance().map(|pooled| Appearance {
                crops: by_tracker.crops,
                description: pooled.description.or(by_tracker.description),
                ..pooled
            });
        }
        Ok(())
    }

    pub fn retain(&mut self, is_open: impl Fn(TrackKey) -> bool) {
        self.0.retain(|&key, _| is_open(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_core::domain::{Presence, Rect};
    use reidd_core::synthetic::{look, sighting};
    use reidd_vision::nn::Runtime;

    const RED: [u8; 3] = [200, 20, 20];
    const BLUE: [u8; 3] = [20, 20, 200];
    const SIZE: [usize; 2] = [100, 100];

    /// One track, whose crops are each of one colour.
    struct Walk {
        large: Embedder,
        best: BestCrops,
        sighting: Sighting,
    }

    impl Walk {
        fn new() -> Self {
            let large = Embedder::new(&Embedder::built_in_weights().unwrap(), &Runtime::Int8).unwrap();
            let sighting = sighting(0, 1, [0.0, 1.0], Presence::Visible, Some(Appearance::new(look(0, 0), 9)));
            Self { large, best: BestCrops::default(), sighting }
        }

        /// Crops of one `view` look the same to the tracker.
        fn offer(&mut self, colour: [u8; 3], score: f32, view: u64, partial: bool) {
            let found = Detection { rect: Rect::new(0.4, 0.1, 0.3, 0.8), score };
            let appearance = Appearance { partial, ..Appearance::new(look(view, 0), 1) };
            let bytes = colour.repeat(SIZE[0] * SIZE[1]);
            self.best.offer(self.sighting.key, found, &appearance, Picture::rgb(&bytes, SIZE), &self.large);
        }

        fn report(&mut self) -> Option<Appearance> {
            let mut sightings = [self.sighting.clone()];
            self.best.describe(&mut sightings, &self.large).unwrap();
            sightings[0].appearance.take()
        }

        fn reports_only(&mut self, colour: [u8; 3]) -> bool {
            let bytes = colour.repeat(SIZE[0] * SIZE[1]);
            let expected = self.large.embed([(Picture::rgb(&bytes, SIZE), Rect::of_size(SIZE))]).unwrap().remove(0);
            self.report().unwrap().descriptor.similarity(&expected) > 0.9999
        }
    }

    #[test]
    fn the_best_crop_is_embedded_and_the_same_view_is_not_embedded_again() {
        let mut walk = Walk::new();
        assert_eq!(walk.report(), None);
        for (colour, score) in [(BLUE, 0.5), (RED, 0.7), (BLUE, 0.6)] {
            walk.offer(colour, score, 1, false);
        }
        assert!(walk.reports_only(RED));
        walk.offer(BLUE, 0.9, 1, false);
        assert!(walk.reports_only(RED));
        walk.offer(BLUE, 0.5, 2, false);
        assert!(!walk.reports_only(RED) && !walk.reports_only(BLUE));
    }

    #[test]
    fn a_partial_crop_serves_only_until_there_is_a_whole_one() {
        let mut walk = Walk::new();
        walk.offer(BLUE, 0.9, 1, true);
        assert!(walk.reports_only(BLUE));
        walk.offer(RED, 0.4, 1, false);
        walk.offer(BLUE, 0.9, 2, true);
        assert!(walk.reports_only(RED));
    }

    #[test]
    fn a_long_track_stops_costing_anything() {
        let mut walk = Walk::new();
        for view in 0..2 * MAX_CROPS {
            walk.offer(if view < MAX_CROPS { RED } else { BLUE }, 0.8, view as u64, false);
            assert!(walk.reports_only(RED));
        }
    }
}
