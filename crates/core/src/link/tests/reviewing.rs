//! What the linker makes of a whole window of tracks, that it could not make of each alone.

use super::*;
use crate::domain::add_scaled;
use crate::link::Learned;
use proptest::prelude::*;
use reidd_testing::seeded;

const LEFT: f32 = 0.0;
const RIGHT: f32 = 0.9;

/// Somebody's look in a poor picture, where a `share` of it is left.
fn faint(person: u64, share: f32, picture: u64) -> Descriptor {
    let mut values = look(1_000_000 + picture, picture).values().to_vec();
    add_scaled(&mut values, share / (1.0 - share * share).sqrt(), look(person, picture).values());
    values.into()
}

impl Site {
    /// A track of two seconds, from one side of the picture to the other.
    fn cross(&mut self, camera: usize, time: f32, sides: [f32; 2], look: Descriptor) -> TrackId {
        self.sightings += 1;
        let appearance = Some(Appearance::new(look, 8));
        let mut seen = sighting(camera, 1000 + self.sightings, [time, time + 2.0], Presence::Ended, appearance);
        [seen.first.rect.x, seen.last.rect.x] = sides;
        self.observe(vec![seen])[0].unwrap()
    }

    /// Frames with nobody in them.
    fn wait(&mut self, seconds: std::ops::Range<u32>) {
        for second in seconds {
            self.linker.observe(at(second as f32), Vec::new());
        }
        self.listen();
    }
}

/// People walk rightwards from the lobby to the dock, and leftwards back, 40 seconds out of sight. Each of `shares` is
/// how much of one person's look is left in the second camera. Gives each person's two tracks.
fn corridor(site: &mut Site, shares: impl Iterator<Item = f32>) -> Vec<[TrackId; 2]> {
    let walk = |(person, share): (u64, f32)| {
        let time = person as f32 * 50.0;
        let (cameras, sides) =
            if person % 2 == 0 { ([LOBBY, DOCK], [LEFT, RIGHT]) } else { ([DOCK, LOBBY], [RIGHT, LEFT]) };
        let first = site.cross(cameras[0], time, sides, look(100 + person, 0));
        [first, site.cross(cameras[1], time + 42.0, sides, faint(100 + person, share, person))]
    };
    (0..).zip(shares).map(walk).collect()
}

#[test]
fn a_better_arrival_explains_an_earlier_one_away() {
    let mut site = Site::new(Vec::new());
    corridor(&mut site, std::iter::repeat_n(0.55, 20));
    let left = site.cross(LOBBY, 1000.0, [LEFT, RIGHT], look(RED_COAT, 0));
    let lookalike = site.cross(DOCK, 1036.0, [LEFT, RIGHT], faint(RED_COAT, 0.28, 501));
    assert_eq!(site.person(lookalike), site.person(left));
    let same = site.cross(DOCK, 1043.0, [LEFT, RIGHT], faint(RED_COAT, 0.75, 502));
    assert_eq!(site.person(same), site.person(left));
    assert_ne!(site.person(lookalike), site.person(left));
}

#[test]
fn of_two_lookalikes_the_one_who_left_by_the_usual_side_is_taken() {
    for picture in 500..505 {
        let mut site = Site::new(Vec::new());
        corridor(&mut site, std::iter::repeat_n(0.5, 40));
        let towards = site.cross(LOBBY, 2000.0, [LEFT, RIGHT], look(RED_COAT, 0));
        site.cross(LOBBY, 2000.5, [RIGHT, LEFT], look(RED_COAT, 1));
        let arrived = site.cross(DOCK, 2042.0, [LEFT, RIGHT], faint(RED_COAT, 0.65, picture));
        assert_eq!(site.person(arrived), site.person(towards));
    }
}

