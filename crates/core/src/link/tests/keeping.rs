//! What the linker keeps, and what it lets go of.

use super::*;
use crate::link::index::{BURST_SECONDS, Limits};
use crate::link::{BinaryHash, Index, Learned, Metric, Track, Verdict};

/// Small enough for a few hundred tracks to need graphs.
const LIMITS: Limits = Limits { scan_rate: 64e3, scanned: 256 };

/// People 1 to `people`, each with one track of the same number, a second apart.
fn restored(people: u64, learned: Option<Learned>) -> Site {
    let tracks = (1..=people).map(|id| {
        let seen =
            sighting(id as usize % 2, id, [id as f32; 2], Presence::Ended, Some(Appearance::new(look(id, 0), 8)));
        Track::new(TrackId(id), seen, Some(Verdict { person: PersonId(id), seq: id, pinned: false }))
    });
    let counters = Counters { seq: people, track: people, person: people };
    let mut site = Site { linker: Linker::new(Rules::new(2, Vec::new()), counters), ..Site::new(Vec::new()) };
    site.linker.gallery.index = Index::new(LIMITS);
    site.linker.restore(at(people as f32), learned, tracks);
    site
}

impl Site {
    fn rebuild(&mut self) -> usize {
        let mut rebuilds = 0;
        while let Some(rebuild) = self.linker.take_rebuild() {
            self.linker.finish_rebuild(rebuild.run());
            rebuilds += 1;
        }
        rebuilds
    }

    fn reassign(&mut self, track: TrackId, to: Option<PersonId>) -> PersonId {
        let track = self.linker.gallery.track(track);
        let person = self.linker.reassign(at(0.0), track.subject(), track.verdict.unwrap(), to);
        self.listen();
        person
    }
}

#[test]
fn what_was_learned_is_stored_summarised_and_reset() {
    let mut site = commuters(30);
    let learned: Learned = serde_json::from_str(&serde_json::to_string(&site.linker.learned()).unwrap()).unwrap();
    let summary = restored(0, Some(learned)).linker.learned().summary();
    let [route] = summary.routes[..] else { panic!("{summary:?}") };
    assert_eq!((route.from, route.to, route.overlap), (CameraId(LOBBY), CameraId(DOCK), false));
    assert!(route.links >= 28 && (16.0..24.0).contains(&route.typical_seconds), "{route:?}");
    assert!(summary.cameras.iter().all(|camera| camera.people >= 28 && camera.tracks == 30));
    site.linker.reset_camera(CameraId(DOCK));
    let learned = site.linker.learned();
    assert_eq!((learned.summary().cameras.len(), learned.summary().routes.len()), (1, 0));
}

#[test]
fn views_that_overlap_are_learned() {
    let mut site = Site::new(Vec::new());
    for person in 10..20 {
        assert_eq!(site.see(LOBBY, person as f32 * 30.0, person), site.see(DOCK, person as f32 * 30.0 + 1.0, person));
    }
    assert!(site.linker.learned().summary().routes[0].overlap);
}

#[test]
fn what_is_stored_holds_no_mean_of_a_few_people() {
    assert_eq!(commuters(5).linker.learned().means, []);
    // Nor of one person under many ids.
    let mut site = Site::new(Vec::new());
    for _ in 0..20 {
        site.see(LOBBY, 0.0, RED_COAT);
    }
    assert_eq!(site.linker.learned().means, []);
}

#[test]
fn restored_people_are_found_before_and_after_their_graphs_are_built() {
    let mut site = restored(700, None);
    site.linker.gallery.index.rely_on_graphs();
    assert_eq!(site.see(DOCK, 710.0, 5), PersonId(5));
    assert!(site.rebuild() > 10);
    assert_eq!([6, 400, 690].map(|person| site.see(DOCK, 720.0, person)), [6, 400, 690].map(PersonId));
    site.linker.erase(&[TrackId(7)]);
    assert!(site.rebuild() > 10, "the graph that held its hash is built again");
    assert_ne!(site.see(DOCK, 730.0, 7), PersonId(7));
    assert_eq!(site.see(DOCK, 740.0, 8), PersonId(8));
}

#[test]
fn a_graph_that_was_growing_during_an_erasure_is_not_taken() {
    let mut site = restored(700, None);
    site.linker.gallery.index.rely_on_graphs();
    let rebuild = site.linker.take_rebuild().unwrap();
    site.linker.erase(&[TrackId(1)]);
    site.linker.finish_rebuild(rebuild.run());
    assert_eq!(site.see(DOCK, 710.0, 2), PersonId(2));
}

