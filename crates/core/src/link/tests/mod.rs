mod keeping;
mod linking;
mod reviewing;
mod watching;

use super::{Linker, Rules, Walk};
use crate::domain::{
    Appearance, CameraId, Counters, Descriptor, EventKind, Identities, PersonId, Presence, Rect, Sighting, Timestamp,
    TrackId,
};
use crate::synthetic;
use crate::synthetic::look;
use std::collections::BTreeSet;

const LOBBY: usize = 0;
const DOCK: usize = 1;
const RED_COAT: u64 = 1;
const BLUE_SUIT: u64 = 2;
const WALK: Walk = Walk { between: [CameraId(DOCK), CameraId(LOBBY)], shortest: None, longest: None, overlap: None };

fn at(seconds: f32) -> Timestamp {
    Timestamp(0).plus(seconds)
}

fn sighting(
    camera: usize,
    number: u64,
    span: [f32; 2],
    presence: Presence,
    appearance: Option<Appearance>,
) -> Sighting {
    let mut seen = synthetic::sighting(camera, number, span, presence, appearance);
    [seen.first.rect, seen.last.rect] = [Rect::new(0.4, 0.3, 0.1, 0.4); 2];
    seen
}

struct Site {
    linker: Linker,
    identities: Identities,
    events: Vec<EventKind>,
    sightings: u64,
    dress: fn(Descriptor) -> Appearance,
}

impl Site {
    fn new(walks: Vec<Walk>) -> Self {
        Self {
            linker: Linker::new(Rules::new(2, walks), Counters::default()),
            identities: Identities::default(),
            events: Vec::new(),
            sightings: 0,
            dress: |look| Appearance::new(look, 8),
        }
    }

    fn observe(&mut self, sightings: Vec<Sighting>) -> Vec<Option<TrackId>> {
        let Some(now) = sightings.iter().map(|sighting| sighting.last.time).max() else { return Vec::new() };
        let tracks = self.linker.observe(now, sightings);
        self.listen();
        tracks.into_iter().map(|(_, track)| track).collect()
    }

    fn listen(&mut self) {
        for event in self.linker.take_events() {
            self.identities.apply(&event.kind);
            self.events.push(event.kind);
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
        let appearance = clothes.map(|clothes| (self.dress)(look(clothes, self.sightings)));
        self.observe(vec![sighting(camera, number, span, presence, appearance)])[0].unwrap()
    }

    /// A whole track of two seconds.
    fn pass(&mut self, camera: usize, time: f32, clothes: u64) -> TrackId {
        self.report(camera, 1000 + self.sightings, [time, time + 2.0], Presence::Ended, Some(clothes))
    }

    fn see(&mut self, camera: usize, time: f32, clothes: u64) -> PersonId {
        let track = self.pass(camera, time, clothes);
        self.person(track)
    }

    fn person(&self, track: TrackId) -> PersonId {
        self.identities.person(track).unwrap()
    }

    fn revisions(&self) -> usize {
        let is_revision =
            |kind: &&EventKind| matches!(kind, EventKind::PersonCorrected { .. } | EventKind::PersonMerged { .. });
        self.events.iter().filter(is_revision).count()
    }
}

/// Each of `people` walks from the lobby to the dock, out of sight for 20 seconds.
fn commuters(people: u64) -> Site {
    let mut site = Site::new(Vec::new());
    for person in 0..people {
        site.see(LOBBY, person as f32 * 30.0, 10 + person);
        site.see(DOCK, person as f32 * 30.0 + 22.0, 10 + person);
    }
    site
}