#[test]
fn the_first_people_at_a_site_are_linked_once_it_is_known() {
    let mut site = Site::new(Vec::new());
    let people = corridor(&mut site, std::iter::repeat_n(0.29, 3).chain(std::iter::repeat_n(0.4, 9)));
    let first_links = site.events.iter().filter(|event| matches!(event, EventKind::PersonLinked { .. })).count();
    assert!(first_links < people.len(), "nothing was left to revise");
    site.wait(600..700);
    assert!(people.iter().all(|&[first, second]| site.person(first) == site.person(second)));
    assert_eq!(BTreeSet::from_iter(people.iter().map(|&[first, _]| site.person(first))).len(), people.len());
}

#[test]
fn lookalikes_who_visit_one_room_in_turn_are_not_linked_for_what_the_room_adds() {
    let in_the_room = |person, clothes| {
        let mut values = vec![0.0; look(0, 0).values().len()];
        for (part, variance) in [(look(900, 900), 0.35f32), (look(clothes, clothes), 0.35), (look(person, person), 0.3)]
        {
            add_scaled(&mut values, variance.sqrt(), part.values());
        }
        Descriptor::from(values)
    };
    let mut site = Site::new(Vec::new());
    let visits = [(0.0, 10, BLUE_SUIT), (20.0, 11, RED_COAT), (80.0, 12, RED_COAT)];
    let tracks =
        visits.map(|(time, person, clothes)| site.cross(LOBBY, time, [LEFT, LEFT], in_the_room(person, clothes)));
    assert_eq!(BTreeSet::from(tracks.map(|track| site.person(track))).len(), 3);
}

#[test]
fn the_window_empties_and_then_nothing_is_revised() {
    let mut site = commuters(20);
    site.wait(600..1500);
    assert_eq!(site.linker.window.len(), 0);
    assert_eq!(site.revisions(), 0);
}

#[test]
fn what_release_0_4_learned_is_read() {
    let strangers = r#"{"similarity":{"weight":9.0,"sum":0.2},"square":{"weight":9.0,"sum":0.1}}"#;
    let calibration =
        format!(r#"{{"strangers":{strangers},"same":{{"weight":3.0,"sum":2.0}},"spread":{{"weight":3.0,"sum":3.0}}}}"#);
    let traffic =
        r#"{"0":{"tracks":30,"known":0,"sources":{}},"1":{"tracks":30,"known":480,"sources":{"0":{"10":480}}}}"#;
    let stored = format!(r#"{{"means":[],"calibrations":[{calibration},{calibration}],"traffic":{traffic}}}"#);
    let learned: Learned = serde_json::from_str(&stored).unwrap();
    assert_eq!(learned.summary().routes[0].links, 30);
    let mut site = Site::new(Vec::new());
    site.linker.restore(at(0.0), Some(learned), std::iter::empty());
    assert_eq!(site.see(LOBBY, 0.0, RED_COAT), site.see(DOCK, 22.0, RED_COAT));
}

proptest! {
    #![proptest_config(seeded(30))]

    /// Reviews must come to rest, and keep apart those who were seen together, however alike people look.
    #[test]
    fn reviews_neither_flicker_nor_join_people_seen_together(
        mut visits in prop::collection::vec((0..3usize, 0f32..200.0, 0..5u64, 0.3f32..0.9), 10..50),
    ) {
        visits.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut site = Site::new(Vec::new());
        let mut tracks = Vec::new();
        for (picture, &(camera, time, clothes, share)) in (0..).zip(&visits) {
            tracks.push(site.cross(camera, time, [LEFT, RIGHT], faint(clothes, share, picture)));
        }
        site.wait(203..1100);
        prop_assert!(site.revisions() <= 2 * visits.len(), "{} revisions", site.revisions());
        for (i, a) in visits.iter().enumerate() {
            for (j, b) in visits[..i].iter().enumerate() {
                let at_once = a.0 == b.0 && a.1 - b.1 < 1.99;
                prop_assert!(!at_once || site.person(tracks[i]) != site.person(tracks[j]));
            }
        }
    }
}