#[test]
fn graphs_are_built_only_once_scans_have_outrun_their_allowance() {
    let mut site = restored(700, None);
    assert_eq!((site.see(DOCK, 710.0, 5), site.rebuild()), (PersonId(5), 0));
    let index = &site.linker.gallery.index;
    let hash = BinaryHash::new(look(6, 0).values());
    let scans = (LIMITS.scan_rate * BURST_SECONDS) as usize / 700;
    assert!((0..=scans).all(|_| index.nearest(&hash, 1) == [TrackId(6)]));
    assert!(site.rebuild() > 10);
}

#[test]
fn an_erased_track_that_is_open_is_ignored_until_it_ends() {
    let mut site = Site::new(Vec::new());
    let track = site.report(LOBBY, 1, [0.0, 1.0], Presence::Visible, Some(RED_COAT));
    let person = site.person(track);
    let told = site.events.len();
    site.linker.erase(&[track]);
    let rest = sighting(LOBBY, 1, [0.0, 3.0], Presence::Ended, Some(Appearance::new(look(RED_COAT, 5), 9)));
    assert_eq!((site.observe(vec![rest]), site.events.len()), (vec![None], told));
    assert_eq!((site.linker.gallery_size(), site.linker.appearance.normalisation.width()), ((0, 0), None));
    assert_ne!(site.see(LOBBY, 5.0, RED_COAT), person);
}

#[test]
fn what_an_operator_split_or_joined_stays_so() {
    let mut site = Site::new(Vec::new());
    let first = site.pass(LOBBY, 0.0, RED_COAT);
    let second = site.report(DOCK, 1, [10.0, 11.0], Presence::Visible, Some(RED_COAT));
    let split = site.reassign(first, None);
    site.report(DOCK, 1, [10.0, 15.0], Presence::Ended, Some(RED_COAT));
    site.see(LOBBY, 25.0, RED_COAT);
    assert!(site.person(first) == split && site.person(second) != split);

    let other = site.report(DOCK, 2, [40.0, 41.0], Presence::Visible, Some(BLUE_SUIT));
    assert_eq!(site.linker.join(at(41.0), [site.person(other), split]), split);
    site.report(DOCK, 2, [40.0, 45.0], Presence::Ended, Some(BLUE_SUIT));
    assert_eq!(site.person(other), split);
}

#[test]
fn vectors_of_another_length_never_mix_and_a_metric_is_used() {
    let mut site = restored(3, None);
    // It keeps one feature, and so can tell nobody apart.
    site.linker.set_metric(Some(Metric::new(vec![(0..256).map(|feature| f32::from(feature == 0)).collect()])));
    let views =
        [1, 2, 3].map(|id| site.linker.appearance.normalisation.view(site.linker.gallery.track(TrackId(id))).unwrap());
    assert!(views.iter().all(|view| view.similarity(&views[0]).abs() > 0.999));
    site.linker.set_metric(None);
    site.dress = |look| Appearance::new(look.values()[..128].to_vec().into(), 8);
    assert_ne!(site.see(DOCK, 10.0, 1), PersonId(1));
}

#[test]
fn nothing_grows_without_bound() {
    let mut site = Site::new(Vec::new());
    site.linker.gallery.index = Index::new(LIMITS);
    site.linker.set_rules(Rules { max_tracks: 100, ..Rules::new(60, Vec::new()) });
    for visit in 0..300 {
        site.see(1 + visit % 59, visit as f32 * 20.0, RED_COAT);
        site.see(LOBBY, visit as f32 * 20.0 + 5.0, RED_COAT);
        // Its tracker is never heard from again.
        site.report(DOCK, visit as u64, [visit as f32 * 20.0; 2], Presence::Visible, Some(10 + visit as u64));
    }
    let open = site.linker.open_tracks().count();
    let (tracks, _) = site.linker.gallery_size();
    assert!(open <= 16 && tracks <= 100 + open, "{open} open, {tracks} in all");
    assert!(site.linker.transit.sources(CameraId(LOBBY)).count() <= 25);
    site.linker.expire(at(1e5));
    site.linker.expire(at(2e5));
    assert_eq!((site.linker.gallery_size(), site.linker.gallery.index.flat.places().len()), ((0, 0), 0));
}
