use super::{Linker, Rules, Walk};
use crate::domain::{
    Appearance, CameraId, Counters, Happening, Identities, PersonId, Place, Presence, Rect, Sighting, Timestamp,
    TrackId, TrackKey,
};
use crate::testing::{look, seeded};
use proptest::prelude::*;

const LOBBY: usize = 0;
const DOCK: usize = 1;
const RED_COAT: u64 = 1;
const BLUE_SUIT: u64 = 2;

struct Site {
    linker: Linker,
    identities: Identities,
    happenings: Vec<Happening>,
    sightings: u64,
}

impl Site {
    fn new(walks: Vec<Walk>) -> Self {
        Self {
            linker: Linker::new(Rules::new(2, walks), Counters::default()),
            identities: Identities::default(),
            happenings: Vec::new(),
            sightings: 0,
        }
    }

    /// Reports track `number`, seen over `span` seconds.
    fn report(
        &mut self,
        camera: usize,
        number: u64,
        span: [f32; 2],
        presence: Presence,
        clothes: Option<u64>,
    ) -> TrackId {
        self.sightings += 1;
        let [first, last] =
            span.map(|time| Place { time: Timestamp(0).plus(time), rect: Rect::new(0.4, 0.3, 0.1, 0.4) });
        let appearance = clothes.map(|clothes| Appearance::new(look(clothes, self.sightings), 8));
        let sighting = Sighting {
            key: TrackKey { camera: CameraId(camera), number },
            presence,
            first,
            last,
            velocity: [0.0; 2],
            appearance,
        };
        let track = self.linker.observe(last.time, vec![sighting])[0].1.unwrap();
        for event in self.linker.take_events() {
            self.identities.apply(&event.happening);
            self.happenings.push(event.happening);
        }
        track
    }

    /// A whole track of two seconds.
    fn see(&mut self, camera: usize, time: f32, clothes: u64) -> PersonId {
        let track = self.report(camera, 1000 + self.sightings, [time, time + 2.0], Presence::Ended, Some(clothes));
        self.person(track)
    }

    fn person(&self, track: TrackId) -> PersonId {
        self.identities.person(track).unwrap()
    }
}

#[test]
fn a_person_is_linked_and_a_stranger_is_new() {
    let mut site = Site::new(Vec::new());
    let first = site.see(LOBBY, 0.0, RED_COAT);
    assert_ne!(site.see(DOCK, 10.0, BLUE_SUIT), first);
    assert_eq!(site.see(DOCK, 20.0, RED_COAT), first);
    let from_lobby = |happening: &Happening| matches!(happening, Happening::PersonLinked { from, .. } if from.camera == CameraId(LOBBY));
    assert!(site.happenings.iter().any(from_lobby));
}

#[test]
fn lookalikes_too_far_apart_stay_separate() {
    let mut site = Site::new(vec![Walk {
        between: [CameraId(DOCK), CameraId(LOBBY)],
        shortest: Some(40.0),
        longest: None,
        overlap: None,
    }]);
    let first = site.see(LOBBY, 0.0, RED_COAT);
    assert_ne!(site.see(DOCK, 5.0, RED_COAT), first);
}

#[test]
fn twins_are_told_apart_and_then_neither_is_guessed() {
    let mut site = Site::new(Vec::new());
    let twins = [1, 2]
        .map(|number| site.report(LOBBY, number, [0.0, 5.0], Presence::Ended, Some(RED_COAT)))
        .map(|track| site.person(track));
    assert_ne!(twins[0], twins[1]);
    site.see(DOCK, 20.0, RED_COAT);
    let sure =
        |happening: &Happening| matches!(happening, Happening::PersonLinked { confidence, .. } if *confidence > 0.8);
    assert!(!site.happenings.iter().any(sure));
}

#[test]
fn a_wrong_first_answer_is_corrected() {
    let mut site = Site::new(Vec::new());
    let (red, blue) = (site.see(LOBBY, 0.0, RED_COAT), site.see(LOBBY, 10.0, BLUE_SUIT));
    let track = site.report(DOCK, 1, [20.0, 21.0], Presence::Visible, Some(RED_COAT));
    assert_eq!(site.person(track), red);
    site.report(DOCK, 1, [20.0, 25.0], Presence::Visible, Some(BLUE_SUIT));
    assert!(
        matches!(site.happenings.last(), Some(&Happening::PersonCorrected { person, was, .. }) if (person, was) == (blue, red))
    );
}

#[test]
fn somebody_not_recognised_at_first_is_merged() {
    let mut site = Site::new(Vec::new());
    let red = site.see(LOBBY, 0.0, RED_COAT);
    site.report(DOCK, 1, [20.0, 21.0], Presence::Visible, Some(BLUE_SUIT));
    site.report(DOCK, 1, [20.0, 25.0], Presence::Visible, Some(RED_COAT));
    assert!(matches!(site.happenings.last(), Some(&Happening::PersonMerged { person, .. }) if person == red));
}

#[test]
fn a_track_with_no_crop_is_a_person_of_its_own() {
    let mut site = Site::new(Vec::new());
    let first = site.see(LOBBY, 0.0, RED_COAT);
    let track = site.report(LOBBY, 1, [2.5, 4.0], Presence::Ended, None);
    assert_ne!(site.person(track), first);
}

#[test]
fn the_index_finds_somebody_after_hundreds_of_others_but_not_after_the_window() {
    let mut site = Site::new(Vec::new());
    let first = [RED_COAT, BLUE_SUIT].map(|clothes| site.see(LOBBY, clothes as f32 * 10.0, clothes));
    let strangers: std::collections::BTreeSet<_> =
        (10..400).map(|clothes| site.see(DOCK, clothes as f32 * 10.0, clothes)).collect();
    assert_eq!(strangers.len(), 390);
    assert_eq!(site.see(DOCK, 5000.0, RED_COAT), first[0]);
    assert_ne!(site.see(DOCK, 12.1 * 3600.0, BLUE_SUIT), first[1]);
}

#[test]
fn one_person_who_fills_a_camera_all_day_stays_one_person() {
    let mut site = Site::new(Vec::new());
    let first = site.see(LOBBY, 0.0, RED_COAT);
    assert!((1..200).all(|visit| site.see(LOBBY, visit as f32 * 300.0, RED_COAT) == first));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn two_tracks_at_once_in_one_camera_never_share_an_id(
        visits in prop::collection::vec((0..2usize, 0f32..30.0, 1f32..10.0, [0..3u64, 0..3, 0..3]), 2..14),
    ) {
        let stages = [(0.1, Presence::Visible), (0.5, Presence::Hidden), (1.0, Presence::Ended)];
        let mut reports: Vec<_> = visits.iter().enumerate().flat_map(|(number, &(camera, start, length, clothes))| {
            (0..3).map(move |stage| (camera, number, [start, start + length * stages[stage].0], stages[stage].1, clothes[stage]))
        }).collect();
        reports.sort_by(|a, b| a.2[1].total_cmp(&b.2[1]));
        let (mut site, mut tracks) = (Site::new(Vec::new()), vec![TrackId(0); visits.len()]);
        for (camera, number, span, presence, clothes) in reports {
            tracks[number] = site.report(camera, number as u64, span, presence, Some(clothes));
        }
        for (i, a) in visits.iter().enumerate() {
            for (j, b) in visits[..i].iter().enumerate() {
                let at_once = a.0 == b.0 && a.1.max(b.1) <= (a.1 + a.2).min(b.1 + b.2);
                prop_assert!(!at_once || site.person(tracks[i]) != site.person(tracks[j]));
            }
        }
    }
}
